//! A thread that is parked in a join, and what wakes it.

use std::sync::Arc;
use std::time::Duration;

use ws_sync::Parker;
use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use super::index::Index;
use super::search::Pauses;
use super::steal::{Aim, Look};
use super::suspend::{Suspension, suspend};
use super::wait::LONGEST_BETWEEN_LOOKS;
use super::{Awaited, Local};
use crate::job::{Frame, Job, Wanted};
use crate::line::Watch;
use crate::observer::Activity;
use crate::sleep::{Absence, STALL_TIMEOUT, StallCheck};
use crate::turns::TurnState;

/// The first and the shortest time between the looks of a waiter that keeps its turn.
const FIRST_LOOK: Duration = Duration::from_millis(1);

/// What a waiter does with its turn while it is parked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// The usual case. It goes on at once when its wait ends, even if that makes a surplus.
    GivenUp,
    /// In an exact pool, which must have no surplus.
    Kept,
    /// In an exact pool whose running threads are asleep. Whoever ends the wait repays it.
    Lent,
}

/// Why a waiter stops being parked.
enum Wake {
    Done,
    Found(Job),
    /// It has kept its turn, the running threads are all asleep, and a job is queued.
    Deadlock,
    /// It has its turn back, although its wait is not over.
    Repaid,
}

impl Local<'_> {
    fn is_pool_of(&self, awaited: &dyn Awaited) -> bool {
        awaited.pool().is_none_or(|pool| std::ptr::eq(pool, self.scheduler))
    }

    pub(super) fn turn_while_parked(&self, awaited: &dyn Awaited) -> Turn {
        let is_here = self.is_pool_of(awaited);
        let keeps =
            self.sleep.line.is_exact() && awaited.is_nested() && is_here && !self.is_suspended();
        match keeps {
            // Threads that are back from a block may be waiting for its place.
            true if self.turns.has_surplus() && self.may_lend_turn() => Turn::Lent,
            true => Turn::Kept,
            false => Turn::GivenUp,
        }
    }

    /// Parks until the wait is over, or a wanted job turns up that no other thread will run.
    #[cold]
    pub(super) fn park_in_join(
        &self,
        awaited: &dyn Awaited,
        wanted: Wanted,
        mut turn: Turn,
    ) -> Option<Job> {
        self.empty_foreign_deques(wanted);
        // It takes the index back only when its own task goes on.
        self.lend_index();
        loop {
            match self.park_as_waiter(awaited, wanted, turn) {
                Wake::Done => return None,
                Wake::Found(job) => return Some(job),
                Wake::Repaid => turn = Turn::Kept,
                Wake::Deadlock if self.lends_in_deadlock() => turn = Turn::Lent,
                // No other thread can run the queued job, so it does what rayon's waiters always do.
                Wake::Deadlock => {
                    if let Some(job) = self.find_any_job() {
                        return Some(job);
                    }
                }
            }
        }
    }

    /// The borrower needs a thread. It might also take the waiter's index, and then block on the waiter's lock.
    fn may_lend_turn(&self) -> bool {
        self.scheduler.config.spares() > 0 && self.index.get() == Index::None
    }

    fn lends_in_deadlock(&self) -> bool {
        self.may_lend_turn() || !self.scheduler.config.exact
    }

    fn park_as_waiter(&self, awaited: &dyn Awaited, wanted: Wanted, turn: Turn) -> Wake {
        let (sleep, seat) = (self.sleep, self.seat.id.index);
        // Its request then stays full, so only its own waiters can come for a new part.
        let is_own_work =
            self.limit().is_some() && self.request().is_some_and(|it| awaited.is_under_way_in(&it));
        let absence = if is_own_work { Absence::OwnWork } else { Absence::OtherWork };
        let mut wake = Wake::Done;
        Frame::with_current(|frame| {
            // SAFETY: nothing here unwinds, so it is removed below, inside the frame.
            let list =
                || unsafe { sleep.waiters.add(seat, frame, awaited.id(), turn == Turn::Lent) };
            let mut wait = || {
                // Pairs with the fences in `run_out_of_threads` and `notify_new_mark`: they see us, or we see
                // the shortage or the mark.
                fence(Ordering::SeqCst);
                let mut must_look = is_own_work || sleep.needs_waiters();
                let (mut timeout, mut is_notified) = (Timeout::new(self, turn), false);
                wake = loop {
                    if awaited.is_done() {
                        break Wake::Done;
                    } else if turn == Turn::Lent && !self.seat.turn.is(TurnState::Waiting) {
                        // It may have been preempted again already.
                        break Wake::Repaid;
                    } else if must_look || is_notified {
                        match self.scan(Aim { may_force: true, ..Aim::one(wanted) }) {
                            Look::Found(find) => {
                                // The job that was behind this one may suit another waiter.
                                is_notified = true;
                                break Wake::Found(find.job);
                            }
                            look => must_look = matches!(look, Look::Missed),
                        }
                        if std::mem::take(&mut is_notified) {
                            sleep.notify_waiters_of_all(seat + 1);
                        }
                    }
                    if let Some(job) = self.take_posted(wanted) {
                        break Wake::Found(job);
                    } else if must_look {
                        Pauses::begin(self, 0)
                            .pause_for(LONGEST_BETWEEN_LOOKS, || awaited.is_done());
                        self.set_activity(Activity::Parked);
                    } else if sleep.waiters.prepare_to_park(seat) {
                        self.park(awaited, frame.parker(), timeout.due());
                    }
                    // Its lock orders this against each notification, which shows the job or comes afterwards.
                    is_notified = list();
                    if !must_look && timeout.finds_deadlock(self) {
                        break Wake::Deadlock;
                    }
                };
                if is_notified {
                    sleep.notify_waiters_of_all(0);
                }
            };
            list();
            match turn {
                Turn::GivenUp if !self.is_pool_of(awaited) => {
                    suspend(Suspension::Elsewhere, &mut wait)
                }
                Turn::GivenUp => suspend(Suspension::Waiting(absence), &mut wait),
                Turn::Kept => sleep
                    .as_waiter_with_turn(&mut || suspend(Suspension::WithTurn(absence), &mut wait)),
                Turn::Lent => {
                    sleep.as_lender(&mut || suspend(Suspension::LendingTurn(absence), &mut wait))
                }
            }
            sleep.waiters.remove(seat);
        });
        if self.is_suspended() {
            sleep.on_waiter_parked();
        }
        wake
    }

    /// It prepares each time, since a user's deque may have dropped one of a scope's jobs here.
    fn park(&self, awaited: &dyn Awaited, parker: &Arc<Parker>, deadline: Deadline) {
        awaited.prepare_to_park(parker);
        if !awaited.is_done() {
            self.seat.counters.parks.add(1);
            self.sleep.park_waiter(parker, deadline);
        }
    }

    pub(super) fn plan_stall_check(&self) -> Option<StallCheck> {
        self.worker_index().and_then(|_| self.sleep.plan_stall_check())
    }

    /// Makes the check if it is due, and returns the next.
    pub(super) fn check_for_stall(&self, check: Option<StallCheck>) -> Option<StallCheck> {
        check
            .and_then(|it| if it.due.has_passed() { self.sleep.check_for_stall(it) } else { check })
    }
}

/// What a parked waiter wakes for by itself.
enum Timeout {
    /// It has no turn, and may be the last worker to have parked.
    Stall(Option<StallCheck>),
    /// It has kept its turn, which the task may need for a queued job that it blocks on. The period doubles
    /// with each look.
    Deadlock { due: Deadline, period: Duration, watch: Watch, patient_until: Deadline },
}

impl Timeout {
    fn new(local: &Local<'_>, turn: Turn) -> Self {
        if turn != Turn::Kept {
            return Self::Stall(local.plan_stall_check());
        }
        // The same threads may still be asleep, and wait for the next job in the queue.
        let earlier = local.last_deadlock.take();
        // To lend the turn is harmless, but to lend an index with it or to run just any job is not.
        let is_patient = !local.may_lend_turn() && earlier.is_none();
        Self::Deadlock {
            due: Deadline::after(FIRST_LOOK),
            period: FIRST_LOOK,
            watch: earlier.unwrap_or_default(),
            patient_until: Deadline::after(STALL_TIMEOUT * u32::from(is_patient)),
        }
    }

    fn due(&self) -> Deadline {
        match self {
            Self::Stall(check) => check.map_or(Deadline::NEVER, |check| check.due),
            Self::Deadlock { due, .. } => *due,
        }
    }

    fn finds_deadlock(&mut self, local: &Local<'_>) -> bool {
        match self {
            Self::Stall(check) => *check = local.check_for_stall(*check),
            Self::Deadlock { due, period, watch, patient_until } if due.has_passed() => {
                (*due, *period) = (Deadline::after(*period), (2 * *period).min(STALL_TIMEOUT));
                let census = watch.look(&mut local.sleep.seats_in_use());
                // Where the system cannot tell, the wait has to be proof enough.
                let is_any_running =
                    census.running > 0 && ws_sync::ThreadProbe::current().is_some();
                // A native task may wait for any queued job, so there it is common for every turn to be parked.
                let are_all_parked =
                    census.running + census.asleep.len() == 0 && !local.scheduler.config.exact;
                let is_turn_wanted = local.queues.has_jobs() || local.turns.load().has_line();
                if is_any_running
                    || !is_turn_wanted
                    || !(are_all_parked || patient_until.has_passed())
                {
                    return false;
                } else if local.lends_in_deadlock() {
                    return true;
                } else if local.queues.has_jobs() {
                    local.last_deadlock.set(Some(std::mem::take(watch)));
                    return true;
                } else if !local.turns.has_surplus() {
                    // It lets one caller in, since it has only one turn.
                    local.sleep.line.hand_over_turn();
                }
            }
            Self::Deadlock { .. } => {}
        }
        false
    }
}
