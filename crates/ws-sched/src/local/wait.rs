//! Waiting for a task: help with it, then park and let another thread have the turn.

use std::sync::Arc;

use ws_sync::Parker;
use ws_sync::clock::Deadline;

use super::Local;
use super::search::Pauses;
use super::steal::{Aim, Look};
use super::suspend::{Suspension, suspend, suspended};
use super::waiter::Turn;
use crate::job::{Frame, Job, RequestRef, TaskId, Wanted};
use crate::observer::Activity;
use crate::policy::longest_spin;
use crate::scheduler::Scheduler;
use crate::util::AbortOnUnwind;

// In nanoseconds.

/// A waiter that kept spinning for good could starve the very job that its task is blocked on.
const LONGEST_WAIT_AWAKE: u64 = 1_000_000;
/// About what it takes to give a turn to another thread.
const HAND_OVER: u64 = 25_000;
/// A waiter that parked would wake to find a preempted thread on its processor, and the kernel may let that
/// finish its time slice.
const WAIT_BESIDE_PREEMPTED: u64 = 250_000;
/// Each look reads what every thread writes when it forks, so they become rare.
pub(super) const LONGEST_BETWEEN_LOOKS: u64 = 4_000;

/// Something that a thread can wait for. The methods must not unwind.
pub trait Awaited {
    /// The waiter may run this task and its descendants.
    fn id(&self) -> TaskId;

    /// Whether the task descends from the waiter's current frame, as a join's or a scope's does.
    fn is_nested(&self) -> bool {
        true
    }

    /// Whether the task needs no thread of this request but those that it has, the waiter among them.
    fn is_under_way_in(&self, request: &RequestRef) -> bool {
        // A thread that has come back through another pool still works for the request, but makes plain jobs.
        let is_its = |frame: &Frame| frame.request().is_some_and(|it| Arc::ptr_eq(it, request));
        self.is_nested() && Frame::with_current(is_its)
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
    // Recursion passes through here, and each closure around `body` would cost a debug build stack.
    let guard = AbortOnUnwind;
    let outer = Local::with_current(|local| local.map(Local::open_segment));
    let result = body();
    Local::with_current(|local| match (local, outer) {
        (Some(local), Some(outer)) => {
            local.help_until(awaited);
            local.close_segment(outer);
        }
        _ => wait_outside(awaited),
    });
    std::mem::forget(guard);
    result
}

#[cold]
fn wait_outside(awaited: &dyn Awaited) {
    match awaited.pool().filter(|pool| pool.park_unless_stalled(awaited, Deadline::NEVER)) {
        Some(pool) => pool.enter_erased(&mut |_| run_then_wait(|| (), awaited)),
        None => _ = park_until(awaited, Deadline::NEVER),
    }
}

/// For a worker that waits in another pool, or for one. The task that it waits for may have sent it a job.
#[cold]
fn serve_home_inbox() {
    Local::with_all(|all| {
        let Some(home) = all.last() else { return };
        while let Some(job) = home.queues.inboxes.take(home.worker_index()) {
            let activity = home.activity.get();
            home.as_current(|| home.run(job, Activity::Helping));
            home.set_activity(activity);
        }
    });
}

/// Waits without running anything. Returns false at the deadline.
pub fn park_until(awaited: &dyn Awaited, deadline: Deadline) -> bool {
    let is_over = || awaited.is_done() || deadline.has_passed();
    let park = |local: Option<&Local<'_>>, parker: &Parker| {
        let mut check = local.and_then(Local::plan_stall_check);
        while !is_over() {
            parker.park(check.map_or(deadline, |check| deadline.min(check.due)));
            check = local.and_then(|local| local.check_for_stall(check));
        }
    };
    if !is_over() {
        Frame::with_current(|frame| {
            awaited.prepare_to_park(frame.parker());
            suspended(Activity::Parked, || {
                Local::with_current(|local| park(local, frame.parker()))
            });
        });
    }
    awaited.is_done()
}

impl Scheduler {
    /// For a caller that has left its task to the workers. Returns true if it must become a guest
    /// after all, because no thread is left to run the pool's jobs, or the deadline has passed.
    pub fn park_unless_stalled(&self, awaited: &dyn Awaited, deadline: Deadline) -> bool {
        // After termination no worker will come, and any other guests run only their own work.
        if !self.lifecycle.has_terminated() {
            Frame::with_current(|frame| {
                awaited.prepare_to_park(frame.parker());
                let is_over = &mut || {
                    serve_home_inbox();
                    awaited.is_done() || self.sleep.is_stalled()
                };
                let mut wait =
                    || _ = self.sleep.on_stall.wait_until(frame.parker(), deadline, is_over);
                suspend(Suspension::Elsewhere, &mut wait);
            });
        }
        !awaited.is_done()
    }
}

impl Local<'_> {
    fn help_until(&self, awaited: &dyn Awaited) {
        let activity = self.activity.get();
        let depth = if awaited.is_nested() { Frame::with_current(Frame::depth) } else { 0 };
        let wanted = Wanted::PartOf { task: awaited.id(), depth };
        // A job that is part of the task shows that it is not done, with no look at shared state.
        while let Some(job) =
            self.pop_wanted(awaited, wanted).or_else(|| self.find_part(awaited, wanted))
        {
            self.run(job, Activity::Helping);
            self.give_way();
        }
        self.set_activity(activity);
        self.reclaim_index();
    }

    /// A part of the awaited task, or `None` once that is done.
    fn find_part(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        if awaited.is_done() {
            return None;
        }
        if self.sleep.has_lenders() && !self.is_suspended() && self.sleep.repay_lender() {
            return self.park_in_join(awaited, wanted, Turn::Lent);
        }
        // Another waiter may have stolen our job, only to put it in front.
        let at_hand = self.own.joins.reclaim_front(wanted).or_else(|| self.take_posted(wanted));
        if at_hand.is_some() {
            return at_hand;
        }
        self.share_deques();
        let aim = Aim { wanted, may_batch: true, may_force: true, best: None };
        let has_preempted = || self.sleep.arbiter_of_preempted().is_some();
        // The thief may have had to be woken, and a waiter that parks holds up those that wait for it.
        let least = if has_preempted() { WAIT_BESIDE_PREEMPTED } else { 0 };
        let longest = longest_spin(self.turns.parallelism()).max(least);
        let beside_other_work = (longest / 3).max(HAND_OVER);
        let mut pauses = Pauses::begin(self, longest);
        while !awaited.is_done() {
            if let Some(job) = self.take_from_frames_request(wanted) {
                return Some(job);
            }
            let has_missed = match self.scan(aim) {
                Look::Found(find) => return Some(find.job),
                Look::Missed => true,
                Look::Nothing => false,
            };
            let has_other_use =
                pauses.elapsed >= beside_other_work && !has_preempted() && self.has_work_for_turn();
            pauses.worthwhile = if has_other_use { beside_other_work } else { longest };
            if pauses.elapsed > LONGEST_WAIT_AWAKE || !has_missed && pauses.should_park() {
                return self.park_in_join(awaited, wanted, self.turn_while_parked(awaited));
            }
            pauses.pause_for((pauses.elapsed / 2).min(LONGEST_BETWEEN_LOOKS), || awaited.is_done());
        }
        None
    }

    /// A wanted job that is in no deque, or one that only this worker may run.
    #[inline]
    pub(super) fn take_posted(&self, wanted: Wanted) -> Option<Job> {
        if !self.older.is_null() {
            serve_home_inbox();
        }
        (self.queues.shared.take(wanted))
            .or_else(|| self.take_from_frames_request(wanted))
            .or_else(|| self.queues.inboxes.take(self.worker_index()))
    }

    /// Whether a job waits for want of a turn.
    fn has_work_for_turn(&self) -> bool {
        let is_open = |queue| !self.queues.is_empty(queue) && self.sleep.reserved_for(queue) == 0;
        self.queues.find_marked(is_open).is_some()
            && !self.sleep.idle.has_spinner()
            && self.turns.free() == 0
    }
}
