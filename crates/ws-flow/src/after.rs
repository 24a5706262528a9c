//! Tasks that wait for other tasks.

use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};

use ws_forkjoin::{Completion, JoinError, JoinHandle, Needs, TaskState, after, outcome, watch};

/// Forks a task that starts once all its prerequisites have succeeded, and holds no thread until then.
///
/// As soon as one of them panics or is cancelled, the task is cancelled. That panic stays with the
/// prerequisite's own handle. The task runs in the pool that [`JoinHandle::then`] would use.
///
/// ```
/// # mod ws_pool { pub use {ws_flow::*, ws_forkjoin::fork}; }
/// let (lexer, parser) = (ws_pool::fork(|| "lexer.o"), ws_pool::fork(|| "parser.o"));
/// let linked = ws_pool::fork_after([lexer.completion(), parser.completion()], || "a.out");
/// assert_eq!(linked.join(), "a.out");
/// assert!(lexer.is_finished() && parser.is_finished());
/// ```
#[doc(alias = "runAfterBoth", alias = "thenRun")]
pub fn fork_after<T, F>(
    prerequisites: impl IntoIterator<Item = Completion>,
    task: F,
) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    after(prerequisites, Needs::Success, || Ok(task()))
}

/// A handle to the values of all these tasks, in order.
///
/// As soon as one of them panics or is cancelled, that failure is the new handle's. The others run
/// on, and any further panics go to the panic handler.
///
/// ```
/// # mod ws_pool { pub use {ws_flow::*, ws_forkjoin::fork}; }
/// let squares = ws_pool::all_of((1..=3).map(|n| ws_pool::fork(move || n * n)));
/// assert_eq!(squares.join(), [1, 4, 9]);
/// ```
#[doc(alias = "allOf", alias = "join_all", alias = "thenCombine")]
pub fn all_of<T: Send + 'static>(
    handles: impl IntoIterator<Item = JoinHandle<T>>,
) -> JoinHandle<Vec<T>> {
    let mut handles = Vec::from_iter(handles);
    after(completions(&handles), Needs::Verdict, move || {
        let first = |state| handles.iter().position(|handle| handle.state() == state);
        match first(TaskState::Panicked).or_else(|| first(TaskState::Cancelled)) {
            Some(failed) => outcome(handles.remove(failed)).map(|_| unreachable!("it has failed")),
            None => handles.into_iter().map(outcome).collect(),
        }
    })
}

/// A handle to the outcome of the first of these tasks to end, be it a value or a failure. With no
/// tasks, it is cancelled.
///
/// The others are then cancelled, and not waited for. To spare one, pass `handle.then(|value| value)`.
///
/// ```
/// # mod ws_pool { pub use {ws_flow::*, ws_forkjoin::fork}; }
/// let (_unkept, slow) = ws_pool::promise();
/// assert_eq!(ws_pool::any_of([slow, ws_pool::fork(|| "quick")]).join(), "quick");
/// ```
#[doc(alias = "anyOf", alias = "select", alias = "race", alias = "applyToEither")]
pub fn any_of<T: Send + 'static>(
    handles: impl IntoIterator<Item = JoinHandle<T>>,
) -> JoinHandle<T> {
    let (mut handles, winner) = (Vec::from_iter(handles), Arc::new(OnceLock::new()));
    // More may have ended by the time that the task runs.
    for (index, handle) in handles.iter().enumerate() {
        let waker = Waker::from(Arc::new(Entrant { index, winner: Arc::clone(&winner) }));
        if watch(handle, &waker) {
            waker.wake();
            break;
        }
    }
    after(completions(&handles), Needs::Any, move || {
        let first =
            winner.get().copied().or_else(|| handles.iter().position(JoinHandle::is_finished));
        let first = handles.swap_remove(first.ok_or(JoinError::Cancelled)?);
        handles.into_iter().for_each(|loser| _ = loser.cancel());
        outcome(first)
    })
}

fn completions<T>(handles: &[JoinHandle<T>]) -> Vec<Completion> {
    handles.iter().map(JoinHandle::completion).collect()
}

struct Entrant {
    index: usize,
    winner: Arc<OnceLock<usize>>,
}

impl Wake for Entrant {
    fn wake(self: Arc<Self>) {
        self.winner.get_or_init(|| self.index);
    }
}
