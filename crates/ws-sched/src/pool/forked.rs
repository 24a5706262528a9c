//! A pool in the child of a `fork(2)`.
//!
//! The child has a copy of the pool's memory and none of its threads, which may have been holding its locks.
//! Such a copy cannot be mended. So the child gets a new pool with the same settings, and leaves the copy alone.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::scheduler::Scheduler;

impl Scheduler {
    /// This pool, or in the child of a `fork(2)`, the one that takes its place.
    #[inline]
    pub fn in_this_process(&self) -> &Self {
        if self.threads.are_in_parent_process() { self.replacement() } else { self }
    }

    #[cold]
    fn replacement(&self) -> &Self {
        let replace = || {
            let new = Self::with_config(Arc::clone(&self.config), self.turns.parallelism());
            new.is_permanent.store(self.is_permanent(), Relaxed);
            if self.lifecycle.is_shut_down() {
                new.shutdown();
            }
            new
        };
        self.replacement.get_or_init(replace).in_this_process()
    }
}
