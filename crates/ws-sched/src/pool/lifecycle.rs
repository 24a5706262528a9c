//! Shutdown and termination.
//!
//! After a shutdown, workers sleep and start as before, so the tasks that remain can fork and block.
//! They retire once nothing is left.

use std::sync::Arc;

use ws_sync::atomic::Ordering;
use ws_sync::clock::Deadline;

use crate::contain::silently;
use crate::{Activity, PoolState, Scheduler, suspended};

impl Scheduler {
    /// Where the pool is in its life.
    pub fn state(&self) -> PoolState {
        if !self.life.is_running() {
            // The lock keeps threads from starting.
            let crew = self.crew.lock();
            let has_ended = crew.threads() == 0
                && !self.timers.has_thread()
                && self.if_settled(false, &|| _ = self.life.advance(PoolState::Terminated));
            drop(crew);
            if has_ended {
                self.give_up_dormant();
            }
        }
        self.life.state()
    }

    /// Whether it has been shut down. Unlike [`state`](Self::state), it only looks.
    #[inline]
    pub fn is_shut_down(&self) -> bool {
        !self.life.is_running()
    }

    /// Whether [`cancel_all`](Self::cancel_all) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.life.is_cancelled()
    }

    /// Refuses new submissions. It does nothing to the global pool.
    pub fn shutdown(&self) {
        self.begin_shutdown(PoolState::Draining);
        self.end_if_drained();
    }

    /// Shuts down, cancels every token that has the pool, and discards the queued submissions.
    /// It does nothing to the global pool.
    pub fn cancel_all(&self) {
        if self.begin_shutdown(PoolState::Stopping) {
            crate::publish_cancellation();
            self.cancel_watchers.unpark_all();
            self.discard_submissions();
        }
    }

    fn discard_submissions(&self) {
        // As a guest, so that the pool does not terminate while a job is in our hand.
        self.enter_erased(&mut |_| {
            std::iter::from_fn(|| self.take_submission()).for_each(|job| job.discard(self));
            self.discard_unstarted_requests();
            self.give_up_dormant();
        });
    }

    fn begin_shutdown(&self, state: PoolState) -> bool {
        if self.is_global() {
            return false;
        }
        self.places.submissions.close();
        if self.life.advance(state) {
            let cancelling = state == PoolState::Stopping;
            silently(|| tracing::debug!(target: "ws_pool", cancelling, "shutting down"));
        }
        self.shut_down_timers();
        // Tries again for a refused thread. Its fence pairs with those of sleepers and submitters.
        self.fill_free_turns();
        self.idlers.unpark_sleepers();
        self.wake_all_lines();
        true
    }

    /// Waits for termination, running nothing. Returns false at the deadline.
    pub fn await_termination(&self, deadline: Deadline) -> bool {
        self.wait_until_terminated(deadline, &|| false)
    }

    fn wait_until_terminated(&self, deadline: Deadline, give_up: &dyn Fn() -> bool) -> bool {
        let check = || {
            if give_up() {
                Some(false)
            } else {
                (self.state() == PoolState::Terminated).then_some(true)
            }
        };
        let wait = || self.quiescers.list.wait_for(&Arc::default(), deadline, check);
        suspended(Activity::Blocked, wait) == Some(true)
    }

    /// Shuts down for a caller that cannot wait. The last thread to leave ends the pool.
    pub fn close_without_waiting(&self) {
        self.is_forsaken.store(true, Ordering::Relaxed);
        self.shutdown();
    }

    /// Call after a shutdown, or after ceasing to hold off termination, and then a `SeqCst` fence.
    /// Those fences pair, so the last caller sees it all. Nobody else may ever ask for the state.
    #[inline]
    pub(crate) fn end_if_drained(&self) {
        if matches!(self.life.state(), PoolState::Draining | PoolState::Stopping) {
            self.end_dormant_work();
        }
    }

    /// A pool that has an owner does not terminate unasked, so a later `invoke` still gets workers.
    #[cold]
    fn end_dormant_work(&self) {
        if self.is_forsaken.load(Ordering::Relaxed) {
            self.state();
            return;
        }
        let dormant = std::cell::Cell::new(Vec::new());
        let crew = self.crew.lock();
        if !(crew.threads() > 0 || self.timers.has_thread()) {
            // Before anybody can arrive, whose work must not be among these.
            self.if_settled(false, &|| dormant.set(self.dormitory.take_all()));
        }
        drop(crew);
        self.give_up_for_good(dormant.take());
    }

    /// Shuts down, runs what no worker can, and joins the threads. Inside one of the pool's own
    /// tasks it only shuts down.
    pub fn close(&self) {
        if self.includes_current_thread() {
            return self.close_without_waiting();
        } else if !self.begin_shutdown(PoolState::Draining) {
            return;
        }
        while !self.wait_until_terminated(Deadline::NEVER, &|| self.is_stalled()) {
            self.enter_erased(&mut |local| while local.run_any_job() {});
        }
        suspended(Activity::Blocked, || {
            self.join_threads();
            self.timers.join_thread();
            self.config.observers.iter().for_each(|observer| observer.closed());
        });
    }
}
