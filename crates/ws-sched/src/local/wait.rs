//! Waiting for a task: help with it, then sleep and let another thread have the turn.

use std::sync::Arc;

use ws_sync::Parker;
use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use super::search::{Outcome, Pauses, Search};
use super::sweep::{Aim, Look};
use super::{Local, suspended, suspended_as};
use crate::idle::longest_spin;
use crate::job::Wanted;
use crate::places::Place;
use crate::request::Absence;
use crate::{AbortOnUnwind, Activity, Context, Frame, Job, PoolState, Request, Scheduler, TaskId};

// In nanoseconds.
/// A waiter that kept its turn for good could starve the very job that its task is blocked on.
const LONGEST_WAIT_AWAKE: u64 = 1_000_000;
/// About what it takes to give a turn to another thread.
const HAND_OVER: u64 = 25_000;
/// A waiter that slept would wake to find a displaced thread on its processor, and the kernel may let that
/// finish its time slice.
const WAIT_BESIDE_DISPLACED: u64 = 250_000;
/// Each look reads what every thread writes when it forks, so they become rare.
const LONGEST_BETWEEN_LOOKS: u64 = 4_000;

/// Something that a thread can wait for. The methods must not unwind.
pub trait Awaited {
    /// The waiter may run this task and its descendants.
    fn id(&self) -> TaskId;

    /// Whether the task descends from the waiter's current frame, as a join's or a scope's does.
    fn is_nested(&self) -> bool {
        true
    }

    /// Whether the task needs no thread of this request but those that it has, the waiter among them.
    fn is_under_way_in(&self, request: &Arc<Request>) -> bool {
        // A thread that has come back through another pool has the request's label, but makes plain jobs.
        let is_its = |it: Option<&Context<'_>>| it?.request().map(|it| Arc::ptr_eq(it, request));
        self.is_nested() && Context::with_current(is_its) == Some(true)
    }

    /// The pool that a waiter who is in none should enter, if no thread is left to do the task.
    fn pool(&self) -> Option<&Scheduler> {
        None
    }

    /// Whether the wait is over.
    fn is_done(&self) -> bool;

    /// Arranges that `parker` is unparked when the wait is over.
    fn prepare_to_park(&self, parker: &Arc<Parker>);
}

/// Runs `body`, which must not unwind, and waits. The forks that `body` leaves are run first.
#[inline]
pub fn run_then_wait<R>(body: impl FnOnce() -> R, awaited: &dyn Awaited) -> R {
    AbortOnUnwind::run(|| {
        Local::with_current(|local| match local {
            Some(local) => local.in_new_segment(|| {
                let result = body();
                local.help_until(awaited);
                result
            }),
            None => {
                let result = body();
                wait_outside(awaited);
                result
            }
        })
    })
}

#[cold]
fn wait_outside(awaited: &dyn Awaited) {
    match awaited.pool().filter(|pool| pool.park_unless_stalled(awaited, Deadline::NEVER)) {
        Some(pool) => pool.enter_erased(&mut |_| run_then_wait(|| (), awaited)),
        None => _ = park_until(awaited, Deadline::NEVER),
    }
}

/// Waits without running anything. Returns false at the deadline.
pub fn park_until(awaited: &dyn Awaited, deadline: Deadline) -> bool {
    let is_over = || awaited.is_done() || deadline.has_passed();
    if !is_over() {
        Frame::with_current(|frame| {
            awaited.prepare_to_park(frame.parker());
            suspended(Activity::Parked, || {
                while !is_over() {
                    frame.parker().park(deadline);
                }
            });
        });
    }
    awaited.is_done()
}

impl Scheduler {
    /// For a caller that has left its task to the workers. Returns true if it must become a guest
    /// after all, because no thread is left to run the pool's jobs, or the deadline has passed.
    pub fn park_unless_stalled(&self, awaited: &dyn Awaited, deadline: Deadline) -> bool {
        // There, the caller may be a worker that has to help its own pool, and other waiters help us.
        if self.config.help_with_anything {
            return false;
        }
        // No worker will come, and any other guests run only their own work.
        if self.life.state() == PoolState::Terminated {
            return !awaited.is_done();
        }
        Frame::with_current(|frame| {
            awaited.prepare_to_park(frame.parker());
            let is_over = || (awaited.is_done() || self.is_stalled()).then_some(());
            let wait = || self.outsiders.wait_for(frame.parker(), deadline, is_over);
            suspended(Activity::Parked, wait);
        });
        !awaited.is_done()
    }
}

impl Local<'_> {
    fn help_until(&self, awaited: &dyn Awaited) {
        let activity = self.activity.get();
        if self.scheduler.config.help_with_anything {
            while let Some(job) = self.any_job_until(awaited) {
                self.run(job, Activity::Helping);
            }
        } else {
            let depth = if awaited.is_nested() { Frame::with_current(Frame::depth) } else { 0 };
            let wanted = Wanted::PartOf { task: awaited.id(), depth };
            // A job that is part of the task shows that it is not done, with no look at shared state.
            while let Some(job) =
                self.pop_wanted(wanted).or_else(|| self.part_until(awaited, wanted))
            {
                self.run(job, Activity::Helping);
                self.give_way();
            }
        }
        self.set_activity(activity);
    }

    #[inline]
    fn pop_wanted(&self, wanted: Wanted) -> Option<Job> {
        let job = self.pop_fork()?;
        if wanted.admits(&job) {
            return Some(job);
        }
        // The rest of the segment is of the same family.
        self.push_fork(job);
        self.hand_over_forks();
        None
    }

    /// For a waiter that is as good as an idle worker.
    fn any_job_until(&self, awaited: &dyn Awaited) -> Option<Job> {
        let has_letter = || self.scheduler.places.inboxes.has_any_for(self.worker_index());
        let is_interrupted = || awaited.is_done() || has_letter();
        let mut duty = None;
        let job = loop {
            if awaited.is_done() {
                break None;
            }
            if let Some(job) = self.take_any_own() {
                break Some(job);
            }
            match Search::begin(self, duty.take(), true).run(is_interrupted) {
                Outcome::Found(job) => return Some(job),
                Outcome::Interrupted => {}
                Outcome::Tired => duty = self.sleep_until_called(awaited, is_interrupted),
            }
        };
        duty.into_iter().for_each(|place| self.pass_on(place));
        self.seat.habits.stopped_looking();
        job
    }

    #[cold]
    fn sleep_until_called(
        &self,
        awaited: &dyn Awaited,
        is_over: impl Fn() -> bool,
    ) -> Option<Place> {
        let (waiters, seat) = (&self.scheduler.waiters, self.seat_id().index);
        let sleep = |frame: &Frame| {
            while !is_over() && !waiters.is_called(seat) {
                self.park(awaited, frame.parker());
            }
        };
        self.as_waiter(None, false, sleep).1
    }

    /// A part of the awaited task, or `None` once that is done.
    fn part_until(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        if awaited.is_done() {
            return None;
        }
        // Another waiter may have stolen our job, only to put it in front.
        let at_hand = self.seat.joins.reclaim_front(wanted).or_else(|| self.take_posted(wanted));
        if at_hand.is_some() {
            return at_hand;
        }
        self.step_away();

        let aim = Aim { wanted, may_batch: true, may_force: true, best: None };
        let least = if self.scheduler.has_displaced() { WAIT_BESIDE_DISPLACED } else { 0 };
        let longest = self.longest_wait().max(least);
        let beside_other_work = (longest / 3).max(HAND_OVER);
        let mut pauses = Pauses::begin(self, longest);
        while !awaited.is_done() {
            if let Some(job) = self.take_from_frames_backlog(wanted) {
                return Some(job);
            }
            let has_missed = match self.sweep(aim) {
                Look::Found(find) => return Some(find.job),
                Look::Missed => true,
                Look::Nothing => false,
            };
            let has_other_use = pauses.elapsed >= beside_other_work && self.has_work_for_turn();
            pauses.worthwhile = if has_other_use { beside_other_work } else { longest };
            if pauses.elapsed > LONGEST_WAIT_AWAKE || !has_missed && pauses.should_park() {
                return self.sleep_in_wait(awaited, wanted);
            }
            pauses.pause_for((pauses.elapsed / 2).min(LONGEST_BETWEEN_LOOKS), || awaited.is_done());
        }
        None
    }

    #[inline]
    fn take_posted(&self, wanted: Wanted) -> Option<Job> {
        self.take_shared(Aim::one(wanted)).or_else(|| self.take_from_frames_backlog(wanted))
    }

    /// How long it pays to stay awake in a join. The thief may have had to be woken, and a waiter
    /// that sleeps holds up those that wait for it in turn.
    pub(super) fn longest_wait(&self) -> u64 {
        longest_spin(self.scheduler.parallelism())
    }

    /// Whether a job waits for want of a turn.
    fn has_work_for_turn(&self) -> bool {
        let scheduler @ Scheduler { places, idlers, .. } = self.scheduler;
        let is_open = |place| !places.is_drained(place) && scheduler.closed_for(place) == 0;
        !scheduler.has_displaced()
            && places.find_marked(is_open).is_some()
            && !idlers.has_listener()
            && scheduler.free_turns() == 0
    }

    /// Sleeps until the wait is over, or a wanted job turns up that no other thread will run.
    #[cold]
    fn sleep_in_wait(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        let (scheduler, seat) = (self.scheduler, self.seat_id().index);
        let mut has_stood_in = false;
        self.empty_foreign_lanes(wanted);
        // Its team then stays full, so only it can come for a new part.
        let dozes =
            self.limit().is_some() && self.request().is_some_and(|it| awaited.is_under_way_in(&it));
        let (job, call) = self.as_waiter(wanted.task(), dozes, |frame| {
            // Pairs with the fences in `go_short_handed` and `call_to_new_mark`: they see us, or we see
            // the shortage or the mark.
            fence(Ordering::SeqCst);
            let mut must_look = scheduler.is_short_handed() || dozes;
            while !awaited.is_done() {
                if let Some(job) = self.take_posted(wanted) {
                    return Some(job);
                }
                if !must_look && !scheduler.waiters.is_called(seat) {
                    self.park(awaited, frame.parker());
                    continue;
                }
                // Its lock orders this against each call, which shows the job or comes afterwards.
                // SAFETY: `as_waiter` removes it, inside this frame.
                unsafe { scheduler.waiters.add(seat, frame, wanted.task()) };
                has_stood_in = true;
                match self.sweep(Aim { may_force: true, ..Aim::one(wanted) }) {
                    Look::Found(find) => return Some(find.job),
                    Look::Missed => must_look = true,
                    Look::Nothing => must_look = false,
                }
                if must_look {
                    Pauses::begin(self, 0).pause_for(LONGEST_BETWEEN_LOOKS, || awaited.is_done());
                    self.set_activity(Activity::Parked);
                }
            }
            None
        });
        // Others who wait for the same task were passed over for this thread.
        if job.is_some() && (has_stood_in || call.is_some()) {
            scheduler.call_stand_ins_to_all();
        }
        job
    }

    /// Runs `wait` with the thread's turn given back. Also returns a call that was not taken.
    fn as_waiter<R>(
        &self,
        task: Option<TaskId>,
        dozes: bool,
        wait: impl FnOnce(&Frame) -> R,
    ) -> (R, Option<Place>) {
        let (waiters, seat) = (&self.scheduler.waiters, self.seat_id().index);
        Frame::with_current(|frame| {
            // SAFETY: nothing here unwinds, so it is removed below, inside the frame.
            unsafe { waiters.add(seat, frame, task) };
            let absence = if dozes { Absence::Dozing } else { Absence::Stranded };
            let result = suspended_as(absence, Activity::Parked, || wait(frame));
            let call = waiters.remove(seat);
            if self.is_suspended() {
                self.scheduler.note_waiter_at_rest();
            }
            (result, call.map(Place::numbered))
        })
    }

    /// It prepares each time, since a user's deque may have dropped one of a scope's jobs here.
    fn park(&self, awaited: &dyn Awaited, parker: &Arc<Parker>) {
        awaited.prepare_to_park(parker);
        if !awaited.is_done() {
            self.seat.view.counters.parks.add(1);
            self.scheduler.park_waiter(parker);
        }
    }
}
