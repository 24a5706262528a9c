//! Cooperative cancellation, as a task sees it. `ws_sched::Context` carries it.

use std::panic::panic_any;

use ws_sched::{Cancellation, Context, FastLane, Local, Screen, publish_cancellation};

use crate::unwinding::{begin_unwinding, catch, is_unwinding, unwind};

pub(crate) const NEEDED_CANCELLED: &str = "needed the result of a task that was cancelled";

/// The payload with which a cancelled task unwinds. It runs no panic hook and reaches no handler.
///
/// Code that catches panics inside a task should resume this one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cancelled;

#[inline]
fn cancellation() -> Cancellation {
    let found =
        Context::with_current(|context| context.map_or(Cancellation::None, Context::cancellation));
    if found != Cancellation::None {
        ws_sync::unlikely();
        FastLane::set_wary(true);
    }
    found
}

/// Whether the enclosing task, or one that it descends from, has been cancelled.
///
/// The result of a cancelled task is dropped, so it may return anything. Where panics abort, that
/// holds only if its own handle was cancelled.
#[inline]
#[must_use = "to stop here, call `cancellation_point`"]
pub fn is_cancelled() -> bool {
    cancellation() != Cancellation::None
}

/// Unwinds out of the enclosing task if it [is cancelled](is_cancelled).
///
/// It does nothing in a destructor during an unwinding, inside a stream that is `until_cancelled`,
/// or where panics abort. Like a panic, the unwinding poisons a `std::sync::Mutex` that is held.
///
/// In a task from `Pool::task`, the thread may also pause here for more urgent work, as at a join.
#[inline]
pub fn cancellation_point() {
    if Context::with_current(|context| context.is_some_and(|it| it.request().is_some())) {
        Local::with_current(|local| local.map(Local::give_way));
    }
    if cfg!(panic = "unwind") && cancellation() == Cancellation::Binding && !is_unwinding() {
        unwind(Box::new(Cancelled));
    }
}

/// Runs `code` out of reach of the caller's cancellation, including the `shutdown_now` of each pool that
/// the caller is inside.
///
/// The same goes for all the work that `code` starts, on any thread, but not for tasks forked earlier.
/// What it cancels itself, through
/// a handle or a [`try_scope`](crate::try_scope), is cancelled as usual. Afterwards the caller is as
/// cancelled as it was.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let outcome: Result<(), _> = ws_pool::try_scope(|scope| {
///     _ = scope.fork(|| Err::<(), _>("failed")).try_join();
///     assert!(ws_pool::is_cancelled());
///     assert_eq!(ws_pool::uncancellable(|| ws_pool::fork(|| "saved").join()), "saved");
///     Ok(())
/// });
/// assert_eq!(outcome, Err("failed"));
/// ```
#[doc(alias = "shield")]
pub fn uncancellable<R>(code: impl FnOnce() -> R) -> R {
    behind(Screen::Shield, is_unwinding(), code)
}

/// Runs `code` so that it can see the caller's cancellation, and nothing in it unwinds for that.
pub fn without_unwinding<R>(code: impl FnOnce() -> R) -> R {
    behind(screen_here().unwrap_or(Screen::Soft), is_unwinding(), code)
}

/// Drops what a cancellation or a panic has made useless, with the shield that an unwinding would give.
#[cold]
pub(crate) fn discard(drop_it: &mut dyn FnMut()) -> std::thread::Result<()> {
    catch(|| behind(Screen::Shield, true, drop_it))
}

/// As [`discard`], for a value.
#[cold]
pub(crate) fn discard_value<T>(value: T) -> std::thread::Result<()> {
    let mut value = Some(value);
    discard(&mut || drop(value.take()))
}

/// A destructor cannot unwind for the `shutdown_now` of any pool that it calls.
fn behind<R>(screen: Screen, is_destructor: bool, code: impl FnOnce() -> R) -> R {
    let code = || {
        // `catch` restores it.
        FastLane::set_wary(std::thread::panicking());
        code()
    };
    Context::with_current(|outer| {
        Context::within(outer, screen, None).deaf_if(is_destructor).enter(|| catch(code))
    })
    .unwrap_or_else(|payload| unwind(payload))
}

/// A destructor must be able to finish its work, and it would abort if that unwound. So each call
/// that starts work asks this, and begins again behind a shield if there is one.
#[inline]
pub(crate) fn screen_here() -> Option<Screen> {
    is_unwinding().then_some(Screen::Shield)
}

/// For a caller that needs a cancelled task's result: quiet if it is cancelled too.
#[cold]
#[track_caller]
pub(crate) fn unwind_cancelled(message: &'static str) -> ! {
    // The canceller may not have published yet.
    publish_cancellation();
    if cfg!(panic = "unwind") && is_cancelled() && !is_unwinding() {
        unwind(Box::new(Cancelled));
    }
    begin_unwinding();
    panic_any(message)
}

/// Continues an unwinding that was caught at the edge of a scope or a pool. If only the work inside
/// was cancelled, nobody further out expects a silent one.
#[cold]
pub(crate) fn resume(payload: ws_sched::Payload) -> ! {
    if payload.is::<Cancelled>() { unwind_cancelled(NEEDED_CANCELLED) } else { unwind(payload) }
}
