//! Submitting from async code.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ws_sched::{RejectReason, Scheduler, Ticket};

use super::{Opened, Terms};
use crate::budget::budgeted;
use crate::detached::queue_submission;
use crate::probe::Probe;
use crate::{JoinHandle, Rejected};

/// A task that is submitted as soon as its queue has room. Awaiting it gives the task's handle.
///
/// Those that wait get room in the order in which they were first polled, or in which a blocking
/// `submit` began. If one is dropped, its task never runs, and the next has its room.
#[must_use = "the task is submitted only when this is awaited"]
pub struct Submission<F> {
    line: InLine,
    /// `None` once it has given its outcome.
    waiting: Option<Waiting<F>>,
}

struct Waiting<F> {
    task: F,
    probe: Option<Box<Probe>>,
    /// `None` for a plain task.
    request: Result<Option<Opened>, RejectReason>,
}

struct InLine {
    pool: Arc<Scheduler>,
    ticket: Ticket,
}

impl Drop for InLine {
    fn drop(&mut self) {
        self.pool.leave_line(&mut self.ticket);
    }
}

impl<F> Submission<F> {
    #[doc(hidden)]
    pub fn new(pool: &Scheduler, terms: Option<Terms>, task: F) -> Self {
        let ticket = Ticket::new(terms.and_then(|terms| terms.priority).unwrap_or_default());
        let request = terms.map(|terms| Opened::new(pool, terms)).transpose();
        let waiting = Some(Waiting { task, probe: Probe::at_fork(pool), request });
        Self { line: InLine { pool: pool.share(), ticket }, waiting }
    }

    /// Stops waiting, and gives the closure back unless this has completed.
    pub fn into_task(self) -> Option<F> {
        self.waiting.map(|waiting| waiting.task)
    }
}

impl<T, F> Future for Submission<F>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    type Output = Result<JoinHandle<T>, Rejected<F>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        budgeted(context, || self.get_mut().poll_for_room(context))
    }
}

impl<T: Send + 'static, F: FnOnce() -> T + Send + 'static> Submission<F> {
    fn poll_for_room(&mut self, context: &Context<'_>) -> Poll<Result<JoinHandle<T>, Rejected<F>>> {
        let Self { line: InLine { pool, ticket }, waiting } = self;
        let Waiting { task, probe, request } =
            waiting.take().expect("the submission has given its outcome already");
        let opened = match request {
            Ok(opened) => opened,
            Err(reason) => return Poll::Ready(Err(Rejected::new(task, reason))),
        };
        if ticket.is_in_line() && opened.iter().flat_map(|it| &it.expiry).any(|it| it.has_passed())
        {
            pool.leave_line(ticket);
            return Poll::Ready(Err(Rejected::new(task, RejectReason::TimedOut)));
        }
        let is_late = |opened: &Opened, ticket| {
            opened.expiry.as_ref().is_some_and(|expiry| {
                expiry.watch_submitter(context.waker(), pool, ticket);
                expiry.has_passed()
            })
        };
        Poll::Ready(match (pool.poll_admission(ticket, context.waker()), opened) {
            (Poll::Ready(Ok(admission)), Some(opened)) => {
                Ok(opened.queue((pool, admission), probe, task))
            }
            (Poll::Ready(Ok(admission)), None) => {
                Ok(queue_submission(pool, admission, probe, task))
            }
            (Poll::Ready(Err(reason)), _) => Err(Rejected::new(task, reason)),
            (Poll::Pending, Some(opened)) if is_late(&opened, *ticket) => {
                pool.leave_line(ticket);
                Err(Rejected::new(task, RejectReason::TimedOut))
            }
            (Poll::Pending, opened) => {
                *waiting = Some(Waiting { task, probe, request: Ok(opened) });
                return Poll::Pending;
            }
        })
    }
}

/// The closure is never pinned.
impl<F> Unpin for Submission<F> {}

impl<F> fmt::Debug for Submission<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").finish_non_exhaustive()
    }
}
