//! Any number of forks that borrow from the caller.

mod core;

use std::fmt;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::thread;

use ws_sched::{AbortOnUnwind, Frame, Payload, Scheduler};
use ws_sync::Mutex;

pub(crate) use self::core::ScopeCore;
use crate::cancel::{Cancelled, Region, unwind_cancelled};
use crate::invoke::must_stay_outside;
use crate::probe::Probe;
use crate::task::{Status, bit, new_task};
use crate::{ScopedJoinHandle, with_current_scheduler};

/// Forks tasks that may borrow anything that outlives the call to [`scope`].
///
/// The lifetimes are those of [`std::thread::Scope`].
pub struct Scope<'scope, 'env: 'scope> {
    core: &'scope ScopeCore<'scope>,
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

impl<'scope> Scope<'scope, '_> {
    /// Queues a task. The scope waits for it, whether or not its handle is joined.
    #[doc(alias = "spawn")]
    #[inline]
    pub fn fork<T, F>(&'scope self, task: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        self.fork_fallible(|| Some(task()))
    }

    /// A task that returns `None` ends as cancelled.
    #[inline]
    fn fork_fallible<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> Option<T> + Send + 'scope,
    ) -> ScopedJoinHandle<'scope, T> {
        let (job, handle) = self.prepare(task);
        AbortOnUnwind::run(|| handle.scheduler.fork(job));
        handle
    }

    #[inline]
    fn prepare<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> Option<T> + Send + 'scope,
    ) -> (ws_sched::Job, ScopedJoinHandle<'scope, T>) {
        let scheduler = self.core.scheduler;
        let probe = Probe::at_fork(scheduler);
        // SAFETY: `'scope` ends only after the scope has waited. A handle
        // cannot leave the body and the tasks, since nothing outside them can name `'scope`.
        let (job, task) = unsafe { new_task(probe, Some(self.core), (), task) };
        (job, ScopedJoinHandle { task, scheduler })
    }

    /// Queues a task that only this worker may run. See `Scheduler::send_to`.
    #[doc(hidden)]
    pub fn fork_on<T: Send + 'scope>(
        &'scope self,
        worker: usize,
        task: impl FnOnce() -> T + Send + 'scope,
    ) {
        let (job, handle) = self.prepare(|| Some(task()));
        AbortOnUnwind::run(|| handle.scheduler.send_to(worker, job));
    }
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
///
/// If the caller is cancelled, unstarted tasks are skipped and the scope unwinds as
/// [`cancellation_point`](crate::cancellation_point) does.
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
    let run = |core: &ScopeCore<'_>| {
        let scope = Scope { core, scope: PhantomData, env: PhantomData };
        core.run(|| body(&scope))
    };
    with_core(scheduler, None, run).unwrap_or_else(|payload| resume(payload))
}

/// `status` lets the scope be cancelled by itself.
fn with_core<R>(
    scheduler: &Scheduler,
    status: Option<&Status>,
    run: impl FnOnce(&ScopeCore<'_>) -> R,
) -> R {
    let in_frame = |outer: &Frame| {
        // A destructor that runs because of a cancellation must be able to finish its work.
        let inherited = Region::of(outer).filter(|_| !thread::panicking());
        let own = status.map(|status| Region::new(Some(status), None, inherited.into()));
        // SAFETY: the scope is a local, inside `outer` and both regions.
        run(&unsafe { ScopeCore::new(scheduler, outer, own.as_ref().or(inherited)) })
    };
    if must_stay_outside(scheduler) {
        Frame::with_current(in_frame)
    } else {
        scheduler.enter(|_| Frame::with_current(in_frame))
    }
}

#[cold]
fn resume(payload: Payload) -> ! {
    if payload.is::<Cancelled>() { unwind_cancelled() } else { resume_unwind(payload) }
}

/// A [`Scope`] whose tasks can fail. The first error cancels the body and the other tasks.
pub struct TryScope<'scope, 'env: 'scope, E> {
    scope: Scope<'scope, 'env>,
    failure: &'scope Failure<E>,
}

struct Failure<E> {
    status: Status,
    first: Mutex<Option<E>>,
}

impl<E> Failure<E> {
    #[cold]
    fn record(&self, error: E) {
        let mut first = self.first.lock();
        // A later error is dropped on return, after the lock.
        if first.is_none() {
            *first = Some(error);
        }
        drop(first);
        self.status.request_cancel();
    }
}

impl<'scope, E: Send> TryScope<'scope, '_, E> {
    /// Queues a task. If it fails, the error goes to the scope, and the task counts as cancelled:
    /// joining it unwinds to [`try_scope`], which returns the error.
    pub fn fork<T, F>(&'scope self, task: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> Result<T, E> + Send + 'scope,
        T: Send + 'scope,
    {
        self.scope.fork_fallible(|| task().map_err(|error| self.failure.record(error)).ok())
    }
}

impl<E> fmt::Debug for TryScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TryScope").finish_non_exhaustive()
    }
}

/// [`scope`] for work that can fail. It returns the first error of the body or a task, once the
/// tasks that had started have ended. A panic takes precedence over an error.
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
    let failure = Failure { status: Status::new(bit::HANDLE, None), first: Mutex::new(None) };
    let run = |core: &ScopeCore<'_>| {
        let scope = Scope { core, scope: PhantomData, env: PhantomData };
        let scope = TryScope { scope, failure: &failure };
        core.run(|| body(&scope).map_err(|error| failure.record(error)).ok())
    };
    let outcome =
        with_current_scheduler(|scheduler| with_core(scheduler, Some(&failure.status), run));
    failure.status.complete(0, None);
    let error = failure.first.lock().take();
    match (outcome, error) {
        (Err(payload), error) if error.is_none() || !payload.is::<Cancelled>() => {
            with_current_scheduler(|scheduler| scheduler.contain(|| drop(error)));
            resume(payload)
        }
        (_, Some(error)) => Err(error),
        (outcome, None) => Ok(outcome.ok().flatten().expect("a body with no value left an error")),
    }
}
