//! Queueing jobs that go in no deque.

use std::io;

use super::Scheduler;
use crate::job::{Job, RequestRef};
use crate::queues::QueueId;
use crate::sleep::Arbiter;

/// Why a pool admits no job.
#[derive(Debug)]
pub enum Refusal {
    /// It has been shut down.
    ShutDown,
    /// It has no thread, and could not start one.
    NoThread(io::Error),
}

/// The right to queue one job. The pool cannot terminate until it is used or dropped.
#[derive(Debug)]
#[must_use]
pub struct Admission<'pool> {
    pub(crate) pool: &'pool Scheduler,
    /// In the submission queue. The pool's own workers use their deques.
    pub(crate) number: Option<u64>,
}

impl<'pool> Admission<'pool> {
    /// The pool that gave it.
    #[inline]
    pub fn pool(&self) -> &'pool Scheduler {
        self.pool
    }

    /// Whether a handle that claims the job should call [`Scheduler::note_spent_submission`].
    #[inline]
    pub fn is_from_outside(&self) -> bool {
        self.number.is_some()
    }
}

impl Drop for Admission<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.number.is_some() {
            self.pool.end_admission();
        }
    }
}

impl Scheduler {
    #[cold]
    fn end_admission(&self) {
        // Its job may be in another queue, and a look for quiescence must find it in one count or the other.
        self.turns.between_looks(|| self.queues.submissions.count_taken(1));
        self.on_job_removed();
    }

    #[inline]
    pub(crate) fn admit_from_outside(&self) -> Result<u64, Refusal> {
        let refusal = |error| match self.lifecycle.is_shut_down() {
            true => Refusal::ShutDown,
            false => Refusal::NoThread(error),
        };
        self.threads.ensure_one().map_err(refusal)?;
        self.queues.submissions.admit().ok_or(Refusal::ShutDown)
    }

    pub(crate) fn admit_until_terminated(&self) -> Option<u64> {
        let queue = &self.queues.submissions;
        // A pool does not terminate while it has admitted a job.
        queue.admit().or_else(|| self.threads.unless_terminated(|_| queue.admit_regardless()))
    }

    #[inline]
    pub(crate) fn push_submission(&self, number: u64, job: Job) {
        self.queues.submissions.push(number, job);
        self.sleep.notify_push(QueueId::Submissions);
    }

    /// The job's request and the arbiter, if it has a request in this pool.
    #[inline]
    pub(crate) fn request_of(&self, job: &Job) -> Option<(RequestRef, &dyn Arbiter)> {
        let arbiter = self.sleep.arbiter()?;
        Some((job.request().filter(|request| request.pool() == self.number)?.clone(), arbiter))
    }

    /// Queues a job where its waiter can find it, from any thread and whatever the pool's state.
    pub fn post(&self, job: Job) {
        if let Some((request, arbiter)) = self.request_of(&job) {
            arbiter.push(&self.sleep, &request, &mut std::iter::once(job), true);
        } else {
            self.queues.shared.put(job, true);
            self.sleep.notify_push(QueueId::Shared);
        }
    }

    /// As [`post`](Self::post), but the job does not start before the submissions that are queued.
    pub fn post_in_order(&self, job: Job) {
        let is_behind = self.queues.submissions.len() > 0
            && self.request_of(&job).is_none()
            && self.threads.ensure_one().is_ok();
        match is_behind.then(|| self.admit_until_terminated()).flatten() {
            Some(number) => self.push_submission(number, job),
            None => self.post(job),
        }
    }

    /// Moves scoped or detached forks to the shared queue, or to the arbiter.
    pub(crate) fn post_forks(&self, jobs: &mut dyn Iterator<Item = Job>) {
        let (mut jobs, mut has_shared) = (jobs.peekable(), false);
        while let Some(job) = jobs.next() {
            if job.is_spent() {
                job.discard(self.panics());
            } else if let Some((request, arbiter)) = self.request_of(&job) {
                let is_same = |it: &RequestRef| RequestRef::ptr_eq(it, &request);
                let more =
                    std::iter::from_fn(|| jobs.next_if(|job| job.request().is_some_and(is_same)));
                arbiter.push(&self.sleep, &request, &mut std::iter::once(job).chain(more), false);
            } else {
                self.queues.shared.put(job, false);
                has_shared = true;
            }
        }
        if has_shared {
            self.sleep.notify_push(QueueId::Shared);
            self.queues.shared.purge().into_iter().for_each(|job| job.discard(self.panics()));
        }
    }

    /// Queues a job for the worker with this index, which runs it even while it waits in a join. If that
    /// worker cannot be started, any thread may run the job.
    pub fn send_to(&self, worker: usize, job: Job) {
        if !self.sleep.send_to(worker, job) {
            self.empty_inbox(worker);
        }
    }

    pub(crate) fn empty_inbox(&self, worker: usize) {
        std::iter::from_fn(|| self.queues.inboxes.take(Some(worker)))
            .for_each(|job| self.post(job));
    }

    /// Call when a handle has claimed a submitted task. It keeps jobs with nothing to run from piling up
    /// while every worker is busy.
    pub fn note_spent_submission(&self) {
        let Some(spent) = self.queues.submissions.note_spent() else { return };
        spent.into_iter().for_each(|job| job.discard(self.panics()));
        if self.queues.submissions.has_ready_job() {
            self.sleep.notify_push(QueueId::Submissions);
        } else {
            self.on_job_removed();
        }
    }
}
