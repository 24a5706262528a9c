//! Jobs that are in no thread's lane. Unlike a deque, the shelf can be searched.

use std::collections::VecDeque;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::Job;
use crate::job::Wanted;

#[derive(Default)]
pub(crate) struct Shelf {
    /// Non-empty queues of one family each, so that a search looks at one job of each.
    families: Mutex<VecDeque<VecDeque<Job>>>,
    /// Relaxed: written under the lock, and ordered by `announce` for sleepers and by the
    /// parker for waiters.
    len: AtomicUsize,
    /// The jobs put since the last sifting. Relaxed: used under the lock.
    unsifted: AtomicUsize,
}

impl Shelf {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// Adds the job and wakes the thread that waits for it, which needs no turn to run it.
    ///
    /// A job that may be a join's must go `alone`: its waiter admits it but not its siblings.
    pub(crate) fn put(&self, job: Job, alone: bool) {
        let waiter = job.origin().map(|origin| origin.parker().clone());
        let mut families = self.families.lock();
        let is_kin = |jobs: &&mut VecDeque<Job>| jobs[0].family() == job.family();
        match if alone { None } else { families.iter_mut().rfind(is_kin) } {
            Some(jobs) => jobs.push_back(job),
            None => families.push_back(VecDeque::from([job])),
        }
        self.len.store(self.len() + 1, Ordering::Relaxed);
        drop(families);
        if let Some(waiter) = waiter {
            waiter.unpark();
        }
    }

    /// Call after `added` puts. Now and then it removes the jobs that handles have claimed, which
    /// would pile up while every worker is busy.
    pub(crate) fn sift(&self, added: usize) -> Vec<Job> {
        let mut spent = Vec::new();
        let mut families = self.families.lock();
        let unsifted = self.unsifted.load(Ordering::Relaxed) + added;
        let is_due = unsifted > 64.max(self.len() / 2);
        self.unsifted.store(if is_due { 0 } else { unsifted }, Ordering::Relaxed);
        if is_due {
            families.retain_mut(|jobs| {
                for job in std::mem::take(jobs) {
                    if job.is_spent() { spent.push(job) } else { jobs.push_back(job) }
                }
                !jobs.is_empty()
            });
            self.len.store(self.len() - spent.len(), Ordering::Relaxed);
        }
        spent
    }

    /// The oldest wanted job of one family. Families take turns.
    #[inline]
    pub(crate) fn take(&self, wanted: Wanted) -> Option<Job> {
        if self.len() == 0 { None } else { self.search(wanted) }
    }

    fn search(&self, wanted: Wanted) -> Option<Job> {
        let mut families = self.families.lock();
        let position = families.iter().position(|jobs| wanted.admits(&jobs[0]))?;
        let mut jobs = families.remove(position)?;
        let job = jobs.pop_front();
        if !jobs.is_empty() {
            families.push_back(jobs);
        }
        self.len.store(self.len() - 1, Ordering::Relaxed);
        job
    }
}
