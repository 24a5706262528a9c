//! A worker's loop.

use std::ptr;

use ws_deque::Steal;

use super::search::IdleSpell;
use super::{Local, with_here};
use crate::job::Wanted;
use crate::pool::{Leaving, Woken};
use crate::{AbortOnUnwind, Activity, Frame, Job, Order, Scheduler};

/// However much work of its own a worker has, it takes from the shared queues once in this many
/// tasks, and tries to steal once in that many. Both are prime, so no period in a program hides one.
const SHARED_PERIOD: u64 = 31;
const STEAL_PERIOD: u64 = 251;

impl Local<'_> {
    /// Returns when the worker retires.
    pub(crate) fn run_worker(scheduler: &Scheduler, index: usize) {
        let call = |hook: &Option<Box<dyn Fn(usize) + Send + Sync>>| {
            hook.as_ref().and_then(|hook| scheduler.contain(|| hook(index)));
        };
        AbortOnUnwind::run(|| {
            let seat = scheduler.seats.seat_worker(index, scheduler);
            let local = Local::new(scheduler, &seat);
            local.attach(|| {
                call(&scheduler.config.on_thread_start);
                local.work_and_sleep();
                call(&scheduler.config.on_thread_stop);
            });
            local.leave_lanes();
            local.unlist_if_empty();
            local.set_activity(Activity::Away);
            scheduler.seats.vacate(seat);
        });
    }

    /// Attaches the calling thread for good. It must be outside every pool.
    pub(crate) fn adopt(scheduler: &'static Scheduler, index: usize) {
        let seat = &*Box::leak(scheduler.seats.seat_worker(index, scheduler));
        let local = &*Box::leak(Box::new(Local::new(scheduler, seat)));
        let frame = &*Box::leak(Box::new(Frame::root(&seat.parker)));
        with_here(|here| {
            here.frame.set(frame);
            here.newest.set(ptr::from_ref(local));
            here.current.set(ptr::from_ref(local));
        });
        scheduler.take_turn(&seat.view);
        local.offer_fast_lane();
        local.set_activity(Activity::Running);
    }

    fn leave_lanes(&self) {
        self.shelve_forks();
        self.seat.step_away();
    }

    /// Only a deque that breaks its contract still has jobs after `leave_lanes`.
    fn unlist_if_empty(&self) {
        if self.queued() == 0 {
            self.scheduler.seats.set_listed(&self.seat.view, false);
        }
    }

    fn work_and_sleep(&self) {
        let mut leaving = Leaving::Start;
        loop {
            self.leave_lanes();
            self.set_activity(Activity::Parked);
            self.unlist_if_empty();
            let woken = self.scheduler.sleep(&self.seat.view, &self.seat.parker, leaving);
            self.scheduler.seats.set_listed(&self.seat.view, true);
            if woken == Woken::ToRetire {
                return;
            }
            let counters = &self.seat.view.counters;
            let tasks_before = counters.tasks.get();
            counters.wakeups.add(1);
            leaving = self.work(woken == Woken::ToSearch);
            counters.fruitless_wakeups.add(u64::from(counters.tasks.get() == tasks_before));
        }
    }

    /// Runs jobs until there are none, or the pool has more workers than turns.
    fn work(&self, mut is_searching: bool) -> Leaving {
        let scheduler = self.scheduler;
        loop {
            if is_searching {
                let Some(job) = self.search() else { return Leaving::Search };
                scheduler.turns.end_search();
                scheduler.cover_free_turn();
                self.run_if_in_turn(job);
            }
            is_searching = loop {
                if let Some(job) = self.take_up_to_mail() {
                    self.run(job, Activity::Running);
                } else if scheduler.has_surplus() {
                    return Leaving::Task;
                } else if !self.run_next() {
                    break scheduler.turns.try_begin_search(scheduler.parallelism());
                }
            };
            if !is_searching {
                return Leaving::Task;
            }
        }
    }

    /// Runs a job that can be had without a search. Returns false if there is none.
    #[inline]
    fn run_next(&self) -> bool {
        if let Some(job) = self.take_for_fairness() {
            self.seat.forks.hand_over_awaited(self.scheduler);
            self.run_if_in_turn(job);
        } else if let Some(job) = self.take_own() {
            self.run(job, Activity::Running);
        } else if let Steal::Taken(job) = self.look_elsewhere(Wanted::Anything) {
            self.run_if_in_turn(job);
        } else {
            return false;
        }
        true
    }

    #[inline]
    fn take_for_fairness(&self) -> Option<Job> {
        let tasks = self.seat.view.counters.tasks.get() + 1;
        if tasks.is_multiple_of(STEAL_PERIOD)
            && let Steal::Taken(job) = self.sweep(Wanted::Anything)
        {
            return Some(job);
        }
        // The two shared queues take turns to come first.
        let submission = || self.scheduler.take_submission();
        match (tasks % SHARED_PERIOD, tasks / SHARED_PERIOD % 2) {
            (0, 0) => submission().or_else(|| self.take_shared(Wanted::Anything)),
            (0, _) => self.take_shared(Wanted::Anything),
            _ => None,
        }
    }

    #[inline]
    fn take_own(&self) -> Option<Job> {
        match self.scheduler.config.order {
            Order::Lifo => self.seat.forks.pop(self.scheduler),
            Order::Fifo => self.seat.forks.pop_oldest(self.scheduler),
        }
    }

    /// Mail comes after the worker's own forks, and needs no turn.
    #[inline]
    fn take_up_to_mail(&self) -> Option<Job> {
        let (mail, index) = (&self.scheduler.mail, self.worker_index());
        mail.has_any_for(index).then(|| self.take_own().or_else(|| mail.take(index)))?
    }

    /// A guest may have taken the worker's turn since it last looked, and this may be its job.
    #[inline]
    fn run_if_in_turn(&self, job: Job) {
        if job.origin().is_some() && self.scheduler.has_surplus() {
            self.scheduler.shelve(job);
        } else {
            self.run(job, Activity::Running);
        }
    }

    fn search(&self) -> Option<Job> {
        let mut spell = IdleSpell::begin(self);
        while !self.scheduler.has_surplus() && !self.scheduler.mail.has_any_for(self.worker_index())
        {
            match self.look_elsewhere(Wanted::Anything) {
                Steal::Taken(job) => return Some(job),
                Steal::Empty if self.scheduler.wants_rest() || spell.should_park() => break,
                Steal::Empty => spell.pause(),
                Steal::Retry => spell.hold_off(),
            }
        }
        None
    }
}
