//! The state that a pool's threads share.

mod backlogs;
mod calls;
mod errand;
mod life;
mod loans;
mod review;
mod sharing;
mod sleep;
mod stall;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use ws_sync::{Mutex, OnceBox};

pub(crate) use life::Life;
pub use life::PoolState;
pub(crate) use sleep::Woken;

use crate::context::Watchers;
use crate::fork_mode::settle_barrier;
use crate::idle::{Crew, Idlers, Turns, WaitList, Waiters};
use crate::places::{Place, Places};
use crate::pool::{Dormitory, Line, Quiescers, Threads, Timers, watch_for_forks};
use crate::queue::Intake;
use crate::request::Requests;
use crate::stats::Count;
use crate::{
    Config, ConfigError, Counters, ForkMode, Job, MAX_THREADS, Payload, Priority, Stats,
    WorkerStats,
};

/// One pool's queues, threads and turns.
pub struct Scheduler {
    /// Padded, since every task reads it and its neighbours on the heap may be written as often.
    pub(crate) config: Arc<CachePadded<Config>>,
    /// Unique in the process, from 1.
    pub(crate) number: usize,
    /// That of the process which has the threads.
    pub(crate) generation: u32,
    /// The pool that takes its place in the child of a `fork(2)`.
    pub(crate) replacement: OnceBox<Arc<Self>>,
    this: Weak<Self>,
    parallelism: AtomicUsize,
    pub(crate) life: Life,
    pub(crate) places: Places,
    pub(crate) turns: CachePadded<Turns>,
    pub(crate) idlers: Idlers,
    pub(crate) waiters: Waiters,
    pub(crate) crew: CachePadded<Mutex<Crew>>,
    /// Whether there has been a job, a free turn and no thread, since a worker last started or slept.
    /// Relaxed: the fences in `calls` order it.
    short_handed: AtomicBool,
    pub(crate) threads: Threads,
    pub(crate) quiescers: Quiescers,
    pub(crate) dormitory: Dormitory,
    /// Those who sleep until `cancel_all`.
    pub(crate) cancel_watchers: Watchers,
    annex: OnceBox<Box<dyn Any + Send + Sync>>,
    pub(crate) timers: CachePadded<Timers>,
    /// Whether it was closed by a thread that could not wait. Relaxed: the shutdown's fence orders it.
    pub(crate) is_forsaken: AtomicBool,
    /// Callers that have left their task to the workers.
    pub(crate) outsiders: CachePadded<WaitList>,
    /// Those who wait for room in the submission queue, by priority.
    pub(crate) lines: CachePadded<[Line; 3]>,
    pub(crate) requests: Requests,
    pub(crate) reviews: CachePadded<review::Reviews>,
    pub(crate) events: CachePadded<Events>,
}

#[derive(Default)]
pub(crate) struct Events {
    pub(crate) threads_started: Count,
    pub(crate) threads_refused: Count,
    pub(crate) barriers: Count,
    saturations: Count,
}

impl Scheduler {
    /// A pool that has no threads yet.
    pub fn new(mut config: Config) -> Result<Arc<Self>, ConfigError> {
        let parallelism = config.resolve()?;
        settle_barrier(&mut config);
        Ok(Self::with_config(Arc::new(config.into()), parallelism))
    }

    pub(crate) fn with_config(config: Arc<CachePadded<Config>>, parallelism: usize) -> Arc<Self> {
        static POOLS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(1);
        // Room for spares, guests and a higher parallelism.
        let seats = if cfg!(loom) { 6 } else { (4 * parallelism).clamp(256, 4096) };
        Arc::new_cyclic(|this| Self {
            config,
            number: POOLS.fetch_add(1, Ordering::Relaxed),
            generation: watch_for_forks(),
            replacement: OnceBox::default(),
            this: Weak::clone(this),
            parallelism: AtomicUsize::new(parallelism),
            life: Life::default(),
            places: Places::new(seats, parallelism),
            turns: CachePadded::new(Turns::new(
                seats,
                if cfg!(loom) { 2 } else { 4 * parallelism },
            )),
            idlers: Idlers::new(seats),
            waiters: Waiters::new(seats),
            crew: CachePadded::default(),
            short_handed: AtomicBool::new(false),
            threads: Threads::default(),
            quiescers: Quiescers::default(),
            dormitory: Dormitory::default(),
            cancel_watchers: Watchers::default(),
            annex: OnceBox::default(),
            timers: CachePadded::default(),
            is_forsaken: AtomicBool::new(false),
            outsiders: CachePadded::default(),
            lines: CachePadded::default(),
            requests: Requests::new(),
            reviews: CachePadded::default(),
            events: CachePadded::default(),
        })
    }

    /// Another owner of the pool's memory. It does not keep the pool from terminating.
    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("whoever borrows a scheduler borrows it from an `Arc`")
    }

    /// The settings it was built with.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The entry of this type in [`Config::extensions`].
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.config.extensions.iter().find_map(|extension| extension.downcast_ref())
    }

    /// The state that the layer above keeps for each pool, made on first use.
    ///
    /// # Panics
    /// If an earlier call asked for another type.
    pub fn annex<T: Any + Default + Send + Sync>(&self) -> &T {
        self.annex.get_or_init(|| Box::<T>::default()).downcast_ref().expect("a pool has one annex")
    }

    /// Passes a panic that nobody joins to the pool's handler. It never unwinds.
    pub fn report_panic(&self, payload: Payload) {
        self.config.panic_handler.report(payload);
    }

    /// Runs a user's hook, policy or deque. A panic goes to the handler and gives `None`.
    #[inline]
    pub fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        self.config.panic_handler.contain(code)
    }

    /// How many threads may run tasks at once.
    #[inline]
    pub fn parallelism(&self) -> usize {
        // Relaxed: where it decides on a wake-up, the fences in `calls` order it.
        self.parallelism.load(Ordering::Relaxed)
    }

    /// Changes the parallelism, and returns the old value.
    pub fn set_parallelism(&self, parallelism: usize) -> Result<usize, ConfigError> {
        ConfigError::check_range("parallelism", parallelism, 1..=MAX_THREADS)?;
        let old = self.parallelism.swap(parallelism, Ordering::Relaxed);
        self.fill_free_turns();
        Ok(old)
    }

    /// The most threads that the pool may have at its present parallelism.
    pub fn thread_limit(&self) -> usize {
        (self.parallelism() + self.config.max_spares).min(MAX_THREADS)
    }

    /// Turns that no thread is using to run a task.
    pub fn idle_turns(&self) -> usize {
        let idle = self.idlers.count_listeners() + usize::from(self.idlers.has_lookout());
        (self.parallelism() + idle).saturating_sub(self.turns.load().taken())
    }

    /// Workers that are displaced, or in a declared or detected block. Those asleep in a join are not.
    pub fn blocked_workers(&self) -> usize {
        self.turns.suspended().0
    }

    #[inline]
    pub(crate) fn free_turns(&self) -> usize {
        self.turns.load().free_turns(self.parallelism())
    }

    #[inline]
    pub(crate) fn intake(&self, priority: Priority) -> &Intake {
        self.places.submissions.intake(priority)
    }

    #[inline]
    pub(crate) fn has_surplus(&self) -> bool {
        self.turns.load().has_surplus(self.parallelism())
    }

    /// Queues a job from any thread, whatever the pool's state and capacity. One thread's jobs
    /// start in order.
    pub fn post(&self, job: Job) {
        if let Some(request) = self.request_of(&job).cloned() {
            self.add_to_backlog(&request, &mut std::iter::once(job), true);
        } else if self.config.help_with_anything {
            // Nobody will have to search for it.
            self.places.submissions.push(self.intake(Priority::Normal).admit_regardless(), job);
            self.announce(Place::Submissions);
        } else {
            self.places.shared.put(job, true);
            self.announce(Place::Shared);
        }
    }

    /// Moves scoped or detached forks to the shared queue, or to their requests' backlogs.
    pub(crate) fn post_forks(&self, jobs: impl IntoIterator<Item = Job>) {
        let (mut jobs, mut has_shared) = (jobs.into_iter().peekable(), false);
        while let Some(job) = jobs.next() {
            if job.is_spent() {
                job.discard(self);
            } else if let Some(request) = self.request_of(&job).cloned() {
                let is_kin = |job: &Job| job.request().is_some_and(|it| Arc::ptr_eq(it, &request));
                let kin = std::iter::from_fn(|| jobs.next_if(is_kin));
                self.add_to_backlog(&request, &mut std::iter::once(job).chain(kin), false);
            } else {
                self.places.shared.put(job, false);
                has_shared = true;
            }
        }
        if has_shared {
            self.announce(Place::Shared);
            self.places.shared.sift().into_iter().for_each(|job| job.discard(self));
        }
    }

    /// Whether any job waits anywhere.
    pub fn has_queued_work(&self) -> bool {
        self.places.submissions.len() > 0 || self.queued_tasks() > 0
    }

    fn queued_tasks(&self) -> usize {
        self.places.queued_tasks().saturating_add(self.requests.backlogged())
    }

    /// How many jobs the threads in this seat have started.
    pub fn tasks_started(&self, seat: usize) -> u64 {
        self.places.seats.get(seat).map_or(0, |seat| seat.counters.tasks.get())
    }

    /// Counts a block for which no spare was left.
    pub fn count_saturation(&self) {
        self.events.saturations.add_shared();
    }

    /// A snapshot of the gauges and counters.
    // Inlined only so that a program which never asks does not compile it.
    #[inline]
    pub fn stats(&self) -> Stats {
        let (mut workers, mut guests) = (Vec::new(), Counters::default());
        for seat in self.places.seats.iter() {
            let counters = seat.counters.read();
            match seat.id.worker {
                Some(index) => workers.push(WorkerStats { index, queued: seat.queued(), counters }),
                None => guests = guests.plus(counters),
            }
        }
        workers.sort_unstable_by_key(|worker| worker.index);
        let (threads, parallelism) = (self.crew.lock().threads(), self.parallelism());
        Stats {
            parallelism,
            threads,
            spares: threads.saturating_sub(parallelism),
            active: self.turns.load().awake(),
            blocked: self.turns.suspended().1,
            queued_tasks: self.queued_tasks(),
            queued_submissions: self.places.submissions.len(),
            timers: self.timers.len(),
            threads_started: self.events.threads_started.get(),
            threads_refused: self.events.threads_refused.get(),
            saturations: self.events.saturations.get(),
            barriers: self.events.barriers.get(),
            fork_mode: ForkMode::of(&self.config),
            workers,
            guests,
            priorities: Priority::ALL
                .map(|it| self.requests.waits[it as usize].read(self.intake(it).len())),
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("number", &self.number)
            .field("parallelism", &self.parallelism())
            .finish_non_exhaustive()
    }
}
