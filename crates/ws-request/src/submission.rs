//! Submitting from async code.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use ws_forkjoin::{Admitted, JoinHandle, Provenance, RejectReason, Rejected, budgeted, submit};
use ws_sched::Scheduler;

use crate::capacity::{Place, Ticket};
use crate::expiry::Watcher;
use crate::submit::{Opened, Terms, capacity_for};

/// A task that is submitted as soon as its queue has room. Awaiting it gives the task's handle.
///
/// Those that wait get room in the order in which they were first polled, or in which a blocking
/// `submit` began. If one is dropped, its task never runs, and the next has its room.
#[must_use = "the task is submitted only when this is awaited"]
pub struct Submission<F> {
    pool: Arc<Scheduler>,
    /// `None` once it has given its outcome.
    waiting: Option<(F, Waiting)>,
}

struct Waiting {
    /// Once it has had to wait.
    ticket: Option<Arc<Ticket>>,
    provenance: Provenance,
    /// `None` for a plain task.
    request: Result<Option<Opened>, RejectReason>,
}

impl Waiting {
    fn poll_place(
        &mut self,
        pool: &Scheduler,
        context: &Context<'_>,
    ) -> Poll<Result<Option<Place>, RejectReason>> {
        let Ok(opened) = &self.request else { return Poll::Ready(Ok(None)) };
        let ticket = match &self.ticket {
            Some(ticket) => ticket,
            None => {
                let priority = opened.as_ref().map(|it| it.request.priority).unwrap_or_default();
                let Some(capacity) = capacity_for(pool, priority) else {
                    return Poll::Ready(Ok(None));
                };
                if let Some(place) = capacity.try_take() {
                    return Poll::Ready(Ok(Some(place)));
                }
                let ticket = self.ticket.insert(Arc::new(capacity.join_queue(true)));
                for expiry in opened.iter().flat_map(|it| &it.expiry) {
                    expiry.watch(Watcher::Submitter(Arc::downgrade(ticket)));
                    if expiry.has_passed() {
                        ticket.expire();
                    }
                }
                ticket
            }
        };
        ticket.poll(context.waker()).map_ok(Some)
    }
}

impl<F> Submission<F> {
    #[doc(hidden)]
    pub fn new(pool: &Scheduler, terms: Option<Terms>, task: F) -> Self {
        let request = terms.map(|terms| Opened::new(pool, terms)).transpose();
        let waiting = Waiting { ticket: None, provenance: Provenance::capture(pool), request };
        Self { pool: pool.share(), waiting: Some((task, waiting)) }
    }

    /// Stops waiting, and gives the closure back unless this has completed.
    pub fn into_task(self) -> Option<F> {
        self.waiting.map(|(task, _)| task)
    }
}

impl<T, F> Future for Submission<F>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    type Output = Result<JoinHandle<T>, Rejected<F>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        const OVER: &str = "the submission has given its outcome already";
        let Self { pool, waiting } = self.get_mut();
        let place =
            ready!(budgeted(context, || waiting.as_mut().expect(OVER).1.poll_place(pool, context)));
        let (task, Waiting { provenance, request, .. }) = waiting.take().expect(OVER);
        Poll::Ready(match request.and_then(|opened| Ok((opened, place?, pool.admit()?))) {
            Ok((Some(opened), place, admission)) => {
                Ok(opened.submit((admission, place, provenance), task))
            }
            Ok((None, place, admission)) => {
                let queued = place.map(|place| Box::new(place) as _);
                Ok(submit(Admitted { admission, provenance, queued }, task))
            }
            Err(reason) => Err(Rejected::new(task, reason)),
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
