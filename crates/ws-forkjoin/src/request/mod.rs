//! Starting a task with a priority, a limit or a deadline, which cover its descendants too.

mod expiry;
mod invoke;
mod submission;

use std::sync::Arc;
use std::time::{Duration, Instant};

use expiry::Expiry;
pub use invoke::invoke_request;
pub use submission::Submission;
use ws_sched::{Admission, Priority, RejectReason, Request, Scheduler, SchedulerRef, Token};
use ws_sync::clock::Deadline;

use crate::deferred::drop_skipped;
use crate::probe::Probe;
use crate::task::{Descent, Step, new_detached_step};
use crate::{JoinHandle, Rejected};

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
    fn check(self) -> Result<Deadline, RejectReason> {
        if self.max_threads == Some(0) {
            return Err(RejectReason::ZeroThreads);
        }
        let relative = self.timeout.map_or(Deadline::NEVER, Deadline::after);
        Ok(relative.min(self.deadline.map_or(Deadline::NEVER, Deadline::at)))
    }
}

/// A request that is to be submitted. Its time runs already.
struct Opened {
    request: Arc<Request>,
    token: Arc<Token>,
    expiry: Option<Arc<Expiry>>,
    deadline: Deadline,
}

impl Opened {
    fn new(pool: &Scheduler, terms: Terms) -> Result<Self, RejectReason> {
        let deadline = terms.check()?;
        if pool.is_shut_down() {
            return Err(RejectReason::ShutDown);
        }
        let request =
            Request::new(pool, terms.priority.unwrap_or_default(), terms.max_threads, None);
        let token = Token::of_submission(pool, &request, deadline);
        let expiry = Expiry::arm(pool, &token, deadline)?;
        Ok(Self { request, token, expiry, deadline })
    }

    fn queue<T: Send + 'static>(
        self,
        (pool, admission): (&Scheduler, Admission<'_>),
        probe: Option<Box<Probe>>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let Self { request, token, expiry, deadline } = self;
        let first = First {
            pool: SchedulerRef::new(pool),
            request: Arc::clone(&request),
            expiry: expiry.clone(),
            has_started: false,
        };
        let step = move || {
            // The timer thread may be late.
            if deadline.has_passed() {
                drop_skipped(task);
                return Step::TimedOut;
            }
            let _running = first.start();
            Step::Value(task())
        };
        let (job, task) = new_detached_step(pool, Descent::Request(&token), probe, step);
        // That drops any waker, whose panic must not strand the admission.
        expiry.as_ref().inspect(|expiry| _ = pool.contain(|| expiry.watch_task(task.link())));
        let time_out_if_late = || {
            let is_late = expiry.as_ref().is_some_and(|expiry| expiry.has_passed());
            is_late.then(|| task.link().time_out()).is_some()
        };
        // The alarm may have found no task to cancel.
        time_out_if_late();
        admission.push_first(&request, job);
        // Or no job to take back.
        if time_out_if_late() {
            pool.withdraw(&request);
        }
        JoinHandle { task }
    }
}

/// Lives as long as the closure of a request's first task.
struct First {
    pool: SchedulerRef,
    request: Arc<Request>,
    expiry: Option<Arc<Expiry>>,
    has_started: bool,
}

impl First {
    fn start(mut self) -> Self {
        self.has_started = true;
        self.leave_queue();
        self
    }

    fn leave_queue(&self) {
        self.pool.note_wait(&self.request, self.has_started);
        self.pool.withdraw(&self.request);
    }
}

impl Drop for First {
    fn drop(&mut self) {
        if !self.has_started {
            self.leave_queue();
        }
        // The task holds the request, which holds the alarm, which would hold the task.
        self.expiry.as_ref().inspect(|expiry| expiry.forget());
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
    // A subscriber may panic, which must not strand an admission.
    let probe = Probe::at_fork(pool);
    let admitted = Opened::new(pool, terms).and_then(|opened| {
        let admission =
            pool.admit_as(opened.request.priority(), wait.then_some(opened.deadline))?;
        Ok((opened, admission))
    });
    match admitted {
        Ok((opened, admission)) => Ok(opened.queue((pool, admission), probe, task)),
        Err(reason) => Err(Rejected::new(task, reason)),
    }
}
