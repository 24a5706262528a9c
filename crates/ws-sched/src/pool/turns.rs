//! Turns bound how many threads run tasks at once.
//!
//! Each awake worker has a turn, and all awake guests share one. Only a sleeping worker ever waits
//! for a turn: an arriving guest, or a thread whose wait ends, takes one at once, and the surplus
//! workers step down at their next task boundary.

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use crate::Scheduler;
use crate::seat::SeatView;

const SEARCHER: u64 = 1;
const WORKER: u64 = 1 << 8;
const GUEST: u64 = 1 << 24;
const SUSPENDED: u64 = 1 << 44;

/// The counts of a pool's threads at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Census(u64);

impl Census {
    /// Awake workers that are looking for a job.
    #[inline]
    pub(crate) fn searching(self) -> usize {
        (self.0 % WORKER) as usize
    }

    #[inline]
    fn workers(self) -> usize {
        (self.0 % GUEST / WORKER) as usize
    }

    #[inline]
    fn guests(self) -> usize {
        (self.0 % SUSPENDED / GUEST) as usize
    }

    /// Workers and guests that have given their turn back in the middle of a task.
    pub(crate) fn suspended(self) -> usize {
        (self.0 / SUSPENDED) as usize
    }

    #[inline]
    pub(crate) fn awake(self) -> usize {
        self.workers() + self.guests()
    }

    pub(crate) fn taken(self) -> usize {
        self.workers() + self.guests().min(1)
    }

    #[inline]
    fn worker_limit(self, parallelism: usize) -> usize {
        match self.guests() {
            0 => parallelism,
            1 => parallelism - 1,
            // Overlapping callers might never all leave, and would starve the queues.
            _ => (parallelism - 1).max(1),
        }
    }

    /// Whether a turn is free and nobody is looking for work to use it on.
    #[inline]
    pub(crate) fn wants_searcher(self, parallelism: usize) -> bool {
        self.searching() == 0 && self.workers() < self.worker_limit(parallelism)
    }

    #[inline]
    pub(crate) fn has_surplus(self, parallelism: usize) -> bool {
        self.workers() > self.worker_limit(parallelism)
    }
}

/// A [`Census`] in one atomic word.
///
/// Changes are `AcqRel` and loads `Acquire`, so whoever sees that a thread has left sees what it
/// did. The race against new work is decided by the fences in `sleep`.
#[derive(Default)]
pub(crate) struct Turns {
    census: AtomicU64,
    /// The suspended threads that are workers, each of which may need a spare. Relaxed: a gauge.
    suspended_workers: AtomicUsize,
}

impl Turns {
    #[inline]
    pub(crate) fn load(&self) -> Census {
        Census(self.census.load(Ordering::Acquire))
    }

    #[inline]
    fn shift(&self, from: u64, to: u64) -> Census {
        let change = to.wrapping_sub(from);
        Census(self.census.fetch_add(change, Ordering::AcqRel).wrapping_add(change))
    }

    fn add_if(&self, amount: u64, allowed: impl Fn(Census) -> bool) -> bool {
        let add = |word| allowed(Census(word)).then(|| word + amount);
        self.census.fetch_update(Ordering::AcqRel, Ordering::Acquire, add).is_ok()
    }

    /// Counts a sleeper as awake and searching, if one is wanted.
    pub(crate) fn try_add_searcher(&self, parallelism: usize) -> bool {
        self.add_if(WORKER + SEARCHER, |census| census.wants_searcher(parallelism))
    }

    /// Counts a sleeper as awake, whether or not a turn is free.
    pub(crate) fn add_worker(&self) {
        self.shift(0, WORKER);
    }

    pub(crate) fn remove_worker(&self, was_searching: bool) {
        self.shift(WORKER + u64::from(was_searching), 0);
    }

    /// At most half of the turns go to searching, or idle threads would swamp busy ones.
    pub(crate) fn try_begin_search(&self, parallelism: usize) -> bool {
        let limit = (parallelism / 2).clamp(1, 16);
        self.add_if(SEARCHER, |census| census.searching() < limit)
    }

    pub(crate) fn end_search(&self) {
        self.shift(SEARCHER, 0);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Hold {
    /// Asleep, starting or gone.
    #[default]
    None,
    Held,
    /// Given back by the thread itself.
    Suspended,
    /// Given back for it, by a monitor.
    Lent,
}

/// What one seat adds to the census. The lock keeps the two in step against a monitor.
#[derive(Default)]
pub(crate) struct SeatTurn {
    hold: Mutex<Hold>,
    /// Relaxed: spares the occupant the lock at each task boundary.
    is_lent: AtomicBool,
}

impl Scheduler {
    /// Changes the seat's hold if it is one of `from`, and counts the change.
    fn change_hold(&self, seat: &SeatView, from: &[Hold], to: Hold) -> bool {
        let is_worker = seat.id.worker.is_some();
        let is_suspended = |hold| matches!(hold, Hold::Suspended | Hold::Lent);
        let weight = |hold| match hold {
            _ if is_suspended(hold) => SUSPENDED,
            // The roster counts a worker in and out.
            _ if is_worker => WORKER,
            Hold::Held => GUEST,
            _ => 0,
        };
        let mut hold = seat.turn.hold.lock();
        let old = *hold;
        if !from.contains(&old) {
            return false;
        }
        *hold = to;
        seat.turn.is_lent.store(to == Hold::Lent, Ordering::Relaxed);
        if weight(old) != weight(to) {
            self.turns.shift(weight(old), weight(to));
        }
        if is_worker && is_suspended(old) != is_suspended(to) {
            let change = if is_suspended(to) { 1 } else { usize::MAX };
            self.turns.suspended_workers.fetch_add(change, Ordering::Relaxed);
        }
        true
    }

    /// For a guest that arrives, or a worker that has been woken.
    pub(crate) fn take_turn(&self, seat: &SeatView) {
        self.change_hold(seat, &[Hold::None], Hold::Held);
    }

    /// For a guest that leaves, or a worker about to sleep. The caller covers the free turn.
    pub(crate) fn give_up_turn(&self, seat: &SeatView) {
        self.change_hold(seat, &[Hold::Held, Hold::Lent], Hold::None);
    }

    pub(crate) fn suspend_turn(&self, seat: &SeatView) {
        if self.change_hold(seat, &[Hold::Held, Hold::Lent], Hold::Suspended) {
            self.cover_free_turn();
        }
    }

    pub(crate) fn resume_turn(&self, seat: &SeatView) {
        self.change_hold(seat, &[Hold::Suspended], Hold::Held);
        self.cover_for_second_guest(seat);
    }

    /// The one case in which taking a turn raises the limit on workers.
    pub(crate) fn cover_for_second_guest(&self, seat: &SeatView) {
        if seat.id.worker.is_none() && self.parallelism() == 1 && self.turns.load().guests() > 1 {
            self.cover_free_turn();
        }
    }

    /// Treats the thread in this seat as blocked until its next task boundary. Returns whether it
    /// had a turn to give.
    pub fn lend_turn(&self, seat: usize) -> bool {
        let lend = |seat| self.change_hold(seat, &[Hold::Held], Hold::Lent);
        let lent = self.seats.get(seat).is_some_and(lend);
        if lent {
            self.cover_free_turn();
        }
        lent
    }

    /// Undoes [`lend_turn`](Self::lend_turn), unless the thread has done so itself.
    pub fn reclaim_turn(&self, seat: usize) {
        if let Some(seat) = self.seats.get(seat) {
            self.reclaim_lent_turn(seat);
        }
    }

    #[inline]
    pub(crate) fn reclaim_lent_turn(&self, seat: &SeatView) {
        if seat.turn.is_lent.load(Ordering::Relaxed) {
            self.change_hold(seat, &[Hold::Lent], Hold::Held);
            self.cover_for_second_guest(seat);
        }
    }

    /// Workers that are blocked or asleep in a join.
    pub fn suspended_workers(&self) -> usize {
        self.turns.suspended_workers.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn has_surplus(&self) -> bool {
        self.turns.load().has_surplus(self.parallelism())
    }
}
