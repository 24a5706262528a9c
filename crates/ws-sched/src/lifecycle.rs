//! Knowing that a pool has nothing left to do, and ending it.
//!
//! After a shutdown, workers park and start as before, so the tasks that remain can fork and block.
//! They retire once nothing is left.

use std::sync::Arc;

use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

use crate::job::TaskId;
use crate::queues::Queues;
use crate::sleep::Sleep;
use crate::state::{PoolState, State};
use crate::threads::Threads;
use crate::turns::Turns;
use crate::util::{opaque_debug, silently};

/// A pool's quiescence, shutdown and termination.
pub struct Lifecycle {
    pub(crate) state: Arc<State>,
    turns: Arc<Turns>,
    queues: Arc<Queues>,
    threads: Arc<Threads>,
    sleep: Arc<Sleep>,
    /// For each thread that waits for quiescence from inside the pool, the tasks that it holds up.
    inside: Mutex<Vec<Vec<TaskId>>>,
    /// Whether the pool's owner has gone without waiting for it. Relaxed: the shutdown's fence orders it.
    is_detached: AtomicBool,
}

opaque_debug!(Lifecycle);

impl Lifecycle {
    pub(crate) fn new(
        (state, turns, queues, threads): (Arc<State>, Arc<Turns>, Arc<Queues>, Arc<Threads>),
        sleep: Arc<Sleep>,
    ) -> Self {
        let (inside, is_detached) = Default::default();
        Self { state, turns, queues, threads, sleep, inside, is_detached }
    }

    /// Whether the pool refuses new submissions.
    #[inline]
    pub fn is_shut_down(&self) -> bool {
        !self.state.is_running()
    }

    /// Whether the pool has cancelled its tasks.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.state.is_cancelled()
    }

    /// Whether somebody has found that the pool has terminated. It does not look itself.
    #[inline]
    pub fn has_terminated(&self) -> bool {
        self.state.get() == PoolState::Terminated
    }

    /// Whether no task is queued, running or blocked. It may lag, but is never early.
    pub fn is_quiescent(&self) -> bool {
        self.if_quiescent(false, &|| ())
    }

    /// Calls `then` if the pool is quiescent, before any thread can wake or arrive. For a caller
    /// `inside` the pool, those who wait for this, or for them, do not count.
    fn if_quiescent(&self, inside: bool, then: &dyn Fn()) -> bool {
        let excused = || {
            let inside = self.inside.lock();
            inside.len() + self.sleep.waiters.count_held_up(inside.concat())
        };
        let is_quiescent = self.turns.if_none_awake(&|| {
            let excused = if inside { excused() } else { 0 };
            (self.turns.suspended() <= excused && !self.queues.has_jobs()).then(then).is_some()
        });
        // An idle thread may have a job in its hand, so only parking proves that it is idle.
        is_quiescent.unwrap_or_else(|| {
            self.sleep.request_parking(true);
            false
        })
    }

    /// Calls `then` if the pool is quiescent and has no thread, before anybody can arrive.
    pub fn if_drained(&self, then: &dyn Fn()) -> bool {
        self.threads.if_none(|| self.if_quiescent(false, then))
    }

    /// Returns whether the pool, which has been shut down, is drained and so has terminated.
    pub(crate) fn try_terminate(&self) -> bool {
        self.if_drained(&|| _ = self.state.advance(PoolState::Terminated))
    }

    /// Closes the submission queue, and moves on to `state`. Call `finish_shutdown` afterwards.
    pub(crate) fn begin_shutdown(&self, state: PoolState) {
        self.queues.submissions.close();
        if self.state.advance(state) {
            let cancelling = state == PoolState::Stopping;
            silently(|| tracing::debug!(target: "ws_pool", cancelling, "shutting down"));
        }
    }

    pub(crate) fn finish_shutdown(&self) {
        // Tries again for a refused thread. Its fence pairs with those of workers that park.
        self.sleep.on_turn_freed();
        self.sleep.unpark_all_workers();
    }

    /// Says that nobody will ask for the state, so the last thread to leave must end the pool.
    pub(crate) fn detach(&self) {
        self.is_detached.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_detached(&self) -> bool {
        self.is_detached.load(Ordering::Relaxed)
    }

    /// Parks until `is_over` or the deadline, and returns whether it is over. It asks again whenever the
    /// last thread has parked or left, and whenever `parker` is unparked.
    pub fn wait_until(
        &self,
        parker: &Arc<Parker>,
        deadline: Deadline,
        is_over: &mut dyn FnMut() -> bool,
    ) -> bool {
        self.sleep.on_quiescence.wait_until(parker, deadline, is_over)
    }

    /// Returns whether the pool became quiescent before the deadline, and before the caller `gives_up`. A
    /// caller inside the pool says which tasks it `holds_up`.
    pub(crate) fn await_quiescence(
        &self,
        holds_up: Option<&Vec<TaskId>>,
        deadline: Deadline,
        gives_up: &dyn Fn() -> bool,
    ) -> bool {
        let mut is_quiescent = false;
        self.inside.lock().extend(holds_up.cloned());
        self.wait_until(&Arc::default(), deadline, &mut || {
            is_quiescent = self.if_quiescent(holds_up.is_some(), &|| ());
            is_quiescent || gives_up()
        });
        self.inside.lock().retain(|other| Some(other) != holds_up);
        is_quiescent
    }
}
