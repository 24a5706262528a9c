#![allow(unsafe_code, reason = "it calls the system")]

use std::collections::BTreeSet;
use std::{io, ptr};

use windows_sys::Win32::System::Kernel::PROCESSOR_NUMBER;
use windows_sys::Win32::System::SystemInformation::{
    GROUP_AFFINITY, GetLogicalProcessorInformationEx, RelationAll,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentProcessorNumberEx, GetCurrentThread, GetProcessAffinityMask,
    SetThreadGroupAffinity,
};

use super::labels;
use super::records::{self, GROUP_SIZE};
use crate::Processor;

pub(crate) fn processors() -> io::Result<Vec<Processor>> {
    let machine = records::parse(&read_records()?)
        .ok_or_else(|| io::Error::other("the system's list of processors is malformed"))?;
    let in_caches = machine.caches.iter().flat_map(|cache| &cache.processors);
    let mut numbers = BTreeSet::from_iter(machine.nodes.iter().flatten().chain(in_caches).copied());
    // A process's mask covers one group and does not say which, so it is of no use among several.
    if numbers.iter().all(|&number| number < GROUP_SIZE) {
        numbers = records::numbers_in(0, process_mask()?).collect();
    }
    labels::label(&machine, numbers)
}

fn read_records() -> io::Result<Vec<u8>> {
    let mut length = 0;
    // The first call only learns the length, which grows again if a processor is added meanwhile.
    loop {
        let offered = length;
        // Of words, so that the records are aligned.
        let mut words = vec![0_u64; (length as usize).div_ceil(size_of::<u64>())];
        let buffer = if words.is_empty() { ptr::null_mut() } else { words.as_mut_ptr().cast() };
        // SAFETY: `buffer` has `length` writable bytes, and `length` is writable.
        if unsafe { GetLogicalProcessorInformationEx(RelationAll, buffer, &mut length) } != 0 {
            return Ok(words
                .into_iter()
                .flat_map(u64::to_ne_bytes)
                .take(length as usize)
                .collect());
        } else if length <= offered {
            return Err(failure_of("GetLogicalProcessorInformationEx"));
        }
    }
}

fn process_mask() -> io::Result<usize> {
    let (mut own, mut systems) = (0, 0);
    // SAFETY: it has no preconditions.
    let process = unsafe { GetCurrentProcess() };
    // SAFETY: that handle is always valid, and both masks are writable.
    if unsafe { GetProcessAffinityMask(process, &mut own, &mut systems) } == 0 {
        return Err(failure_of("GetProcessAffinityMask"));
    }
    Ok(own)
}

pub(crate) fn current_processor() -> Option<usize> {
    let mut processor = PROCESSOR_NUMBER::default();
    // SAFETY: `processor` is writable.
    unsafe { GetCurrentProcessorNumberEx(&mut processor) };
    Some(usize::from(processor.Group) * GROUP_SIZE + usize::from(processor.Number))
}

pub(crate) fn pin(number: usize) -> io::Result<()> {
    let group = u16::try_from(number / GROUP_SIZE).ok();
    // A 32-bit process's mask has only half a group.
    let mask = 1_usize.checked_shl((number % GROUP_SIZE) as u32);
    let (group, mask) = group.zip(mask).ok_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidInput, format!("processor {number} is not available"))
    })?;
    let affinity = GROUP_AFFINITY { Mask: mask, Group: group, Reserved: [0; 3] };
    // SAFETY: it has no preconditions.
    let thread = unsafe { GetCurrentThread() };
    // SAFETY: that handle is always valid, `affinity` is only read, and the last argument may be null.
    if unsafe { SetThreadGroupAffinity(thread, &affinity, ptr::null_mut()) } == 0 {
        return Err(failure_of("SetThreadGroupAffinity"));
    }
    Ok(())
}

/// A new thread has the process's affinity, and not that of the thread that started it.
pub(crate) fn unpin(_all: impl Iterator<Item = usize>) -> io::Result<()> {
    Ok(())
}

fn failure_of(call: &str) -> io::Error {
    let error = io::Error::last_os_error();
    io::Error::new(error.kind(), format!("`{call}` failed: {error}"))
}
