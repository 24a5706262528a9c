//! Submitting a task, which may have to wait for room and may begin a request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ws_forkjoin::{
    Admitted, Completion, JoinHandle, Provenance, Queued, RejectReason, Rejected, Token,
    new_request_task, time_out,
};
use ws_sched::{Admission, Job, Local, Priority, RequestRef, Scheduler, SchedulerRef};
use ws_sync::clock::Deadline;

use crate::arbiter::{Requests, new_request, queue_first_job, withdraw};
use crate::capacity::{Capacity, Place};
use crate::expiry::{Expiry, Watcher};
use crate::request::Request;

/// What a request asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// Without one, it has its caller's if it is invoked, and a normal one if it is submitted.
    pub priority: Option<Priority>,
    /// The most threads that work on it at once.
    pub max_threads: Option<usize>,
    /// How long after the call it is cancelled.
    pub timeout: Option<Duration>,
    /// When it is cancelled, if that is sooner.
    pub deadline: Option<Instant>,
}

impl Terms {
    /// Returns the deadline.
    pub(crate) fn check(self) -> Result<Deadline, RejectReason> {
        if self.max_threads == Some(0) {
            return Err(RejectReason::ZeroThreads);
        }
        let relative = self.timeout.map_or(Deadline::NEVER, Deadline::after);
        Ok(relative.min(self.deadline.map_or(Deadline::NEVER, Deadline::at)))
    }
}

/// The queue in which the calling thread needs a place. The pool's own workers need none: they are the ones
/// who would have to make room.
#[inline]
pub(crate) fn capacity_for(pool: &Scheduler, priority: Priority) -> Option<&Arc<Capacity>> {
    Capacity::of(pool, priority)
        .filter(|_| !Local::is_worker_of(pool) && !pool.lifecycle.is_shut_down())
}

/// Takes a place if the caller needs one, and waits for it until `wait`.
#[inline]
fn take_place(
    pool: &Scheduler,
    priority: Priority,
    wait: Option<Deadline>,
) -> Result<Option<Place>, RejectReason> {
    let take = |capacity: &Arc<Capacity>| match wait {
        Some(deadline) => capacity.take(deadline),
        None => capacity.try_take().ok_or(RejectReason::Full),
    };
    capacity_for(pool, priority).map(take).transpose()
}

/// Admits a plain task, waiting for room if `wait`.
#[inline]
pub fn admit(pool: &Scheduler, wait: bool) -> Result<Admitted<'_>, RejectReason> {
    let provenance = Provenance::capture(pool);
    let place = take_place(pool, Priority::Normal, wait.then_some(Deadline::NEVER))?;
    Ok(Admitted {
        admission: pool.admit()?,
        provenance,
        queued: place.map(|place| Box::new(place) as _),
    })
}

/// A request that is to be submitted. Its time runs already.
pub(crate) struct Opened {
    pub(crate) request: Arc<Request>,
    token: Arc<Token>,
    pub(crate) expiry: Option<Arc<Expiry>>,
}

impl Opened {
    pub(crate) fn new(pool: &Scheduler, terms: Terms) -> Result<Self, RejectReason> {
        let deadline = terms.check()?;
        if pool.lifecycle.is_shut_down() {
            return Err(RejectReason::ShutDown);
        }
        let request = new_request(
            pool,
            (terms.priority.unwrap_or_default(), terms.max_threads, deadline),
            None,
        );
        let token = Token::of_submission(pool, &(request.clone() as RequestRef), deadline);
        let expiry = Expiry::arm(pool, &token, deadline)?;
        Ok(Self { request, token, expiry })
    }

    pub(crate) fn submit<T: Send + 'static>(
        self,
        (admission, place, provenance): Parts<'_>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let (pool, request, expiry) = (admission.pool(), self.request.clone(), self.expiry.clone());
        let unstarted =
            Box::new(Unstarted { pool: SchedulerRef::new(pool), request, expiry, _place: place });
        let (job, handle) = new_request_task((pool, &self.token), provenance, unstarted, task);
        self.queue(admission, job, &|| handle.completion());
        handle
    }

    fn queue(&self, admission: Admission<'_>, job: Job, task: &dyn Fn() -> Completion) {
        let pool = admission.pool();
        self.expiry.as_ref().inspect(|expiry| expiry.watch(Watcher::Task(task())));
        let time_out_if_late = || {
            let is_late = self.expiry.as_ref().is_some_and(|expiry| expiry.has_passed());
            is_late.then(|| time_out(&task())).is_some()
        };
        // The alarm may have found no task to cancel.
        time_out_if_late();
        queue_first_job(admission, &self.request, job);
        // Or no job to take back.
        if time_out_if_late() {
            withdraw(pool, &self.request);
        }
    }
}

/// What a request's first task holds until it starts.
struct Unstarted {
    pool: SchedulerRef,
    request: Arc<Request>,
    expiry: Option<Arc<Expiry>>,
    _place: Option<Place>,
}

impl Queued for Unstarted {
    fn leave(self: Box<Self>, would_start: bool) -> bool {
        let Self { pool, request, expiry, .. } = &*self;
        // The timer thread may be late.
        let starts = would_start && !request.deadline.has_passed();
        pool.service::<Requests>().waits[request.priority as usize].record(request.age(), starts);
        withdraw(pool, request);
        // The task holds the request, which holds the alarm, which would hold the task.
        expiry.as_ref().inspect(|expiry| expiry.watch(Watcher::Nobody));
        starts
    }
}

/// Submits a request, waiting for room if `wait`.
pub fn submit_request<T, F>(
    pool: &Scheduler,
    terms: Terms,
    wait: bool,
    task: F,
) -> Result<JoinHandle<T>, Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    match admit_request(pool, terms, wait) {
        Ok((opened, admitted)) => Ok(opened.submit(admitted, task)),
        Err(reason) => Err(Rejected::new(task, reason)),
    }
}

type Parts<'pool> = (Admission<'pool>, Option<Place>, Provenance);

fn admit_request(
    pool: &Scheduler,
    terms: Terms,
    wait: bool,
) -> Result<(Opened, Parts<'_>), RejectReason> {
    let (provenance, opened) = (Provenance::capture(pool), Opened::new(pool, terms)?);
    let place = take_place(pool, opened.request.priority, wait.then_some(opened.request.deadline))?;
    Ok((opened, (pool.admit()?, place, provenance)))
}
