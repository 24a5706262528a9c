//! Who may compute.
//!
//! A pool has as many turns as its parallelism. Each awake worker has one, and all awake guests share
//! one. A parked worker is woken only for a free turn. A thread that is in mid-task, or a guest that
//! arrives, may exceed the turns up to twice the parallelism. The surplus workers then park at their
//! next task boundary.

mod counts;
mod seat_turn;

pub use counts::Counts;
pub(crate) use counts::Need;
use counts::{ANY_IN_LINE, FROZEN, PARKED, WORKER};
use crossbeam_utils::CachePadded;
pub(crate) use seat_turn::{SeatTurn, TurnState};
use ws_sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use ws_sync::{Mutex, back_off};

use crate::util::{IndexSet, opaque_debug};

/// The counts of a pool's threads, and its parallelism.
pub struct Turns {
    /// Relaxed: where it decides on a wake-up, the fences in `sleep::notify` order it.
    parallelism: AtomicUsize,
    hot: CachePadded<Hot>,
    /// Held while `FROZEN` is set.
    freezer: CachePadded<Mutex<()>>,
    /// The seats below this are looked at whether they are in use or not, which is quicker for so few.
    pub(crate) regular_seats: usize,
    /// Every other seat whose thread is awake or in mid-task, and those that were at the last look.
    in_use: IndexSet,
}

#[derive(Default)]
struct Hot {
    /// [`Counts`] in one word, so that a turn and the parked worker that gets it are taken together.
    ///
    /// Changes are `AcqRel` and loads `Acquire`, so whoever sees that a thread has left sees what it
    /// did. The race against new work is decided by the fences in `sleep::notify`.
    counts: AtomicU64,
    /// The threads that are in mid-task without a turn. Relaxed: a thread is added before it leaves
    /// `counts`, and removed after it is back there.
    suspended: AtomicU64,
    /// Those of them that are preempted. Relaxed: the fence in `Sleep::on_turn_freed` orders it.
    preempted: AtomicUsize,
}

opaque_debug!(Turns);

impl Turns {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(parallelism: usize, usual_seats: usize, regular_seats: usize) -> Self {
        Self {
            parallelism: AtomicUsize::new(parallelism),
            hot: CachePadded::default(),
            freezer: CachePadded::default(),
            regular_seats,
            in_use: IndexSet::new(usual_seats),
        }
    }

    /// How many turns there are.
    #[inline]
    pub fn parallelism(&self) -> usize {
        self.parallelism.load(Ordering::Relaxed)
    }

    /// Returns the old value.
    pub(crate) fn set_parallelism(&self, parallelism: usize) -> usize {
        self.parallelism.swap(parallelism, Ordering::Relaxed)
    }

    /// The counts just now.
    #[inline]
    pub fn load(&self) -> Counts {
        Counts(self.hot.counts.load(Ordering::Acquire))
    }

    /// How many more workers may be awake.
    #[inline]
    pub fn free(&self) -> usize {
        self.load().free_turns(self.parallelism())
    }

    /// Whether a worker too many is awake.
    #[inline]
    pub fn has_surplus(&self) -> bool {
        self.load().has_surplus(self.parallelism())
    }

    /// Returns the counts before the change.
    #[inline]
    fn shift(&self, from: u64, to: u64) -> Counts {
        let old = self.hot.counts.fetch_add(to.wrapping_sub(from), Ordering::AcqRel);
        self.wait_if_frozen(old);
        Counts(old)
    }

    /// Returns the counts before the change.
    fn change(&self, mut new: impl FnMut(Counts) -> Option<Counts>) -> Option<Counts> {
        let mut failures = 0;
        loop {
            let old = self.load();
            let (changed, relaxed) = (Ordering::AcqRel, Ordering::Relaxed);
            if self.hot.counts.compare_exchange(old.0, new(old)?.0, changed, relaxed).is_ok() {
                self.wait_if_frozen(old.0);
                return Some(old);
            }
            back_off(failures);
            failures += 1;
        }
    }

    #[inline]
    fn wait_if_frozen(&self, word: u64) {
        if word & FROZEN != 0 {
            drop(self.freezer.lock());
        }
    }

    /// Calls `look` if nobody is awake. Whoever wakes or arrives meanwhile waits for it to return.
    pub(crate) fn if_none_awake(&self, look: &dyn Fn() -> bool) -> Option<bool> {
        let _freezer = self.freezer.lock();
        self.change(|counts| (counts.awake() == 0).then_some(Counts(counts.0 | FROZEN)))?;
        let result = look();
        self.hot.counts.fetch_and(!FROZEN, Ordering::AcqRel);
        Some(result)
    }

    /// Calls `change` while no [`if_none_awake`](Self::if_none_awake) is looking.
    pub(crate) fn between_looks(&self, change: impl FnOnce()) {
        let _freezer = self.freezer.lock();
        change();
    }

    /// Waits for an [`if_none_awake`](Self::if_none_awake) that has begun.
    pub(crate) fn let_look_end(&self) {
        self.wait_if_frozen(self.load().0);
    }

    /// Says which needs have a thread in line. Only the holder of the line's lock calls it.
    ///
    /// The bits share a word with the counts. So of a thread that joins the line and one that frees a
    /// turn, the second sees the first.
    pub(crate) fn set_line(&self, needs: impl Iterator<Item = Need>) {
        let (old, new) = (self.load().0 & ANY_IN_LINE, needs.map(Need::bit).sum());
        if old != new {
            self.shift(old, new);
        }
    }

    /// Counts up to `most` parked workers as awake, and returns how many the caller must now wake.
    #[inline]
    pub(crate) fn reserve_wakeups(&self, most: usize, parallelism: usize) -> usize {
        let number = |counts: Counts| counts.wakeable(parallelism).min(most) as u64;
        let reserve = |counts: Counts| {
            let number = number(counts);
            (number > 0).then(|| counts.moved(number * PARKED, number * WORKER))
        };
        self.change(reserve).map_or(0, number) as usize
    }

    /// For a new worker, which begins parked so that one which never starts is never relied on.
    pub(crate) fn add_parked(&self) {
        self.shift(0, PARKED);
    }

    /// For a thread that becomes a worker without ever parking.
    pub(crate) fn add_awake(&self) {
        self.shift(0, WORKER);
    }

    /// Counts an awake worker as parked. Many do so at once, so it must not be a retry loop.
    pub(crate) fn park(&self, seat: &SeatTurn) {
        self.give_up(seat);
        self.shift(WORKER, PARKED);
    }

    /// As [`park`](Self::park), if there is a worker too many at that very moment.
    pub(crate) fn park_if_surplus(&self, seat: &SeatTurn) -> bool {
        self.give_up(seat);
        let parallelism = self.parallelism();
        let park = |now: Counts| now.has_surplus(parallelism).then(|| now.moved(WORKER, PARKED));
        let is_parked = self.change(park).is_some();
        if !is_parked {
            self.take(seat);
        }
        is_parked
    }

    /// Uncounts a parked worker that gets up by itself, to work or else to retire. It fails if the
    /// parked workers are all about to be woken.
    pub(crate) fn unpark_self(&self, to_work: bool) -> bool {
        let to = if to_work { WORKER } else { 0 };
        self.change(|now| (now.parked() > 0).then(|| now.moved(PARKED, to))).is_some()
    }

    /// How many threads are preempted.
    #[inline]
    pub fn preempted(&self) -> usize {
        self.hot.preempted.load(Ordering::Relaxed)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn with_parked(parallelism: usize, parked: usize) -> Turns {
        let turns = Turns::new(parallelism, 8, 8);
        (0..parked).for_each(|_| turns.add_parked());
        turns
    }

    #[test]
    fn no_more_are_woken_than_are_asked_for_parked_or_allowed() {
        let turns = with_parked(1, 6);
        assert_eq!(
            [(2, 5), (8, 5), (8, 5), (8, 9)].map(|(n, of)| turns.reserve_wakeups(n, of)),
            [2, 3, 0, 1]
        );
        assert_eq!((turns.load().awake(), turns.load().parked()), (6, 0));
        assert!(!turns.unpark_self(false));
    }

    #[test]
    fn one_worker_parks_for_any_number_of_guests() {
        let turns = with_parked(3, 3);
        let seats = [true, true, true, false, false].map(|it| SeatTurn::new(0, it));
        assert_eq!(turns.reserve_wakeups(3, 3), 3);
        seats.iter().for_each(|seat| turns.take(seat));
        let park = |index: usize| turns.park_if_surplus(&seats[index]);
        assert_eq!([0, 1, 2].map(park), [true, false, false]);
        seats[3..].iter().for_each(|guest| turns.give_up(guest));
        assert_eq!(turns.free(), 1);
    }

    #[test]
    fn a_guest_that_needs_a_turn_takes_a_whole_one() {
        let (turns, seats) = (with_parked(2, 0), [(); 3].map(|()| SeatTurn::new(0, false)));
        assert_eq!(
            seats.each_ref().map(|it| turns.arrive(it, Need::Turn, false)),
            [true, true, false]
        );
        assert_eq!((turns.free(), turns.suspended()), (0, 1));
        turns.give_up(&seats[0]);
        assert!(turns.leave_line(&seats[2], Some(Need::Turn)));
        assert_eq!((turns.free(), turns.suspended()), (0, 0));
    }

    #[test]
    fn a_seat_beyond_the_regular_ones_is_listed_until_a_look_finds_it_out_of_use() {
        let turns = Turns::new(1, 32, 2);
        let seats = [1, 20, 40].map(|index| SeatTurn::new(index, false));
        let listed = || [0, 21, 41].map(|from| turns.next_in_use(from));
        for _ in 0..2 {
            seats.iter().for_each(|seat| turns.take(seat));
            turns.suspend(&seats[1], TurnState::Blocked);
            assert!(seats.iter().all(|seat| turns.keep_if_in_use(seat)));
            assert_eq!(listed(), [Some(20), Some(40), None]);
            seats.iter().for_each(|seat| turns.give_up(seat));
            assert!(!seats.iter().any(|seat| turns.keep_if_in_use(seat)));
            assert_eq!(listed(), [None; 3]);
        }
    }

    #[test]
    fn a_lent_turn_is_free_until_its_thread_takes_it_back_or_parks() {
        let (turns, seat) = (with_parked(1, 1), SeatTurn::new(0, true));
        turns.reserve_wakeups(1, 1);
        turns.take(&seat);
        assert!(turns.lend(&seat) && !turns.lend(&seat));
        assert_eq!((turns.free(), turns.blocked_workers(), turns.suspended()), (1, 1, 1));
        turns.park(&seat);
        assert!(!turns.reclaim(&seat));
        assert_eq!((turns.load(), turns.suspended()), (with_parked(1, 1).load(), 0));
    }
}
