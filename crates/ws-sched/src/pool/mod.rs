//! Building a pool, running its threads, and waiting for it to end.

mod closing;
mod forked;
mod global;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use crate::config::{Config, ConfigError};
use crate::fork_mode::prepare_barrier;
use crate::job::Frame;
use crate::local::Local;
use crate::scheduler::Scheduler;
use crate::util::silently;
use crate::worker_thread::{Host, WorkerThread};

impl Scheduler {
    /// A pool that has no threads yet.
    pub fn new(mut config: Config) -> Result<Arc<Self>, ConfigError> {
        let parallelism = config.resolve()?;
        prepare_barrier(&mut config);
        Ok(Self::with_config(Arc::new(config.into()), parallelism))
    }

    /// Says that the pool lasts as long as the process, as the global one does. Call it before the pool is shared.
    pub fn make_permanent(&self) {
        self.is_permanent.store(true, Relaxed);
    }

    /// For a thread that is about to end.
    fn detach_if_permanent(&self) {
        if self.is_permanent() {
            self.threads.detach_all();
        }
    }

    fn with_config(config: Arc<CachePadded<Config>>, parallelism: usize) -> Arc<Self> {
        Arc::new_cyclic(|this| {
            Self::assemble(config, parallelism, (this.clone(), this.clone() as _))
        })
    }
}

impl Host for Scheduler {
    fn run_worker(self: Arc<Self>, index: usize, worker: &str) {
        self.threads.note_running();
        silently(|| tracing::debug!(target: "ws_pool", worker, index, "worker started"));
        Local::run_worker(&self, index);
        silently(|| tracing::debug!(target: "ws_pool", worker, index, "worker stopped"));
        let predecessor = self.threads.note_retired(index);
        self.detach_if_permanent();
        // Work may have come while this thread had the index, or counted against the limit.
        if self.queues.inboxes.has_any_for(Some(index))
            && self.threads.ensure_worker(index).is_err()
        {
            self.empty_inbox(index);
        }
        self.sleep.on_turn_freed();
        self.end_if_drained();
        drop(self);
        // It cannot have panicked: users' code runs contained.
        drop(predecessor.map(|thread| thread.join()));
    }

    fn abandon_worker(&self, index: usize) {
        // It may have been started for a job. One that comes later finds the index free, or is found here.
        self.empty_inbox(index);
        self.threads.note_refused(index);
        self.empty_inbox(index);
        self.sleep.run_out_of_threads();
        // It may have been meant for a preempted thread's turn.
        if self.sleep.arbiter_of_preempted().is_some() && self.turns.free() > 0 {
            self.sleep
                .seats_in_use()
                .find(|it| it.is_preempted())
                .inspect(|it| self.sleep.restore(it));
        }
        self.end_if_drained();
    }

    fn monitor_stall(&self) {
        self.sleep.monitor_stall();
    }

    fn on_helper_ended(&self) {
        self.detach_if_permanent();
        self.threads.remove_helper();
        self.on_job_removed();
    }
}

/// Makes the calling thread this worker for the rest of its life, without entering the worker's loop. It
/// runs jobs only while it waits or yields, and the pool never terminates.
///
/// # Panics
/// If the thread is inside a pool.
pub fn adopt_current_thread(mut worker: WorkerThread) {
    assert!(Frame::current().is_null(), "the thread is inside a pool already");
    let host: Arc<dyn Any + Send + Sync> = worker.host.take().expect("it has no thread yet");
    let pool = Box::leak(Box::new(host.downcast::<Scheduler>().expect("no other type is a host")));
    pool.threads.note_running();
    Local::adopt(pool, worker.index);
}
