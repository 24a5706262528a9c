//! Questions about the pool that the calling thread is in.

use ws_sched::{JoinDeque, Local, Scheduler};

/// Runs `code` with the pool that free functions use.
#[inline]
pub fn with_current_scheduler<R>(code: impl FnOnce(&Scheduler) -> R) -> R {
    Local::with_current(|local| code(local.map_or_else(|| Scheduler::global(), Local::scheduler)))
}

/// Whether the calling thread is inside a pool, as a worker or as a guest.
#[inline]
pub fn in_pool() -> bool {
    Local::with_current(|local| local.is_some())
}

/// The calling worker's index in the current pool, or `None` on a guest or outside every pool.
///
/// A worker has the lowest index that was free when it started, and keeps it for life. Indices
/// are below the highest parallelism that the pool has had plus its `max_spares`, unless it has
/// had to go beyond that to end a stall.
#[inline]
pub fn worker_index() -> Option<usize> {
    Local::with_current(|local| local?.worker_index())
}

/// The parallelism of the current pool, else of the global one. In a task with a lower `max_threads`,
/// it is that.
#[inline]
pub fn current_parallelism() -> usize {
    Local::with_current(|local| {
        local.map_or_else(|| Scheduler::global().turns.parallelism(), Local::parallelism)
    })
}

/// Whether the running task's `max_threads` leaves no room for a second thread.
pub fn must_work_alone() -> bool {
    Local::with_current(|local| local.is_some_and(|local| local.limit() == Some(1)))
}

/// Whether a [`join`](crate::join) here could give an idle thread work that it cannot get
/// otherwise: no earlier join of this thread is left to steal, and the parallelism is above 1.
///
/// It costs a few loads, so a loop can ask between steps and split only when told to.
#[inline]
pub fn should_split() -> bool {
    let ask_deque = || Local::with_current(|local| local.is_none_or(Local::has_no_join_queued));
    JoinDeque::current_is_empty().unwrap_or_else(ask_deque) && current_parallelism() > 1
}

/// How many more jobs this thread has queued than there are idle threads to steal them. It is 0
/// outside every pool.
///
/// A task with costly splits can stop splitting while this is above a small number, such as 3.
pub fn surplus() -> isize {
    let surplus =
        |local: &Local<'_>| local.queued().wrapping_sub(local.scheduler().sleep.idle_turns());
    Local::with_current(|local| local.map_or(0, surplus) as isize)
}
