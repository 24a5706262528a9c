//! What the calling thread can ask of its processor.

/// The number of the processor that the calling thread was on a moment ago, if the system tells.
#[inline]
pub fn processor() -> Option<u32> {
    // SAFETY: it has no preconditions, and gives -1 if it fails.
    #[cfg(all(target_os = "linux", not(loom)))]
    return u32::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(all(target_os = "linux", not(loom))))]
    None
}

/// Asks for so many cache `lines` from `address` on, so that the misses on them overlap. The address need not be valid.
#[inline(always)]
pub fn prefetch(address: usize, lines: usize, for_writing: bool) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    for line in (0..lines).map(|line| address.wrapping_add(64 * line)) {
        if for_writing {
            // SAFETY: a prefetch changes nothing that the program can see, and never faults.
            unsafe { std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, nomem)) };
        } else {
            // SAFETY: this too is only a hint to the processor.
            unsafe { std::arch::asm!("prefetcht0 [{}]", in(reg) line, options(nostack, nomem)) };
        }
    }
    _ = (address, lines, for_writing);
}

/// Asks for the stack frames that lead to `address`.
#[inline]
pub fn prefetch_frames(address: usize, for_writing: bool) {
    /// About what the frames between a join and the call of a stream take.
    const LINES: usize = 48;
    prefetch(address, LINES, for_writing);
}
