//! Accepting and refusing work from outside.

use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use crate::places::Place;
use crate::{Activity, Job, Local, PoolState, RejectReason, Scheduler, suspended};

/// The right and the duty to queue one job. The pool cannot terminate until it is used.
#[derive(Debug)]
#[must_use]
pub struct Admission<'pool> {
    scheduler: &'pool Scheduler,
    /// In the submission queue. The pool's own workers use their lanes.
    number: Option<u64>,
}

impl Admission<'_> {
    /// Whether a handle that claims the job should call [`Scheduler::drop_spent_submissions`].
    #[inline]
    pub fn is_from_outside(&self) -> bool {
        self.number.is_some()
    }

    /// Queues the job, on the thread that was admitted.
    #[inline]
    pub fn push(self, job: Job) {
        let Some(number) = self.number else { return self.scheduler.fork(job) };
        self.scheduler.places.submissions.push(number, job);
        self.scheduler.announce(Place::Submissions);
    }
}

impl Scheduler {
    /// Admits one job, waiting for room if `wait`. The pool's own workers use their deques and
    /// need no room: they are the ones who would have to make it.
    #[inline]
    pub fn admit(&self, wait: bool) -> Result<Admission<'_>, RejectReason> {
        if !self.life.is_running() {
            return Err(RejectReason::ShutDown);
        }
        if Local::with_attached_to(self, |local| local.and_then(Local::worker_index)).is_some() {
            return Ok(Admission { scheduler: self, number: None });
        }
        self.ensure_thread().map_err(|error| {
            if self.life.is_running() {
                RejectReason::NoThread(error)
            } else {
                RejectReason::ShutDown
            }
        })?;
        let number = match self.places.submissions.admit(self.config.submission_capacity) {
            Err(RejectReason::Full) if wait => self.wait_for_room()?,
            outcome => outcome?,
        };
        Ok(Admission { scheduler: self, number: Some(number) })
    }

    /// Admits the job of a task that was accepted earlier and has become ready. It needs no room, and
    /// is refused only once the pool has terminated.
    ///
    /// A thread inside the pool uses its lane, unless the job `yields` to those that are queued.
    #[inline]
    pub fn readmit(&self, yields: bool) -> Option<Admission<'_>> {
        let is_inside = Local::is_attached_to(self);
        let number = if is_inside && !yields { None } else { self.admit_until_terminated() };
        (is_inside || number.is_some()).then_some(Admission { scheduler: self, number })
    }

    fn admit_until_terminated(&self) -> Option<u64> {
        let submissions = &self.places.submissions;
        submissions.admit(None).ok().or_else(|| {
            // A pool terminates under this lock, and not while it has admitted a job.
            let _crew = self.crew.lock();
            (self.life.state() != PoolState::Terminated).then(|| submissions.admit_regardless())
        })
    }

    #[cold]
    fn wait_for_room(&self) -> Result<u64, RejectReason> {
        let try_again = || match self.places.submissions.admit(self.config.submission_capacity) {
            Err(RejectReason::Full) => None,
            outcome => Some(outcome),
        };
        let wait = || self.submitters.wait_for(&Arc::default(), Deadline::NEVER, try_again);
        suspended(Activity::Blocked, wait).unwrap_or(Err(RejectReason::Full))
    }

    /// Queues a scoped or detached fork: on the calling thread's lane if it has one in this pool.
    #[inline]
    pub fn fork(&self, job: Job) {
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.push_fork(job),
            None => self.post_forks([job]),
        });
    }

    #[inline]
    pub(crate) fn take_submission(&self) -> Option<Job> {
        let (job, _) = self.places.submissions.take(false)?;
        self.offer_room(1);
        Some(job)
    }

    /// Call when a handle has claimed a submitted task, so that tokens with nothing to run do not
    /// pile up while every worker is busy.
    pub fn drop_spent_submissions(&self) {
        let Some(spent) = self.places.submissions.note_spent() else { return };
        self.offer_room(spent.len());
        spent.into_iter().for_each(|job| job.discard(self));
        if self.places.submissions.has_ready_job() {
            self.announce(Place::Submissions);
        } else {
            // The pool may have become quiescent with nobody awake to say so.
            self.fill_free_turns();
            self.end_if_drained();
        }
    }

    /// Wakes one waiting submitter for each place that has come free.
    #[inline]
    fn offer_room(&self, places: usize) {
        if self.config.submission_capacity.is_some() {
            // Pairs with the fence in `WaitList::wait_for`.
            fence(Ordering::SeqCst);
            (0..places).for_each(|_| self.submitters.wake_first());
        }
    }
}
