//! What a thread does when it has been interrupted, because its turn has gone or is wanted.

use std::time::Duration;

use ws_sync::clock::Deadline;

use super::Local;
use crate::line::Reason;
use crate::observer::Activity;
use crate::sleep::Arbiter;
use crate::turns::TurnState;

/// Most pauses are shorter than this, and so need never join the line.
const PAUSE_OUTSIDE_LINE: Duration = Duration::from_millis(3);

/// Lower work is never starved. After this long a paused thread goes on without a turn, until it is
/// next interrupted.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

impl Local<'_> {
    /// A point in mid-task at which the thread may pause. It runs no other work.
    #[inline]
    pub fn give_way(&self) {
        if self.seat.is_interrupted() {
            self.answer_interrupt();
        }
    }

    #[cold]
    fn answer_interrupt(&self) {
        let (sleep, seat) = (self.sleep, self.seat);
        seat.take_interrupt();
        if seat.turn.is(TurnState::Lent) {
            return self.resume_after_loan();
        }
        if !seat.is_preempted() {
            self.is_released.set(false);
        }
        if sleep.arbiter().is_some_and(|arbiter| arbiter.should_give_way(sleep, seat, true))
            && self.turns.preempt(&seat.turn)
        {
            // If nothing better is waiting after all, this gives the turn straight back.
            sleep.on_turn_freed();
        }
        if let Some(arbiter) = sleep.arbiter_of_preempted().filter(|_| seat.is_preempted()) {
            self.pause(arbiter);
        }
    }

    /// For a thread that was found asleep. Another may have come in meanwhile.
    #[cold]
    pub(super) fn resume_after_loan(&self) {
        let activity = self.activity.get();
        self.resume(Reason::Unblocked, false);
        self.set_activity(activity);
        self.sleep.on_turn_taken(self.seat);
    }

    fn pause(&self, arbiter: &dyn Arbiter) {
        let (sleep, seat) = (self.sleep, self.seat);
        let (activity, deadline) =
            (self.set_activity(Activity::Parked), Deadline::after(LONGEST_PAUSE));
        self.share_deques();
        arbiter.on_parking(sleep, Some(seat));
        // What it was released for most likely still holds.
        let was_released = self.is_released.get();
        let outside_line = Deadline::after(PAUSE_OUTSIDE_LINE);
        while seat.is_preempted() && !was_released && !outside_line.has_passed() {
            seat.counters.parks.add(1);
            seat.parker.park(outside_line);
        }
        if seat.is_preempted() {
            sleep.pause_in_line(seat, was_released, deadline);
        }
        self.is_released.set(seat.is_preempted() && !deadline.has_passed());
        self.set_activity(activity);
    }

    /// For a worker between tasks, which has no need to pause. Returns true if it is not to go on with
    /// the jobs that it has, and has handed those over.
    #[inline(never)]
    pub(super) fn gives_way_between_tasks(&self, arbiter: &dyn Arbiter) -> bool {
        if self.limit().is_some()
            && self.request.borrow().as_ref().is_some_and(|it| it.is_crowded())
        {
            self.leave_request();
        }
        // A request's last thread sees its forks through. Plain tasks have nothing to do with each other.
        let is_needed = || self.served() != 0 && self.queued() > 0;
        let gives_way = (self.seat.take_interrupt() | self.take_turn_back())
            && arbiter.should_give_way(self.sleep, self.seat, is_needed());
        if gives_way {
            self.hand_over_forks();
        }
        gives_way
    }

    /// For a worker between tasks. Returns whether it was preempted. It may now be one too many.
    pub(super) fn take_turn_back(&self) -> bool {
        self.seat.is_preempted() && self.turns.restore(&self.seat.turn)
    }
}
