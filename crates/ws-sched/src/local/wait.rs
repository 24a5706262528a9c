//! Waiting for a task: help with it, then sleep and let another thread have the turn.

use std::sync::Arc;
use std::time::Duration;

use ws_deque::{Steal, Watch};
use ws_sync::Parker;
use ws_sync::clock::Deadline;

use super::search::IdleSpell;
use super::{Local, suspended};
use crate::job::Wanted;
use crate::{AbortOnUnwind, Activity, Frame, Job, Scheduler, TaskId};

/// A waiter that kept its turn for good could starve the very job that its task is blocked on.
const LONGEST_SPIN: Duration = Duration::from_millis(1);

/// Something that a thread can wait for. The methods must not unwind.
pub trait Awaited {
    /// The waiter may run this task and its descendants.
    fn id(&self) -> TaskId;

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
            Some(local) => local.seat.forks.in_new_segment(local.scheduler, || {
                let result = body();
                local.help_until(awaited);
                result
            }),
            None => {
                let result = body();
                park_until(awaited, Deadline::NEVER);
                result
            }
        })
    })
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
    /// after all, because no thread is left to run the pool's jobs.
    pub fn park_unless_stalled(&self, awaited: &dyn Awaited) -> bool {
        // There, the caller may be a worker that has to help its own pool, and other waiters help us.
        if self.config.help_with_anything {
            return false;
        }
        Frame::with_current(|frame| {
            awaited.prepare_to_park(frame.parker());
            let park = || {
                while !awaited.is_done() && !self.is_stalled() {
                    frame.parker().park(Deadline::NEVER);
                }
            };
            self.as_waiter(frame.parker(), None, || suspended(Activity::Parked, park));
        });
        !awaited.is_done()
    }
}

impl Local<'_> {
    fn help_until(&self, awaited: &dyn Awaited) {
        let activity = self.activity.get();
        let helps_with_anything = self.scheduler.config.help_with_anything;
        let wanted =
            if helps_with_anything { Wanted::Anything } else { Wanted::PartOf(awaited.id()) };
        while let Some(job) = self.next_to_help_with(awaited, wanted) {
            self.run(job, Activity::Helping);
        }
        self.set_activity(activity);
    }

    #[inline]
    fn next_to_help_with(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        // A job that is part of the task shows that it is not done, without a look at shared state.
        let own = match wanted {
            Wanted::Anything if awaited.is_done() => return None,
            Wanted::Anything => self.take_any_own(),
            Wanted::PartOf(_) => self.pop_wanted(wanted),
        };
        own.or_else(|| self.search_or_park(awaited, wanted))
    }

    #[inline]
    fn pop_wanted(&self, wanted: Wanted) -> Option<Job> {
        let job = self.seat.forks.pop(self.scheduler)?;
        if wanted.admits(&job) {
            return Some(job);
        }
        // The rest of the segment is of the same family.
        self.push_fork(job);
        self.shelve_forks();
        None
    }

    fn search_or_park(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        if awaited.is_done() {
            return None;
        }
        // Another waiter may have stolen our job, only to put it in front.
        if let Some(job) = self.seat.joins.view.reclaim_front(wanted) {
            return Some(job);
        }
        let mut spell = IdleSpell::begin(self);
        while !awaited.is_done() {
            match self.look_elsewhere(wanted) {
                Steal::Taken(job) => return Some(job),
                Steal::Empty if spell.should_park() => return self.park_in_join(awaited, wanted),
                _ if spell.idle.elapsed > LONGEST_SPIN => {
                    return self.park_in_join(awaited, wanted);
                }
                Steal::Empty | Steal::Retry => spell.pause(),
            }
        }
        None
    }

    /// Sleeps until the wait is over, or a wanted job turns up that no other thread will run.
    #[cold]
    fn park_in_join(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        let park = |parker: &Parker| {
            while !awaited.is_done() {
                match self.look_before_parking(wanted) {
                    Steal::Taken(job) => return Some(job),
                    Steal::Retry => ws_sync::spin_loop(),
                    Steal::Empty => {
                        self.seat.view.counters.parks.add(1);
                        parker.park(Deadline::NEVER);
                    }
                }
            }
            None
        };
        Frame::with_current(|frame| {
            let parker = frame.parker();
            awaited.prepare_to_park(parker);
            self.scheduler.as_waiter(parker, Some(awaited.id()), || {
                suspended(Activity::Parked, || park(parker))
            })
        })
    }

    /// `Empty` means that the waiter will be woken for any job that needs it.
    fn look_before_parking(&self, wanted: Wanted) -> Steal<Job> {
        let scheduler = self.scheduler;
        let mail = scheduler.mail.take(self.worker_index().filter(|_| wanted == Wanted::Anything));
        if let Some(job) = mail.or_else(|| self.take_shared(wanted)) {
            return Steal::Taken(job);
        }
        if !scheduler.is_short_handed() {
            return Steal::Empty;
        }
        // No worker will search, so this thread stands in, and must see to its own wake-up.
        let own = &self.seat.view.lanes;
        let is_own = |lane: *const _| own.iter().any(|own| std::ptr::eq(&**own, lane));
        match scheduler.watch_lanes(|lane| {
            if is_own(lane) { Watch::Quiet } else { lane.watch_for(wanted, scheduler) }
        }) {
            Watch::Unsure(ticket) if scheduler.redeem(ticket) => Steal::Retry,
            Watch::Quiet | Watch::Unsure(_) => Steal::Empty,
            Watch::Work => match self.sweep(wanted) {
                Steal::Empty => Steal::Retry,
                outcome => outcome,
            },
        }
    }
}
