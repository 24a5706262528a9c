//! Where the calling thread runs.

/// The number of the processor that the calling thread was on a moment ago, if the system tells.
#[inline]
pub fn processor() -> Option<u32> {
    // SAFETY: it has no preconditions, and gives -1 if it fails.
    #[cfg(all(target_os = "linux", not(loom)))]
    return u32::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(all(target_os = "linux", not(loom))))]
    None
}
