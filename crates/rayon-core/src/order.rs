//! The order of spawned tasks in a pool of one thread.
//!
//! rayon keeps joins and spawns in one deque, so a task that is spawned inside a `join` or a `scope` runs
//! before that construct's older jobs. With no other thread to run it, a program may depend on that.

use std::cell::Cell;

use ws_sched::{Job, Local, Scheduler};

thread_local! {
    /// The tasks that this thread has spawned in a pool of one thread, less those that it has started.
    static UNSTARTED: Cell<isize> = const { Cell::new(0) };
}

#[inline(always)]
fn unstarted() -> isize {
    // `with` is not always inlined.
    UNSTARTED.try_with(Cell::get).unwrap_or(0)
}

/// How a new task is queued.
#[derive(Clone, Copy)]
pub(crate) enum Spawn {
    FromOutside,
    /// From inside a pool that has other threads to run it.
    Fork,
    InOrder,
}

impl Spawn {
    /// For a task that the calling thread is about to spawn.
    #[inline]
    pub(crate) fn new(pool: &Scheduler) -> Self {
        if !Local::is_attached_to(pool) {
            Self::FromOutside
        } else if pool.turns.parallelism() > 1 {
            Self::Fork
        } else {
            UNSTARTED.set(unstarted().wrapping_add(1));
            Self::InOrder
        }
    }

    #[inline]
    pub(crate) fn queue(self, pool: &Scheduler, job: Job) {
        Local::with_attached_to(pool, |local| match (local, self) {
            (Some(local), Self::InOrder) => local.fork_in_order(job),
            (Some(local), _) => local.fork(job),
            (None, _) => pool.post_in_order(job),
        });
    }

    /// Call when the task starts.
    #[inline]
    pub(crate) fn start(self) {
        if let Self::InOrder = self {
            UNSTARTED.set(unstarted().wrapping_sub(1));
        }
    }
}

/// Runs the first closure of a join, and then the tasks that it has spawned in order.
#[inline(always)]
pub(crate) fn with_its_spawns<R>(first: impl FnOnce() -> R) -> R {
    let before = unstarted();
    let result = first();
    if unstarted() != before {
        run_spawns_since(before);
    }
    result
}

#[cold]
#[inline(never)]
fn run_spawns_since(before: isize) {
    let run_one = || Local::with_current(|local| local.is_some_and(Local::run_newest_fork));
    while unstarted().wrapping_sub(before) > 0 && run_one() {}
}
