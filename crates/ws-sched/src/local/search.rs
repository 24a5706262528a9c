//! A stretch of looking for any job: sweep, then listen for a call, then give up.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock;

use super::Local;
use super::sweep::{Aim, Find, Look};
use crate::idle::{WAKE_UP, longest_spin};
use crate::places::Place;
use crate::policy::Idle;
use crate::request::Rank;
use crate::{Activity, Job};

/// Each wake-up delays the waker, so beyond this the woken had better do the rest.
const WIDEST_WAKING: usize = 8;
/// Sweeps that miss a job before a thread leaves it to the lookout.
const MISSES_BEFORE_LEAVING: u32 = if cfg!(loom) { 0 } else { 2 };
/// Sweeps that find nothing before the lookout of a stream of short jobs gives up. Each change of
/// lookout costs their owner several cache misses.
const EMPTY_SWEEPS: u32 = if cfg!(loom) { 0 } else { 4 };
/// For this many nanoseconds a thread takes only the best work, which is long enough to force a lane.
const CHOOSINESS: u64 = 50_000;
/// Pauses between looks at the state that all threads share, while listening.
const PAUSES_PER_CHECK: u32 = if cfg!(loom) { 1 } else { 16 };

/// How a [`Search`] ended.
pub(super) enum Outcome {
    Found(Job),
    /// The caller's condition holds.
    Interrupted,
    /// It is time to sleep.
    Tired,
}

/// Dropping it leaves what the thread was answerable for to another.
pub(super) struct Search<'a> {
    local: &'a Local<'a>,
    pauses: Pauses<'a>,
    /// The place that the thread was called to, until it has seen that unmarked.
    duty: Option<Place>,
    is_lookout: bool,
    /// Whether the thread is in a join, whose end must not be noticed late.
    is_waiting: bool,
    /// Whether it has just been woken, so that the largest jobs may have moved on since the call.
    is_late: bool,
}

impl<'a> Search<'a> {
    pub(super) fn begin(local: &'a Local<'a>, duty: Option<Place>, is_waiting: bool) -> Self {
        let habits = &local.seat.habits;
        let pauses =
            Pauses::begin(local, if is_waiting { local.longest_wait() } else { habits.spin() });
        habits.ran_dry(pauses.began);
        Self { local, pauses, duty, is_lookout: false, is_waiting, is_late: duty.is_some() }
    }

    pub(super) fn run(mut self, is_interrupted: impl Fn() -> bool) -> Outcome {
        let (local, mut misses, mut empty_sweeps) = (self.local, 0, 0);
        while !is_interrupted() {
            if let Some(nanos) = local.seat.habits.hold_off()
                && self.duty.is_none()
                && self.try_become_lookout()
            {
                match empty_sweeps {
                    0 => self.hold_off(nanos, &is_interrupted),
                    _ => self.leave_short_jobs_alone(&is_interrupted),
                }
                if is_interrupted() {
                    break;
                }
            }
            let Continue(best) = self.best_rank() else { return Outcome::Tired };
            match self.look(best) {
                Look::Found(find) => return Outcome::Found(self.accept(find)),
                Look::Missed
                    if misses < MISSES_BEFORE_LEAVING
                        || self.try_become_lookout()
                        || best.is_some() =>
                {
                    misses += 1;
                    if self.is_lookout {
                        local.seat.habits.missed();
                    }
                    self.pauses.saw_job();
                    self.pauses.pause();
                    continue;
                }
                Look::Nothing if empty_sweeps < EMPTY_SWEEPS && self.watches_short_jobs() => {
                    empty_sweeps += 1;
                    continue;
                }
                // Either the place is unmarked, or another thread is the lookout.
                Look::Missed | Look::Nothing => (self.duty, misses, empty_sweeps) = (None, 0, 0),
            }
            self.cease_to_be_lookout();
            if !self.listen(&is_interrupted) {
                return Outcome::Tired;
            }
        }
        Outcome::Interrupted
    }

    /// The rank of the work to insist on, if any. It breaks if a displaced thread is to have the turn.
    #[inline]
    fn best_rank(&self) -> ControlFlow<(), Option<Rank>> {
        let scheduler = self.local.scheduler;
        if !scheduler.has_requests() {
            return Continue(None);
        }
        // Models have no clock. Their second look is the one that may force a lane.
        let is_choosy = self.pauses.elapsed < CHOOSINESS && !(cfg!(loom) && self.pauses.rounds > 1);
        let best = scheduler.best_place();
        if let Some((seat, rank)) = scheduler.best_displaced() {
            // As a rule the thread lies down first, since the one that it wakes may preempt it.
            if !best.is_some_and(|best| scheduler.comes_before(best, (seat, rank))) {
                return Break(());
            } else if !is_choosy {
                // Its turn would only be sent back to the place that it cannot get a job from.
                scheduler.restore(seat);
                return Break(());
            }
        }
        Continue(best.filter(|_| is_choosy).map(|(_, rank)| rank))
    }

    fn look(&mut self, best: Option<Rank>) -> Look {
        let local = self.local;
        let aim = Aim { may_force: self.is_lookout, best, ..Aim::ANY_BATCH };
        let mut look = Look::Nothing;
        if let Some(place @ Place::Joins(_)) = self.duty
            && std::mem::take(&mut self.is_late)
            && let deepest = local.deepest_join_lane(place)
            && deepest != place
        {
            look = local.visit(deepest, aim);
        }
        if let Some(place) = self.duty
            && !matches!(look, Look::Found(_))
        {
            let is_own = place.seat() == Some(local.seat_id().index);
            look = if is_own { self.look_at_home() } else { local.visit(place, aim) };
            if matches!(look, Look::Nothing) {
                self.duty = None;
                self.note_vain_call();
            }
        }
        look.or_else(|| self.look_at_home()).or_else(|| local.sweep(aim))
    }

    /// Whether the thread has come in vain so often that it is to be the lookout, and now is.
    fn watches_short_jobs(&mut self) -> bool {
        let is_settled = self.local.seat.habits.holds_off_longest();
        is_settled
            && !self.is_waiting
            && !self.local.scheduler.wants_rest()
            && self.try_become_lookout()
    }

    /// A stream of short jobs would otherwise pay for waking this thread again and again.
    fn note_vain_call(&mut self) {
        let habits = &self.local.seat.habits;
        if self.is_waiting {
            return habits.missed();
        }
        habits.called_in_vain(clock::ticks(), longest_spin(self.local.scheduler.parallelism()));
        self.pauses.worthwhile = habits.spin();
        self.pauses.saw_job();
    }

    /// A hook, a policy or a deque may have forked.
    fn look_at_home(&self) -> Look {
        let mut look = Look::Nothing;
        for (lane, place) in self.local.lanes() {
            lane.share();
            if !self.local.scheduler.settle(place) {
                let found = |job| Look::Found(Find { job, place, left: 1 });
                look = look.or_else(|| self.local.take_any_own().map_or(Look::Missed, found));
            }
        }
        look
    }

    fn accept(&mut self, find: Find) -> Job {
        let scheduler = self.local.scheduler;
        self.cease_to_be_lookout();
        if self.duty.is_some() {
            let place = find.place;
            self.duty.take_if(|duty| *duty == place);
            let left = match place {
                Place::Joins(_) | Place::Forks(_) => find.left,
                Place::Shared | Place::Submissions | Place::Requests => scheduler.places.len(place),
            };
            // The halves of a recursion double in size from the newest to the oldest.
            let is_recursion = matches!(place, Place::Joins(_));
            let width = if is_recursion { (2 << left.min(8)) - 2 } else { left };
            if !(left == 0 && scheduler.settle(place)) {
                scheduler.call(place, width.clamp(1, WIDEST_WAKING));
            }
        }
        let longest_spin = longest_spin(scheduler.parallelism());
        self.local.seat.habits.found_work(clock::ticks(), find.is_from_scant_lane(), longest_spin);
        find.job
    }

    fn try_become_lookout(&mut self) -> bool {
        if !self.is_lookout {
            // Pairs with the fence in `call_to_all_marked`: a lookout that is seen here will see
            // every mark that this thread has.
            fence(Ordering::SeqCst);
            self.is_lookout = self.local.scheduler.idlers.try_become_lookout();
        }
        self.is_lookout
    }

    fn cease_to_be_lookout(&mut self) {
        if std::mem::take(&mut self.is_lookout) {
            self.duty = None;
            self.local.scheduler.idlers.dismiss_lookout();
            self.local.scheduler.call_to_all_marked();
        }
    }

    /// Leaves other threads' lanes alone for a while.
    fn hold_off(&mut self, nanos: u64, is_interrupted: impl Fn() -> bool) {
        let places = &self.local.scheduler.places;
        let has_shared_job = || {
            [Place::Shared, Place::Submissions, Place::Requests]
                .into_iter()
                .any(|it| places.is_marked(it))
        };
        // A worker's condition reads the turns, which would cost each guest two cache misses.
        let is_waiting = self.is_waiting;
        self.pauses.pause_for(nanos, || has_shared_job() || is_waiting && is_interrupted());
    }

    /// Jobs that have all been too short can wait as they would for a sleeping pool.
    fn leave_short_jobs_alone(&mut self, is_interrupted: impl Fn() -> bool) {
        self.hold_off(WAKE_UP, is_interrupted);
        // That was no gap between jobs: nobody calls while there is a lookout.
        self.local.seat.habits.stopped_looking();
        self.pauses.saw_job();
    }

    /// Waits for a reason to look again. Returns false if it is time to sleep instead.
    fn listen(&mut self, is_interrupted: impl Fn() -> bool) -> bool {
        let Local { scheduler, bell, .. } = self.local;
        let seat = self.local.seat_id().index;
        if scheduler.wants_rest() || self.pauses.should_park() {
            return false;
        }

        scheduler.idlers.listen(seat);
        // Pairs with the fence in `call_to_new_mark`: it sees us, or we see the mark.
        fence(Ordering::SeqCst);
        let mut is_tired = false;
        if scheduler.idlers.has_lookout() || !scheduler.has_open_mark() {
            for round in 1_u32.. {
                self.pauses.pause();
                // Most rounds read only what no other idle thread does.
                let is_check_due = round.is_multiple_of(PAUSES_PER_CHECK) || self.is_waiting;
                if bell.has_rung() || is_check_due && is_interrupted() {
                    break;
                }
                is_tired = self.pauses.should_park() || is_check_due && scheduler.wants_rest();
                if is_tired {
                    break;
                }
            }
        }
        self.duty = scheduler.idlers.stop_listening(seat).map(Place::numbered);

        !is_tired || self.duty.is_some()
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.cease_to_be_lookout();
        if let Some(place) = self.duty {
            self.local.pass_on(place);
        }
    }
}

impl Local<'_> {
    /// For a thread that was called to a place, and has something else to do.
    pub(super) fn pass_on(&self, place: Place) {
        if !self.scheduler.settle(place) {
            self.scheduler.call(place, 1);
        }
    }
}

/// The pauses between a run of fruitless looks, as the pool's policies want them.
pub(super) struct Pauses<'a> {
    local: &'a Local<'a>,
    began: u64,
    rounds: u32,
    pub(super) elapsed: u64,
    /// How far into the run the thread last saw a job.
    last_sighting: u64,
    pub(super) worthwhile: u64,
}

impl<'a> Pauses<'a> {
    pub(super) fn begin(local: &'a Local<'a>, worthwhile: u64) -> Self {
        local.set_activity(Activity::Searching);
        Self { local, began: clock::ticks(), rounds: 0, elapsed: 0, last_sighting: 0, worthwhile }
    }

    fn idle(&self, elapsed: u64) -> Idle {
        let mut idle = Idle::new(self.rounds, Duration::from_nanos(elapsed));
        idle.worthwhile = Duration::from_nanos(self.worthwhile);
        idle
    }

    fn saw_job(&mut self) {
        self.last_sighting = self.elapsed;
    }

    pub(super) fn should_park(&self) -> bool {
        let idle = self.idle(self.elapsed.saturating_sub(self.last_sighting));
        self.ask(|| self.local.scheduler.config.parking.should_park(idle)).unwrap_or(true)
    }

    pub(super) fn pause(&mut self) {
        self.ask(|| self.local.scheduler.config.backoff.pause(self.idle(self.elapsed)));
        self.rounds = self.rounds.saturating_add(1);
        self.elapsed = clock::ticks().saturating_sub(self.began);
    }

    /// Pauses at least once, and then until `nanos` have passed or `is_over`.
    pub(super) fn pause_for(&mut self, nanos: u64, is_over: impl Fn() -> bool) {
        let until = self.elapsed + nanos;
        self.pause();
        // Models have no clock.
        while self.elapsed < until && !is_over() && !cfg!(loom) {
            self.pause();
        }
    }

    fn ask<R>(&self, policy: impl FnOnce() -> R) -> Option<R> {
        let panicked = &self.local.seat.idle_policy_panicked;
        let answer = if panicked.get() { None } else { self.local.scheduler.contain(policy) };
        panicked.set(answer.is_none());
        answer
    }
}
