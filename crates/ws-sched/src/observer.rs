//! How the recorder and the stall detector hear what threads do.

use crate::job::Priority;

/// What a thread is doing for a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Nothing: a worker that has stopped, or a guest that has returned.
    Away,
    /// Running a task, or a guest's own closure.
    Running,
    /// Running part of what it waits for.
    Helping,
    /// Looking for a job.
    Searching,
    /// Inside a declared block.
    Blocked,
    /// Asleep, for want of work, in a join, or to give way to better work.
    Parked,
}

impl Activity {
    /// Whether the thread is inside users' code, and has not said that it blocks.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Running | Self::Helping)
    }
}

/// A place in a pool. One thread at a time has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeatId {
    /// Counts from zero over workers and guests alike.
    pub index: usize,
    /// The worker index, or `None` in a guest's seat.
    pub worker: Option<usize>,
}

/// Called on the thread concerned. It must not unwind or use the pool.
pub trait Observer: Send + Sync + 'static {
    /// The thread in `seat` has changed to `activity`.
    fn activity(&self, seat: SeatId, activity: Activity);

    /// The thread in `thief` has taken a job from `victim`.
    fn steal(&self, _thief: SeatId, _victim: SeatId, _forced: bool) {}

    /// The thread in `seat` now runs work of this priority. It comes and goes with a normal one.
    fn priority(&self, _seat: SeatId, _priority: Priority) {}

    /// The pool is being dropped, and has joined its threads. Called on the thread that drops it.
    fn closed(&self) {}
}
