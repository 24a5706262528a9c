//! Brings jobs and idle threads together. `docs/protocols/sleep.md` explains why no job is missed.

mod arbiter;
mod idle;
mod monitor;
mod notify;
mod stall;
mod standby;
mod turn;
mod waiters;
mod worker;

use std::sync::{Arc, OnceLock};

pub use arbiter::{Absence, Arbiter, Entry};
use crossbeam_utils::CachePadded;
use idle::IdleThreads;
pub(crate) use stall::{STALL_TIMEOUT, StallCheck};
pub(crate) use standby::Slot;
use waiters::Waiters;
pub(crate) use worker::Woken;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::config::Config;
use crate::line::Line;
use crate::queues::Queues;
use crate::seat::Seat;
use crate::state::State;
use crate::threads::Threads;
use crate::turns::Turns;
use crate::util::{Table, WaitList, opaque_debug};

/// The idle threads of a pool, and the rules for waking them.
pub struct Sleep {
    config: Arc<CachePadded<Config>>,
    state: Arc<State>,
    turns: Arc<Turns>,
    queues: Arc<Queues>,
    threads: Arc<Threads>,
    pub(crate) idle: IdleThreads,
    pub(crate) waiters: Waiters,
    pub(crate) line: Line,
    /// One for each share of a loop.
    pub(crate) standby: Table<Slot>,
    /// Whether only the waiters can come for a new job. See `stall.rs`.
    shortage: AtomicUsize,
    /// The waiters that have lent their turns. Relaxed: the parker orders it for whoever ends such a wait.
    lenders: AtomicUsize,
    /// Counts the waiters that have parked in a pool that may be stalled.
    stall_epoch: CachePadded<std::sync::atomic::AtomicU64>,
    /// Whether a thread is in `monitor_stall`.
    has_stall_monitor: Mutex<bool>,
    /// The threads that wait for quiescence or termination.
    pub(crate) on_quiescence: CachePadded<WaitList>,
    /// The callers that have left their task to the workers.
    pub(crate) on_stall: CachePadded<WaitList>,
    /// Asks idle workers to park, whatever the parking policy. Relaxed: a request that is lost is made
    /// again by the next check.
    is_parking_requested: AtomicBool,
    arbiter: OnceLock<Arc<dyn Arbiter>>,
    /// Relaxed, and left out of models: whoever has a request's job has seen it, and a thread that has not
    /// is notified of that job as of any other.
    has_requests: CachePadded<std::sync::atomic::AtomicBool>,
}

opaque_debug!(Sleep);

impl Sleep {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(
        config: Arc<CachePadded<Config>>,
        (state, turns, queues, threads): (Arc<State>, Arc<Turns>, Arc<Queues>, Arc<Threads>),
        usual_seats: usize,
    ) -> Self {
        let line = Line::new(turns.clone(), queues.clone(), threads.clone(), config.exact);
        Self {
            config,
            state,
            turns,
            queues,
            threads,
            idle: IdleThreads::new(usual_seats),
            waiters: Waiters::new(usual_seats),
            line,
            standby: Table::default(),
            shortage: AtomicUsize::new(0),
            lenders: AtomicUsize::new(0),
            stall_epoch: CachePadded::default(),
            has_stall_monitor: Mutex::new(false),
            on_quiescence: CachePadded::default(),
            on_stall: CachePadded::default(),
            is_parking_requested: AtomicBool::new(false),
            arbiter: OnceLock::new(),
            has_requests: CachePadded::default(),
        }
    }

    /// Says whether any request of this pool is alive. The first `arbiter` stays for good. Calls must not
    /// overlap.
    pub fn set_has_requests(&self, arbiter: &dyn Fn() -> Arc<dyn Arbiter>, has_requests: bool) {
        self.arbiter.get_or_init(arbiter);
        self.has_requests.store(has_requests, Ordering::Relaxed);
    }

    /// Whether any request of this pool is alive.
    #[inline(always)]
    pub fn has_requests(&self) -> bool {
        self.has_requests.load(Ordering::Relaxed)
    }

    /// The arbiter, while there are requests.
    #[inline(always)]
    pub(crate) fn arbiter(&self) -> Option<&dyn Arbiter> {
        if self.has_requests() { self.arbiter.get().map(Arc::as_ref) } else { None }
    }

    /// The arbiter, while a thread is preempted. That can outlast the last request.
    #[inline]
    pub(crate) fn arbiter_of_preempted(&self) -> Option<&dyn Arbiter> {
        self.arbiter.get().filter(|_| self.turns.preempted() > 0).map(Arc::as_ref)
    }

    /// At least the seats whose threads are awake or in mid-task. A past burst of threads adds none.
    pub fn seats_in_use(&self) -> impl Iterator<Item = &Seat> {
        self.queues.seats.in_use(&self.turns)
    }

    /// Whether a turn is free, or a thread is spinning.
    pub fn has_idle_turn(&self) -> bool {
        self.turns.free() > 0 || self.idle.has_searcher() || self.idle.has_spinner()
    }

    /// Turns that no thread is using to run a task.
    pub fn idle_turns(&self) -> usize {
        let idle = self.idle.count_spinners() + usize::from(self.idle.has_searcher());
        (self.turns.parallelism() + idle).saturating_sub(self.turns.load().taken())
    }

    /// Whether idle workers should park, whatever the parking policy says.
    #[inline]
    pub(crate) fn wants_parking(&self) -> bool {
        self.is_parking_requested.load(Ordering::Relaxed)
            || self.on_quiescence.is_occupied()
            || !self.state.is_running()
            || self.arbiter_of_preempted().is_some()
    }

    /// The request lasts until a worker is next woken.
    #[inline]
    pub(crate) fn request_parking(&self, is_requested: bool) {
        if is_requested || self.is_parking_requested.load(Ordering::Relaxed) {
            self.is_parking_requested.store(is_requested, Ordering::Relaxed);
        }
    }
}
