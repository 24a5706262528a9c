//! Giving a turn back in mid-task, and getting one again.

use std::time::Duration;

use ws_sync::clock::Deadline;

use super::{Attachments, Local};
use crate::line::{Reason, Waiter};
use crate::observer::Activity;
use crate::sleep::Absence;
use crate::turns::TurnState;
use crate::util::{Defer, erased};

/// Why a thread stops computing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Suspension {
    /// A block that its task has declared.
    Blocked,
    /// A block until queued tasks have started. Those may need its thread index. Other blocks keep the index, since a
    /// borrower might wait for this thread's lock.
    BlockedOnQueue,
    /// A wait in its current pool.
    Waiting(Absence),
    /// A wait in its current pool, during which it keeps its turn there.
    WithTurn(Absence),
    /// The same wait, once it has found a better use for the turn. It needs a whole one again afterwards.
    LendingTurn(Absence),
    /// A wait in another pool.
    Elsewhere,
    /// A wait in another pool's line, which ends with a turn there.
    Entering,
}

/// Runs `code`, which may block, with the thread's turn given back to every pool that it is inside.
pub fn suspended<R>(activity: Activity, code: impl FnOnce() -> R) -> R {
    let is_blocked = activity == Activity::Blocked;
    let why =
        if is_blocked { Suspension::Blocked } else { Suspension::Waiting(Absence::OtherWork) };
    erased(code, |code| suspend(why, code))
}

/// As [`suspended`], for a thread that blocks until there is room in a queue. It lends its thread index, as in a join.
pub fn waiting_for_room<R>(code: impl FnOnce() -> R) -> R {
    erased(code, |code| suspend(Suspension::BlockedOnQueue, code))
}

/// As [`suspended`], for a thread that waits for other parts of its task and has no work in hand. It leaves
/// its permit in a limited request to others. Like a wait in a join, it is never refused.
pub fn waiting_aside<R>(code: impl FnOnce() -> R) -> R {
    erased(code, |code| suspend(Suspension::Waiting(Absence::NoWork), code))
}

pub(super) fn suspend(why: Suspension, code: &mut dyn FnMut()) {
    Local::with_all(|all| suspend_each(all, why, code));
}

fn suspend_each(mut all: Attachments<'_>, why: Suspension, code: &mut dyn FnMut()) {
    let Some(local) = all.next() else { return code() };
    let is_everywhere = matches!(
        why,
        Suspension::Blocked | Suspension::BlockedOnQueue | Suspension::Waiting(Absence::NoWork)
    );
    let here = if is_everywhere || local.is_current() { why } else { Suspension::Elsewhere };
    local.while_suspended(here, &mut || suspend_each(Attachments(all.0), why, code));
}

impl Local<'_> {
    fn while_suspended(&self, why: Suspension, code: &mut dyn FnMut()) {
        let config = &self.scheduler.config;
        let (absence, state) = match why {
            Suspension::Blocked | Suspension::BlockedOnQueue => {
                (None, (!config.blocking_keeps_turn).then_some(TurnState::Blocked))
            }
            Suspension::Waiting(absence) | Suspension::LendingTurn(absence) => {
                (Some(absence), Some(TurnState::Waiting))
            }
            Suspension::WithTurn(absence) => (Some(absence), None),
            Suspension::Elsewhere | Suspension::Entering => {
                (Some(Absence::OtherWork), Some(TurnState::Waiting))
            }
        };
        let activity = if absence.is_some() { Activity::Parked } else { Activity::Blocked };
        let previous = self.set_activity(activity);
        self.share_deques();
        let is_outermost = self.suspensions.replace(self.suspensions.get() + 1) == 0;
        let state = state.filter(|_| is_outermost);
        if state.is_some_and(|state| self.turns.suspend(&self.seat.turn, state)) {
            self.sleep.on_turn_freed();
        }
        let has_lent_index =
            (absence.is_some() || why == Suspension::BlockedOnQueue) && self.lend_index();
        let _resume = Defer(|| {
            self.suspensions.set(self.suspensions.get() - 1);
            if state.is_some() {
                let reason = if absence.is_some() { Reason::Joined } else { Reason::Unblocked };
                let is_elsewhere = matches!(why, Suspension::Elsewhere | Suspension::Entering);
                if !config.exact && (why == Suspension::Entering || !self.is_current()) {
                    self.resume_or_postpone();
                } else {
                    let has_lent_turn = matches!(why, Suspension::LendingTurn(_));
                    self.resume(reason, has_lent_turn || is_elsewhere && config.exact);
                }
            }
            self.set_activity(previous);
            if is_outermost {
                self.sleep.on_turn_taken(self.seat);
            }
            if has_lent_index {
                self.reclaim_index();
            }
        });
        // Permits come before the turn, which would be of no use meanwhile.
        match self.sleep.arbiter().zip(absence) {
            Some((arbiter, absence)) => arbiter.while_away(self.sleep, self.seat, absence, code),
            None => code(),
        }
    }

    /// For a thread that goes on in another pool. If it waited here with that pool's turn, two lines could
    /// wait for each other. So it joins this one only at its next join or fork here.
    fn resume_or_postpone(&self) {
        if self.turns.resume(&self.seat.turn, false).is_err() {
            self.turns.postpone(&self.seat.turn);
            self.seat.interrupt();
            self.sleep.on_turn_freed();
        }
    }

    /// Takes a turn, after a wait in the line if too many threads are awake. The caller sets the activity
    /// afterwards.
    pub(super) fn resume(&self, reason: Reason, needs_whole_turn: bool) {
        if let Err(need) = self.turns.resume(&self.seat.turn, needs_whole_turn) {
            let (seat, parker) = (self.seat.id.index, self.seat.parker.clone());
            let priority = self.priority();
            let waiter = Waiter { seat, parker, need: Some(need), priority, reason, after: 0 };
            self.set_activity(Activity::Parked);
            // The threads that have turns may all be waiting for its index.
            let deadline =
                if self.holds_index() { Deadline::after(Duration::ZERO) } else { Deadline::NEVER };
            self.sleep.wait_in_line(waiter, deadline, &|| false);
        }
    }
}
