//! As much of rayon's `ThreadPoolBuilder` as its tests of streams use.

use ws_pool::{ConfigError, Pool, PoolBuilder};

pub struct ThreadPoolBuilder(PoolBuilder);

impl ThreadPoolBuilder {
    pub fn new() -> Self {
        Self(Pool::builder())
    }

    pub fn num_threads(self, threads: usize) -> Self {
        Self(self.0.parallelism(threads))
    }

    /// rayon's callers do no work, so every thread that runs an item has one of these names.
    pub fn thread_name(self, name: fn(usize) -> String) -> Self {
        Self(self.0.thread_name(name).guests(false))
    }

    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        self.0.build().map(ThreadPool)
    }

    pub fn build_global(self) -> Result<(), ConfigError> {
        self.0.build_global().map(drop)
    }
}

pub struct ThreadPool(Pool);

impl ThreadPool {
    pub fn install<T: Send>(&self, task: impl FnOnce() -> T + Send) -> T {
        self.0.invoke(task)
    }

    /// Runs as many tasks as there are threads, though not always one on each.
    pub fn broadcast(&self, task: impl Fn(()) + Sync) {
        self.0.invoke(|| {
            ws_pool::scope(|scope| {
                (0..self.0.parallelism()).for_each(|_| drop(scope.fork(|| task(()))));
            });
        });
    }
}
