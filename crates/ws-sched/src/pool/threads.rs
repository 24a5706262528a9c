//! Starting and ending worker threads.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};
use ws_sync::thread::{self, JoinHandle};

use crate::contain::silently;
use crate::sorted_map::SortedMap;
use crate::{Local, PoolState, Scheduler};

ws_sync::const_thread_local! {
    static WORKED_FOR: Cell<usize> = Cell::new(0);
}
ws_sync::const_thread_local! {
    static HAS_STARTERS_PRIORITY: Cell<bool> = Cell::new(false);
}

/// A worker that is stuck with its starter's priority soon makes way for one that may not be. Only
/// a busy worker could start that one now, and waiting for it could deadlock.
const KEEP_ALIVE_IF_STUCK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Threads {
    /// Workers that have begun to run and not finished. Relaxed: it only spares submitters a lock.
    live: AtomicUsize,
    handles: Mutex<Handles>,
}

/// The threads that the pool started itself. Each one that ends joins the one that ended before,
/// so handles do not pile up, and joining the last joins them all.
#[derive(Default)]
struct Handles {
    running: SortedMap<usize, JoinHandle<()>>,
    last_ended: Option<JoinHandle<()>>,
}

/// A worker that needs a thread. A spawn handler starts one, and calls [`run`](Self::run) on it.
///
/// Dropping it counts as a refused thread.
#[derive(Debug)]
pub struct WorkerThread {
    scheduler: Arc<Scheduler>,
    index: usize,
    name: String,
    has_run: bool,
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
        self.scheduler.config.stack_size
    }

    /// Works for the pool until the worker retires. The handler itself must not call this.
    pub fn run(mut self) {
        self.begin();
        let (scheduler, index) = (&*self.scheduler, self.index);
        silently(
            || tracing::debug!(target: "ws_pool", worker = self.name, index, "worker started"),
        );
        Local::run_worker(scheduler, index);
        silently(
            || tracing::debug!(target: "ws_pool", worker = self.name, index, "worker stopped"),
        );

        let predecessor = {
            let handles = &mut *scheduler.threads.handles.lock();
            handles.running.remove(index).and_then(|own| handles.last_ended.replace(own))
        };
        scheduler.threads.live.fetch_sub(1, Ordering::Relaxed);
        drop(self);
        // It cannot have panicked: users' code runs contained.
        drop(predecessor.map(JoinHandle::join));
    }

    fn begin(&mut self) {
        self.has_run = true;
        WORKED_FOR.with(|pool| pool.set(self.scheduler.number));
        self.scheduler.threads.live.fetch_add(1, Ordering::Relaxed);
        self.scheduler.events.threads_started.add_shared();
    }
}

/// Makes the calling thread this worker for the rest of its life, without entering the
/// worker's loop. It runs jobs only while it waits, and the pool never terminates.
///
/// # Panics
/// If the thread is inside a pool.
pub fn adopt_current_thread(mut worker: WorkerThread) {
    assert!(crate::Frame::current().is_null(), "the thread is inside a pool already");
    worker.begin();
    let WorkerThread { scheduler, index, .. } = Box::leak(Box::new(worker));
    Local::adopt(scheduler, *index);
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        // This worker may have been started for a job. Take that out before another worker can get the index.
        if !self.has_run
            && let Some(job) = self.scheduler.places.inboxes.take(Some(self.index))
        {
            self.scheduler.post(job);
        }
        let mut crew = self.scheduler.crew.lock();
        crew.remove(self.index);
        if self.has_run {
            drop(crew);
            // Work may have come while this thread counted against the cap.
            self.scheduler.fill_free_turns();
        } else {
            crew.arrived();
            drop(crew);
            self.scheduler.events.threads_refused.add_shared();
            self.scheduler.go_short_handed();
            // It may have been meant for a displaced thread's turn.
            if let Some((seat, _)) = self.scheduler.best_displaced()
                && self.scheduler.free_turns() > 0
            {
                self.scheduler.restore(seat);
            }
        }
        self.scheduler.end_if_drained();
    }
}

impl Scheduler {
    /// Starts the worker that the crew has just counted.
    pub(crate) fn start_thread(&self, index: usize) -> io::Result<()> {
        self.forget_shortage();
        let worker =
            WorkerThread { scheduler: self.share(), index, name: String::new(), has_run: false };
        let outcome = self
            .contain(|| self.launch(worker))
            .unwrap_or_else(|| Err(io::Error::other("naming or starting the thread panicked")));
        self.crew.lock().launched();
        if let Err(error) = &outcome {
            silently(|| tracing::warn!(target: "ws_pool", %error, "could not start a worker"));
        }
        outcome
    }

    fn launch(&self, mut worker: WorkerThread) -> io::Result<()> {
        self.check_may_start_thread()?;
        let index = worker.index;
        worker.name = match &self.config.thread_name {
            Some(name) => name(index),
            None => format!("ws-pool-{}-{index}", self.number),
        };
        if index >= self.parallelism() {
            let spare = &worker.name;
            silently(
                || tracing::debug!(target: "ws_pool", spare, "compensating with a spare thread"),
            );
        }
        if let Some(spawn) = &self.config.spawn_handler {
            return spawn(worker);
        }
        let thread =
            thread::Builder::new().name(worker.name.clone()).stack_size(worker.stack_size());
        let body = |is_stuck| {
            if is_stuck {
                HAS_STARTERS_PRIORITY.with(|flag| flag.set(true));
                let worker = &worker.name;
                silently(|| {
                    tracing::warn!(target: "ws_pool", worker, "a worker has its starter's priority");
                });
            }
            worker.run();
        };
        // Locked first, so that the thread finds its handle when it ends.
        let mut handles = self.threads.handles.lock();
        #[cfg(not(loom))]
        let handle = self
            .config
            .template
            .as_ref()
            .expect("a pool without a handler has one")
            .spawn(thread, Box::new(body));
        #[cfg(loom)]
        let handle = thread.spawn(|| body(false));
        handles.running.insert(index, handle?);
        Ok(())
    }

    /// How long the calling worker sleeps before it retires from a running pool.
    pub(crate) fn own_keep_alive(&self) -> Duration {
        let keep_alive = self.config.keep_alive;
        if keep_alive != Duration::MAX && HAS_STARTERS_PRIORITY.with(Cell::get) {
            keep_alive.min(KEEP_ALIVE_IF_STUCK)
        } else {
            keep_alive
        }
    }

    /// Makes sure that the pool has a thread, or one on its way.
    #[inline]
    pub fn ensure_thread(&self) -> io::Result<()> {
        // Relaxed: if the last thread retires just now, the job's announcement starts another.
        if self.threads.live.load(Ordering::Relaxed) > 0 {
            Ok(())
        } else {
            self.start_first_thread()
        }
    }

    #[cold]
    fn start_first_thread(&self) -> io::Result<()> {
        let mut crew = self.crew.lock();
        if self.life.state() == PoolState::Terminated {
            Err(io::Error::other("the pool has terminated"))
        } else if crew.has_launched_thread() || crew.threads() >= self.parallelism() {
            Ok(())
        } else {
            let (started, index) = (self.events.threads_started.get(), crew.add());
            drop(crew);
            self.start_thread(index)?;
            let is_gone = self.crew.lock().threads() == 0;
            if is_gone && self.events.threads_started.get() == started {
                return Err(io::Error::other("the spawn handler dropped the worker"));
            }
            Ok(())
        }
    }

    /// Starts threads up to the parallelism now, in index order. With a keep-alive of
    /// `Duration::MAX` they stay until shutdown.
    pub fn prestart(&self) -> io::Result<()> {
        for _ in 0..self.parallelism() {
            let mut crew = self.crew.lock();
            if crew.threads() < self.parallelism() && self.life.state() != PoolState::Terminated {
                let index = crew.add();
                drop(crew);
                self.start_thread(index)?;
            }
        }
        Ok(())
    }

    /// Whether waiting for the pool's threads would be waiting for the calling thread. A former
    /// worker counts, since it may be running its thread-local destructors.
    pub(super) fn includes_current_thread(&self) -> bool {
        Local::is_attached_to(self)
            || self.timers.is_on_their_thread()
            || WORKED_FOR.with(Cell::get) == self.number && self.config.spawn_handler.is_none()
    }

    /// Call once the pool has terminated.
    pub(super) fn join_threads(&self) {
        let last = self.threads.handles.lock().last_ended.take();
        // It cannot have panicked: users' code runs contained.
        drop(last.map(JoinHandle::join));
    }
}
