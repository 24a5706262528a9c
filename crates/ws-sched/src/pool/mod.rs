//! The state that a pool's threads share.

mod global;
mod lifecycle;
mod quiescence;
mod sleep;
mod submit;
mod threads;
mod turns;
mod wait_list;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};

pub use lifecycle::PoolState;
pub(crate) use sleep::{Leaving, Roster, Woken};
pub use submit::{Admission, RejectReason};
pub use threads::WorkerThread;
pub(crate) use turns::{SeatTurn, Turns};
use wait_list::WaitList;

use crate::queue::{Mail, Shelf, Submissions};
use crate::seat::Seats;
use crate::stats::Count;
use crate::{Config, ConfigError, Counters, Job, MAX_THREADS, Stats, WorkerStats};

/// One pool's queues, threads and turns.
pub struct Scheduler {
    pub(crate) config: Config,
    /// Unique in the process, from 1.
    number: usize,
    /// The process that has the threads.
    process: u32,
    this: Weak<Self>,
    parallelism: AtomicUsize,
    /// The bits that make up a [`PoolState`]. None is ever cleared.
    state: AtomicU8,
    /// Workers that have begun to run and not finished.
    live_threads: AtomicUsize,
    /// Whether the last attempt to fill a free turn found no thread. Written under the roster's lock.
    short_handed: AtomicBool,
    /// Asks idle workers to sleep, whatever the parking policy.
    rest_requested: AtomicBool,
    pub(crate) turns: CachePadded<Turns>,
    pub(crate) seats: Seats,
    pub(crate) submissions: Submissions,
    pub(crate) shelf: CachePadded<Shelf>,
    pub(crate) mail: Mail,
    roster: CachePadded<Mutex<Roster>>,
    handles: Mutex<threads::Handles>,
    /// Those who wait for quiescence or termination.
    onlookers: WaitList,
    /// Those who wait for room in the submission queue.
    submitters: WaitList,
    events: CachePadded<Events>,
}

#[derive(Default)]
struct Events {
    threads_started: Count,
    threads_refused: Count,
    saturations: Count,
    barriers: Count,
}

impl Scheduler {
    /// A pool that has no threads yet.
    pub fn new(config: Config) -> Result<Arc<Self>, ConfigError> {
        static POOLS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(1);
        let parallelism = config.validate()?;
        Ok(Arc::new_cyclic(|this| Self {
            config,
            number: POOLS.fetch_add(1, Ordering::Relaxed),
            process: lifecycle::process_id(),
            this: Weak::clone(this),
            parallelism: AtomicUsize::new(parallelism),
            state: AtomicU8::new(0),
            live_threads: AtomicUsize::new(0),
            short_handed: AtomicBool::new(false),
            rest_requested: AtomicBool::new(false),
            turns: CachePadded::default(),
            seats: Seats::default(),
            submissions: Submissions::default(),
            shelf: CachePadded::default(),
            mail: Mail::default(),
            roster: CachePadded::default(),
            handles: Mutex::default(),
            onlookers: WaitList::default(),
            submitters: WaitList::default(),
            events: CachePadded::default(),
        }))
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

    /// How many threads may run tasks at once.
    #[inline]
    pub fn parallelism(&self) -> usize {
        // Relaxed: where it decides on a wake-up, the fences in `sleep` order it.
        self.parallelism.load(Ordering::Relaxed)
    }

    /// Changes the parallelism, and returns the old value.
    pub fn set_parallelism(&self, parallelism: usize) -> Result<usize, ConfigError> {
        ConfigError::check_range("parallelism", parallelism, 1..=MAX_THREADS)?;
        let old = self.parallelism.swap(parallelism, Ordering::Relaxed);
        self.cover_free_turn();
        Ok(old)
    }

    /// Turns that no thread is using to run a task.
    pub fn idle_turns(&self) -> usize {
        let turns = self.turns.load();
        (self.parallelism() + turns.searching()).saturating_sub(turns.taken())
    }

    /// Queues a job from any thread, whatever the pool's state and capacity.
    pub fn shelve(&self, job: Job) {
        self.shelf.put(job, true);
        self.announce_shared_work();
    }

    /// As [`shelve`](Self::shelve), for any number of scoped or detached forks.
    pub fn shelve_forks(&self, jobs: impl IntoIterator<Item = Job>) {
        let mut added = 0;
        for job in jobs {
            added += 1;
            if job.is_spent() { job.discard(self) } else { self.shelf.put(job, false) }
        }
        self.announce_shared_work();
        self.shelf.sift(added).into_iter().for_each(|job| job.discard(self));
    }

    /// Whether any job waits anywhere.
    pub fn has_queued_work(&self) -> bool {
        self.submissions.len() > 0 || self.queued_tasks() > 0
    }

    fn queued_tasks(&self) -> usize {
        let elsewhere = self.shelf.len() + self.mail.len();
        self.seats.iter().fold(elsewhere, |sum, seat| sum.saturating_add(seat.queued(self)))
    }

    /// Whether a job waits in a queue that all threads share.
    pub(crate) fn has_shared_job(&self) -> bool {
        self.submissions.has_ready_job() || self.shelf.len() > 0
    }

    /// How many jobs the threads in this seat have started.
    pub fn tasks_started(&self, seat: usize) -> u64 {
        self.seats.get(seat).map_or(0, |seat| seat.counters.tasks.get())
    }

    /// Counts a block for which no spare was left.
    pub fn count_saturation(&self) {
        self.events.saturations.add_shared();
    }

    pub(crate) fn count_barrier(&self) {
        self.events.barriers.add_shared();
    }

    /// A snapshot of the gauges and counters.
    pub fn stats(&self) -> Stats {
        let (mut workers, mut guests) = (Vec::new(), Counters::default());
        for seat in self.seats.iter() {
            let counters = seat.counters.read();
            match seat.id.worker {
                Some(index) => {
                    workers.push(WorkerStats { index, queued: seat.queued(self), counters })
                }
                None => guests = guests.plus(counters),
            }
        }
        workers.sort_unstable_by_key(|worker| worker.index);
        let threads = self.roster.lock().threads;
        let (parallelism, turns) = (self.parallelism(), self.turns.load());
        Stats {
            parallelism,
            threads,
            spares: threads.saturating_sub(parallelism),
            active: turns.awake(),
            blocked: turns.suspended(),
            queued_tasks: self.queued_tasks(),
            queued_submissions: self.submissions.len(),
            threads_started: self.events.threads_started.get(),
            threads_refused: self.events.threads_refused.get(),
            saturations: self.events.saturations.get(),
            barriers: self.events.barriers.get(),
            workers,
            guests,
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
