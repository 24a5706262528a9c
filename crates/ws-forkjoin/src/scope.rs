//! Any number of forks that borrow from the caller.

use std::fmt;

use ws_sched::{Job, Local, Scheduler};

use crate::cancel::{Cancelled, resume};
use crate::switch::FirstError;
use crate::task::{open_scope, open_try_scope};
use crate::{Scope, ScopedJoinHandle, TryScope, with_current_scheduler};

impl<'scope> Scope<'scope, '_> {
    /// Queues a task. The scope waits for it, whether or not its handle is joined.
    #[doc(alias = "spawn")]
    #[inline]
    pub fn fork<T, F>(&'scope self, task: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        ScopedJoinHandle { task: self.start(|| Some(task()), Scheduler::fork) }
    }
}

/// Makes a task of the scope, and has `queue` put its job where it will be found.
#[inline]
pub fn fork_with<'scope>(
    scope: &'scope Scope<'scope, '_>,
    task: impl FnOnce() + Send + 'scope,
    queue: impl FnOnce(&Scheduler, Job),
) {
    let call = || {
        task();
        Some(())
    };
    scope.start(call, queue);
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// Calls `body` with a [`Scope`], and returns once every task forked in it has ended.
///
/// After the body, the caller runs the scope's tasks, newest first, and nothing else. The body
/// counts as a running task: if it waits for its forks by other means than a handle, such as a
/// channel, it must do so inside `blocking`, or a pool of one has no thread left for them.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let mut rows = [[3, 1, 2], [9, 8, 7]];
/// ws_pool::scope(|scope| {
///     for row in &mut rows {
///         scope.fork(|| row.sort());
///     }
/// });
/// assert_eq!(rows, [[1, 2, 3], [7, 8, 9]]);
/// ```
///
/// # Panics
/// Once all tasks have ended, if the body or a task that was not joined panicked. The body's
/// panic comes first, and any others go to the pool's panic handler. One task's panic does not
/// cancel the rest.
#[track_caller]
pub fn scope<'env, F, R>(body: F) -> R
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
{
    with_current_scheduler(|scheduler| scope_in(scheduler, body))
}

/// [`scope`] in a given pool. If that takes no guests, an outside caller only runs the body.
pub fn scope_in<'env, F, R>(scheduler: &Scheduler, body: F) -> R
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
{
    open_scope(scheduler, scheduler.keeps_caller_outside(), body)
        .unwrap_or_else(|payload| resume(payload))
}

/// [`scope_in`] for a caller that does not enter the pool, unless it is inside already.
pub fn scope_from_here<'env, F, R>(scheduler: &Scheduler, body: F) -> R
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
{
    open_scope(scheduler, !Local::is_attached_to(scheduler), body)
        .unwrap_or_else(|payload| resume(payload))
}

impl<'scope, E: Send> TryScope<'scope, '_, E> {
    /// Queues a task. If it fails, the error goes to the scope, and the task counts as cancelled:
    /// joining it unwinds to [`try_scope`], which returns the error.
    #[doc(alias = "spawn")]
    pub fn fork<T, F>(&'scope self, task: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> Result<T, E> + Send + 'scope,
        T: Send + 'scope,
    {
        let attempt = || {
            let task = Some(task).filter(|_| !self.failure.switch.is_on())?;
            task().map_err(|error| self.failure.record(error)).ok()
        };
        ScopedJoinHandle { task: self.scope.start(attempt, Scheduler::fork) }
    }
}

impl<E> fmt::Debug for TryScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TryScope").finish_non_exhaustive()
    }
}

/// [`scope`] for work that can fail. It returns the first error of the body or a task, once the
/// tasks that had started have ended. The others are dropped. A panic takes precedence over an error.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let sum = ws_pool::try_scope(|scope| {
///     let [a, b] = ["12", "x"].map(|text| scope.fork(|| text.parse::<u32>()));
///     Ok(a.join() + b.join())
/// });
/// assert!(sum.is_err());
/// ```
pub fn try_scope<'env, F, R, E>(body: F) -> Result<R, E>
where
    F: for<'scope> FnOnce(&'scope TryScope<'scope, 'env, E>) -> Result<R, E>,
    E: Send,
{
    let failure = FirstError::new();
    let run = |scheduler: &Scheduler| {
        open_try_scope(scheduler, &failure, |scope| {
            body(scope).map_err(|error| failure.record(error)).ok()
        })
    };
    let outcome = failure.switch.govern(|| with_current_scheduler(run));
    let error = failure.take();
    match (outcome, error) {
        (Err(payload), error) if error.is_none() || !payload.is::<Cancelled>() => {
            with_current_scheduler(|scheduler| scheduler.panics().contain(|| drop(error)));
            resume(payload)
        }
        (_, Some(error)) => Err(error),
        (outcome, None) => Ok(outcome.ok().flatten().expect("a body with no value left an error")),
    }
}
