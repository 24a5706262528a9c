//! Tasks that are not ready when they are made. They hold no thread and no stack, and are in no queue.
//!
//! There are three ways to make one, on which `ws-flow` builds: [`after`] other tasks, [`promised`],
//! and [`resumable`]. `docs/protocols/waiting.md` explains them.

mod cancel;
mod errands;
mod few;
mod helping;
mod links;
mod marks;
mod overdue;
mod race;
mod ready;
mod resumable;

use std::fmt;

pub(crate) use errands::{Cause, Errand, sweep};
use few::Few;
pub(crate) use helping::join;
pub(crate) use links::{Due, Edges};
pub use race::race;
pub(crate) use ready::{discard_job, run_job, run_successors};
pub use resumable::{Resume, Resumer, resumable, submit_resumable};
pub(crate) use resumable::{note_awaited, resume_step};
use ws_sched::{Local, Scheduler};

use crate::error::{catch, report};
use crate::probe::Probe;
use crate::task::{Closure, Descent, Fulfiller, NodeRef, Step, bit, new_deferred_task};
use crate::{JoinError, JoinHandle, TaskState, with_current_scheduler};

/// What this module keeps for each pool.
#[derive(Default)]
struct Annex {
    /// By [`Cause`].
    sweeps: [errands::Errands; 2],
    fired: ws_sync::Mutex<overdue::Fired>,
}

/// The end of a task, for others to wait for. It gives no right to the task's result.
///
/// It keeps a small record of the task in memory, but neither its closure nor its value.
#[derive(Clone)]
pub struct Completion(NodeRef);

impl Completion {
    /// Where the task is in its life.
    pub fn state(&self) -> TaskState {
        self.0.status.state()
    }

    /// Whether the task has ended, in whichever way.
    pub fn is_finished(&self) -> bool {
        self.0.status.is_done()
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").field("state", &self.state()).finish()
    }
}

impl std::panic::UnwindSafe for Completion {}
impl std::panic::RefUnwindSafe for Completion {}

impl<T> JoinHandle<T> {
    /// The task's end, which any number of others can wait for with `fork_after`.
    #[inline]
    pub fn completion(&self) -> Completion {
        Completion(self.task.link())
    }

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
                .filter(|it| !it.is_shut_down())
        };
        let pool =
            local.map(Local::scheduler).or_else(of_first).unwrap_or_else(|| Scheduler::global());
        let (probe, body) = (Probe::at_fork(pool), Closure::new(|| task().into()));
        new_deferred_task(pool, Descent::Fork, probe, rules, prerequisites.len(), body)
    });
    task.node().wait_for(own, prerequisites);
    JoinHandle { task }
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
pub(crate) fn drop_skipped<T>(useless: T) {
    catch(|| drop(useless))
        .unwrap_or_else(|payload| with_current_scheduler(|pool| report(payload, Some(pool))));
}

impl<T> From<Result<T, JoinError>> for Step<T> {
    #[inline]
    fn from(outcome: Result<T, JoinError>) -> Self {
        match outcome {
            Ok(value) => Self::Value(value),
            Err(JoinError::Cancelled | JoinError::Rejected(_)) => Self::Skipped,
            Err(JoinError::TimedOut) => Self::TimedOut,
            Err(JoinError::Panicked(panic)) => Self::Failed(Box::new(panic)),
        }
    }
}
