//! Running a closure once on every thread.

use std::marker::PhantomData;

use ws_forkjoin::{fork_with, scope_from_here, with_current_scheduler};
use ws_sched::{Local, Scheduler};

/// Tells a broadcast closure which thread it is on.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    this_thread_only: PhantomData<&'a *const ()>,
}

impl BroadcastContext<'_> {
    /// Calls `op` as the thread with this index, which is the current one.
    pub(crate) fn call<R>(index: usize, op: impl FnOnce(BroadcastContext<'_>) -> R) -> R {
        Local::with_current(|local| {
            let local = local.expect("a job runs inside its pool");
            let num_threads = local.scheduler().thread_indices();
            local.with_thread_index(index, || {
                op(BroadcastContext { index, num_threads, this_thread_only: PhantomData })
            })
        })
    }

    /// The thread's index, which is below [`num_threads`](Self::num_threads).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads run the closure.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}

/// Runs `op` on each thread of the pool, once that thread has no jobs of its own left. Returns the
/// results in the order of the threads' indices.
///
/// # Panics
/// If any call panics, once all have ended.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    with_current_scheduler(|scheduler| broadcast_in(scheduler, &op))
}

pub(crate) fn broadcast_in<R: Send>(
    scheduler: &Scheduler,
    op: &(impl Fn(BroadcastContext<'_>) -> R + Sync),
) -> Vec<R> {
    let threads = scheduler.thread_indices();
    let mut results = Vec::from_iter((0..threads).map(|_| None));
    scope_from_here(scheduler, |scope| {
        for (index, result) in results.iter_mut().enumerate() {
            let call = move || *result = Some(BroadcastContext::call(index, op));
            fork_with(scope, call, |pool, job| pool.send_to(index, job));
        }
    });
    results.into_iter().map(|result| result.expect("the scope has run every call")).collect()
}
