//! A thread's side of the pool's [indices](crate::indices).

use std::sync::atomic::Ordering::Relaxed;

use super::Local;
use crate::util::Defer;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Index {
    /// Its task has not asked.
    #[default]
    None,
    Held(usize),
    Lent(usize),
}

impl Local<'_> {
    /// A number below [`Scheduler::thread_indices`](crate::Scheduler::thread_indices) that no other running
    /// task of the pool has. It stays the same until the thread's outermost task ends. Only for the current
    /// attachment.
    #[inline]
    pub fn thread_index(&self) -> usize {
        if let Index::Held(index) = self.index.get() { index } else { self.take_index() }
    }

    #[cold]
    fn take_index(&self) -> usize {
        let (indices, config) = (self.scheduler.indices(), &self.scheduler.config);
        if !self.sleep.line.is_exact() {
            // A thread without an index may ask while it holds a lock that all those with one want. So from
            // now on the pool avoids having more tasks under way than indices.
            self.sleep.line.is_exact.store(true, Relaxed);
        }
        let own = self.worker_index().filter(|&index| index < indices.len());
        let index = match (self.index.get(), own) {
            (Index::Lent(index), _) => (indices.take(index, true), index).1,
            // The hooks of such a pool have told each thread its number.
            (_, Some(own)) if config.exact && config.spares() == 0 => {
                (indices.take(own, false), own).1
            }
            // The last worker is the last to be woken.
            _ => indices.take_any(own.unwrap_or(indices.len() - 1)),
        };
        self.index.set(Index::Held(index));
        index
    }

    /// Runs a task that must have this very index.
    pub fn with_thread_index<R>(&self, index: usize, task: impl FnOnce() -> R) -> R {
        self.lend_index();
        // Whoever started the task takes the outer one back, before its own task goes on.
        let outer = self.index.replace(Index::Held(index));
        self.scheduler.indices().take(index, false);
        let _restore = Defer(|| {
            self.free_index();
            self.index.set(outer);
        });
        task()
    }

    /// Runs one of several unrelated tasks that share a job. An index that it takes is freed when it ends, since the
    /// next task may run for long while a lender waits for that index.
    pub fn as_separate_task(&self, task: impl FnOnce()) {
        let has_none = self.index.get() == Index::None;
        task();
        if has_none {
            self.free_index();
        }
    }

    pub(super) fn holds_index(&self) -> bool {
        matches!(self.index.get(), Index::Held(_))
    }

    /// Returns whether it had one to lend.
    pub(super) fn lend_index(&self) -> bool {
        let Index::Held(index) = self.index.get() else { return false };
        self.index.set(Index::Lent(index));
        self.scheduler.indices().give_up(index, true);
        true
    }

    /// Call before a task goes on that may have lent its index.
    #[inline]
    pub(super) fn reclaim_index(&self) {
        if let Index::Lent(_) = self.index.get() {
            self.take_index();
        }
    }

    /// Call when the thread's outermost task has ended.
    #[inline]
    pub(super) fn free_index(&self) {
        match self.index.take() {
            Index::None => {}
            Index::Held(index) => self.scheduler.indices().give_up(index, false),
            Index::Lent(index) => self.scheduler.indices().end_loan(index),
        }
    }
}
