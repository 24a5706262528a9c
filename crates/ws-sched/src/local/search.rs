//! A stretch of looking for any job: scan the marked queues, then spin until notified, then give up.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock;

use super::Local;
use super::steal::{Aim, Find, Look};
use crate::job::Job;
use crate::observer::Activity;
use crate::policy::{Idle, WAKE_UP, longest_spin};
use crate::queues::QueueId;

/// Each wake-up delays the waker, so beyond this the woken had better do the rest.
const WIDEST_WAKING: usize = 8;
/// Scans that miss a job before a thread leaves it to the searcher.
const MISSES_BEFORE_LEAVING: u32 = if cfg!(loom) { 0 } else { 2 };
/// Scans that find nothing before the searcher of a stream of short jobs gives up. Each change of
/// searcher costs their owner several cache misses.
const EMPTY_SCANS: u32 = if cfg!(loom) { 0 } else { 4 };
/// For this many nanoseconds a thread takes only the best work, which is long enough to force a deque.
const CHOOSINESS: u64 = 50_000;
/// Pauses between looks at the state that all threads share, while spinning.
const PAUSES_PER_CHECK: u32 = if cfg!(loom) { 1 } else { 16 };

/// How a [`Search`] ended.
pub(super) enum Outcome {
    Found(Job),
    /// The caller's condition holds.
    Interrupted,
    /// It is time to park.
    Tired,
}

/// Dropping it leaves what the thread was answerable for to another.
pub(super) struct Search<'a> {
    local: &'a Local<'a>,
    pauses: Pauses<'a>,
    /// The queue that the thread was notified of, until it has seen that unmarked.
    notified: Option<QueueId>,
    is_searcher: bool,
    /// Whether it has just been woken, so that the largest jobs may have moved on since the notification.
    is_late: bool,
}

impl<'a> Search<'a> {
    /// `earlier` are the pauses that the thread has made since its last job, if any.
    pub(super) fn begin(
        local: &'a Local<'a>,
        notified: Option<QueueId>,
        earlier: Option<Pauses<'a>>,
    ) -> Self {
        let history = &local.own.history;
        let pauses = earlier.unwrap_or_else(|| Pauses::begin(local, history.spin()));
        history.ran_dry(pauses.began);
        Self { local, pauses, notified, is_searcher: false, is_late: notified.is_some() }
    }

    pub(super) fn run(mut self, is_interrupted: impl Fn() -> bool) -> Outcome {
        let (local, mut misses, mut empty_scans) = (self.local, 0, 0);
        while !is_interrupted() {
            if let Some(nanos) = local.own.history.hold_off()
                && self.notified.is_none()
                && self.try_become_searcher()
            {
                match empty_scans {
                    0 => self.hold_off(nanos),
                    _ => self.leave_short_jobs_alone(),
                }
                if is_interrupted() {
                    break;
                }
            }
            let Continue(best) = self.best_queue() else { return Outcome::Tired };
            match self.look(best) {
                Look::Found(find) => return Outcome::Found(self.accept(find)),
                Look::Missed
                    if misses < MISSES_BEFORE_LEAVING
                        || self.try_become_searcher()
                        || best.is_some() =>
                {
                    misses += 1;
                    if self.is_searcher {
                        local.own.history.missed();
                    }
                    self.pauses.saw_job();
                    self.pauses.pause();
                    continue;
                }
                Look::Nothing if empty_scans < EMPTY_SCANS && self.watches_short_jobs() => {
                    empty_scans += 1;
                    continue;
                }
                // Either the queue is unmarked, or another thread is the searcher.
                Look::Missed | Look::Nothing => (self.notified, misses, empty_scans) = (None, 0, 0),
            }
            self.cease_to_be_searcher();
            if !self.spin(&is_interrupted) {
                return Outcome::Tired;
            }
        }
        Outcome::Interrupted
    }

    /// The queue to insist on, if any. It breaks if a preempted thread is to have the turn.
    #[inline]
    fn best_queue(&self) -> ControlFlow<(), Option<QueueId>> {
        let sleep = self.local.sleep;
        let Some(arbiter) = sleep.arbiter() else { return Continue(None) };
        // Models have no clock. Their second look is the one that may force a deque.
        let is_late = self.pauses.elapsed >= CHOOSINESS || cfg!(loom) && self.pauses.rounds > 1;
        let best = arbiter.best_queue(sleep);
        if arbiter.should_stop_searching(sleep, best, is_late) {
            return Break(());
        }
        Continue(best.filter(|_| !is_late))
    }

    fn look(&mut self, best: Option<QueueId>) -> Look {
        let local = self.local;
        let aim = Aim { may_force: self.is_searcher, best, ..Aim::ANY_BATCH };
        let mut look = Look::Nothing;
        if let Some(queue @ QueueId::Joins(_)) = self.notified
            && std::mem::take(&mut self.is_late)
            && let deepest = local.deepest_join_deque(queue)
            && deepest != queue
        {
            look = local.visit(deepest, aim);
        }
        if let Some(queue) = self.notified
            && !matches!(look, Look::Found(_))
        {
            let is_own = queue.seat() == Some(local.seat_id().index);
            look = if is_own { self.look_at_home() } else { local.visit(queue, aim) };
            if matches!(look, Look::Nothing) {
                self.notified = None;
                self.note_vain_notification();
            }
        }
        look.or_else(|| self.look_at_home()).or_else(|| local.scan(aim))
    }

    /// Whether the thread has come in vain so often that it is to be the searcher, and now is.
    fn watches_short_jobs(&mut self) -> bool {
        let holds_off_longest = self.local.own.history.holds_off_longest();
        holds_off_longest && !self.local.sleep.wants_parking() && self.try_become_searcher()
    }

    /// A stream of short jobs would otherwise pay for waking this thread again and again.
    fn note_vain_notification(&mut self) {
        let history = &self.local.own.history;
        history.notified_in_vain(clock::ticks(), longest_spin(self.local.turns.parallelism()));
        self.pauses.worthwhile = history.spin();
        self.pauses.saw_job();
    }

    /// A hook, a policy or a deque may have forked.
    fn look_at_home(&self) -> Look {
        let mut look = Look::Nothing;
        for (deque, queue) in self.local.deques() {
            deque.share();
            if !self.local.sleep.try_unmark(queue) {
                let found = |job| Look::Found(Find { job, queue, left: 1 });
                look = look.or_else(|| self.local.take_any_own().map_or(Look::Missed, found));
            }
        }
        look
    }

    fn accept(&mut self, find: Find) -> Job {
        let Local { sleep, queues, turns, .. } = self.local;
        self.cease_to_be_searcher();
        if self.notified.is_some() {
            let queue = find.queue;
            self.notified.take_if(|notified| *notified == queue);
            let left = match queue {
                QueueId::Joins(_) | QueueId::Forks(_) => find.left,
                QueueId::Shared | QueueId::Submissions | QueueId::Requests => queues.len(queue),
            };
            // The halves of a recursion double in size from the newest to the oldest.
            let is_recursion = matches!(queue, QueueId::Joins(_));
            let width = if is_recursion { (2 << left.min(8)) - 2 } else { left };
            if !(left == 0 && sleep.try_unmark(queue)) {
                sleep.notify(queue, width.clamp(1, WIDEST_WAKING));
            }
        }
        let longest_spin = longest_spin(turns.parallelism());
        self.local.own.history.found_work(clock::ticks(), find.is_from_short_deque(), longest_spin);
        find.job
    }

    fn try_become_searcher(&mut self) -> bool {
        if !self.is_searcher {
            // Pairs with the fence in `notify_all_marked`: a searcher that is seen here will see
            // every mark that this thread has.
            fence(Ordering::SeqCst);
            self.is_searcher = self.local.sleep.idle.try_become_searcher();
        }
        self.is_searcher
    }

    fn cease_to_be_searcher(&mut self) {
        if std::mem::take(&mut self.is_searcher) {
            self.notified = None;
            self.local.sleep.idle.dismiss_searcher();
            self.local.sleep.notify_all_marked();
        }
    }

    /// Leaves other threads' deques alone for a while.
    fn hold_off(&mut self, nanos: u64) {
        let queues = self.local.queues;
        let has_shared_job = || {
            [QueueId::Shared, QueueId::Submissions, QueueId::Requests]
                .into_iter()
                .any(|it| queues.is_marked(it))
        };
        // The worker's own condition reads the turns, which would cost each guest two cache misses.
        self.pauses.pause_for(nanos, has_shared_job);
    }

    /// Jobs that have all been too short can wait as they would for a pool whose workers are parked.
    fn leave_short_jobs_alone(&mut self) {
        self.hold_off(WAKE_UP);
        // That was no gap between jobs: nobody is notified while there is a searcher.
        self.local.own.history.stopped_looking();
        self.pauses.saw_job();
    }

    /// Waits for a reason to look again. Returns false if it is time to park instead.
    fn spin(&mut self, is_interrupted: impl Fn() -> bool) -> bool {
        let (sleep, seat) = (self.local.sleep, self.local.seat.id.index);
        if sleep.wants_parking() || self.pauses.should_park() {
            return false;
        }
        sleep.idle.start_spinning(seat);
        // Pairs with the fence in `notify_new_mark`: it sees us, or we see the mark.
        fence(Ordering::SeqCst);
        let mut is_tired = false;
        if sleep.idle.has_searcher() || !sleep.has_open_mark() {
            let mailbox = sleep.idle.mailbox(seat);
            for round in 1_u32.. {
                self.pauses.pause();
                // Most rounds read only what no other idle thread does.
                let is_check_due = round.is_multiple_of(PAUSES_PER_CHECK);
                if mailbox.is_notified() || is_check_due && is_interrupted() {
                    break;
                }
                is_tired = self.pauses.should_park() || is_check_due && sleep.wants_parking();
                if is_tired {
                    break;
                }
            }
        }
        self.notified = sleep.idle.stop_spinning(seat);
        !is_tired || self.notified.is_some()
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.cease_to_be_searcher();
        if let Some(queue) = self.notified {
            self.local.sleep.notify_unless_empty(queue);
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
        self.read_clock();
    }

    pub(super) fn read_clock(&mut self) {
        self.elapsed = clock::ticks().saturating_sub(self.began);
    }

    /// The last reading of the clock.
    pub(super) fn now(&self) -> u64 {
        self.began + self.elapsed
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
        let panicked = &self.local.own.idle_policy_panicked;
        let answer =
            if panicked.get() { None } else { self.local.scheduler.panics().contain(policy) };
        panicked.set(answer.is_none());
        answer
    }
}
