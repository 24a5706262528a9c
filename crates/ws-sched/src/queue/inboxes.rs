//! Jobs that one particular worker must run.

use std::collections::VecDeque;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::job::Job;

/// A job in an inbox.
pub(crate) struct Delivery {
    pub(crate) job: Job,
    /// Whether the worker was woken or started for this job, and so must not leave it to another thread.
    pub(crate) is_errand: bool,
}

#[derive(Default)]
pub(crate) struct Inboxes {
    by_worker: Mutex<Vec<VecDeque<Delivery>>>,
    /// Relaxed: written under the lock. The sender then unparks the worker, which shows it.
    len: AtomicUsize,
}

impl Inboxes {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// An errand goes in front, since the jobs that are there may block.
    pub(crate) fn put(&self, worker: usize, delivery: Delivery) {
        let mut by_worker = self.by_worker.lock();
        while by_worker.len() <= worker {
            by_worker.push(VecDeque::new());
        }
        let inbox = &mut by_worker[worker];
        inbox.insert(if delivery.is_errand { 0 } else { inbox.len() }, delivery);
        self.len.store(self.len() + 1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_any_for(&self, worker: Option<usize>) -> bool {
        self.len() > 0 && worker.is_some_and(|worker| self.has_jobs(worker))
    }

    fn has_jobs(&self, worker: usize) -> bool {
        self.by_worker.lock().get(worker).is_some_and(|jobs| !jobs.is_empty())
    }

    #[inline]
    pub(crate) fn take(&self, worker: Option<usize>) -> Option<Job> {
        Some(self.pop(worker.filter(|_| self.len() > 0)?)?.job)
    }

    pub(crate) fn pop(&self, worker: usize) -> Option<Delivery> {
        let mut by_worker = self.by_worker.lock();
        let delivery = by_worker.get_mut(worker)?.pop_front()?;
        self.len.store(self.len() - 1, Ordering::Relaxed);
        Some(delivery)
    }
}
