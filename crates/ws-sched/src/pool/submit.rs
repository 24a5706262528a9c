//! Accepting and refusing work from outside.

use std::io;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use crate::{Activity, Job, Local, PoolState, Scheduler, suspended};

/// Why a pool did not take a task.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RejectReason {
    /// The pool has been shut down.
    #[error("the pool has been shut down")]
    ShutDown,
    /// The submission queue is at its capacity.
    #[error("the submission queue is full")]
    Full,
    /// The pool has no thread, and could not start one.
    #[error("the pool has no thread, and could not start one: {0}")]
    NoThread(io::Error),
}

/// The right and the duty to queue one job. The pool cannot terminate until it is used.
#[derive(Debug)]
#[must_use]
pub struct Admission<'pool> {
    scheduler: &'pool Scheduler,
    is_from_worker: bool,
}

impl Admission<'_> {
    /// Queues the job, on the thread that was admitted.
    #[inline]
    pub fn push(self, job: Job) {
        if self.is_from_worker {
            return self.scheduler.fork(job);
        }
        self.scheduler.submissions.push(job);
        self.scheduler.announce_shared_work();
    }
}

impl Scheduler {
    /// Admits one job, waiting for room if `wait`. The pool's own workers use their deques and
    /// need no room: they are the ones who would have to make it.
    #[inline]
    pub fn admit(&self, wait: bool) -> Result<Admission<'_>, RejectReason> {
        if self.last_known_state() != PoolState::Running {
            return Err(RejectReason::ShutDown);
        }
        let is_from_worker = Local::with_attached_to(self, |local| {
            local.is_some_and(|local| local.worker_index().is_some())
        });
        if !is_from_worker {
            let shut_down_meanwhile = || self.last_known_state() != PoolState::Running;
            self.ensure_thread().map_err(|error| {
                if shut_down_meanwhile() {
                    RejectReason::ShutDown
                } else {
                    RejectReason::NoThread(error)
                }
            })?;
            match self.submissions.admit(self.config.submission_capacity) {
                Err(RejectReason::Full) if wait => self.wait_for_room()?,
                outcome => outcome?,
            }
        }
        Ok(Admission { scheduler: self, is_from_worker })
    }

    #[cold]
    fn wait_for_room(&self) -> Result<(), RejectReason> {
        let try_again = || match self.submissions.admit(self.config.submission_capacity) {
            Err(RejectReason::Full) => None,
            outcome => Some(outcome),
        };
        suspended(Activity::Blocked, || self.submitters.wait_for(Deadline::NEVER, try_again))
            .unwrap_or(Err(RejectReason::Full))
    }

    /// Queues a scoped or detached fork: on the calling thread's lane if it has one in this pool.
    #[inline]
    pub fn fork(&self, job: Job) {
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.push_fork(job),
            None => self.shelve_forks([job]),
        });
    }

    #[inline]
    pub(crate) fn take_submission(&self) -> Option<Job> {
        let job = self.submissions.take()?;
        if self.config.submission_capacity.is_some() {
            self.wake_submitters();
        }
        Some(job)
    }

    pub(super) fn wake_submitters(&self) {
        // Pairs with the fence in `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        self.submitters.wake_all();
    }
}
