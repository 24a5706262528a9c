//! Which rayon pool the calling thread works for.
//!
//! The scheduler's current pool will not do: it may be a native one, whose guests have no index
//! and whose spares have one above the thread count.

use std::cell::Cell;
use std::ptr;

use ws_sched::{Local, Scheduler};

/// Not null, so that it differs from the current attachment of a thread that has none.
const NO_HOME: *const Local<'static> = ptr::dangling();

thread_local! {
    /// The thread's attachment to its rayon pool.
    static HOME: Cell<*const Local<'static>> = const { Cell::new(NO_HOME) };
}

#[inline(always)]
fn current_attachment() -> *const Local<'static> {
    Local::with_current(|local| local.map_or(ptr::null(), ptr::from_ref).cast())
}

/// Makes the current pool the thread's home.
///
/// # Safety
/// The thread is inside a pool, and calls [`move_out`] before it leaves, if it ever does.
pub(crate) unsafe fn move_in() {
    HOME.set(current_attachment());
}

pub(crate) fn move_out() {
    HOME.set(NO_HOME);
}

/// Whether the thread works for a rayon pool, and has not entered a native one from there.
#[inline(always)]
pub(crate) fn is_at_home() -> bool {
    // `with` is not always inlined.
    HOME.try_with(Cell::get).is_ok_and(|home| home == current_attachment())
}

/// Runs `code` with the thread's attachment to its rayon pool, if it has one.
#[inline]
pub(crate) fn with_home<R>(code: impl FnOnce(Option<&Local<'_>>) -> R) -> R {
    let home = HOME.with(Cell::get);
    // SAFETY: `move_in` requires that the attachment lasts as long as it is the home.
    code((home != NO_HOME).then(|| unsafe { &*home }))
}

/// The calling thread's index, if it works for this pool.
#[inline]
pub(crate) fn index_in(scheduler: &Scheduler) -> Option<usize> {
    Local::with_attached_to(scheduler, |local| local?.worker_index())
}

/// The calling thread's index in its pool, or `None` if it works for no rayon pool.
///
/// The index is below the pool's thread count, never changes, and belongs to no other thread of
/// that pool.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    with_home(|home| home?.worker_index())
}

/// Whether the calling thread has queued jobs that nobody has started, or `None` if it works for
/// no rayon pool. A thief can change the answer at any moment.
#[inline]
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    with_home(|home| Some(home?.queued() > 0))
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// The thread ran a job.
    Executed,
    /// There was none to run.
    Idle,
}

/// Runs one job from anywhere in the calling thread's pool. `None` if it works for no rayon pool.
pub fn yield_now() -> Option<Yield> {
    yield_to(|local| local.run_any_job())
}

/// As [`yield_now`], but only a job of the thread's own will do.
pub fn yield_local() -> Option<Yield> {
    yield_to(|local| local.run_own_job())
}

fn yield_to(run_job: impl FnOnce(&Local<'_>) -> bool) -> Option<Yield> {
    with_home(|home| {
        Some(if home?.scheduler().enter(run_job) { Yield::Executed } else { Yield::Idle })
    })
}
