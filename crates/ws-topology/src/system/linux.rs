use std::io;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::{labels, sysfs};
use crate::Processor;

pub(crate) fn processors() -> io::Result<Vec<Processor>> {
    let allowed = sched_getaffinity(None).map_err(|errno| {
        io::Error::new(errno.kind(), format!("`sched_getaffinity` failed: {errno}"))
    })?;
    let numbers = (0..CpuSet::MAX_CPU).filter(|&number| allowed.is_set(number));
    labels::label(&sysfs::read(Path::new("/sys/devices/system")), numbers)
}

pub(crate) fn current_processor() -> Option<usize> {
    Some(sched_getcpu())
}

pub(crate) fn pin(number: usize) -> io::Result<()> {
    confine_to([number]).map_err(|error| {
        io::Error::new(error.kind(), format!("processor {number} is not available: {error}"))
    })
}

pub(crate) fn unpin(all: impl Iterator<Item = usize>) -> io::Result<()> {
    confine_to(all)
}

/// The kernel ignores processors that the thread cannot have, and fails if that leaves none.
fn confine_to(numbers: impl IntoIterator<Item = usize>) -> io::Result<()> {
    let mut set = CpuSet::new();
    for number in numbers.into_iter().filter(|&number| number < CpuSet::MAX_CPU) {
        set.set(number);
    }
    Ok(sched_setaffinity(None, &set)?)
}
