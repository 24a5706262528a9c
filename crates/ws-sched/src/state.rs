//! The stages from running to terminated.

use ws_sync::atomic::{AtomicU8, Ordering};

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

/// The bits that make up a [`PoolState`]. None is ever cleared.
#[derive(Default)]
pub(crate) struct State(AtomicU8);

impl State {
    /// Termination is noticed only when someone asks for it.
    #[inline]
    pub(crate) fn get(&self) -> PoolState {
        // Acquire: pairs with `advance`, and shows the closed submission queue.
        let bits = self.0.load(Ordering::Acquire);
        match bits & STAGE {
            0 => PoolState::Running,
            TERMINATED => PoolState::Terminated,
            _ if bits & CANCELLED != 0 => PoolState::Stopping,
            _ => PoolState::Draining,
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.get() == PoolState::Running
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        // Relaxed: the epoch of cancellations publishes it.
        self.0.load(Ordering::Relaxed) & CANCELLED != 0
    }

    /// Returns whether that was news.
    pub(crate) fn advance(&self, to: PoolState) -> bool {
        let bits = match to {
            PoolState::Running => 0,
            PoolState::Draining => DRAINING,
            PoolState::Stopping => DRAINING | CANCELLED,
            PoolState::Terminated => TERMINATED,
        };
        // Release: pairs with `get`.
        self.0.fetch_or(bits, Ordering::Release) & bits != bits
    }
}
