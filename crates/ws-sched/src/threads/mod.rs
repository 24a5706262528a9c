//! Starting, counting and joining a pool's threads.
//!
//! A pool terminates under the lock of its [`Crew`], and only while that has no thread. So no worker
//! starts in a pool that has terminated.

mod crew;

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crew::Demand;
pub(crate) use crew::{Crew, Hire};
use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};
use ws_sync::thread::{self, JoinHandle};

use crate::config::{Config, MAX_THREADS};
use crate::counters::Count;
use crate::generation::{process_generation, watch_for_forks};
use crate::state::{PoolState, State};
use crate::turns::Turns;
use crate::util::{opaque_debug, silently};
use crate::worker_thread::{Host, WorkerThread};

ws_sync::const_thread_local! {
    // The number of the pool that started this thread.
    static STARTED_BY: Cell<usize> = Cell::new(0);
}

ws_sync::const_thread_local! {
    static HAS_STARTERS_PRIORITY: Cell<bool> = Cell::new(false);
}

/// A worker that is stuck with its starter's priority soon makes way for one that may not be. Only
/// a busy worker could start that one now, and waiting for it could deadlock.
const KEEP_ALIVE_IF_STUCK: Duration = Duration::from_millis(100);

/// A pool's threads.
pub struct Threads {
    config: Arc<CachePadded<Config>>,
    turns: Arc<Turns>,
    state: Arc<State>,
    host: Weak<dyn Host>,
    /// The pool's.
    number: usize,
    /// That of the process which has the threads.
    generation: u32,
    crew: CachePadded<Mutex<Crew>>,
    /// Workers that have begun to run and not finished. Relaxed: it only spares a look the lock.
    live: AtomicUsize,
    handles: Mutex<Handles>,
    pub(crate) started: Count,
    pub(crate) refused: Count,
}

/// The threads that the pool started itself. Each worker that ends joins the one that ended before,
/// so handles do not pile up, and joining the last joins them all.
#[derive(Default)]
struct Handles {
    /// By worker index.
    running: Vec<Option<JoinHandle<()>>>,
    last_ended: Option<JoinHandle<()>>,
    /// The latest of each role.
    helpers: Vec<(&'static str, JoinHandle<()>)>,
}

opaque_debug!(Threads);

impl Threads {
    pub(crate) fn new(
        config: Arc<CachePadded<Config>>,
        turns: Arc<Turns>,
        state: Arc<State>,
        host: Weak<dyn Host>,
        number: usize,
    ) -> Self {
        let (crew, live, handles, started, refused) = Default::default();
        let generation = watch_for_forks();
        Self {
            config,
            turns,
            state,
            host,
            number,
            generation,
            crew,
            live,
            handles,
            started,
            refused,
        }
    }

    /// The most workers that the pool may have at its present parallelism.
    pub fn limit(&self) -> usize {
        (self.turns.parallelism() + self.config.spares()).min(MAX_THREADS)
    }

    /// The workers that exist, or are about to.
    pub(crate) fn count(&self) -> usize {
        self.crew.lock().threads()
    }

    pub(crate) fn live(&self) -> usize {
        self.live.load(Ordering::Relaxed)
    }

    /// Whether a worker is on its way to its first look for work.
    pub fn is_starting_any(&self) -> bool {
        self.crew.lock().is_starting_any()
    }

    /// Whether they belong to an ancestor of the calling process.
    #[inline]
    pub(crate) fn are_in_parent_process(&self) -> bool {
        process_generation() != self.generation
    }

    /// Whether the pool started the calling thread. A former worker counts, since it may be running its
    /// thread-local destructors.
    pub(crate) fn include_current(&self) -> bool {
        STARTED_BY.with(Cell::get) == self.number
    }

    /// Calls `change` under the crew's lock, unless the pool has terminated.
    pub(crate) fn unless_terminated<R>(&self, change: impl FnOnce(&mut Crew) -> R) -> Option<R> {
        let mut crew = self.crew.lock();
        (self.state.get() != PoolState::Terminated).then(|| change(&mut crew))
    }

    /// Calls `look` if there is no thread, and keeps any from starting meanwhile.
    pub(crate) fn if_none(&self, look: impl FnOnce() -> bool) -> bool {
        let crew = self.crew.lock();
        crew.threads() + crew.helpers == 0 && look()
    }

    /// Decides what to do for a job that has a free turn and no idle thread. It gives `None` if the job
    /// `is_gone` by then.
    pub(crate) fn hire(&self, is_gone: impl FnOnce() -> bool) -> Option<Hire> {
        let hire = |crew: &mut Crew| {
            let (counts, parallelism) = (self.turns.load(), self.turns.parallelism());
            let (limit, min_runnable) = (self.limit(), self.config.min_runnable);
            (!is_gone()).then(|| crew.hire(Demand { counts, parallelism, limit, min_runnable }))
        };
        self.unless_terminated(hire).unwrap_or(Some(Hire::Impossible))
    }

    /// Starts the worker that the crew has just counted. A refusal is counted and logged.
    pub(crate) fn start(&self, index: usize) -> io::Result<()> {
        let (host, stack_size) = (self.host.upgrade(), self.config.stack_size);
        let worker = WorkerThread { host, index, name: String::new(), stack_size };
        let outcome = (self.config.panic_handler.contain(|| self.launch(worker)))
            .unwrap_or_else(|| Err(io::Error::other("naming or starting the thread panicked")));
        self.crew.lock().launched();
        if let Err(error) = &outcome {
            silently(|| tracing::warn!(target: "ws_pool", %error, "could not start a worker"));
        }
        outcome
    }

    fn launch(&self, mut worker: WorkerThread) -> io::Result<()> {
        self.check_process()?;
        let index = worker.index;
        worker.name = match &self.config.thread_name {
            Some(name) => name(index),
            None => format!("ws-pool-{}-{index}", self.number),
        };
        if index >= self.turns.parallelism() {
            let spare = &worker.name;
            silently(
                || tracing::debug!(target: "ws_pool", spare, "compensating with a spare thread"),
            );
        }
        if let Some(spawn) = &self.config.spawn_handler {
            return spawn(worker);
        }
        let name = worker.name.clone();
        let starter = ws_sync::processor();
        let body = move |is_stuck| {
            // Linux may start a thread on the processor of its starter, which goes on working. They would share that
            // until the next tick, some milliseconds away. A thread that wakes from a sleep is put on an idle one.
            if starter.is_some() && starter == ws_sync::processor() {
                std::thread::park_timeout(Duration::from_nanos(1));
            }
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
        let running = &mut self.handles.lock().running;
        running.resize_with(running.len().max(index + 1), || None);
        running[index] = Some(self.spawn(name, Box::new(body))?);
        Ok(())
    }

    /// A forked copy must start no thread, since that would join or drop the handle of one of the parent's.
    fn check_process(&self) -> io::Result<()> {
        if self.are_in_parent_process() {
            return Err(io::Error::other("the pool belongs to the parent process"));
        }
        Ok(())
    }

    fn spawn(
        &self,
        name: String,
        body: Box<dyn FnOnce(bool) + Send>,
    ) -> io::Result<JoinHandle<()>> {
        let thread = thread::Builder::new().name(name).stack_size(self.config.stack_size);
        let number = self.number;
        let body = move |is_stuck| {
            STARTED_BY.with(|pool| pool.set(number));
            body(is_stuck);
        };
        #[cfg(not(loom))]
        if let Some(template) = &self.config.template {
            return template.spawn(thread, Box::new(body));
        }
        thread.spawn(|| body(false))
    }

    /// Starts a thread that is no worker. The pool does not terminate until `body` has returned, and its
    /// drop joins the latest thread of each role.
    pub fn start_helper(
        &self,
        role: &'static str,
        body: Box<dyn FnOnce() + Send>,
    ) -> io::Result<()> {
        self.check_process()?;
        let host = self.host.upgrade().expect("the caller borrows this from the pool");
        let body = move |_| {
            body();
            host.on_helper_ended();
        };
        self.crew.lock().helpers += 1;
        let mut handles = self.handles.lock();
        let handle = self.spawn(format!("ws-pool-{}-{role}", self.number), Box::new(body));
        let outcome = handle.map(|handle| {
            handles.helpers.retain(|(other, _)| *other != role);
            handles.helpers.push((role, handle));
        });
        drop(handles);
        outcome.inspect_err(|_| self.remove_helper())
    }

    pub(crate) fn start_stall_monitor(&self) -> io::Result<()> {
        let host = self.host.upgrade().expect("the caller borrows this from the pool");
        self.start_helper("stall", Box::new(move || host.monitor_stall()))
    }

    pub(crate) fn remove_helper(&self) {
        self.crew.lock().helpers -= 1;
    }

    /// For a new worker, on its own thread.
    pub(crate) fn note_running(&self) {
        self.live.fetch_add(1, Ordering::Relaxed);
        self.started.add_shared();
    }

    /// For a new worker that is ready for work. `count_in` runs under the crew's lock.
    pub(crate) fn note_ready(&self, count_in: impl FnOnce()) {
        let mut crew = self.crew.lock();
        crew.arrived();
        count_in();
    }

    /// For a worker that has retired. Returns the thread that it must join.
    pub(crate) fn note_retired(&self, index: usize) -> Option<JoinHandle<()>> {
        let mut handles = self.handles.lock();
        // A worker that called `fork(2)` retires in the child too, where the handles name no threads.
        let own = handles.running.get_mut(index).filter(|_| !self.are_in_parent_process());
        let own = own.and_then(Option::take);
        let predecessor = own.and_then(|own| handles.last_ended.replace(own));
        drop(handles);
        self.live.fetch_sub(1, Ordering::Relaxed);
        self.crew.lock().remove(index);
        predecessor
    }

    /// For a worker that never got a thread.
    pub(crate) fn note_refused(&self, index: usize) {
        let mut crew = self.crew.lock();
        crew.remove(index);
        crew.arrived();
        self.refused.add_shared();
    }

    /// How long the calling worker stays parked before it retires from a running pool.
    pub(crate) fn own_keep_alive(&self) -> Duration {
        let keep_alive = self.config.keep_alive;
        if keep_alive != Duration::MAX && HAS_STARTERS_PRIORITY.with(Cell::get) {
            keep_alive.min(KEEP_ALIVE_IF_STUCK)
        } else {
            keep_alive
        }
    }

    /// Makes sure that the pool has a worker, or one on its way.
    #[inline]
    pub fn ensure_one(&self) -> io::Result<()> {
        // If the last thread retires just now, the job's notification starts another.
        if self.live() > 0 { Ok(()) } else { self.start_first() }
    }

    #[cold]
    fn start_first(&self) -> io::Result<()> {
        let add = |crew: &mut Crew| {
            let has_one = crew.has_launched_thread() || crew.threads() >= self.turns.parallelism();
            (!has_one).then(|| (self.started.get(), crew.add()))
        };
        let added = self.unless_terminated(add);
        if let Some((started, index)) = added.ok_or(io::Error::other("the pool has terminated"))? {
            self.start(index)?;
            if self.count() == 0 && self.started.get() == started {
                return Err(io::Error::other("the spawn handler dropped the worker"));
            }
        }
        Ok(())
    }

    /// Starts workers up to the parallelism now, in index order.
    pub fn prestart(&self) -> io::Result<()> {
        (0..self.turns.parallelism()).try_for_each(|index| self.ensure_worker(index))
    }

    /// Starts the worker with this index, unless it exists.
    pub(crate) fn ensure_worker(&self, index: usize) -> io::Result<()> {
        match self.unless_terminated(|crew| crew.add_index(index)) {
            Some(true) => self.start(index),
            Some(false) => Ok(()),
            None => Err(io::Error::other("the pool has terminated")),
        }
    }

    /// The threads that are left for the pool's drop to join.
    fn take_handles(&self) -> impl Iterator<Item = JoinHandle<()>> {
        let mut handles = self.handles.lock();
        let helpers = std::mem::take(&mut handles.helpers).into_iter().map(|(_, thread)| thread);
        handles.last_ended.take().into_iter().chain(helpers)
    }

    /// Call once the pool has terminated.
    pub(crate) fn join_all(&self) {
        // They cannot have panicked: users' code runs contained.
        self.take_handles().for_each(|thread| drop(thread.join()));
    }

    /// For a pool that is never dropped. A thread keeps its stack until it is joined or detached.
    pub(crate) fn detach_all(&self) {
        if !self.are_in_parent_process() {
            self.take_handles().for_each(drop);
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Dropping a handle detaches its thread, and the child may have reused that id for one of its own.
        if self.are_in_parent_process() {
            std::mem::forget(std::mem::take(&mut self.handles));
        }
    }
}
