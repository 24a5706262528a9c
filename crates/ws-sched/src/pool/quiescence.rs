//! Knowing that a pool has nothing left to do.

use ws_sync::atomic::Ordering;
use ws_sync::clock::Deadline;

use super::Roster;
use crate::{Activity, Frame, Local, PoolState, Scheduler, TaskId, suspended};

impl Scheduler {
    /// Whether no task is queued, running or blocked. It may lag, but is never early.
    pub fn is_quiescent(&self) -> bool {
        self.is_settled(&self.roster.lock(), false)
    }

    /// For a caller `inside` the pool, those who wait for this, or for them, do not count.
    fn is_settled(&self, roster: &Roster, inside: bool) -> bool {
        self.if_settled(roster, inside, || ())
    }

    /// Calls `then` if the pool is settled, before any guest can arrive.
    pub(super) fn if_settled(&self, roster: &Roster, inside: bool, then: impl FnOnce()) -> bool {
        let waits_for_quiescer =
            |task| roster.quiescers.iter().flatten().any(|inside| Some(*inside) == task);
        let pinned = || roster.waiters.iter().filter(|(_, task)| waits_for_quiescer(*task)).count();
        let excused = if inside { roster.quiescers.len() + pinned() } else { 0 };
        // With sleepers and guests both held back, no job leaves a queue between the two looks.
        let _no_arrivals = self.seats.hold_arrivals();
        let census = self.turns.load();
        if census.awake() > 0 {
            // A searcher may have a job in its hand, so only sleep proves that it is idle.
            self.rest_requested.store(true, Ordering::Relaxed);
            return false;
        }
        (census.suspended() <= excused && !self.has_queued_work()).then(then).is_some()
    }

    /// Whether idle workers should sleep, whatever the parking policy says.
    pub(crate) fn wants_rest(&self) -> bool {
        self.rest_requested.load(Ordering::Relaxed)
            || self.onlookers.is_occupied()
            || self.last_known_state() != PoolState::Running
    }

    /// Whether there is work that will not run unless an onlooker runs it.
    pub(crate) fn is_stalled(&self) -> bool {
        self.is_short_handed() && self.turns.load().awake() == 0 && self.has_queued_work()
    }

    /// Waits for quiescence, running nothing. Returns false at the deadline.
    pub fn await_quiescence(&self, deadline: Deadline) -> bool {
        self.wait_until_settled(deadline, || false)
    }

    /// Runs any of the pool's jobs until it is quiescent.
    pub fn help_quiesce(&self) {
        if !self.config.guests && !Local::is_attached_to(self) && self.ensure_thread().is_ok() {
            self.await_quiescence(Deadline::NEVER);
            return;
        }
        self.enter(|local| {
            loop {
                while local.run_any_job() {}
                if self.wait_until_settled(Deadline::NEVER, || self.is_stalled()) {
                    break;
                }
            }
        });
    }

    fn wait_until_settled(&self, deadline: Deadline, give_up: impl Fn() -> bool) -> bool {
        let inside = Local::is_attached_to(self);
        let lineage: Option<Vec<TaskId>> =
            inside.then(|| Frame::with_current(|frame| frame.lineage().collect()));
        suspended(Activity::Parked, || {
            self.roster.lock().quiescers.extend(lineage.clone());
            let outcome = self.onlookers.wait_for(deadline, || {
                let is_settled = self.is_settled(&self.roster.lock(), inside);
                (is_settled || give_up()).then_some(is_settled)
            });
            self.roster.lock().quiescers.retain(|other| Some(other) != lineage.as_ref());
            outcome == Some(true)
        })
    }
}
