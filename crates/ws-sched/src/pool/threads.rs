//! Starting and ending worker threads.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use ws_sync::MutexGuard;
use ws_sync::atomic::Ordering;
use ws_sync::thread::{self, JoinHandle};

use super::Roster;
use crate::contain::silently;
use crate::{Local, MAX_THREADS, PoolState, Scheduler};

ws_sync::const_thread_local! {
    static WORKED_FOR: Cell<usize> = Cell::new(0);
}

/// The threads that the pool started itself. Each one that ends joins the one that ended before,
/// so handles do not pile up, and joining the last joins them all.
#[derive(Default)]
pub(super) struct Handles {
    running: BTreeMap<usize, JoinHandle<()>>,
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
            let handles = &mut *scheduler.handles.lock();
            handles.running.remove(&index).and_then(|own| handles.last_ended.replace(own))
        };
        // Relaxed: only spares submitters the roster's lock.
        scheduler.live_threads.fetch_sub(1, Ordering::Relaxed);
        drop(self);
        // It cannot have panicked: users' code runs contained.
        drop(predecessor.map(JoinHandle::join));
    }

    /// Makes the calling thread this worker for the rest of its life, without entering the
    /// worker's loop. It runs jobs only while it waits, and the pool never terminates.
    ///
    /// # Panics
    /// If the thread is inside a pool.
    #[doc(hidden)]
    pub fn adopt_current_thread(mut self) {
        assert!(crate::Frame::current().is_null(), "the thread is inside a pool already");
        self.begin();
        let Self { scheduler, index, .. } = Box::leak(Box::new(self));
        scheduler.turns.add_worker();
        scheduler.roster.lock().starting -= 1;
        Local::adopt(scheduler, *index);
        scheduler.cover_free_turn();
    }

    fn begin(&mut self) {
        self.has_run = true;
        WORKED_FOR.with(|pool| pool.set(self.scheduler.number));
        // Relaxed: only spares submitters the roster's lock.
        self.scheduler.live_threads.fetch_add(1, Ordering::Relaxed);
        self.scheduler.events.threads_started.add_shared();
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        let mut roster = self.scheduler.roster.lock();
        roster.threads -= 1;
        roster.free_indices.insert(self.index);
        if self.has_run {
            drop(roster);
            // Work may have come while this thread counted against the cap.
            self.scheduler.cover_free_turn();
        } else {
            roster.starting -= 1;
            self.scheduler.events.threads_refused.add_shared();
            self.scheduler.go_short_handed(roster);
        }
    }
}

impl Scheduler {
    /// The most threads that the pool may have at its present parallelism.
    pub fn thread_limit(&self) -> usize {
        (self.parallelism() + self.config.max_spares).min(MAX_THREADS)
    }

    pub(super) fn may_start_thread(&self, roster: &Roster) -> bool {
        let is_needed = |least| self.turns.load().taken() < least;
        let may_be_spare =
            roster.threads < self.thread_limit() && self.config.min_runnable.is_none_or(is_needed);
        self.last_known_state() != PoolState::Terminated
            && (roster.threads < self.parallelism() || may_be_spare)
    }

    pub(super) fn start_thread(&self, mut roster: MutexGuard<'_, Roster>) -> io::Result<()> {
        // With no index free, those in use are exactly `0..threads`.
        let index = roster.free_indices.pop_first().unwrap_or(roster.threads);
        roster.threads += 1;
        roster.starting += 1;
        roster.launching += 1;
        self.set_short_handed(&mut roster, false);
        drop(roster);

        let worker =
            WorkerThread { scheduler: self.share(), index, name: String::new(), has_run: false };
        let outcome = self
            .contain(|| self.launch(worker))
            .unwrap_or_else(|| Err(io::Error::other("naming or starting the thread panicked")));
        self.roster.lock().launching -= 1;
        if let Err(error) = &outcome {
            silently(|| tracing::warn!(target: "ws_pool", %error, "could not start a worker"));
        }
        outcome
    }

    fn launch(&self, mut worker: WorkerThread) -> io::Result<()> {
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
        // Locked first, so that the thread finds its handle when it ends.
        let mut handles = self.handles.lock();
        handles.running.insert(index, thread.spawn(|| worker.run())?);
        Ok(())
    }

    /// Makes sure that the pool has a thread, or one on its way.
    #[inline]
    pub fn ensure_thread(&self) -> io::Result<()> {
        // Relaxed: if the last thread retires just now, the job's announcement starts another.
        if self.live_threads.load(Ordering::Relaxed) > 0 {
            Ok(())
        } else {
            self.start_first_thread()
        }
    }

    #[cold]
    fn start_first_thread(&self) -> io::Result<()> {
        let roster = self.roster.lock();
        if self.last_known_state() == PoolState::Terminated {
            Err(io::Error::other("the pool has terminated"))
        } else if roster.threads > roster.launching || roster.threads >= self.parallelism() {
            Ok(())
        } else {
            let started = self.events.threads_started.get();
            self.start_thread(roster)?;
            let is_gone = self.roster.lock().threads == 0;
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
            let roster = self.roster.lock();
            if roster.threads < self.parallelism() && self.may_start_thread(&roster) {
                self.start_thread(roster)?;
            }
        }
        Ok(())
    }

    /// Whether waiting for the pool's threads would be waiting for the calling thread. A former
    /// worker counts, since it may be running its thread-local destructors.
    pub(super) fn includes_current_thread(&self) -> bool {
        Local::is_attached_to(self)
            || WORKED_FOR.with(Cell::get) == self.number && self.config.spawn_handler.is_none()
    }

    /// Call once the pool has terminated.
    pub(super) fn join_threads(&self) {
        let last = self.handles.lock().last_ended.take();
        // It cannot have panicked: users' code runs contained.
        drop(last.map(JoinHandle::join));
    }
}
