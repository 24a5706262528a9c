//! Noticing that the process is the child of a `fork(2)`.

pub use system::process_generation;

#[cfg(all(not(loom), any(target_os = "linux", target_os = "macos", target_os = "freebsd")))]
mod system {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicU32};

    /// Relaxed: it is written only while the process has one thread.
    static FORKS: AtomicU32 = AtomicU32::new(0);

    /// A number that differs between a process that has a pool and its children.
    #[inline]
    pub fn process_generation() -> u32 {
        FORKS.load(Relaxed)
    }

    /// Asking for the process id would cost each submission a system call.
    pub(crate) fn count_forks() {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // Relaxed: racing threads may each register, which does no harm. A `Once` could be inherited half done.
        static IS_COUNTING: AtomicBool = AtomicBool::new(false);
        if !IS_COUNTING.load(Relaxed) {
            // SAFETY: the handler only changes an atomic, which is safe in a child.
            let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_COUNTING.store(status == 0, Relaxed);
        }
    }
}

#[cfg(not(all(not(loom), any(target_os = "linux", target_os = "macos", target_os = "freebsd"))))]
mod system {
    /// A number that differs between a process that has a pool and its children.
    pub fn process_generation() -> u32 {
        // Only Unix has `fork(2)`, and WebAssembly has no process id.
        if cfg!(all(unix, not(loom))) { std::process::id() } else { 0 }
    }

    pub(crate) fn count_forks() {}
}

/// The generation for a new pool.
pub(crate) fn watch_for_forks() -> u32 {
    system::count_forks();
    process_generation()
}
