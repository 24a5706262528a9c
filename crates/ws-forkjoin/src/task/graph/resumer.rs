//! A task that is called each time it is woken, until it has an outcome: a future or a timer.

use std::cell::Cell;
use std::fmt;
use std::task::Poll;

use ws_sched::{AbortOnUnwind, Scheduler};

use super::errands::Errand;
use super::few::Few;
use crate::error::JoinError;
use crate::task::{NodeRef, Step, bit};

ws_sync::const_thread_local! {
    static AWAITED: Cell<Option<Few<NodeRef>>> = Cell::new(None);
}

/// Wakes a [resumable](crate::resumable) task.
#[derive(Clone)]
pub struct Resumer(pub(crate) NodeRef);

impl Resumer {
    /// Queues the task, or if it is running, has it queued when that call returns.
    pub fn wake(&self) {
        self.0.wake();
    }

    /// The task's pool.
    pub fn pool(&self) -> &Scheduler {
        self.0.pool()
    }

    /// Has the task cancelled when its pool stops. One with a timer has no need.
    pub fn list(&self) {
        self.0.heed_pool();
    }

    /// Says that nothing will wake the task again. It is dropped once it has no handle either.
    pub fn retire(&self) {
        self.0.status.raise(bit::UNWAKEABLE);
        self.0.end_if_forgotten();
    }

    /// Cancels the task for a pool that stops. A call that is under way goes on, and may still give its value.
    pub fn give_up(&self) {
        self.0.give_up();
    }

    /// While the task waits in a queue or [is about to](Self::is_woken_in_call), a number that tells that wait
    /// from its next.
    pub fn pending_wake(&self) -> Option<u32> {
        // In this order, since the end of the call turns the first into the second.
        (self.is_woken_in_call() || self.0.is_ready()).then(|| self.0.wakes())
    }

    /// Whether the task has been woken during a call that has not returned yet.
    pub fn is_woken_in_call(&self) -> bool {
        self.0.status.load() & (bit::WOKEN | bit::DONE) == bit::WOKEN
    }

    /// Runs the task on this thread if it waits in a queue.
    pub fn run_here(self) {
        AbortOnUnwind::run(|| Errand::Run(self.0).run());
    }
}

impl fmt::Debug for Resumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resumer").finish_non_exhaustive()
    }
}

/// The closure of a resumable task.
pub trait Resume<T>: Send + 'static {
    /// Is called once for each wake, with a way to make a [`Resumer`]. The calls never overlap.
    fn resume(&mut self, resumer: &dyn Fn() -> Resumer) -> Poll<Result<T, JoinError>>;

    /// The task has been cancelled between calls, so this lets go of any timer. It runs no users' code, and
    /// returns whether dropping the closure may.
    fn disarm(&mut self) -> bool;
}

/// Makes one call of a task's closure.
pub(crate) fn resume_step<T>(closure: &mut impl Resume<T>, own: &NodeRef) -> Step<T> {
    let _noting = Noting::begin(own);
    match closure.resume(&|| Resumer(own.clone())) {
        Poll::Ready(outcome) => outcome.into(),
        Poll::Pending => Step::Pending,
    }
}

/// Makes the handles that one call polls in vain the task's prerequisites, for its joiners to follow.
struct Noting<'a> {
    own: &'a NodeRef,
    outer: Option<Few<NodeRef>>,
}

impl<'a> Noting<'a> {
    fn begin(own: &'a NodeRef) -> Self {
        Self { own, outer: swap_awaited(Some(Few::default())) }
    }
}

impl Drop for Noting<'_> {
    fn drop(&mut self) {
        self.own.set_prerequisites(swap_awaited(self.outer.take()).unwrap_or_default());
    }
}

fn swap_awaited(awaited: Option<Few<NodeRef>>) -> Option<Few<NodeRef>> {
    AWAITED.try_with(|current| current.replace(awaited)).ok()?
}

/// Call when a handle has been polled in vain.
pub(crate) fn note_awaited(node: &dyn Fn() -> NodeRef) {
    if let Some(mut awaited) = swap_awaited(None) {
        let _ended = awaited.purge(|other| other.status.is_done());
        awaited.push(node());
        swap_awaited(Some(awaited));
    }
}
