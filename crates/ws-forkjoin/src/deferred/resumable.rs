//! A task that is called each time it is woken, until it has an outcome: a future or a timer.

use std::cell::Cell;
use std::fmt;
use std::task::Poll;

use ws_sched::{Dormant, Scheduler};
use ws_sync::Mutex;

use super::few::Few;
use crate::probe::Probe;
use crate::task::{Descent, NodeRef, Resumable, Step, bit, new_deferred_task};
use crate::{JoinError, JoinHandle, Rejected};

ws_sync::const_thread_local! {
    static AWAITED: Cell<Option<Few<NodeRef>>> = Cell::new(None);
}

/// Wakes a [`resumable`] task.
#[derive(Clone)]
pub struct Resumer(NodeRef);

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
}

/// As the work of a timer.
impl Dormant for Resumer {
    fn is_over(&self) -> bool {
        self.0.status.is_done()
    }

    fn wake(&self) {
        self.0.wake();
        super::overdue::watch(&self.0);
    }

    fn give_up(&self, _: &Scheduler, _: bool) {
        self.0.give_up();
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

/// A task that waits for its first wake. If it `is_fork`, it descends from the calling task, and
/// otherwise it is a timer's.
pub fn resumable<T: Send + 'static>(
    pool: &Scheduler,
    is_fork: bool,
    step: impl Resume<T>,
) -> (Resumer, JoinHandle<T>) {
    new_resumable(pool, is_fork, if is_fork { 0 } else { bit::TIMED }, Probe::at_fork(pool), step)
}

/// Submits the task that `make` makes of `work`, waiting for room. It needs no first wake.
pub fn submit_resumable<T: Send + 'static, W, S: Resume<T>>(
    pool: &Scheduler,
    work: W,
    make: fn(W) -> S,
) -> Result<JoinHandle<T>, Rejected<W>> {
    // A subscriber may panic, which must not strand an admission.
    let probe = Probe::at_fork(pool);
    let admission = match pool.admit(true) {
        Ok(admission) => admission,
        Err(reason) => return Err(Rejected::new(work, reason)),
    };
    let (Resumer(node), handle) = new_resumable(pool, false, 0, probe, make(work));
    node.make_ready();
    node.queue_admitted(admission);
    Ok(handle)
}

fn new_resumable<T: Send + 'static>(
    pool: &Scheduler,
    is_fork: bool,
    rules: u32,
    probe: Option<Box<Probe>>,
    step: impl Resume<T>,
) -> (Resumer, JoinHandle<T>) {
    let descent = if is_fork { Descent::Fork } else { Descent::Submission { from_outside: false } };
    let body = Resumable(Mutex::new(Some(step)));
    let (own, task) = new_deferred_task(pool, descent, probe, rules | bit::RESUMABLE, 0, body);
    (Resumer(own.into_one()), JoinHandle { task })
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
        let _ended = awaited.sift(|other| other.status.is_done());
        awaited.push(node());
        swap_awaited(Some(awaited));
    }
}
