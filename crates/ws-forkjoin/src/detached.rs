//! Tasks that borrow nothing, and that nobody has to join.

use ws_sched::{Admission, Job, Scheduler};

use crate::probe::Probe;
use crate::task::{Descent, new_detached_task, new_unowned_task};
use crate::{JoinHandle, Rejected, with_current_scheduler};

/// Queues a task in the current pool, else in the global one.
///
/// It is a descendant of the calling task, and can see its cancellation. It is never refused: during
/// a shutdown the pool waits for it, and if no thread can start, its joiner runs it. Awaiting the
/// handle runs nothing, so async code that must cope with that uses `Pool::submit`.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let handle = ws_pool::fork(|| 6 * 7);
/// assert_eq!(handle.join(), 42);
/// ```
#[doc(alias = "spawn")]
pub fn fork<T, F>(task: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    with_current_scheduler(|scheduler| {
        let probe = Probe::at_fork(scheduler);
        let (job, task) = new_detached_task(scheduler, Descent::Fork, probe, task);
        scheduler.fork(job);
        JoinHandle { task }
    })
}

/// Submits a task that descends from no other, waiting for room if `wait`.
pub fn submit<T, F>(
    scheduler: &Scheduler,
    wait: bool,
    task: F,
) -> Result<JoinHandle<T>, Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    // A subscriber may panic, which must not strand an admission.
    let probe = Probe::at_fork(scheduler);
    match scheduler.admit(wait) {
        Ok(admission) => Ok(queue_submission(scheduler, admission, probe, task)),
        Err(reason) => Err(Rejected::new(task, reason)),
    }
}

#[inline]
pub(crate) fn queue_submission<T: Send + 'static>(
    scheduler: &Scheduler,
    admission: Admission<'_>,
    probe: Option<Box<Probe>>,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let descent = Descent::Submission { from_outside: admission.is_from_outside() };
    let (job, task) = new_detached_task(scheduler, descent, probe, task);
    admission.push(job);
    JoinHandle { task }
}

/// As [`submit`], without a handle.
#[inline]
pub fn execute<F>(scheduler: &Scheduler, wait: bool, task: F) -> Result<(), Rejected<F>>
where
    F: FnOnce() + Send + 'static,
{
    let probe = Probe::at_fork(scheduler);
    match scheduler.admit(wait) {
        Ok(admission) => {
            admission.push(new_unowned_task(scheduler, probe, task));
            Ok(())
        }
        Err(reason) => Err(Rejected::new(task, reason)),
    }
}

/// A task with no handle, for the caller to queue.
pub fn detached_job(scheduler: &Scheduler, task: impl FnOnce() + Send + 'static) -> Job {
    new_unowned_task(scheduler, Probe::at_fork(scheduler), task)
}
