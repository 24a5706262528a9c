//! Tasks that are not ready when they are made. They hold no thread and no stack, and are in no queue.
//!
//! There are three ways to make one, on which `ws-flow` and `ws-timer` build: [`after`] other tasks, [`promised`],
//! and [`resumable`]. `docs/protocols/waiting.md` explains them.

use ws_sched::{Local, Scheduler};
use ws_sync::Mutex;

use crate::current::with_current_scheduler;
use crate::detached::Admitted;
use crate::error::{JoinError, catch, report};
use crate::handle::{CancelOnDrop, Completion, JoinHandle};
use crate::probe::Probe;
use crate::task::{
    Closure, Descent, Few, Fulfiller, NodeRef, Resumable, Resume, Resumer, bit, new_deferred_task,
};

impl<T> JoinHandle<T> {
    /// Forks a task that gets this one's value, and holds no thread until then.
    ///
    /// If this task panics or is cancelled, `next` is dropped and that failure is the new task's. To
    /// cancel the new task leaves this one running.
    ///
    /// It runs in the current pool. Outside every pool it runs in this task's, or in the global one
    /// if that has been shut down.
    ///
    /// ```
    /// # use ws_forkjoin as ws_pool;
    /// let length = ws_pool::fork(|| "fork".repeat(2)).then(|text| text.len());
    /// assert_eq!(length.join(), 8);
    /// ```
    #[doc(alias = "thenApply", alias = "map")]
    pub fn then<U, F>(self, next: F) -> JoinHandle<U>
    where
        F: FnOnce(T) -> U + Send + 'static,
        T: Send + 'static,
        U: Send + 'static,
    {
        after([self.completion()], Needs::Verdict, move || match self.into_outcome() {
            Ok(value) => Ok(next(value)),
            Err(failure) => {
                drop_skipped(next);
                Err(failure)
            }
        })
    }
}

/// What a task needs of its prerequisites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// That all succeed. If one does not, the task is cancelled.
    Success,
    /// That all succeed, or that one does not.
    Verdict,
}

/// Forks a task that is ready once it has what it `needs`. An error that it returns is its outcome.
///
/// # Panics
/// If it has more than 2³⁰ prerequisites.
#[inline]
pub fn after<T: Send + 'static>(
    prerequisites: impl IntoIterator<Item = Completion>,
    needs: Needs,
    task: impl FnOnce() -> Result<T, JoinError> + Send + 'static,
) -> JoinHandle<T> {
    let prerequisites = Few::from_iter(prerequisites.into_iter().map(|completion| completion.0));
    let rules = match needs {
        Needs::Success => bit::NEEDS_SUCCESS,
        Needs::Verdict => 0,
    };
    new_dependent(prerequisites, rules, task)
}

#[inline]
fn new_dependent<T: Send + 'static>(
    prerequisites: Few<NodeRef>,
    rules: u32,
    task: impl FnOnce() -> Result<T, JoinError> + Send + 'static,
) -> JoinHandle<T> {
    let (own, task) = Local::with_current(|local| {
        let of_first = || {
            Some(prerequisites.iter().next()?.pool().in_this_process())
                .filter(|it| !it.lifecycle.is_shut_down())
        };
        let pool =
            local.map(Local::scheduler).or_else(of_first).unwrap_or_else(|| Scheduler::global());
        let (probe, body) = (Probe::at_fork(pool), Closure::new(|| task().into()));
        new_deferred_task(pool, Descent::Fork, probe, rules, prerequisites.len(), body)
    });
    task.node().wait_for(own, prerequisites);
    JoinHandle { task }
}

/// Forks a task whose outcome is that of the first entrant to end. However it ends, the others are
/// cancelled.
pub fn race<T: Send + 'static>(entrants: Vec<JoinHandle<T>>) -> JoinHandle<T> {
    let prerequisites = Few::from_iter(entrants.iter().map(|entrant| entrant.task.link()));
    let mut entrants = Vec::from_iter(entrants.into_iter().map(JoinHandle::cancel_on_drop));
    new_dependent(prerequisites, bit::NEEDS_ANY, move || {
        let has_won = |entrant: &CancelOnDrop<T>| entrant.task.node().status.load() & bit::WON != 0;
        let winner = entrants.iter().position(has_won).ok_or(JoinError::Cancelled)?;
        let winner = entrants.swap_remove(winner).into_inner();
        drop(entrants);
        winner.into_outcome()
    })
}

/// A task of the current pool that has no closure, and the right to give it its value.
pub fn promised<T: Send + 'static>() -> (Fulfiller<T>, JoinHandle<T>) {
    with_current_scheduler(|pool| {
        let (fulfiller, task) = Fulfiller::new(pool);
        task.link().heed_pool();
        (fulfiller, JoinHandle { task })
    })
}

/// The outcome of a task that has ended. Unlike a join, it never runs anything.
///
/// # Panics
/// If the task has not ended.
#[inline]
pub fn outcome<T>(handle: JoinHandle<T>) -> Result<T, JoinError> {
    handle.into_outcome()
}

/// Drops what a failure has made useless. A destructor's panic goes to the current pool's handler, and
/// does not take the place of that failure.
#[cold]
pub fn drop_skipped<T>(useless: T) {
    catch(|| drop(useless)).unwrap_or_else(|payload| {
        with_current_scheduler(|pool| report(payload, Some(pool.panics())))
    });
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

/// Submits a resumable task, which needs no first wake.
pub fn submit_resumable<T: Send + 'static>(
    admitted: Admitted<'_>,
    step: impl Resume<T>,
) -> JoinHandle<T> {
    let Admitted { admission, provenance, queued } = admitted;
    let (Resumer(node), handle) = new_resumable(admission.pool(), false, 0, provenance.0, step);
    node.status.hold_while_queued(queued);
    node.make_ready();
    node.queue_admitted(admission);
    handle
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
