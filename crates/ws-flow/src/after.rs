//! Tasks that wait for other tasks.

use ws_forkjoin::{Completion, JoinHandle, Needs, TaskState, after, outcome, race};

/// Forks a task that starts once all its prerequisites have succeeded, and holds no thread until then.
///
/// As soon as one of them panics or is cancelled, the task is cancelled. That panic stays with the
/// prerequisite's own handle. The task runs in the pool that [`JoinHandle::then`] would use.
///
/// It takes 136 bytes on a 64-bit system, plus its closure and its value. Up to two edges each way
/// are free, and more take 8 bytes each.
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
        let first = |state| handles.iter().position(|it| it.is_finished() && it.state() == state);
        match first(TaskState::Panicked).or_else(|| first(TaskState::Cancelled)) {
            Some(failed) => outcome(handles.remove(failed)).map(|_| unreachable!("it has failed")),
            None => handles.into_iter().map(outcome).collect(),
        }
    })
}

/// A handle to the outcome of the first of these tasks to end, be it a value or a failure. With no
/// tasks, it is cancelled.
///
/// The others are then cancelled, and not waited for. To cancel the new handle cancels them all. To
/// spare one, pass `handle.then(|value| value)`.
///
/// For the first *success* among closures, use [`invoke_any`](ws_forkjoin::invoke_any).
///
/// An entrant may lose, so a joiner runs none, and has another thread start on them at once. With
/// no spare left it runs a timer that is due, and leaves the rest to the workers, unless all of
/// them are waiting too. The race itself needs a thread too. A joiner runs it, but an `.await`
/// waits for a worker, and so does a caller of a pool with `guests(false)`.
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
    race(Vec::from_iter(handles))
}

fn completions<T>(handles: &[JoinHandle<T>]) -> Vec<Completion> {
    handles.iter().map(JoinHandle::completion).collect()
}
