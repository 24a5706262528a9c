//! Tasks that borrow, and the lifetimes that make that safe.

use std::marker::PhantomData;
use std::thread;

use ws_sched::{AbortOnUnwind, Arrival, Frame, Job, Scheduler};

use super::latch::ScopeLatch;
use super::{Closure, Handle, Step, bit, new_task};
use crate::context::Context;
use crate::probe::Probe;
use crate::switch::FirstError;

/// Forks tasks that may borrow anything that outlives the call to [`scope`](crate::scope).
///
/// The lifetimes are those of [`std::thread::Scope`].
pub struct Scope<'scope, 'env: 'scope> {
    latch: &'scope ScopeLatch<'scope>,
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

/// A [`Scope`] whose tasks can fail. The first error cancels the body and the other tasks.
pub struct TryScope<'scope, 'env: 'scope, E> {
    pub(crate) scope: Scope<'scope, 'env>,
    pub(crate) failure: &'scope FirstError<E>,
}

/// Calls `body` and waits for its tasks. The error is the panic to continue with.
pub(crate) fn open_scope<'env, R>(
    scheduler: &Scheduler,
    stays_outside: bool,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
) -> thread::Result<R> {
    with_latch(scheduler, stays_outside, |latch| {
        let scope = Scope { latch, scope: PhantomData, env: PhantomData };
        latch.run(|| body(&scope))
    })
}

/// As [`open_scope`].
pub(crate) fn open_try_scope<'env, R, E>(
    scheduler: &Scheduler,
    failure: &FirstError<E>,
    body: impl for<'scope> FnOnce(&'scope TryScope<'scope, 'env, E>) -> R,
) -> thread::Result<R> {
    with_latch(scheduler, scheduler.keeps_caller_outside(), |latch| {
        let scope = Scope { latch, scope: PhantomData, env: PhantomData };
        let scope = TryScope { scope, failure };
        latch.run(|| body(&scope))
    })
}

fn with_latch<R>(
    scheduler: &Scheduler,
    stays_outside: bool,
    run: impl FnOnce(&ScopeLatch<'_>) -> R,
) -> R {
    // SAFETY: the latch is a local, inside the current frame.
    let in_frame = |outer: &Frame| run(&unsafe { ScopeLatch::new(scheduler, outer) });
    if scheduler.is_current() {
        // Scopes nest deeply, and without optimization the general way takes 2 KB of stack for each.
        // SAFETY: a thread in a pool has a frame, which outlives the calls made inside it.
        in_frame(unsafe { &*Frame::current() })
    } else {
        from_elsewhere(scheduler, stays_outside, in_frame)
    }
}

fn from_elsewhere<R>(pool: &Scheduler, stays_outside: bool, code: impl FnOnce(&Frame) -> R) -> R {
    if stays_outside {
        Frame::with_current(code)
    } else {
        pool.enter(Arrival::default(), |_| Frame::with_current(code))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Makes a task, and has `queue` put it where it will be found. One that returns `None` ends as
    /// cancelled.
    #[inline]
    pub(crate) fn start<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> Option<T> + Send + 'scope,
        queue: impl FnOnce(&Scheduler, Job),
    ) -> Handle<'scope, T, ()> {
        let step = || task().map_or(Step::Skipped, Step::Value);
        // SAFETY: `'scope` ends only after the scope has waited. A handle cannot leave the body and the
        // tasks, since nothing outside them can name `'scope`.
        unsafe { fork_in(self.latch, step, queue) }
    }
}

/// # Safety
/// As for [`new_task`].
#[inline]
pub(super) unsafe fn fork_in<'scope, T: Send + 'scope>(
    scope: &ScopeLatch<'_>,
    step: impl FnOnce() -> Step<T> + Send + 'scope,
    queue: impl FnOnce(&Scheduler, Job),
) -> Handle<'scope, T, ()> {
    let probe = Probe::at_fork(scope.scheduler);
    let is_shielded =
        Context::with_current(|here| Context::is_shield_between(scope.context(), here));
    let bits = if is_shielded { bit::SHIELDED } else { 0 };
    // SAFETY: as the caller says.
    let (job, handle) = unsafe { new_task(bits, probe, Some(scope), (), Closure::new(step)) };
    AbortOnUnwind::run(|| queue(scope.scheduler, job));
    handle
}
