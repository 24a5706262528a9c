//! Bringing jobs and idle threads together. `docs/protocols/sleep.md` explains why none is missed.
//!
//! While any thread or turn is idle, each marked place has a thread on its way. Whoever marks a
//! place calls one, and a called thread that leaves jobs behind calls the next. Whoever becomes idle
//! or frees a turn looks at the marks. Each side has a `SeqCst` fence between its own change and
//! its look at the other's.

use ws_sync::atomic::{Ordering, fence};

use crate::idle::{Demand, Hire};
use crate::job::Wanted;
use crate::places::{Place, Stock};
use crate::seat::SeatView;
use crate::{PoolState, Scheduler};

/// Starting a thread holds the starter up for ten times as long as waking one.
const MOST_STARTS_PER_CALL: usize = 3;

impl Scheduler {
    /// Call after adding a job. Returns true if a thread is coming that was not before.
    #[inline]
    pub(crate) fn announce(&self, place: Place) -> bool {
        if self.places.mark(place) {
            return self.call_to_new_mark(place);
        }
        if self.is_short_handed() {
            self.announce_short_handed(place);
        }
        false
    }

    pub(crate) fn call_to_new_mark(&self, place: Place) -> bool {
        // Pairs with the fences in `call_to_all_marked` and `Search::listen`.
        fence(Ordering::SeqCst);
        if self.closed_for(place) != 0 {
            // Only its team may come, and of those only one that sleeps in a join needs telling.
            self.call_stand_ins(place);
            return false;
        }
        self.call(place, 1)
    }

    /// Nobody has come for the place's earlier jobs, but this one may suit a waiter.
    #[cold]
    fn announce_short_handed(&self, place: Place) {
        match place.seat() {
            Some(_) => self.call_stand_ins(place),
            // Rare enough to be worth another try for a thread.
            None => _ = self.call(place, 1),
        }
    }

    /// Returns whether the place is left unmarked, or has had a call of its own.
    #[inline]
    pub(crate) fn settle(&self, place: Place) -> bool {
        let stock = self.places.unmark_if_drained(place);
        if stock == Stock::Fresh {
            self.call_to_new_mark(place);
        }
        stock != Stock::Some
    }

    /// Sends a thread to a marked place, and returns false if none can go. If that takes a wake-up,
    /// which is slow, it wakes up to `width` at once.
    pub(crate) fn call(&self, place: Place, width: usize) -> bool {
        self.idlers.has_lookout()
            || self.closed_for(place) != 0
            || self.idlers.call_listener(place.seat().unwrap_or(0), place.number())
            || self.free_turns() > 0 && self.wake(place, width)
            || self.has_requests() && self.find_turn_for(place, width)
    }

    #[cold]
    pub(super) fn wake(&self, place: Place, width: usize) -> bool {
        let (mut woken, mut starts) = (0, 0);
        while woken + starts < width && starts < MOST_STARTS_PER_CALL {
            let roused = self.turns.rouse(width - woken - starts, self.parallelism());
            (0..roused).for_each(|_| self.idlers.wake(self.idlers.take_sleeper(), place.number()));
            woken += roused;
            if roused > 0 {
                continue;
            }
            if self.free_turns() == 0 {
                break;
            }
            if self.config.help_with_anything && self.waiters.call_any(place.number()) {
                woken += 1;
                continue;
            }
            match self.hire(place) {
                Hire::WakeSleeper => {}
                Hire::Start(index) if self.start_thread(index).is_ok() => starts += 1,
                // The refusal has been counted and logged, and has called the stand-ins.
                Hire::Start(_) => break,
                Hire::Unneeded => return true,
                Hire::Impossible if woken + starts > 0 => break,
                Hire::Impossible => {
                    self.go_short_handed();
                    break;
                }
            }
        }
        woken + starts > 0
    }

    fn hire(&self, place: Place) -> Hire {
        // A user's deque is not asked under the lock.
        let is_lane = place.seat().is_some();
        if is_lane && self.settle(place) {
            return Hire::Unneeded;
        }

        let mut crew = self.crew.lock();
        if self.life.state() == PoolState::Terminated {
            return Hire::Impossible;
        }
        let counts = self.turns.load();
        // The thread whose turn is free may have taken the very job, and blocked in it.
        if !is_lane && self.places.is_drained(place) {
            drop(crew);
            return if self.settle(place) { Hire::Unneeded } else { Hire::WakeSleeper };
        }
        let (parallelism, limit) = (self.parallelism(), self.thread_limit());
        let min_runnable = self.config.min_runnable;
        crew.hire(Demand { counts, parallelism, limit, min_runnable })
    }

    /// Call after freeing a turn.
    pub(crate) fn fill_free_turns(&self) {
        // Pairs with the fences in `call_to_new_mark`, `call_to_all_marked` and `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        let are_turns_spoken_for = self.has_displaced() && self.give_out_turns();
        let counts = self.turns.load();
        if counts.free_turns(self.parallelism()) > 0
            && !are_turns_spoken_for
            && !self.idlers.has_lookout()
        {
            self.call_to_each_mark();
        }
        if counts.awake() == 0 {
            self.tell_that_all_sleep();
        }
    }

    /// Call after ceasing to be the lookout, for whom all calls were left out.
    pub(crate) fn call_to_all_marked(&self) {
        // Pairs with the fence in `call_to_new_mark`.
        fence(Ordering::SeqCst);
        self.call_to_each_mark();
    }

    fn call_to_each_mark(&self) {
        // Where no thread can be had for one place, one may still have to make way for a better.
        let best = || self.has_requests().then(|| self.best_place())?;
        let unserved = self.places.find_marked(|place| !self.settle(place) && !self.call(place, 1));
        if let Some((place, _)) = unserved.and_then(|_| best()).filter(|it| Some(it.0) != unserved)
        {
            self.call(place, 1);
        }
    }

    pub(super) fn tell_that_all_sleep(&self) {
        self.quiescers.list.wake_all();
        if self.is_short_handed() {
            self.outsiders.wake_all();
        }
        if !self.life.is_running() && self.turns.suspended().1 == 0 {
            self.idlers.unpark_sleepers();
            self.let_timer_thread_end();
        }
    }

    #[inline]
    pub(crate) fn is_short_handed(&self) -> bool {
        self.short_handed.load(Ordering::Relaxed)
    }

    /// Call before a worker's first look for work, or its last, which finds out afresh.
    pub(crate) fn forget_shortage(&self) {
        if self.is_short_handed() {
            self.short_handed.store(false, Ordering::Relaxed);
        }
    }

    /// Has the threads that sleep in joins stand in for the one that cannot be had.
    #[cold]
    pub(crate) fn go_short_handed(&self) {
        self.short_handed.store(true, Ordering::Relaxed);
        // Pairs with the fences in `Places::mark`, `Local::sleep_in_wait` and `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        self.call_stand_ins_to_all();
        self.quiescers.list.wake_all();
        if self.turns.load().awake() == 0 {
            self.outsiders.wake_all();
        }
    }

    pub(crate) fn call_stand_ins_to_all(&self) {
        self.places.for_each_marked(|place| self.call_stand_ins(place));
    }

    fn call_stand_ins(&self, place: Place) {
        if !matches!(place, Place::Submissions | Place::Requests) {
            let may_have = |task| self.places.may_have(place, Wanted::PartOf { task, depth: 0 });
            self.waiters.call_stand_ins(place.number(), may_have);
        }
    }

    /// Call after a thread has taken a turn back, or arrived. Only a second guest in a pool of one
    /// raises the limit on workers.
    #[inline]
    pub(crate) fn note_turn_taken(&self, seat: &SeatView) {
        if seat.id.worker.is_none() && self.parallelism() == 1 && self.turns.load().guests() > 1 {
            self.fill_free_turns();
        }
        if self.has_requests() {
            self.note_new_rival();
        }
    }

    /// Treats the thread in this seat as blocked until its next task boundary. Returns whether it
    /// had a turn to give.
    pub fn lend_turn(&self, seat: usize) -> bool {
        let is_lent = self.places.seats.get(seat).is_some_and(|seat| self.turns.lend(&seat.turn));
        if is_lent {
            self.fill_free_turns();
        }
        is_lent
    }

    /// Undoes [`lend_turn`](Self::lend_turn), unless the thread has done so itself.
    pub fn reclaim_turn(&self, seat: usize) {
        if let Some(seat) = self.places.seats.get(seat) {
            self.reclaim_lent_turn(seat);
        }
    }

    #[inline]
    pub(crate) fn reclaim_lent_turn(&self, seat: &SeatView) {
        if self.turns.reclaim(&seat.turn) {
            self.note_turn_taken(seat);
        }
    }
}
