//! A pool in the child of a `fork(2)`.
//!
//! The child has a copy of the pool's memory and none of its threads, which may have been holding its locks.
//! Such a copy cannot be mended. So the child gets a new pool with the same settings, and leaves the copy alone.

use std::io;
use std::sync::Arc;

use crate::Scheduler;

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

impl Scheduler {
    /// Whether this was made by an ancestor of the calling process. It then starts and joins no thread.
    #[inline]
    pub(crate) fn is_forked_copy(&self) -> bool {
        process_generation() != self.generation
    }

    /// A copy must start no thread, since that would join or drop the handle of one of the parent's.
    pub(super) fn check_may_start_thread(&self) -> io::Result<()> {
        if self.is_forked_copy() {
            return Err(io::Error::other("the pool belongs to the parent process"));
        }
        Ok(())
    }

    /// This pool, or in the child of a `fork(2)`, the one that takes its place.
    #[inline]
    pub fn in_this_process(&self) -> &Self {
        if self.is_forked_copy() { self.replacement() } else { self }
    }

    #[cold]
    fn replacement(&self) -> &Self {
        let replace = || {
            let new = Self::with_config(Arc::clone(&self.config), self.parallelism());
            if self.is_shut_down() {
                new.shutdown();
            }
            new
        };
        self.replacement.get_or_init(replace).in_this_process()
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // Dropping a handle detaches its thread, and the child may have reused that id for one of its own.
        if self.is_forked_copy() {
            std::mem::forget((std::mem::take(&mut self.threads), std::mem::take(&mut self.timers)));
        }
    }
}
