//! Queueing a job from a thread that may be inside the pool, and so have a deque there.

use super::Local;
use crate::job::Job;
use crate::scheduler::{Admission, Refusal, Scheduler};

impl Admission<'_> {
    /// Queues the job, on the thread that was admitted.
    #[inline]
    pub fn push(mut self, job: Job) {
        if self.number.is_none() {
            self.pool.fork(job);
        } else if self.pool.request_of(&job).is_some() {
            self.post(job);
        } else if let Some(number) = self.number.take() {
            self.pool.push_submission(number, job);
        }
    }

    /// As [`push`](Self::push), but from outside the job goes ahead of the submissions.
    #[cold]
    pub fn post(self, job: Job) {
        match self.number {
            Some(_) => self.pool.post_forks(&mut std::iter::once(job)),
            None => self.pool.fork(job),
        }
    }
}

impl Scheduler {
    /// Admits one new job.
    #[inline]
    pub fn admit(&self) -> Result<Admission<'_>, Refusal> {
        if self.lifecycle.is_shut_down() {
            return Err(Refusal::ShutDown);
        }
        let number =
            if Local::is_worker_of(self) { None } else { Some(self.admit_from_outside()?) };
        Ok(Admission { pool: self, number })
    }

    /// Admits a job that is part of work which the pool has accepted. It is refused only once the pool has
    /// terminated.
    ///
    /// A thread inside the pool uses its deque, unless the job `yields` to those that are queued.
    #[inline]
    pub fn readmit(&self, yields: bool) -> Option<Admission<'_>> {
        let is_inside = Local::is_attached_to(self);
        let number = if is_inside && !yields { None } else { self.admit_until_terminated() };
        (is_inside || number.is_some()).then(|| Admission { pool: self, number })
    }

    /// Queues a scoped or detached fork: on the calling thread's deque if it has one in this pool.
    #[inline]
    pub fn fork(&self, job: Job) {
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.fork(job),
            None => self.post_forks(&mut std::iter::once(job)),
        });
    }
}

impl Local<'_> {
    /// Whether the calling thread is one of this pool's workers.
    #[inline]
    pub fn is_worker_of(pool: &Scheduler) -> bool {
        Self::with_attached_to(pool, |local| local.and_then(Local::worker_index)).is_some()
    }
}
