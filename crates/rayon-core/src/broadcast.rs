//! Running a closure once on every thread.

use std::marker::PhantomData;

use ws_forkjoin::scope_in;
use ws_sched::Scheduler;

use crate::global::with_scheduler;

/// Tells a broadcast closure which thread it is on.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    this_thread_only: PhantomData<&'a *const ()>,
}

impl BroadcastContext<'_> {
    pub(crate) fn new(index: usize, num_threads: usize) -> Self {
        Self { index, num_threads, this_thread_only: PhantomData }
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
    with_scheduler(|scheduler| broadcast_in(scheduler, &op))
}

pub(crate) fn broadcast_in<R: Send>(
    scheduler: &Scheduler,
    op: &(impl Fn(BroadcastContext<'_>) -> R + Sync),
) -> Vec<R> {
    let threads = scheduler.parallelism();
    let mut results = Vec::from_iter((0..threads).map(|_| None));
    scope_in(scheduler, |scope| {
        for (index, result) in results.iter_mut().enumerate() {
            let call = move || *result = Some(op(BroadcastContext::new(index, threads)));
            ws_forkjoin::fork_on(scope, index, call);
        }
    });
    results.into_iter().map(|result| result.expect("the scope has run every call")).collect()
}
