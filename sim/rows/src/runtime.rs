//! What the programs ask of a runtime. Each uses its global pool.

use crate::Outcome;
use crate::adapters::Adapters;
use crate::programs::Sorts;
use crate::waiting::Waiting;

/// A numbered task.
pub(crate) trait Task: Fn(u64) + Copy + Send + Sync {}

impl<F: Fn(u64) + Copy + Send + Sync> Task for F {}

pub(crate) trait Runtime: Adapters + Sorts + Waiting + 'static {
    fn start(threads: usize) -> Outcome;

    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send);

    /// A parallel loop.
    fn for_each(count: u64, task: impl Task);

    /// Forks each task into one scope.
    fn scope(count: u64, task: impl Task);

    /// Forks every task, and then waits for each, oldest first.
    fn join_in_order(count: u64, task: impl Task + 'static) {
        Self::scope(count, task);
    }

    /// Starts a task that nobody joins.
    fn execute(task: impl FnOnce() + Send + 'static);

    fn blocking(wait: impl FnOnce()) {
        wait();
    }
}

pub(crate) struct WsPool;

impl Runtime for WsPool {
    fn start(threads: usize) -> Outcome {
        ws_pool::Pool::builder().parallelism(threads).build_global()?;
        Ok(())
    }

    #[inline(always)]
    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
        ws_pool::join(left, right);
    }

    fn for_each(count: u64, task: impl Task) {
        use ws_pool::prelude::*;
        (0..count).into_par_iter().for_each(task);
    }

    fn scope(count: u64, task: impl Task) {
        ws_pool::scope(|scope| {
            for index in 0..count {
                drop(scope.fork(move || task(index)));
            }
        });
    }

    fn join_in_order(count: u64, task: impl Task + 'static) {
        ws_pool::global().invoke(|| {
            let handles: Vec<_> =
                (0..count).map(|index| ws_pool::fork(move || task(index))).collect();
            handles.into_iter().for_each(ws_pool::JoinHandle::join);
        });
    }

    fn execute(task: impl FnOnce() + Send + 'static) {
        assert!(ws_pool::global().execute(task).is_ok(), "the pool rejected a task");
    }

    fn blocking(wait: impl FnOnce()) {
        ws_pool::blocking(wait);
    }
}

pub(crate) struct Rayon;

impl Runtime for Rayon {
    fn start(threads: usize) -> Outcome {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?)
    }

    #[inline(always)]
    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
        rayon::join(left, right);
    }

    fn for_each(count: u64, task: impl Task) {
        use rayon::prelude::*;
        (0..count).into_par_iter().for_each(task);
    }

    fn scope(count: u64, task: impl Task) {
        rayon::scope(|scope| {
            for index in 0..count {
                scope.spawn(move |_| task(index));
            }
        });
    }

    fn execute(task: impl FnOnce() + Send + 'static) {
        rayon::spawn(task);
    }
}

/// Shows which leaves a row has.
pub(crate) struct Sequential;

impl Runtime for Sequential {
    fn start(_threads: usize) -> Outcome {
        Ok(())
    }

    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
        left();
        right();
    }

    fn for_each(count: u64, task: impl Task) {
        (0..count).for_each(task);
    }

    fn scope(count: u64, task: impl Task) {
        (0..count).for_each(task);
    }

    fn execute(task: impl FnOnce() + Send + 'static) {
        task();
    }
}
