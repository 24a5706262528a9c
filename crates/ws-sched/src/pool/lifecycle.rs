//! Shutdown and termination.
//!
//! After a shutdown, workers retire instead of sleeping. Threads still start on demand, so the
//! tasks that remain can fork and block as before.

use ws_sync::atomic::Ordering;
use ws_sync::clock::Deadline;

use crate::contain::silently;
use crate::{Activity, Scheduler, suspended};

/// Where a pool is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PoolState {
    /// It accepts tasks.
    Running,
    /// It refuses new tasks, and finishes those it has.
    Draining,
    /// It refuses new tasks, and has cancelled those it has. Some may still be running.
    Stopping,
    /// Every task has ended, and every worker has stopped.
    Terminated,
}

const STAGE: u8 = 0b011;
/// Outlasts the stage, so that a termination does not undo the cancellation.
const CANCELLED: u8 = 0b100;
const DRAINING: u8 = 0b001;
const TERMINATED: u8 = 0b011;

pub(super) fn process_id() -> u32 {
    // Only Unix has `fork(2)`, and WebAssembly has no process id.
    if cfg!(unix) { std::process::id() } else { 0 }
}

impl Scheduler {
    /// Termination is noticed only when someone asks for [`state`](Self::state).
    #[inline]
    pub(crate) fn last_known_state(&self) -> PoolState {
        // Acquire: pairs with the changes below, and shows the closed submission queue.
        let state = self.state.load(Ordering::Acquire);
        match state & STAGE {
            0 => PoolState::Running,
            TERMINATED => PoolState::Terminated,
            _ if state & CANCELLED != 0 => PoolState::Stopping,
            _ => PoolState::Draining,
        }
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> PoolState {
        if self.last_known_state() != PoolState::Running {
            let roster = self.roster.lock();
            if roster.threads == 0 {
                // Release: pairs with `last_known_state`. The lock keeps threads from starting.
                self.if_settled(&roster, false, || {
                    _ = self.state.fetch_or(TERMINATED, Ordering::Release)
                });
            }
        }
        self.last_known_state()
    }

    /// Whether [`cancel_all`](Self::cancel_all) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        // Relaxed: the layer above publishes it as it does other cancellations.
        self.state.load(Ordering::Relaxed) & CANCELLED != 0
    }

    /// Whether this is the child of a `fork(2)`, which has none of the pool's threads.
    pub fn is_forked_copy(&self) -> bool {
        process_id() != self.process
    }

    /// Refuses new submissions. It does nothing to the global pool.
    pub fn shutdown(&self) {
        self.begin_shutdown(DRAINING);
    }

    /// Shuts down, calls `publish` once [`is_cancelled`](Self::is_cancelled), and discards the
    /// queued submissions. It does nothing to the global pool.
    pub fn cancel_all(&self, publish: impl FnOnce()) {
        if self.begin_shutdown(DRAINING | CANCELLED) {
            publish();
            // As a guest, so that the pool does not terminate while a job is in our hand.
            self.enter(|_| {
                std::iter::from_fn(|| self.take_submission()).for_each(|job| job.discard(self))
            });
        }
    }

    fn begin_shutdown(&self, state: u8) -> bool {
        if self.is_global() {
            return false;
        }
        self.submissions.close();
        // Release: pairs with `last_known_state`.
        if self.state.fetch_or(state, Ordering::Release) & state != state {
            let cancelling = state & CANCELLED != 0;
            silently(|| tracing::debug!(target: "ws_pool", cancelling, "shutting down"));
        }
        self.unpark_sleepers();
        self.wake_submitters();
        // Tells onlookers if there is nothing to wait for, and tries again for a refused thread.
        self.cover_free_turn();
        true
    }

    /// Waits for termination, running nothing. Returns false at the deadline.
    pub fn await_termination(&self, deadline: Deadline) -> bool {
        self.wait_until_terminated(deadline, || false)
    }

    fn wait_until_terminated(&self, deadline: Deadline, give_up: impl Fn() -> bool) -> bool {
        let check = || {
            if give_up() {
                Some(false)
            } else {
                (self.state() == PoolState::Terminated).then_some(true)
            }
        };
        suspended(Activity::Blocked, || self.onlookers.wait_for(deadline, check)) == Some(true)
    }

    /// Shuts down, runs what no worker can, and joins the threads. Inside one of the pool's own
    /// tasks it only shuts down, and in the child of a `fork(2)`, which has none of the threads,
    /// it does nothing.
    pub fn close(&self) {
        if self.is_forked_copy() || !self.begin_shutdown(DRAINING) || self.includes_current_thread()
        {
            return;
        }
        while !self.wait_until_terminated(Deadline::NEVER, || self.is_stalled()) {
            self.enter(|local| while local.run_any_job() {});
        }
        suspended(Activity::Blocked, || {
            self.join_threads();
            self.config.observers.iter().for_each(|observer| observer.closed());
        });
    }
}
