//! Futures that are polled on the pool.
//!
//! A resumable task already has the states that the async-task crate would bring, and unlike that
//! crate's, its handle can be joined, helped and depended on.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use ws_forkjoin::{
    JoinHandle, Rejected, Resume, Resumer, resumable, submit_resumable, with_current_scheduler,
};
use ws_sched::Scheduler;

/// Forks a task that polls `future`, and holds no thread between polls.
///
/// It is cancelled and joined as a `fork` is. A cancellation drops the future, between two polls. So
/// does the pool's termination, which does not wait for a wake-up from outside.
///
/// The pool does no I/O. Spawn a future that needs a runtime such as tokio there, and await its
/// handle here.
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
    let (resumer, handle) = with_current_scheduler(|pool| resumable(pool, true, poller(future)));
    resumer.wake();
    handle
}

/// Submits a task that polls `future` and descends from no other, waiting for room.
pub fn submit_future<F>(pool: &Scheduler, future: F) -> Result<JoinHandle<F::Output>, Rejected<F>>
where
    F: Future<Output: Send> + Send + 'static,
{
    submit_resumable(pool, future, poller)
}

fn poller<F>(future: F) -> impl Resume<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (mut future, mut waker) = (Box::pin(future), None);
    move |resumer: &dyn Fn() -> Resumer| {
        let is_first = waker.is_none();
        let waker = waker.get_or_insert_with(|| Waker::from(Arc::new(TaskWaker(resumer()))));
        let poll = future.as_mut().poll(&mut Context::from_waker(waker));
        if is_first && poll.is_pending() {
            resumer().list();
        }
        poll.map(Ok)
    }
}

struct TaskWaker(Resumer);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.0.wake();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.wake();
    }
}
