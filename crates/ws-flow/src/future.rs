//! Futures that are polled on the pool.
//!
//! A resumable task already has the states that the async-task crate would bring, and unlike that
//! crate's, its handle can be joined, helped and depended on.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use ws_forkjoin::{
    Admitted, JoinError, JoinHandle, Resume, Resumer, resumable, submit_resumable, with_budget,
    with_current_scheduler,
};
use ws_sync::Mutex;

/// Forks a task that polls `future`, and holds no thread between polls.
///
/// It descends from the calling task, as a `fork` does. Cancelling its own handle drops the future, between
/// two polls. So does the pool's termination, which does not wait for a wake-up from outside.
///
/// The pool does no I/O. Spawn a future that needs a runtime such as tokio there, and await its
/// handle here.
///
/// A future that wakes itself goes to the back of the queue, and so does one that has awaited 128
/// of the pool's handles without sleeping. Dropping the handle lets it go on. It is freed once its
/// last waker is gone too.
///
/// ```
/// # mod ws_pool { pub use {ws_flow::*, ws_forkjoin::fork}; }
/// let sum = ws_pool::fork_async(async {
///     let (a, b) = (ws_pool::fork(|| 1), ws_pool::fork(|| 2));
///     a.await.unwrap() + b.await.unwrap()
/// });
/// assert_eq!(sum.join(), 3);
/// ```
#[doc(alias = "spawn_future")]
pub fn fork_async<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (resumer, handle) =
        with_current_scheduler(|pool| resumable(pool, true, Poller::new(future)));
    resumer.wake();
    handle
}

/// Submits a task that polls `future` and descends from no other, waiting for room.
pub fn submit_future<F>(admitted: Admitted<'_>, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    submit_resumable(admitted, Poller::new(future))
}

struct Poller<F> {
    future: Pin<Box<F>>,
    /// Made at the first poll. Weak, so that its drop shows that nothing can wake the future any more.
    waker: Option<Weak<TaskWaker>>,
}

impl<F> Poller<F> {
    fn new(future: F) -> Self {
        Self { future: Box::pin(future), waker: None }
    }
}

impl<F: Future + Send + 'static> Resume<F::Output> for Poller<F> {
    fn resume(&mut self, resumer: &dyn Fn() -> Resumer) -> Poll<Result<F::Output, JoinError>> {
        let is_first = self.waker.is_none();
        let own = match &self.waker {
            None => Arc::new(TaskWaker { resumer: resumer(), state: Mutex::new(State::Asleep) }),
            Some(weak) => match weak.upgrade() {
                Some(own) => own,
                // The wake is stale: the last poll has answered it already, and left no waker.
                None => return Poll::Pending,
            },
        };
        self.waker.get_or_insert_with(|| Arc::downgrade(&own));
        own.set_state(State::Asleep);
        let waker = Waker::from(own);
        let poll = with_budget(|| self.future.as_mut().poll(&mut Context::from_waker(&waker)));
        if is_first && poll.is_pending() {
            resumer().list();
        }
        poll.map(Ok)
    }

    fn disarm(&mut self) -> bool {
        std::mem::needs_drop::<F>()
    }
}

impl<F> Drop for Poller<F> {
    fn drop(&mut self) {
        self.waker.as_ref().and_then(Weak::upgrade).inspect(|own| own.set_state(State::Ended));
    }
}

struct TaskWaker {
    resumer: Resumer,
    state: Mutex<State>,
}

enum State {
    Asleep,
    /// A wake may use up the last waker, so this one keeps itself alive until the poll.
    Woken {
        _itself: Arc<TaskWaker>,
    },
    Ended,
}

impl TaskWaker {
    /// The caller has a reference, so the one that this drops is not the last.
    fn set_state(&self, state: State) {
        *self.state.lock() = state;
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let state @ State::Asleep = &mut *self.state.lock() {
            *state = State::Woken { _itself: Arc::clone(self) };
        }
        self.resumer.wake();
    }
}

impl Drop for TaskWaker {
    fn drop(&mut self) {
        self.resumer.retire();
    }
}
