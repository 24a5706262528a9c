//! Looking for a job in other threads' lanes, and pausing between looks.

use std::time::Duration;

use ws_deque::Steal;
use ws_sync::barrier::Redeemed;
use ws_sync::clock;

use super::Local;
use crate::job::Wanted;
use crate::policy::{Idle, Probe, VictimPolicy};
use crate::seat::SeatView;
use crate::{Activity, Job};

const LONGEST_HOLD_OFF: Duration = Duration::from_micros(8);

impl Local<'_> {
    /// Probes each seat that may have jobs once, in the policy's order, until one gives a job.
    pub(super) fn sweep(&self, wanted: Wanted) -> Steal<Job> {
        let (seats, thief) = (&self.scheduler.seats, self.seat_id().index);
        let mut unprobed = self.seat.unprobed.take();
        unprobed.refill(seats.listed_groups(), thief);
        let (victims, mut attempt, mut outcome) = (seats.len(), 0, Steal::Empty);
        while !unprobed.is_empty() {
            let chosen =
                self.ask_victim_policy(|policy| policy.choose(Probe { thief, victims, attempt }));
            let index = unprobed.take_from(chosen.unwrap_or(thief) % victims);
            let Some(victim) = index.and_then(|index| seats.get(index)) else { break };
            match self.probe(victim, wanted) {
                Steal::Empty => {}
                Steal::Retry => outcome = Steal::Retry,
                taken => {
                    self.ask_victim_policy(|policy| policy.stole_from(victim.id.index));
                    outcome = taken;
                    break;
                }
            }
            attempt += 1;
        }
        self.seat.unprobed.set(unprobed);
        self.seat.view.counters.failed_probes.add(attempt as u64);
        outcome
    }

    #[inline]
    fn ask_victim_policy<R>(&self, ask: impl FnOnce(&mut dyn VictimPolicy) -> R) -> Option<R> {
        let mut policy = self.seat.victim_policy.take()?;
        self.scheduler.contain(move || {
            let answer = ask(&mut *policy);
            self.seat.victim_policy.set(Some(policy));
            answer
        })
    }

    #[inline]
    fn probe(&self, victim: &SeatView, wanted: Wanted) -> Steal<Job> {
        let mut outcome = Steal::Empty;
        for lane in &victim.lanes {
            let mut forced = false;
            let stolen = lane.steal(wanted, self.scheduler, &mut |redeemed| {
                forced = true;
                if redeemed == Redeemed::Issued {
                    self.scheduler.count_barrier();
                }
            });
            match stolen {
                Steal::Empty => {}
                Steal::Retry => outcome = Steal::Retry,
                taken => {
                    self.count_steal(victim, forced);
                    return taken;
                }
            }
        }
        outcome
    }

    fn count_steal(&self, victim: &SeatView, forced: bool) {
        self.seat.view.counters.steals.add(1);
        self.seat.view.counters.forced_steals.add(u64::from(forced));
        for observer in &self.scheduler.config.observers {
            observer.steal(self.seat_id(), victim.id, forced);
        }
    }

    /// A job from the queues that all threads share.
    #[inline]
    pub(super) fn take_shared(&self, wanted: Wanted) -> Option<Job> {
        let submission =
            || if wanted == Wanted::Anything { self.scheduler.take_submission() } else { None };
        self.scheduler.shelf.take(wanted).or_else(submission)
    }

    /// A job from the shared queues, else from another thread.
    ///
    /// Submissions come before steals: they cost nobody a wait.
    pub(super) fn look_elsewhere(&self, wanted: Wanted) -> Steal<Job> {
        self.take_shared(wanted).map_or_else(|| self.sweep(wanted), Steal::Taken)
    }

    /// Any job of the thread's own, even an enclosing join's or an outer segment's.
    pub(super) fn take_any_own(&self) -> Option<Job> {
        let (seat, scheduler) = (self.seat, self.scheduler);
        let mut lanes =
            [&seat.forks.lane, &seat.joins].into_iter().filter(|lane| lane.view.len(scheduler) > 0);
        (seat.forks.pop(scheduler))
            .or_else(|| lanes.find_map(|lane| lane.take_oldest(scheduler)))
            .or_else(|| scheduler.mail.take(self.worker_index()))
    }

    /// Runs one job of the thread's own, if it has any. Only for the current attachment.
    pub fn run_own_job(&self) -> bool {
        self.run_nested(self.take_any_own())
    }

    /// Runs one job from anywhere in the pool, if there is any. Only for the current attachment.
    pub fn run_any_job(&self) -> bool {
        self.run_nested(self.take_any_own().or_else(|| {
            loop {
                match self.look_elsewhere(Wanted::Anything) {
                    Steal::Taken(job) => break Some(job),
                    Steal::Empty => break None,
                    Steal::Retry => ws_sync::spin_loop(),
                }
            }
        }))
    }

    fn run_nested(&self, job: Option<Job>) -> bool {
        let Some(job) = job else { return false };
        let activity = self.activity.get();
        self.run(job, Activity::Helping);
        self.set_activity(activity);
        true
    }
}

/// A run of fruitless looks.
pub(super) struct IdleSpell<'a> {
    local: &'a Local<'a>,
    began: Duration,
    /// How far into the spell the thread last missed a job that was there.
    last_miss: Duration,
    pub(super) idle: Idle,
}

impl<'a> IdleSpell<'a> {
    pub(super) fn begin(local: &'a Local<'a>) -> Self {
        local.set_activity(Activity::Searching);
        let idle = Idle::new(0, Duration::ZERO);
        Self { local, began: clock::now(), last_miss: Duration::ZERO, idle }
    }

    pub(super) fn should_park(&self) -> bool {
        let idle = Idle::new(self.idle.rounds, self.idle.elapsed.saturating_sub(self.last_miss));
        self.ask(|| self.local.scheduler.config.parking.should_park(idle)).unwrap_or(true)
    }

    /// Pauses after missing a job, for longer the longer that has gone on.
    ///
    /// An owner whose jobs end before they can be stolen pays for each request, and far more for
    /// waking a thief that has gone to sleep. So the thief asks seldom, and stays awake.
    pub(super) fn hold_off(&mut self) {
        let until = self.idle.elapsed + (self.idle.elapsed / 2).min(LONGEST_HOLD_OFF);
        self.pause();
        while self.idle.elapsed < until && !self.local.scheduler.has_shared_job() {
            self.pause();
        }
        self.last_miss = self.idle.elapsed;
    }

    pub(super) fn pause(&mut self) {
        self.ask(|| self.local.scheduler.config.backoff.pause(self.idle));
        self.idle =
            Idle::new(self.idle.rounds.saturating_add(1), clock::now().saturating_sub(self.began));
    }

    fn ask<R>(&self, policy: impl FnOnce() -> R) -> Option<R> {
        let panicked = &self.local.seat.idle_policy_panicked;
        let answer = if panicked.get() { None } else { self.local.scheduler.contain(policy) };
        panicked.set(answer.is_none());
        answer
    }
}
