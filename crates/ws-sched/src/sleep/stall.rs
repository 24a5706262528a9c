//! What a pool does when no thread can be had for a job.
//!
//! It is then *out of threads*, and wakes the waiters, which run the parts of what they wait for. It is
//! *stalled* if they are all parked and a job is still queued.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ws_sync::Parker;
use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use super::Sleep;
use crate::config::MAX_THREADS;
use crate::job::{TaskId, Wanted};
use crate::queues::QueueId;
use crate::threads::Crew;
use crate::util::silently;

// The parts of `Sleep::shortage`. Relaxed: the fences in `notify.rs` order it.

/// There has been a job, a free turn and no thread, since a worker last started or parked.
const OUT_OF_THREADS: usize = 1;
/// One for each waiter that has parked and kept its turn.
const WAITER_WITH_TURN: usize = 2;

/// A stall may be a wait for something outside the pool, which should not cost threads beyond the limit.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(1);

/// Once the pool is beyond its limit, it adds a thread this often for as long as it stays stalled.
const STALL_TIMEOUT_BEYOND_LIMIT: Duration = Duration::from_millis(5);

/// A parked worker's duty to look whether the pool has stalled.
#[derive(Clone, Copy)]
pub(crate) struct StallCheck {
    pub(crate) due: Deadline,
    epoch: u64,
}

impl Sleep {
    /// Whether a job has found a free turn and no thread.
    #[inline]
    pub fn is_out_of_threads(&self) -> bool {
        self.shortage.load(Ordering::Relaxed) & OUT_OF_THREADS != 0
    }

    pub(super) fn has_waiter_with_turn(&self) -> bool {
        self.line.is_exact() && self.shortage.load(Ordering::Relaxed) >= WAITER_WITH_TURN
    }

    /// Whether a waiter may be the only thread that can come for a new job.
    #[inline]
    pub(crate) fn needs_waiters(&self) -> bool {
        self.shortage.load(Ordering::Relaxed) != 0
    }

    /// Runs `wait`, in which a waiter parks and keeps its turn.
    pub(crate) fn as_waiter_with_turn(&self, wait: &mut dyn FnMut()) {
        self.shortage.fetch_add(WAITER_WITH_TURN, Ordering::Relaxed);
        wait();
        self.shortage.fetch_sub(WAITER_WITH_TURN, Ordering::Relaxed);
    }

    /// Call before a worker's first look for work, or its last, which finds out afresh.
    pub(super) fn forget_shortage(&self) {
        if self.is_out_of_threads() {
            self.shortage.fetch_and(!OUT_OF_THREADS, Ordering::Relaxed);
        }
    }

    /// Has the waiters make up for a thread that cannot be had.
    #[cold]
    pub(crate) fn run_out_of_threads(&self) {
        self.shortage.fetch_or(OUT_OF_THREADS, Ordering::Relaxed);
        // Pairs with the fences in `Queues::mark`, `Local::park_as_waiter` and `WaitList::wait_until`.
        fence(Ordering::SeqCst);
        self.notify_waiters_of_all(0);
        self.on_quiescence.wake_all();
        if self.turns.load().awake() == 0 {
            self.on_stall.wake_all();
        }
    }

    pub(crate) fn notify_waiters_of_all(&self, first_seat: usize) {
        self.waiters.notify_from(first_seat, |task| {
            self.queues.find_marked(|queue| self.may_have_part(queue, task)).is_some()
        });
    }

    pub(super) fn notify_waiters(&self, queue: QueueId) {
        self.waiters.notify_from(0, |task| self.may_have_part(queue, task));
    }

    fn may_have_part(&self, queue: QueueId, task: TaskId) -> bool {
        self.queues.may_have(queue, Wanted::PartOf { task, depth: 0 })
    }

    /// Call after a `SeqCst` fence, on finding that no thread is awake.
    pub(super) fn on_none_awake(&self) {
        self.on_quiescence.wake_all();
        if self.is_out_of_threads() {
            self.on_stall.wake_all();
        }
        if !self.state.is_running() && self.turns.suspended() == 0 {
            self.unpark_all_workers();
        }
    }

    /// Whether there is work that will not run unless a thread from outside runs it.
    ///
    /// A wrong yes puts tasks on a caller that asked to be spared them, perhaps for its small stack.
    pub(crate) fn is_stalled(&self) -> bool {
        let look = || {
            // Pairs with the fence in `park_waiter`: we see whom it has notified, or it sees our look.
            fence(Ordering::SeqCst);
            // Whoever gets up during the look shows in the counts, so those come last.
            self.waiters.are_all_parked() && self.queues.has_jobs() && self.has_no_thread_free()
        };
        self.is_out_of_threads()
            && self.has_no_thread_free()
            && !self.threads.is_starting_any()
            && self.turns.if_none_awake(&look) == Some(true)
    }

    fn has_no_thread_free(&self) -> bool {
        let counts = self.turns.load();
        counts.awake() + counts.parked() == 0
    }

    /// Parks a listed waiter.
    pub(crate) fn park_waiter(&self, parker: &Parker, deadline: Deadline) {
        // Pairs with the fence in `is_stalled`, whose look could otherwise miss both this waiter and
        // one that it has just notified.
        fence(Ordering::SeqCst);
        self.turns.let_look_end();
        parker.prepare();
        self.on_waiter_parked();
        parker.park(deadline);
    }

    /// Call when a waiter parks, or leaves the list with no turn. It may be all that has kept the pool
    /// from being stalled.
    pub(crate) fn on_waiter_parked(&self) {
        // Pairs with the fences in `run_out_of_threads`, `on_turn_freed` and `WaitList::wait_until`.
        fence(Ordering::SeqCst);
        if self.is_out_of_threads() && self.turns.load().awake() == 0 {
            self.on_none_awake();
        }
    }

    /// For a worker that has given up its turn to wait for a task. If it was the last of a pool that may
    /// start no more, it must [check for a stall](Self::check_for_stall).
    pub(crate) fn plan_stall_check(&self) -> Option<StallCheck> {
        let (counts, live) = (self.turns.load(), self.threads.live());
        let has_no_spares = self.config.min_runnable == Some(0);
        let limit = if has_no_spares { self.turns.parallelism() } else { self.threads.limit() };
        (counts.workers() + counts.parked() == 0 && live >= limit).then(|| StallCheck {
            due: Deadline::after(if live > limit {
                STALL_TIMEOUT_BEYOND_LIMIT
            } else {
                STALL_TIMEOUT
            }),
            // Relaxed: each waiter that reads an old value checks once too often.
            epoch: self.stall_epoch.fetch_add(1, Relaxed) + 1,
        })
    }

    /// Starts a worker beyond the limit if every thread has been parked in a join since the check was
    /// planned, and a job is queued. That job may be what they all wait for. Returns the next check.
    #[cold]
    pub(crate) fn check_for_stall(&self, check: StallCheck) -> Option<StallCheck> {
        let counts = self.turns.load();
        if self.stall_epoch.load(Relaxed) != check.epoch || counts.workers() + counts.parked() > 0 {
            // A later waiter has the duty, or will have.
            return None;
        }
        // A worker that blocks comes back by itself.
        if self.is_out_of_threads()
            && counts.awake() + self.turns.blocked_workers() == 0
            && self.queues.has_jobs()
        {
            self.start_worker_beyond_limit();
        }
        Some(StallCheck { due: Deadline::after(STALL_TIMEOUT), ..check })
    }

    /// Returns whether a worker is on its way that was not before.
    pub(super) fn start_worker_beyond_limit(&self) -> bool {
        let add = |crew: &mut Crew| {
            (!crew.is_starting_any() && crew.threads() < MAX_THREADS).then(|| crew.add())
        };
        let Some(index) = self.threads.unless_terminated(add).flatten() else { return false };
        if index == self.threads.limit() {
            silently(|| {
                tracing::warn!(
                    target: "ws_pool",
                    "no task has started for a while although one is queued, so the pool goes beyond `max_spares`",
                );
            });
        }
        self.start_worker(index)
    }
}
