//! Accepting and refusing work from outside.

use std::sync::Arc;
use std::task::{Poll, Waker};

use ws_sync::clock::Deadline;

use super::Ticket;
use crate::places::Place;
use crate::{Job, Local, PoolState, Priority, RejectReason, Request, Scheduler, TaskId};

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

    /// Queues a job that was admitted with a normal priority, on the thread that was admitted.
    #[inline]
    pub fn push(self, job: Job) {
        let scheduler = self.scheduler;
        let Some(number) = self.number else { return scheduler.fork(job) };
        if scheduler.request_of(&job).is_some() {
            return self.post(job);
        }
        scheduler.places.submissions.push(number, job);
        scheduler.announce(Place::Submissions);
    }

    /// As [`push`](Self::push), but the job takes no place among the submissions. From outside it goes
    /// to the shared queue or its request's backlog, and the admission lasts only until it is there.
    #[cold]
    pub fn post(self, job: Job) {
        let scheduler = self.scheduler;
        if self.number.is_none() {
            return scheduler.fork(job);
        }
        scheduler.post_forks([job]);
        // So that a look for quiescence finds it in one count or the other.
        scheduler.turns.between_looks(|| scheduler.intake(Priority::Normal).count_taken(1));
        scheduler.offer_room(Priority::Normal);
        scheduler.note_queue_emptied();
    }

    /// Queues the first job of a request that has the priority of this admission.
    pub fn push_first(self, request: &Arc<Request>, job: Job) {
        if self.number.is_none() {
            self.scheduler.intake(request.priority()).admit_regardless();
        }
        self.scheduler.list(request, Some(job));
    }
}

impl Scheduler {
    /// Admits one plain job, waiting for room if `wait`.
    #[inline]
    pub fn admit(&self, wait: bool) -> Result<Admission<'_>, RejectReason> {
        self.admit_as(Priority::Normal, wait.then_some(Deadline::NEVER))
    }

    /// Admits one job, waiting for room until `wait`. The pool's own workers need no room: they are the
    /// ones who would have to make it.
    #[inline]
    pub fn admit_as(
        &self,
        priority: Priority,
        wait: Option<Deadline>,
    ) -> Result<Admission<'_>, RejectReason> {
        if !self.life.is_running() {
            return Err(RejectReason::ShutDown);
        }
        if self.is_own_worker() {
            return Ok(Admission { scheduler: self, number: None });
        }
        self.ensure_thread().map_err(|error| {
            if self.life.is_running() {
                RejectReason::NoThread(error)
            } else {
                RejectReason::ShutDown
            }
        })?;
        let number = match (self.take_room(priority), wait) {
            (Err(RejectReason::Full), Some(deadline)) => self.wait_for_room(priority, deadline)?,
            (outcome, _) => outcome?,
        };
        Ok(Admission { scheduler: self, number: Some(number) })
    }

    /// As [`admit_as`](Self::admit_as), for a submitter that must not block.
    pub fn poll_admission(
        &self,
        ticket: &mut Ticket,
        waker: &Waker,
    ) -> Poll<Result<Admission<'_>, RejectReason>> {
        if !ticket.is_in_line() {
            match self.admit_as(ticket.priority, None) {
                Err(RejectReason::Full) => {}
                outcome => return Poll::Ready(outcome),
            }
        }
        self.poll_room(ticket, waker)
            .map_ok(|number| Admission { scheduler: self, number: Some(number) })
    }

    #[inline]
    fn is_own_worker(&self) -> bool {
        Local::with_attached_to(self, |local| local.and_then(Local::worker_index)).is_some()
    }

    /// It leaves a place for each that waits.
    #[inline]
    fn take_room(&self, priority: Priority) -> Result<u64, RejectReason> {
        let left = |capacity: usize| capacity.saturating_sub(self.lines[priority as usize].len());
        self.intake(priority).admit(self.config.submission_capacity.map(left))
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
        let intake = self.intake(Priority::Normal);
        intake.admit(None).ok().or_else(|| {
            // A pool terminates under this lock, and not while it has admitted a job.
            let _crew = self.crew.lock();
            (self.life.state() != PoolState::Terminated).then(|| intake.admit_regardless())
        })
    }

    /// Queues a scoped or detached fork: on the calling thread's lane if it has one in this pool.
    #[inline]
    pub fn fork(&self, job: Job) {
        Local::with_attached_to(self, |local| match local {
            Some(local) if self.has_requests() => local.fork_among_requests(job),
            Some(local) => local.push_fork(job),
            None => self.post_forks([job]),
        });
    }

    #[inline]
    pub(crate) fn take_submission(&self) -> Option<Job> {
        let (job, _) = self.places.submissions.take(false)?;
        self.offer_room(Priority::Normal);
        Some(job)
    }

    /// Call when a handle has claimed a submitted task. It frees the task's place, and keeps tokens with
    /// nothing to run from piling up while every worker is busy.
    pub fn drop_spent_submissions(&self, task: TaskId) {
        let (queue, is_bounded) =
            (&self.places.submissions, self.config.submission_capacity.is_some());
        let spent = if queue.note_spent() {
            queue.sift(is_bounded)
        } else {
            (is_bounded && self.intake(Priority::Normal).len() > 0).then(|| queue.withdraw(task))
        };
        let Some(spent) = spent else { return };
        self.offer_room(Priority::Normal);
        spent.into_iter().for_each(|job| job.discard(self));
        if self.places.submissions.has_ready_job() {
            self.announce(Place::Submissions);
        } else {
            self.note_queue_emptied();
        }
    }

    /// The pool may have become quiescent with nobody awake to say so.
    pub(crate) fn note_queue_emptied(&self) {
        self.fill_free_turns();
        self.end_if_drained();
    }
}
