//! Questions about the pool that the calling thread is in, and yielding to it.

use ws_forkjoin::with_current_scheduler;
use ws_sched::{Local, Scheduler};

/// The thread count of the current pool, else of the global one.
///
/// For a pool that is resized, it stays what it was at the first call, since callers size arrays by it.
#[inline]
pub fn current_num_threads() -> usize {
    with_current_scheduler(Scheduler::thread_indices)
}

/// The running task's index in the current pool, or `None` outside every pool.
///
/// It is below [`current_num_threads`], and the same throughout the task. No two tasks that are running at
/// once have the same. If all are in use, the call waits for one.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Local::with_current(|local| local.map(Local::thread_index))
}

/// Whether the calling thread has queued jobs that nobody has started, or `None` outside every pool. A thief
/// can change the answer at any moment.
#[inline]
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Local::with_current(|local| Some(local?.queued() > 0))
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// The thread ran a job.
    Executed,
    /// There was none to run.
    Idle,
}

impl Yield {
    pub(crate) fn of(has_run_job: bool) -> Self {
        if has_run_job { Self::Executed } else { Self::Idle }
    }
}

/// Runs one job from anywhere in the current pool. Outside every pool it yields the processor, and gives `None`.
pub fn yield_now() -> Option<Yield> {
    yield_to(|local| local.run_any_job())
}

/// As [`yield_now`], but it takes no job from another thread.
pub fn yield_local() -> Option<Yield> {
    yield_to(|local| local.run_nearby_job())
}

fn yield_to(run_job: impl FnOnce(&Local) -> bool) -> Option<Yield> {
    let outcome = Local::with_current(|local| Some(Yield::of(run_job(local?))));
    if outcome.is_none() {
        // The caller is polling for a worker's result, and may be holding that worker's core.
        std::thread::yield_now();
    }
    outcome
}
