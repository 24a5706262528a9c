//! A worker that has no thread yet.

use std::fmt;
use std::sync::Arc;

/// The pool, as its threads see it. This is how a thread that the lower layers start gets to the
/// worker's loop, which is in the top one.
pub(crate) trait Host: std::any::Any + Send + Sync {
    /// Runs a worker until it retires, and frees its index.
    fn run_worker(self: Arc<Self>, index: usize, name: &str);

    /// Frees the index of a worker that never got a thread.
    fn abandon_worker(&self, index: usize);

    /// Looks for a stall for as long as the pool is at its limit of threads.
    fn monitor_stall(&self);

    /// A thread that is no worker has ended, which may let the pool terminate.
    fn on_helper_ended(&self);
}

/// A worker that needs a thread. A spawn handler starts one, and calls [`run`](Self::run) on it.
///
/// Dropping it counts as a refused thread.
pub struct WorkerThread {
    /// `None` once it has a thread.
    pub(crate) host: Option<Arc<dyn Host>>,
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) stack_size: usize,
}

impl WorkerThread {
    /// Its worker index.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that the thread should have.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stack that the thread should have, in bytes.
    pub fn stack_size(&self) -> usize {
        self.stack_size
    }

    /// Works for the pool until the worker retires. The handler itself must not call this.
    pub fn run(mut self) {
        if let Some(host) = self.host.take() {
            host.run_worker(self.index, &self.name);
        }
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        self.host.take().inspect(|host| host.abandon_worker(self.index));
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread").field("name", &self.name).finish_non_exhaustive()
    }
}
