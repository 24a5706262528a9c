//! Turns bound how many threads run tasks at once.
//!
//! Each awake worker has a turn, and all awake guests share one. Only a sleeping worker ever waits
//! for a turn: an arriving guest, or a thread whose wait ends, takes one at once, and the surplus
//! workers step down at their next task boundary.

use ws_sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};
use ws_sync::{Mutex, back_off};

use crate::index_set::IndexSet;

const WORKER: u64 = 1;
const SLEEPER: u64 = 1 << 16;
/// In the count of suspended threads, a worker that waits for the pool's own work.
const WAITER: u64 = SLEEPER;
const GUEST: u64 = 1 << 32;
/// Someone is looking at the queues of a pool in which nobody is awake.
const FROZEN: u64 = 1 << 63;

/// The numbers of a pool's awake workers, sleeping workers and awake guests at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts(u64);

impl Counts {
    #[inline]
    pub(super) fn workers(self) -> usize {
        (self.0 % SLEEPER) as usize
    }

    /// Those that nobody has undertaken to wake.
    #[inline]
    pub(crate) fn sleepers(self) -> usize {
        (self.0 % GUEST / SLEEPER) as usize
    }

    #[inline]
    pub(crate) fn guests(self) -> usize {
        (self.0 % FROZEN / GUEST) as usize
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

    #[inline]
    pub(crate) fn free_turns(self, parallelism: usize) -> usize {
        self.worker_limit(parallelism).saturating_sub(self.workers())
    }

    #[inline]
    pub(crate) fn has_surplus(self, parallelism: usize) -> bool {
        self.workers() > self.worker_limit(parallelism)
    }

    /// Whether a turn would be free without one worker, or else without one guest.
    pub(crate) fn frees_turn(self, is_worker: bool, parallelism: usize) -> bool {
        !self.has_surplus(parallelism) && (is_worker || self.guests() == 1)
    }

    fn moved(self, from: u64, to: u64) -> Self {
        Self(self.0.wrapping_add(to).wrapping_sub(from))
    }

    pub(super) fn wakeable(self, parallelism: usize) -> usize {
        self.sleepers().min(self.free_turns(parallelism))
    }
}

/// [`Counts`] in one atomic word, so that a turn and the sleeper that gets it are taken together.
///
/// Changes are `AcqRel` and loads `Acquire`, so whoever sees that a thread has left sees what it
/// did. The race against new work is decided by the fences in `scheduler::calls`.
pub(crate) struct Turns {
    counts: AtomicU64,
    /// The workers and guests that have given their turn back in mid-task. Relaxed: a thread is
    /// added before it leaves `counts`, and removed after it is back there.
    suspended: AtomicU64,
    /// Those of them that are displaced. Relaxed: the fences in `scheduler::sharing` order it.
    displaced: AtomicUsize,
    /// Held while `FROZEN` is set.
    freezer: Mutex<()>,
    /// The seats below this are looked at whether they are in use or not, which is quicker for so few.
    pub(crate) regular_seats: usize,
    /// Every other seat whose thread is awake or in mid-task, and those that were at the last look.
    in_use: IndexSet,
}

impl Turns {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(usual_seats: usize, regular_seats: usize) -> Self {
        Self {
            regular_seats,
            counts: AtomicU64::new(0),
            suspended: AtomicU64::new(0),
            displaced: AtomicUsize::new(0),
            freezer: Mutex::new(()),
            in_use: IndexSet::new(usual_seats),
        }
    }

    #[inline]
    pub(crate) fn load(&self) -> Counts {
        Counts(self.counts.load(Ordering::Acquire))
    }

    #[inline]
    fn shift(&self, from: u64, to: u64) {
        self.wait_if_frozen(self.counts.fetch_add(to.wrapping_sub(from), Ordering::AcqRel));
    }

    /// Returns the counts before the change.
    fn change(&self, mut new: impl FnMut(Counts) -> Option<Counts>) -> Option<Counts> {
        let mut failures = 0;
        loop {
            let old = self.load();
            let (changed, relaxed) = (Ordering::AcqRel, Ordering::Relaxed);
            if self.counts.compare_exchange(old.0, new(old)?.0, changed, relaxed).is_ok() {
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
    pub(crate) fn if_all_asleep<R>(&self, look: impl FnOnce() -> R) -> Option<R> {
        let _freezer = self.freezer.lock();
        self.change(|counts| (counts.awake() == 0).then_some(Counts(counts.0 | FROZEN)))?;
        let result = look();
        self.counts.fetch_and(!FROZEN, Ordering::AcqRel);
        Some(result)
    }

    /// Calls `change` while no [`if_all_asleep`](Self::if_all_asleep) is looking.
    pub(crate) fn between_looks(&self, change: impl FnOnce()) {
        let _freezer = self.freezer.lock();
        change();
    }

    /// Waits for an [`if_all_asleep`](Self::if_all_asleep) that has begun.
    pub(crate) fn let_look_end(&self) {
        self.wait_if_frozen(self.load().0);
    }

    /// Counts up to `most` sleepers as awake, and returns how many the caller must now wake.
    #[inline]
    pub(crate) fn rouse(&self, most: usize, parallelism: usize) -> usize {
        let number = |counts: Counts| counts.wakeable(parallelism).min(most) as u64;
        let rouse = |counts: Counts| {
            let number = number(counts);
            (number > 0).then(|| counts.moved(number * SLEEPER, number * WORKER))
        };
        self.change(rouse).map_or(0, number) as usize
    }

    /// For a new worker, which begins asleep so that one which never starts is never relied on.
    pub(crate) fn add_sleeper(&self) {
        self.shift(0, SLEEPER);
    }

    /// For a thread that becomes a worker without ever sleeping.
    pub(crate) fn add_worker(&self) {
        self.shift(0, WORKER);
    }

    /// Counts an awake worker as asleep. Many do so at once, so it must not be a retry loop.
    pub(crate) fn lie_down(&self, seat: &SeatTurn) {
        self.give_up(seat);
        self.shift(WORKER, SLEEPER);
    }

    /// As [`lie_down`](Self::lie_down), if there is a worker too many at that very moment.
    pub(crate) fn step_down(&self, seat: &SeatTurn, parallelism: usize) -> bool {
        self.give_up(seat);
        let step = |now: Counts| now.has_surplus(parallelism).then(|| now.moved(WORKER, SLEEPER));
        let is_down = self.change(step).is_some();
        if !is_down {
            self.take(seat);
        }
        is_down
    }

    /// Uncounts a sleeper that gets up unbidden, to work or else to retire. It fails if the
    /// sleepers are all about to be woken.
    pub(crate) fn get_up(&self, to_work: bool) -> bool {
        let to = if to_work { WORKER } else { 0 };
        self.change(|now| (now.sleepers() > 0).then(|| now.moved(SLEEPER, to))).is_some()
    }

    #[inline]
    pub(crate) fn displaced(&self) -> usize {
        self.displaced.load(Ordering::Relaxed)
    }

    /// The blocked workers, and all suspended threads.
    pub(crate) fn suspended(&self) -> (usize, usize) {
        let word = self.suspended.load(Ordering::Relaxed);
        ((word % WAITER) as usize, (word % WAITER + word % GUEST / WAITER + word / GUEST) as usize)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    /// Asleep, starting or gone.
    None,
    Held,
    /// Given back by the thread itself, to block.
    Blocked,
    /// Given back by the thread itself, to wait for the pool's own work.
    Waiting,
    /// Given back for it, by a monitor.
    Lent,
    /// Taken for better work. The thread pauses until it has it back.
    Displaced,
}

/// What one seat adds to the counts. The lock keeps the two in step against other threads.
pub(crate) struct SeatTurn {
    index: usize,
    is_worker: bool,
    /// The hold, and whether the seat is listed in `Turns::in_use`.
    hold: Mutex<(Hold, bool)>,
    /// A copy, which spares the occupant the lock at each task boundary. Relaxed: the parker orders
    /// it for a thread that pauses, and otherwise it is a hint.
    copy: AtomicU8,
}

impl SeatTurn {
    pub(crate) fn new(index: usize, is_worker: bool) -> Self {
        Self {
            index,
            is_worker,
            hold: Mutex::new((Hold::None, false)),
            copy: AtomicU8::new(Hold::None as u8),
        }
    }

    #[inline]
    fn is(&self, hold: Hold) -> bool {
        self.copy.load(Ordering::Relaxed) == hold as u8
    }

    pub(crate) fn is_held(&self) -> bool {
        self.is(Hold::Held)
    }

    #[inline]
    pub(crate) fn is_displaced(&self) -> bool {
        self.is(Hold::Displaced)
    }
}

impl Turns {
    /// Changes the seat's hold if it is one of `from`, and counts the change.
    fn change_hold(&self, seat: &SeatTurn, from: &[Hold], to: Hold) -> bool {
        let (hold, is_listed) = &mut *seat.hold.lock();
        let old = *hold;
        if !from.contains(&old) {
            return false;
        }
        *hold = to;
        if seat.index >= self.regular_seats && !std::mem::replace(is_listed, true) {
            self.in_use.insert(seat.index);
        }
        seat.copy.store(to as u8, Ordering::Relaxed);
        if to == Hold::Displaced {
            self.displaced.fetch_add(1, Ordering::Relaxed);
        } else if old == Hold::Displaced {
            self.displaced.fetch_sub(1, Ordering::Relaxed);
        }
        let one = if seat.is_worker { WORKER } else { GUEST };
        let as_suspended = |hold| match hold {
            Hold::None | Hold::Held => None,
            Hold::Waiting if seat.is_worker => Some(WAITER),
            Hold::Waiting | Hold::Blocked | Hold::Lent | Hold::Displaced => Some(one),
        };
        // A worker is counted in by its waker, and out when it lies down.
        let is_counted = |hold| hold == Hold::Held || hold == Hold::None && seat.is_worker;
        if let Some(one) = as_suspended(to) {
            self.suspended.fetch_add(one, Ordering::Relaxed);
        }
        match (is_counted(old), is_counted(to)) {
            (false, true) => self.shift(0, one),
            (true, false) => self.shift(one, 0),
            _ => {}
        }
        if let Some(one) = as_suspended(old) {
            self.suspended.fetch_sub(one, Ordering::Relaxed);
        }
        true
    }

    /// Of the seats that are not regular, the first from `index` on that may be in use.
    pub(crate) fn next_in_use(&self, index: usize) -> Option<usize> {
        self.in_use.first_from(index)
    }

    /// Returns false if the seat is out of use, and unlists it. Whoever looks does that, so that a pool in
    /// which nobody looks never changes the list.
    pub(crate) fn keep_if_in_use(&self, seat: &SeatTurn) -> bool {
        if !seat.is(Hold::None) {
            return true;
        }
        let (hold, is_listed) = &mut *seat.hold.lock();
        if *hold == Hold::None && std::mem::take(is_listed) {
            self.in_use.remove(seat.index);
        }
        *is_listed
    }

    /// For a guest that arrives, or a worker that has been woken.
    #[inline]
    pub(crate) fn take(&self, seat: &SeatTurn) {
        self.change_hold(seat, &[Hold::None], Hold::Held);
    }

    /// For a guest that leaves.
    #[inline]
    pub(crate) fn give_up(&self, seat: &SeatTurn) {
        self.change_hold(seat, &[Hold::Held, Hold::Lent, Hold::Displaced], Hold::None);
    }

    /// Returns whether the thread had a turn, or had it lent.
    pub(crate) fn suspend(&self, seat: &SeatTurn, is_blocked: bool) -> bool {
        let to = if is_blocked { Hold::Blocked } else { Hold::Waiting };
        self.change_hold(seat, &[Hold::Held, Hold::Lent, Hold::Displaced], to)
    }

    pub(crate) fn resume(&self, seat: &SeatTurn) {
        self.change_hold(seat, &[Hold::Blocked, Hold::Waiting], Hold::Held);
    }

    /// Returns whether the thread had a turn.
    pub(crate) fn lend(&self, seat: &SeatTurn) -> bool {
        self.change_hold(seat, &[Hold::Held], Hold::Lent)
    }

    /// Returns whether the thread had a turn.
    pub(crate) fn displace(&self, seat: &SeatTurn) -> bool {
        self.change_hold(seat, &[Hold::Held], Hold::Displaced)
    }

    /// Returns whether the thread was displaced.
    pub(crate) fn restore(&self, seat: &SeatTurn) -> bool {
        self.change_hold(seat, &[Hold::Displaced], Hold::Held)
    }

    /// Returns whether the turn had been lent.
    #[inline]
    pub(crate) fn reclaim(&self, seat: &SeatTurn) -> bool {
        seat.is(Hold::Lent) && self.change_hold(seat, &[Hold::Lent], Hold::Held)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn with_sleepers(sleepers: usize) -> Turns {
        let turns = Turns::new(8, 8);
        (0..sleepers).for_each(|_| turns.add_sleeper());
        turns
    }

    #[test]
    fn no_more_are_roused_than_are_asked_for_asleep_or_allowed() {
        let turns = with_sleepers(6);
        assert_eq!(
            [(2, 5), (8, 5), (8, 5), (8, 9)].map(|(n, of)| turns.rouse(n, of)),
            [2, 3, 0, 1]
        );
        assert_eq!((turns.load().awake(), turns.load().sleepers()), (6, 0));
        assert!(!turns.get_up(false));
    }

    #[test]
    fn one_worker_steps_down_for_any_number_of_guests() {
        let turns = with_sleepers(3);
        let seats = [true, true, true, false, false].map(|it| SeatTurn::new(0, it));
        assert_eq!(turns.rouse(3, 3), 3);
        seats.iter().for_each(|seat| turns.take(seat));
        let step_down = |seat| turns.step_down(seat, 3);
        assert_eq!([0, 1, 2].map(|index| step_down(&seats[index])), [true, false, false]);
        seats[3..].iter().for_each(|guest| turns.give_up(guest));
        assert_eq!(turns.load().free_turns(3), 1);
    }

    #[test]
    fn a_seat_beyond_the_regular_ones_is_listed_until_a_look_finds_it_out_of_use() {
        let turns = Turns::new(32, 2);
        let seats = [1, 20, 40].map(|index| SeatTurn::new(index, false));
        let listed = || [0, 21, 41].map(|from| turns.next_in_use(from));
        for _ in 0..2 {
            seats.iter().for_each(|seat| turns.take(seat));
            turns.suspend(&seats[1], true);
            assert!(seats.iter().all(|seat| turns.keep_if_in_use(seat)));
            assert_eq!(listed(), [Some(20), Some(40), None]);
            turns.resume(&seats[1]);
            seats.iter().for_each(|seat| turns.give_up(seat));
            assert!(!seats.iter().any(|seat| turns.keep_if_in_use(seat)));
            assert_eq!(listed(), [None; 3]);
        }
    }

    #[test]
    fn a_lent_turn_is_free_until_its_thread_takes_it_back_or_sleeps() {
        let (turns, seat) = (with_sleepers(1), SeatTurn::new(0, true));
        turns.rouse(1, 1);
        turns.take(&seat);
        assert!(turns.lend(&seat) && !turns.lend(&seat));
        assert_eq!((turns.load().free_turns(1), turns.suspended()), (1, (1, 1)));
        turns.lie_down(&seat);
        assert!(!turns.reclaim(&seat));
        assert_eq!((turns.load(), turns.suspended()), (with_sleepers(1).load(), (0, 0)));
    }
}
