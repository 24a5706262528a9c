//! Jobs that one particular worker must run.

use std::collections::{BTreeMap, VecDeque};

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::Job;

#[derive(Default)]
pub(crate) struct Mail {
    boxes: Mutex<BTreeMap<usize, VecDeque<Job>>>,
    /// Relaxed: written under the lock. The sender then takes the roster's lock, as does a worker
    /// before its last look.
    len: AtomicUsize,
}

impl Mail {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    pub(crate) fn put(&self, worker: usize, job: Job) {
        let mut boxes = self.boxes.lock();
        boxes.entry(worker).or_default().push_back(job);
        self.len.store(self.len() + 1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_any_for(&self, worker: Option<usize>) -> bool {
        let has_jobs = |worker| self.boxes.lock().get(&worker).is_some_and(|jobs| !jobs.is_empty());
        self.len() > 0 && worker.is_some_and(has_jobs)
    }

    #[inline]
    pub(crate) fn take(&self, worker: Option<usize>) -> Option<Job> {
        let worker = worker.filter(|_| self.len() > 0)?;
        let mut boxes = self.boxes.lock();
        let job = boxes.get_mut(&worker)?.pop_front()?;
        self.len.store(self.len() - 1, Ordering::Relaxed);
        Some(job)
    }
}
