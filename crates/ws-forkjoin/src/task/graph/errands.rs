//! Work that a thread wants done soon, and must not do itself.
//!
//! A canceller may hold a lock that a task's destructors take. A joiner could get stuck in a task that it
//! turns out not to need. Neither can leave that work in the queues, since every worker may be busy, or
//! waiting for this thread's lock. So it becomes an *errand*, and the pool starts a thread on it at once.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use ws_sched::{AbortOnUnwind, Job, Scheduler, Service};
use ws_sync::Mutex;

use crate::task::{NodeRef, Remains, bit, new_errand_job};

pub(crate) enum Errand {
    /// Runs a task if it is ready and nobody has claimed it, or drops its closure if it is cancelled.
    Run(NodeRef),
    Drop(Remains),
}

impl Errand {
    pub(super) fn run(self) {
        match self {
            Self::Run(node) if node.status.load() & bit::WITHDRAWN != 0 => _ = node.skip(),
            Self::Run(node) => node.pool().enter_erased(&mut |local| {
                if let Some(claim) = node.claim_if_ready() {
                    node.status.drop_spent_jobs(local.scheduler());
                    local.as_separate_task(|| drop(claim.run(local, false, &|_| false)));
                }
            }),
            Self::Drop(remains) => drop(remains),
        }
    }
}

/// Errands that one thread runs in order, so that any number of them take only that thread.
#[derive(Clone, Default)]
pub(super) struct Errands(Arc<Mutex<List>>);

#[derive(Default)]
struct List {
    waiting: VecDeque<Errand>,
    /// Whether a job exists that will run them.
    has_job: bool,
    /// Whether that job waits in a queue, for want of a thread.
    is_queued: bool,
}

impl Errands {
    pub(super) fn push(&self, errand: Errand) {
        let mut list = self.0.lock();
        let mut needless = Vec::new();
        // Others may take the tasks while the list's thread is held up, and a future comes back for each
        // poll. Purging only before the list grows costs each push a constant.
        if list.waiting.len() == list.waiting.capacity() {
            let mut seen = HashSet::new();
            let is_needed = |errand: &Errand| match errand {
                Errand::Run(node) => node.is_ready() && seen.insert(node.address()),
                Errand::Drop(_) => true,
            };
            let needed: Vec<_>;
            (needed, needless) = list.waiting.drain(..).partition(is_needed);
            list.waiting.reserve(2 * needed.len());
            list.waiting.extend(needed);
        }
        list.waiting.push_back(errand);
        drop(list);
        // A task's last reference can take a span with it, which is users' code.
        drop(needless);
    }

    /// A job that runs the errands, unless one exists.
    fn new_job(&self) -> Option<Job> {
        let had_job = std::mem::replace(&mut self.0.lock().has_job, true);
        let errands = self.clone();
        (!had_job).then(|| new_errand_job(Box::new(move || errands.run_all())))
    }

    /// Has a thread of `pool` run the errands, if one can be had.
    pub(super) fn start(&self, pool: &Scheduler) {
        if self.new_job().is_some_and(|job| pool.sleep.start_at_once(job).is_err()) {
            self.0.lock().has_job = false;
        }
    }

    pub(super) fn has_job(&self) -> bool {
        self.0.lock().has_job
    }

    fn run_all(&self) {
        let next = || {
            let mut list = self.0.lock();
            let errand = list.waiting.pop_front();
            (list.has_job, list.is_queued) = (errand.is_some(), false);
            if errand.is_none() {
                // A burst of cancellations must not keep its memory.
                list.waiting = VecDeque::new();
            }
            errand
        };
        AbortOnUnwind::run(|| std::iter::from_fn(next).for_each(Errand::run));
    }

    /// The first task that is still there to be run.
    pub(super) fn first_ready(&self) -> Option<NodeRef> {
        loop {
            let mut list = self.0.lock();
            if let Errand::Run(node) = list.waiting.front()?
                && node.is_ready()
            {
                return Some(node.clone());
            }
            let _taken = list.waiting.pop_front();
            drop(list);
        }
    }

    /// Leaves the tasks that have not been started to the workers.
    pub(super) fn clear(&self) {
        // Dropped after the lock.
        let _waiting = std::mem::take(&mut self.0.lock().waiting);
    }
}

/// A pool has a list for each, so that a destructor which waits for a canceller's lock delays no timeout.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Cancel,
    Deadline,
}

/// By [`Cause`].
#[derive(Default)]
struct Disposals([Errands; 2]);

impl Service for Disposals {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::default()
    }
}

/// Has a thread of `pool` drop what a cancellation has left behind. Returns false if none can be had at
/// once, in which case the next worker that is free does it.
pub(crate) fn dispose(pool: &Scheduler, cause: Cause, errand: Errand) -> bool {
    let errands = &pool.service::<Disposals>().0[cause as usize];
    errands.push(errand);
    let note_queued = || errands.0.lock().is_queued = true;
    if errands.new_job().is_some_and(|job| !start_or_queue(pool, job, &note_queued)) {
        // There is nobody else.
        errands.run_all();
    }
    !errands.0.lock().is_queued
}

/// Has another thread run `code` at once, or with no spare left, the next worker that is free. It is dropped
/// if the pool has terminated.
pub fn run_soon(pool: &Scheduler, code: Box<dyn FnOnce() + Send>) {
    start_or_queue(pool, new_errand_job(code), &|| ());
}

/// Returns false if the pool has terminated.
fn start_or_queue(pool: &Scheduler, job: Job, before_queueing: &dyn Fn()) -> bool {
    let Err(job) = pool.sleep.start_at_once(job) else { return true };
    before_queueing();
    pool.readmit(false).map(|admission| admission.post(job)).is_some()
}
