//! What one seat adds to the counts.

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU8, Ordering};

use super::Turns;
use super::counts::{Counts, GUEST, Need, WORKER};

use TurnState::{Blocked, Held, Idle, InLine, Lent, Preempted, Waiting};

/// In the count of suspended threads, any that is not a blocked worker.
const OTHER: u64 = 1 << 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TurnState {
    /// Parked for want of work, starting or gone.
    Idle,
    Held,
    /// Given back by the thread itself, to block.
    Blocked,
    /// Given back by the thread itself, to wait for the pool's own work.
    Waiting,
    /// Given back on behalf of a thread that was found asleep, or that works in another pool.
    Lent,
    /// Taken for better work. The thread pauses until it has it back.
    Preempted,
    /// The thread waits in the line.
    InLine,
}

struct Locked {
    state: TurnState,
    /// Whether the seat is in `Turns::in_use`.
    is_listed: bool,
    /// Whether its thread counts as a worker. A guest that needed a whole turn does.
    has_whole_turn: bool,
}

/// The lock keeps the state and the counts in step, since other threads may change the state too.
pub(crate) struct SeatTurn {
    index: usize,
    is_worker: bool,
    locked: Mutex<Locked>,
    /// The state, which spares the occupant the lock at each task boundary. The store releases, and
    /// pairs with the load of a thread that waits for its turn.
    copy: AtomicU8,
}

impl SeatTurn {
    pub(crate) fn new(index: usize, is_worker: bool) -> Self {
        let locked = Locked { state: Idle, is_listed: false, has_whole_turn: is_worker };
        Self { index, is_worker, locked: Mutex::new(locked), copy: AtomicU8::new(Idle as u8) }
    }

    #[inline]
    pub(crate) fn is(&self, state: TurnState) -> bool {
        self.copy.load(Ordering::Acquire) == state as u8
    }

    /// What a thread in this state adds to the suspended ones.
    fn suspension(&self, state: TurnState) -> u64 {
        match state {
            Idle | Held => 0,
            Blocked | Lent | Preempted | InLine if self.is_worker => 1,
            _ => OTHER,
        }
    }
}

impl Turns {
    /// Changes the seat's state, and the counts with it.
    fn set(&self, seat: &SeatTurn, locked: &mut Locked, to: TurnState, is_counted_in: bool) {
        let (from, hot) = (std::mem::replace(&mut locked.state, to), &*self.hot);
        if seat.index >= self.regular_seats && !std::mem::replace(&mut locked.is_listed, true) {
            self.in_use.insert(seat.index);
        }
        if to == Preempted {
            hot.preempted.fetch_add(1, Ordering::Relaxed);
        } else if from == Preempted {
            hot.preempted.fetch_sub(1, Ordering::Relaxed);
        }
        if seat.suspension(to) > 0 {
            hot.suspended.fetch_add(seat.suspension(to), Ordering::Relaxed);
        }
        // A worker is counted in by its waker, and out when it parks.
        let is_counted = |state| state == Held || state == Idle && seat.is_worker;
        let one = if locked.has_whole_turn { WORKER } else { GUEST };
        // The state is shown once the thread is counted in, and before it is counted out.
        if !is_counted(from) && is_counted(to) && !is_counted_in {
            self.shift(0, one);
        }
        seat.copy.store(to as u8, Ordering::Release);
        if is_counted(from) && !is_counted(to) {
            self.shift(one, 0);
        }
        if seat.suspension(from) > 0 {
            hot.suspended.fetch_sub(seat.suspension(from), Ordering::Relaxed);
        }
    }

    /// Returns whether the state was one of `from`, and so has changed.
    fn transition(&self, seat: &SeatTurn, from: &[TurnState], to: TurnState) -> bool {
        let locked = &mut *seat.locked.lock();
        let is_allowed = from.contains(&locked.state);
        if is_allowed {
            self.set(seat, locked, to, false);
        }
        is_allowed
    }

    /// Counts the thread in if the counts allow it, and else marks it as in line.
    ///
    /// Many threads do this at once, so it adds first and takes that back, in place of a retry loop.
    /// After a failure the caller looks at the line, since the addition may have turned another away.
    fn try_count_in(&self, seat: &SeatTurn, locked: &mut Locked, need: Need) -> bool {
        let one = if locked.has_whole_turn { WORKER } else { GUEST };
        if need == Need::Turn {
            // A worker that saw a surplus here, even for a moment, would not repay a lender.
            let add = |now: Counts| now.allows(need, self.parallelism()).then(|| now.moved(0, one));
            let is_allowed = self.change(add).is_some();
            self.set(seat, locked, if is_allowed { Held } else { InLine }, true);
            return is_allowed;
        }
        let is_allowed = self.shift(0, one).allows(need, self.parallelism());
        self.set(seat, locked, if is_allowed { Held } else { InLine }, true);
        if !is_allowed {
            self.shift(one, 0);
        }
        is_allowed
    }

    /// For a guest. After a false, which is certain if it `must_wait`, it waits in the line.
    pub(crate) fn arrive(&self, seat: &SeatTurn, need: Need, must_wait: bool) -> bool {
        let locked = &mut *seat.locked.lock();
        locked.has_whole_turn = need == Need::Turn;
        if must_wait {
            self.set(seat, locked, InLine, false);
        }
        !must_wait && self.try_count_in(seat, locked, need)
    }

    /// For a thread in mid-task that has no turn. Gives its need if it must wait in the line.
    pub(crate) fn resume(&self, seat: &SeatTurn, needs_turn: bool) -> Result<(), Need> {
        let locked = &mut *seat.locked.lock();
        let need = match locked.has_whole_turn {
            true if needs_turn => Need::Turn,
            true => Need::Room,
            false => Need::GuestRoom,
        };
        let is_suspended = matches!(locked.state, Blocked | Waiting | Lent);
        if !is_suspended || self.try_count_in(seat, locked, need) { Ok(()) } else { Err(need) }
    }

    /// Lets a thread in the line go on, if the counts allow it or it is given no `need`.
    pub(crate) fn leave_line(&self, seat: &SeatTurn, need: Option<Need>) -> bool {
        match need {
            Some(need) => self.try_count_in(seat, &mut seat.locked.lock(), need),
            None => self.transition(seat, &[InLine], Held),
        }
    }

    /// For a thread that has been turned away, and goes on as if it had lent its turn.
    pub(crate) fn postpone(&self, seat: &SeatTurn) {
        self.transition(seat, &[InLine], Lent);
    }

    /// Gives a turn to a waiter that has yet to ask for it. Returns whether it had none.
    pub(crate) fn give_to_waiter(&self, seat: &SeatTurn) -> bool {
        self.transition(seat, &[Waiting], Held)
    }

    /// For a worker that has been woken.
    #[inline]
    pub(crate) fn take(&self, seat: &SeatTurn) {
        self.transition(seat, &[Idle], Held);
    }

    /// For a guest that leaves, or a worker that has run out of jobs.
    #[inline]
    pub(crate) fn give_up(&self, seat: &SeatTurn) {
        self.transition(seat, &[Held, Lent, Preempted, Blocked], Idle);
    }

    /// Returns whether the thread was not suspended already.
    pub(crate) fn suspend(&self, seat: &SeatTurn, to: TurnState) -> bool {
        self.transition(seat, &[Held, Lent, Preempted], to)
    }

    /// Returns whether the thread had a turn.
    pub(crate) fn lend(&self, seat: &SeatTurn) -> bool {
        self.transition(seat, &[Held], Lent)
    }

    /// Returns whether the turn had been lent.
    #[inline]
    pub(crate) fn reclaim(&self, seat: &SeatTurn) -> bool {
        seat.is(Lent) && self.transition(seat, &[Lent], Held)
    }

    /// Returns whether the thread had a turn.
    pub(crate) fn preempt(&self, seat: &SeatTurn) -> bool {
        self.transition(seat, &[Held], Preempted)
    }

    /// Returns whether the thread was preempted.
    pub(crate) fn restore(&self, seat: &SeatTurn) -> bool {
        self.transition(seat, &[Preempted], Held)
    }

    /// Whether a turn would be free without this thread.
    pub(crate) fn would_free_turn(&self, seat: &SeatTurn) -> bool {
        let counts = self.load();
        !counts.has_surplus(self.parallelism())
            && (seat.is_worker || counts.guests() == 1 || seat.locked.lock().has_whole_turn)
    }

    /// The workers that are preempted, in line, or in a declared or detected block.
    pub fn blocked_workers(&self) -> usize {
        (self.hot.suspended.load(Ordering::Relaxed) % OTHER) as usize
    }

    /// All threads that are in mid-task without a turn.
    pub(crate) fn suspended(&self) -> usize {
        let word = self.hot.suspended.load(Ordering::Relaxed);
        (word % OTHER + word / OTHER) as usize
    }

    /// Of the seats that are not regular, the first from `index` on that may be in use.
    pub(crate) fn next_in_use(&self, index: usize) -> Option<usize> {
        self.in_use.first_from(index)
    }

    /// Returns false if the seat is out of use, and unlists it. Whoever looks does that, so that a pool in
    /// which nobody looks never changes the list.
    pub(crate) fn keep_if_in_use(&self, seat: &SeatTurn) -> bool {
        if !seat.is(Idle) {
            return true;
        }
        let locked = &mut *seat.locked.lock();
        if locked.state == Idle && std::mem::take(&mut locked.is_listed) {
            self.in_use.remove(seat.index);
        }
        locked.is_listed
    }
}
