//! Tasks that borrow nothing, and that nobody has to join.

use std::fmt;
use std::sync::Arc;

use ws_sched::{Admission, Job, Scheduler};

use crate::context::{Context, Token};
use crate::current::with_current_scheduler;
use crate::error::RejectReason;
use crate::handle::JoinHandle;
use crate::probe::Probe;
use crate::task::{Descent, Queued, new_detached_task, new_unowned_task};

/// Queues a task in the current pool, else in the global one.
///
/// It is a descendant of the calling task, and can see its cancellation. It is never refused: during
/// a shutdown the pool waits for it, and if no thread can start, its joiner runs it. Awaiting the
/// handle runs nothing, so async code that must cope with that uses `Pool::submit`.
///
/// For rayon's `spawn`, call this and drop the handle.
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

/// The span and the place in the task graph from which a task is submitted.
pub struct Provenance(pub(crate) Option<Box<Probe>>);

impl Provenance {
    /// The calling thread's.
    #[inline]
    pub fn capture(pool: &Scheduler) -> Self {
        Self(Probe::at_fork(pool))
    }
}

impl fmt::Debug for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provenance").finish_non_exhaustive()
    }
}

/// All that a submission needs besides its closure. With this in hand it cannot be refused.
pub struct Admitted<'pool> {
    /// The scheduler's leave to queue a job.
    pub admission: Admission<'pool>,
    /// Where it comes from.
    pub provenance: Provenance,
    /// What it holds until it starts.
    pub queued: Option<Box<dyn Queued>>,
}

impl<'pool> Admitted<'pool> {
    /// For a task that needs no room in the queue.
    #[inline]
    pub fn new(pool: &'pool Scheduler) -> Result<Self, RejectReason> {
        Ok(Self { provenance: Provenance::capture(pool), admission: pool.admit()?, queued: None })
    }
}

impl fmt::Debug for Admitted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.admission.fmt(f)
    }
}

/// Submits a task that descends from no other.
#[inline]
pub fn submit<T: Send + 'static>(
    Admitted { admission, provenance, queued }: Admitted<'_>,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let descent = Descent::Submission { from_outside: admission.is_from_outside() };
    let (job, task) = new_detached_task(admission.pool(), descent, provenance.0, task);
    task.node().status.hold_while_queued(queued);
    admission.push(job);
    JoinHandle { task }
}

/// As [`submit`], without a handle.
#[inline]
pub fn execute(
    Admitted { admission, provenance, queued }: Admitted<'_>,
    task: impl FnOnce() + Send + 'static,
) {
    let job = new_unowned_task(admission.pool(), provenance.0, queued, task);
    admission.push(job);
}

/// The first task of the request that has this token, for the caller to queue.
pub fn new_request_task<T: Send + 'static>(
    (pool, token): (&Scheduler, &Arc<Token>),
    provenance: Provenance,
    queued: Box<dyn Queued>,
    task: impl FnOnce() -> T + Send + 'static,
) -> (Job, JoinHandle<T>) {
    let (job, task) = new_detached_task(pool, Descent::Request(token), provenance.0, task);
    task.node().status.hold_while_queued(Some(queued));
    (job, JoinHandle { task })
}

/// A task with no handle, for the caller to queue. Inside a request it is part of that.
#[inline]
pub fn detached_job(pool: &Scheduler, task: impl FnOnce() + Send + 'static) -> Job {
    let probe = Probe::at_fork(pool);
    if Context::with_current(|context| context.and_then(Context::request).is_some()) {
        return job_in_request(pool, probe, Box::new(task));
    }
    new_unowned_task(pool, probe, None, task)
}

#[cold]
fn job_in_request(
    pool: &Scheduler,
    probe: Option<Box<Probe>>,
    task: Box<dyn FnOnce() + Send>,
) -> Job {
    new_detached_task(pool, Descent::Fork, probe, task).0
}
