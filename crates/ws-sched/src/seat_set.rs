//! A thief's list of the seats that it has yet to probe.

pub(crate) const GROUP: usize = u64::BITS as usize;

/// A set of seat indices, one bit each.
#[derive(Default)]
pub(crate) struct SeatSet(Vec<u64>);

impl SeatSet {
    /// Replaces the contents with these groups of seats, less one.
    #[inline]
    pub(crate) fn refill(&mut self, groups: impl Iterator<Item = u64>, except: usize) {
        self.0.clear();
        self.0.extend(groups);
        self.remove(except);
    }

    #[inline]
    fn remove(&mut self, seat: usize) {
        if let Some(group) = self.0.get_mut(seat / GROUP) {
            *group &= !(1 << (seat % GROUP));
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|&group| group == 0)
    }

    /// Removes the first member at or after `start`, wrapping around.
    #[inline]
    pub(crate) fn take_from(&mut self, start: usize) -> Option<usize> {
        let (first, offset) = (start / GROUP, start % GROUP);
        let ahead = self.0.iter().enumerate().skip(first).map(|(index, &group)| {
            (index, if index == first { group & (u64::MAX << offset) } else { group })
        });
        let (index, group) =
            ahead.chain(self.0.iter().copied().enumerate()).find(|&(_, group)| group != 0)?;
        let seat = index * GROUP + group.trailing_zeros() as usize;
        self.remove(seat);
        Some(seat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_start_takes_each_member_once_in_circular_order() {
        let members = [0, 5, 63, 128, 191];
        for start in 0..200 {
            let mut set = SeatSet::default();
            set.refill([1 | 1 << 5 | 1 << 63, 1 << 6, 1 | 1 << 63].into_iter(), 70);
            let mut expected = members;
            expected.rotate_left(members.iter().filter(|&&seat| seat < start).count());
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| set.take_from(start))), expected);
            assert!(set.is_empty());
        }
    }
}
