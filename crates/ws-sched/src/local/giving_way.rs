//! What a thread does when better work wants its turn.

use std::time::Duration;

use ws_sync::clock::Deadline;

use super::Local;
use crate::Activity;
use crate::request::{Question, Rank};

/// A paused thread may hold a lock that the better work needs. So it goes on after this long, without
/// a turn, for a [`REPRIEVE`].
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const REPRIEVE: Duration = Duration::from_millis(4);

impl Local<'_> {
    /// A point in mid-task at which the thread may pause. It runs no other work.
    #[inline]
    pub fn give_way(&self) {
        if self.is_asked() {
            self.pause();
        }
    }

    #[inline]
    pub(super) fn is_asked(&self) -> bool {
        self.scheduler.has_requests() && self.seat.view.label.is_asked()
    }

    #[cold]
    fn pause(&self) {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        let question = view.label.take_question();
        view.label.note_processor();
        scheduler.reviews.note_answer();
        if question == Some(Question::HasRival)
            && !view.turn.is_displaced()
            && self.better_rival().is_some_and(|rival| self.is_dispensable(rival))
            && scheduler.turns.displace(&view.turn)
        {
            // If nothing better is waiting after all, this gives the turn straight back.
            scheduler.fill_free_turns();
        } else if view.label.has_reprieve() {
            return;
        }
        if !view.turn.is_displaced() {
            return;
        }
        let (activity, deadline) =
            (self.set_activity(Activity::Parked), Deadline::after(LONGEST_PAUSE));
        self.step_away();
        // It may have come to better work just as it was displaced, or there may be worse by now.
        scheduler.take_turns(std::iter::once(scheduler.rank_in(view)));
        scheduler.review_soon();
        while view.turn.is_displaced() {
            if deadline.has_passed() {
                view.label.reprieve_for(REPRIEVE);
                break;
            }
            view.counters.parks.add(1);
            self.bell.parker.park(deadline);
            if view.label.has_reprieve() {
                break;
            }
        }
        view.label.note_processor();
        self.set_activity(activity);
    }

    /// For a worker between tasks, which has no need to pause. Returns true if it is not to go on with
    /// the jobs that it has, and has handed those over.
    #[inline(never)]
    pub(super) fn reconsiders(&self) -> bool {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        if self.is_in_crowded_team() {
            self.leave_team();
        }
        let (question, was_displaced) = (view.label.take_question(), self.take_turn_back());
        if question.is_none() && !was_displaced {
            return false;
        }
        scheduler.reviews.note_answer();
        // A request's last thread sees its forks through. Plain tasks have nothing to do with each other.
        let may_leave_for =
            |rival| self.served() == 0 || self.queued() == 0 || self.is_dispensable(rival);
        let is_outranked = (was_displaced || question == Some(Question::HasRival))
            && self.better_rival().is_some_and(may_leave_for);
        if is_outranked {
            self.hand_over_forks();
        }
        is_outranked
    }

    fn better_rival(&self) -> Option<Rank> {
        let scheduler = self.scheduler;
        let rivals = scheduler
            .paused()
            .map(|(_, rank)| rank)
            .chain(scheduler.best_place().map(|(_, rank)| rank));
        rivals.max().filter(|rival| rival.outranks(scheduler.rank_in(&self.seat.view)))
    }

    /// Whether it may leave its request for this rival. The last thread does so only for a higher priority.
    fn is_dispensable(&self, rival: Rank) -> bool {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        !rival.is_level_with(scheduler.rank_in(view)) || scheduler.has_teammate(view)
    }

    /// For a worker between tasks. Returns whether it was displaced. It may now be one too many.
    pub(super) fn take_turn_back(&self) -> bool {
        let turn = &self.seat.view.turn;
        turn.is_displaced() && self.scheduler.turns.restore(turn)
    }
}
