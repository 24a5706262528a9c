//! Cooperative cancellation.
//!
//! Cancelling sets one flag. Descendants find it by walking up: through [`Region`]s, which are on
//! the stacks of the tasks that wait for them, then through [`Token`]s, which stand for tasks that
//! a detached fork may outlive. Joins take no part, and a walk is needed only if something in the
//! process has been cancelled since the last one.

mod region;
mod token;

use std::panic::resume_unwind;

pub(crate) use region::{Outer, Region};
pub(crate) use token::Token;
use ws_sched::Frame;
use ws_sync::atomic::{AtomicU64, Ordering};

ws_sync::shared_static! {
    /// How many cancellations there have been.
    static EPOCH: AtomicU64 = AtomicU64::new(0);
}

/// Call after setting a flag.
pub(crate) fn publish() {
    // Release: pairs with `epoch`, and shows the flag.
    EPOCH.fetch_add(1, Ordering::Release);
}

#[inline]
fn epoch() -> u64 {
    // Acquire: pairs with `publish`.
    EPOCH.load(Ordering::Acquire)
}

/// The payload with which a cancelled task unwinds. It runs no panic hook and reaches no handler.
///
/// Code that catches panics inside a task should resume this one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cancelled;

/// Whether the enclosing task, or one that it descends from, has been cancelled.
///
/// The result of a cancelled task is dropped, so it may return anything.
#[inline]
#[must_use = "to stop here, call `cancellation_point`"]
pub fn is_cancelled() -> bool {
    Region::with_current(|region| region.is_some_and(Region::is_cancelled))
}

/// Unwinds out of the enclosing task if it [is cancelled](is_cancelled).
///
/// It does nothing during a panic, or where panics abort.
#[inline]
pub fn cancellation_point() {
    if cfg!(panic = "unwind") && is_cancelled() && !std::thread::panicking() {
        resume_unwind(Box::new(Cancelled));
    }
}

/// Runs `code`, and the tasks it forks, out of reach of the caller's cancellation.
pub fn uncancellable<R>(code: impl FnOnce() -> R) -> R {
    // SAFETY: the frame is a local, inside `outer`.
    Frame::with_current(|outer| unsafe { Region::frame(None, outer, None) }.enter(code))
}

/// For a caller that needs a cancelled task's result: quiet if it is cancelled too.
#[cold]
#[track_caller]
pub(crate) fn unwind_cancelled() -> ! {
    // The canceller may not have published yet.
    publish();
    cancellation_point();
    panic!("needed the result of a task that was cancelled")
}
