//! Parses what Windows' `GetLogicalProcessorInformationEx` writes.
//!
//! Records differ in length, and may be shorter than their type, so each field is read from the bytes.

use std::mem::offset_of;

use windows_sys::Win32::System::SystemInformation::{
    CacheData, CacheUnified, GROUP_AFFINITY, RelationCache, RelationNumaNode,
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX as Record,
};

use super::labels::{Machine, SharedCache};

/// The most processors in a processor group.
pub(super) const GROUP_SIZE: usize = 64;

/// Gives `None` if a record is cut short.
pub(super) fn parse(mut bytes: &[u8]) -> Option<Machine> {
    let mut machine = Machine::default();
    while !bytes.is_empty() {
        let size = u32::from_le_bytes(field(bytes, offset_of!(Record, Size))?);
        let (record, rest) = bytes.split_at_checked(size as usize)?;
        let relation = i32::from_le_bytes(field(record, offset_of!(Record, Relationship))?);
        if relation == RelationCache {
            let kind = i32::from_le_bytes(field(record, offset_of!(Record, Anonymous.Cache.Type))?);
            let [level] = field(record, offset_of!(Record, Anonymous.Cache.Level))?;
            let count_at = offset_of!(Record, Anonymous.Cache.GroupCount);
            let processors =
                members(record, count_at, offset_of!(Record, Anonymous.Cache.Anonymous))?;
            if [CacheData, CacheUnified].contains(&kind) {
                machine.caches.push(SharedCache { level, processors });
            }
        } else if relation == RelationNumaNode {
            let count_at = offset_of!(Record, Anonymous.NumaNode.GroupCount);
            let masks_at = offset_of!(Record, Anonymous.NumaNode.Anonymous);
            machine.nodes.push(members(record, count_at, masks_at)?);
        }
        bytes = rest;
    }
    Some(machine)
}

/// The processors in a record's masks, of which there is one for each group.
fn members(record: &[u8], count_at: usize, masks_at: usize) -> Option<Vec<usize>> {
    // Older versions of Windows write one mask, and leave the count zero.
    let count = u16::from_le_bytes(field(record, count_at)?).max(1);
    let mut processors = Vec::new();
    for at in (masks_at..).step_by(size_of::<GROUP_AFFINITY>()).take(count.into()) {
        let mask = usize::from_le_bytes(field(record, at + offset_of!(GROUP_AFFINITY, Mask))?);
        let group = u16::from_le_bytes(field(record, at + offset_of!(GROUP_AFFINITY, Group))?);
        processors.extend(numbers_in(group, mask));
    }
    Some(processors)
}

pub(super) fn numbers_in(group: u16, mask: usize) -> impl Iterator<Item = usize> {
    let bits = (0..usize::BITS as usize).filter(move |bit| mask >> bit & 1 == 1);
    bits.map(move |bit| usize::from(group) * GROUP_SIZE + bit)
}

fn field<const N: usize>(record: &[u8], at: usize) -> Option<[u8; N]> {
    record.get(at..)?.first_chunk().copied()
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    fn record(relation: u32, body: &[u8], masks: &[(u64, u64)]) -> Vec<u8> {
        let size = (8 + body.len() + 16 * masks.len()) as u32;
        let masks =
            masks.iter().flat_map(|&(group, mask)| [mask, group]).flat_map(u64::to_le_bytes);
        [&relation.to_le_bytes(), &size.to_le_bytes(), body, &Vec::from_iter(masks)].concat()
    }

    /// As an older Windows writes it, with no count.
    fn cache(level: u8, kind: u8, mask: (u64, u64)) -> Vec<u8> {
        let mut body = [0; 32];
        (body[0], body[8]) = (level, kind);
        record(2, &body, &[mask])
    }

    fn node(masks: &[(u64, u64)]) -> Vec<u8> {
        let mut body = [0; 24];
        body[22] = masks.len() as u8;
        record(1, &body, masks)
    }

    #[test]
    fn data_caches_and_nodes_are_read_across_groups() {
        let (core, for_instructions) = (record(0, &[0; 24], &[(0, 1)]), cache(1, 1, (0, 1)));
        let (first, third) = (cache(1, 2, (0, 1)), cache(3, 0, (2, 0b101)));
        let bytes = [core, for_instructions, first, third, node(&[(0, 1 << 63), (1, 1)])].concat();
        let caches = vec![
            SharedCache { level: 1, processors: vec![0] },
            SharedCache { level: 3, processors: vec![128, 130] },
        ];
        assert_eq!(parse(&bytes), Some(Machine { caches, nodes: vec![vec![63, 64]] }));
    }

    #[test]
    fn a_record_that_is_cut_short_or_has_no_size_is_refused() {
        let bytes = node(&[(0, 1)]);
        assert!((1..bytes.len()).all(|length| parse(&bytes[..length]).is_none()));
        assert_eq!(parse(&[0; 8]), None);
    }
}
