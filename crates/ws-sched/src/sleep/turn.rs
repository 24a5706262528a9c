//! Taking a turn in mid-task, and moving one from a thread that has it.

use ws_sync::atomic::Ordering;
use ws_sync::clock::Deadline;
use ws_sync::thread;

use super::Sleep;
use crate::line::{Reason, Waiter};
use crate::seat::Seat;
use crate::turns::TurnState;

impl Sleep {
    /// For a thread that has been turned away. It returns with a turn, even if it `gives_up`.
    #[cold]
    pub(crate) fn wait_in_line(
        &self,
        waiter: Waiter,
        deadline: Deadline,
        gives_up: &dyn Fn() -> bool,
    ) {
        let (seat, need, parker) =
            (self.queues.seat(waiter.seat), waiter.need, waiter.parker.clone());
        let has_made_room = || self.arbiter().is_some_and(|it| it.make_room(self, waiter.priority));
        if need.is_some() && (deadline.has_passed() || has_made_room()) {
            self.turns.leave_line(&seat.turn, None);
            return;
        }
        let number = self.line.join(waiter);
        self.on_turn_freed();
        self.line
            .wait((seat, need, number), (&parker, deadline), gives_up, &|| self.on_turn_freed());
    }

    /// For a preempted thread. Parks until it is restored, a check lets it go on, or the deadline passes.
    pub(crate) fn pause_in_line(&self, seat: &Seat, is_checked_at_once: bool, deadline: Deadline) {
        let (parker, priority, reason) = (seat.parker.clone(), Default::default(), Reason::Joined);
        let waiter = Waiter { seat: seat.id.index, parker, need: None, priority, reason, after: 0 };
        let number = self.line.join(waiter);
        if is_checked_at_once && self.line.check() {
            self.on_turn_freed();
        }
        let on_lent = || self.on_turn_freed();
        self.line.wait((seat, None, number), (&seat.parker, deadline), &|| false, &on_lent);
    }

    /// Runs `wait`, in which a waiter of an exact pool parks and lends its turn.
    pub(crate) fn as_lender(&self, wait: &mut dyn FnMut()) {
        self.lenders.fetch_add(1, Ordering::Relaxed);
        wait();
        self.lenders.fetch_sub(1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_lenders(&self) -> bool {
        self.line.is_exact() && self.lenders.load(Ordering::Relaxed) > 0
    }

    /// For a thread whose job may have ended such a wait. Returns true if the waiter has its turn now.
    ///
    /// The waiter may hold a lock. If the caller went on to another task, every turn could end up with a
    /// task that wants that lock.
    #[cold]
    pub(crate) fn repay_lender(&self) -> bool {
        let give_turn = |seat| {
            let turn = &self.queues.seat(seat).turn;
            let is_given = self.turns.give_to_waiter(turn);
            // It has just been turned away, and joins the line next.
            while turn.is(TurnState::InLine) && !self.turns.load().has_line() {
                thread::yield_now();
            }
            is_given
        };
        self.waiters.repay_one(give_turn) || self.line.hand_over_turn()
    }

    /// Call after a thread has taken a turn back, or arrived. Only a second guest in a pool of one
    /// raises the limit on workers.
    #[inline]
    pub(crate) fn on_turn_taken(&self, seat: &Seat) {
        if seat.id.worker.is_none()
            && self.turns.parallelism() == 1
            && self.turns.load().guests() > 1
        {
            self.on_turn_freed();
        }
        if let Some(arbiter) = self.arbiter() {
            arbiter.on_running(self, seat);
        }
    }

    /// Treats the thread in this seat as blocked until its next task boundary. Returns whether it
    /// had a turn to give.
    pub fn lend_turn(&self, seat: &Seat) -> bool {
        let is_lent = self.turns.lend(&seat.turn);
        if is_lent {
            self.on_turn_freed();
        }
        is_lent
    }

    /// Undoes [`lend_turn`](Self::lend_turn), unless the thread has done so itself.
    #[inline]
    pub fn reclaim_turn(&self, seat: &Seat) {
        if self.turns.reclaim(&seat.turn) {
            self.on_turn_taken(seat);
        }
    }

    /// Takes a thread's turn, and has it pause at its next join or fork. Returns whether it had one. The
    /// caller must see that the turn is given out.
    pub fn preempt(&self, seat: &Seat) -> bool {
        let is_preempted = self.turns.preempt(&seat.turn);
        if is_preempted {
            seat.interrupt();
        }
        is_preempted
    }

    /// Whether a turn would be free if this thread were preempted.
    pub fn would_free_turn(&self, seat: &Seat) -> bool {
        self.turns.would_free_turn(&seat.turn)
    }

    /// Gives a preempted thread its turn back.
    pub fn restore(&self, seat: &Seat) {
        if self.turns.restore(&seat.turn) {
            seat.parker.unpark();
        }
    }
}
