//! A worker's loop.

use std::ptr;
use std::sync::Arc;

use super::Local;
use super::search::{Outcome, Search};
use super::sweep::{Aim, Look};
use crate::here::with_here;
use crate::places::Place;
use crate::request::Rank;
use crate::scheduler::Woken;
use crate::{AbortOnUnwind, Activity, Frame, Job, Order, Receipt, Request, Scheduler};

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
            let seat = scheduler.places.seats.seat_worker(index, &scheduler.config);
            let local = Local::new(scheduler, &seat);
            local.attach(|| {
                call(&scheduler.config.on_thread_start);
                local.work_and_sleep();
                call(&scheduler.config.on_thread_stop);
            });
            local.leave();
            drop(local);
            scheduler.places.seats.vacate(seat);
        });
    }

    /// Attaches the calling thread for good. It must be outside every pool.
    pub(crate) fn adopt(scheduler: &'static Scheduler, index: usize) {
        let seat = &*Box::leak(scheduler.places.seats.seat_worker(index, &scheduler.config));
        let local = &*Box::leak(Box::new(Local::new(scheduler, seat)));
        let frame = &*Box::leak(Box::new(Frame::root(&local.bell.parker)));
        with_here(|here| {
            here.frame.set(frame);
            here.newest.set(ptr::from_ref(local).cast());
            here.current.set(ptr::from_ref(local).cast());
        });
        local.offer_fast_lane();
        local.set_activity(Activity::Running);
        scheduler.arrive_awake(&seat.view);
    }

    fn work_and_sleep(&self) {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        self.step_away();
        if scheduler.places.inboxes.has_any_for(self.worker_index()) {
            // As a sleeper it could be given a second job, which would have to wait for the first.
            scheduler.arrive_awake(view);
            self.tell_policy_of_arrival();
            self.work(None);
        } else {
            scheduler.arrive_asleep(view);
        }
        loop {
            self.set_activity(Activity::Parked);
            self.set_seeking(true);
            let duty = match scheduler.sleep(view) {
                Woken::Called(place) => Some(place),
                Woken::ForInbox => None,
                Woken::ToRetire => return,
            };
            let tasks_before = view.counters.tasks.get();
            view.counters.wakeups.add(1);
            self.seat.habits.slept();
            self.tell_policy_of_arrival();
            self.work(duty);
            view.counters
                .fruitless_wakeups
                .add(u64::from(view.counters.tasks.get() == tasks_before));
        }
    }

    /// Runs jobs until there are none, or the pool has more workers than turns. Then it lies down.
    fn work(&self, mut duty: Option<Place>) {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        let has_letter = || scheduler.places.inboxes.has_any_for(self.worker_index());
        let is_interrupted = || has_letter() || scheduler.has_surplus();
        let mut receipt = None;
        loop {
            let has_requests = scheduler.has_requests();
            let is_outranked = has_requests && self.reconsiders();
            let at_hand = if has_letter() {
                // These come after the worker's own forks, and need no turn.
                self.next_fork().or_else(|| scheduler.places.inboxes.take(self.worker_index()))
            } else if duty.is_some() || is_outranked || scheduler.has_surplus() {
                None
            } else if has_requests {
                self.next_among_requests(&mut receipt)
            } else {
                self.next_at_hand(&mut receipt)
            };
            if let Some(job) = at_hand {
                duty.take().into_iter().for_each(|place| self.pass_on(place));
                self.run_keeping_receipt(job, &mut receipt);
                continue;
            }
            receipt = None;
            if scheduler.has_surplus() {
                // From the shared queue their waiters can run them, with no turn free.
                self.hand_over_forks();
                self.cease_serving();
                self.step_away();
                if scheduler.step_down(view) {
                    return duty.into_iter().for_each(|place| self.pass_on(place));
                }
                continue;
            }
            self.leave_team();
            self.set_seeking(true);
            match Search::begin(self, duty.take(), false).run(is_interrupted) {
                Outcome::Found(job) => {
                    if let Some(job) = self.if_in_turn(job) {
                        self.run_keeping_receipt(job, &mut receipt);
                    }
                }
                Outcome::Interrupted => {}
                Outcome::Tired => {
                    self.cease_serving();
                    self.seat.joins.recheck_barrier();
                    return scheduler.lie_down(view);
                }
            }
        }
    }

    /// Whether a job that has ended may go on with a task that it made ready. That is so if the worker's
    /// loop would take the task next, were it queued. It then counts as started.
    #[inline]
    pub fn starts_successor(&self, request: Option<&Arc<Request>>) -> bool {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        let tasks = view.counters.tasks.get() + 1;
        let is_fair = !(tasks.is_multiple_of(SHARED_PERIOD) && self.may_have_shared_job()
            || tasks.is_multiple_of(STEAL_PERIOD) && scheduler.places.has_marked());
        scheduler.reclaim_lent_turn(view);
        // Every other loop runs its jobs as help.
        let is_next = self.activity.get() == Activity::Running
            && is_fair
            && self.serves(request)
            && !self.is_asked()
            && (scheduler.config.order == Order::Lifo || self.queued() == 0)
            && !scheduler.has_surplus()
            && !scheduler.places.inboxes.has_any_for(self.worker_index());
        view.counters.tasks.add(u64::from(is_next));
        is_next
    }

    #[inline(always)]
    fn run_keeping_receipt(&self, job: Job, receipt: &mut Option<Receipt>) {
        let earlier = receipt.take().filter(|receipt| receipt.is_for_family_of(&job));
        let job = if self.scheduler.has_requests() { self.take_on(job) } else { Some(job) };
        *receipt = job.and_then(|job| self.run_served(job, Activity::Running));
        if let Some((receipt, earlier)) = receipt.as_mut().zip(earlier) {
            receipt.absorb(earlier);
        }
    }

    /// A job that can be had without a search. Looking elsewhere can run users' code, which the
    /// `receipt` must not wait for.
    #[inline]
    fn next_at_hand(&self, receipt: &mut Option<Receipt>) -> Option<Job> {
        let tasks = self.seat.view.counters.tasks.get() + 1;
        if tasks.is_multiple_of(SHARED_PERIOD) || tasks.is_multiple_of(STEAL_PERIOD) {
            *receipt = None;
            if let Some(job) = self.take_for_fairness(tasks, None) {
                return self.if_in_turn(job);
            }
        }
        self.next_fork().or_else(|| {
            *receipt = None;
            self.if_in_turn(self.take_marked_shared()?)
        })
    }

    /// As [`next_at_hand`](Self::next_at_hand), but only the worker's own request is at hand. For any
    /// other job it must compare ranks.
    #[inline(never)]
    fn next_among_requests(&self, receipt: &mut Option<Receipt>) -> Option<Job> {
        let (scheduler, view) = (self.scheduler, &*self.seat.view);
        let tasks = view.counters.tasks.get() + 1;
        if tasks.is_multiple_of(SHARED_PERIOD) || tasks.is_multiple_of(STEAL_PERIOD) {
            *receipt = None;
            let job = match self.served() {
                0 => self.take_for_fairness(tasks, Some(scheduler.rank_in(view))),
                _ => self.take_from_own_backlog(),
            };
            if let Some(job) = job {
                return self.if_in_turn(job);
            }
        }
        self.next_fork().or_else(|| {
            *receipt = None;
            self.if_in_turn(self.take_from_own_backlog()?)
        })
    }

    #[inline]
    fn may_have_shared_job(&self) -> bool {
        let places = &self.scheduler.places;
        places.is_marked(Place::Submissions) || places.is_marked(Place::Shared)
    }

    #[inline]
    fn take_marked_shared(&self) -> Option<Job> {
        self.may_have_shared_job().then(|| self.take_shared(Aim::ANY_BATCH))?
    }

    fn take_for_fairness(&self, tasks: u64, best: Option<Rank>) -> Option<Job> {
        if tasks.is_multiple_of(STEAL_PERIOD)
            && let Look::Found(find) = self.sweep(Aim { may_force: true, best, ..Aim::ANY_ONE })
        {
            return Some(find.job);
        }
        // The two shared queues take turns to come first.
        let submission = || self.scheduler.take_submission();
        match (tasks % SHARED_PERIOD, tasks / SHARED_PERIOD % 2) {
            (0, 0) => submission().or_else(|| self.take_shared(Aim::ANY_ONE)),
            (0, _) => self.take_shared(Aim::ANY_ONE),
            _ => None,
        }
    }

    /// For a job from elsewhere. A guest may have taken the worker's turn since it last looked, and
    /// this may be the guest's job.
    #[inline(always)]
    fn if_in_turn(&self, job: Job) -> Option<Job> {
        let counts = self.scheduler.turns.load();
        let has_lost_turn = counts.guests() > 0 && counts.has_surplus(self.scheduler.parallelism());
        // Where another worker is idle, that one steps down.
        if has_lost_turn && job.origin().is_some() && !self.scheduler.idlers.has_listener() {
            self.scheduler.post(job);
            return None;
        }
        self.make_way_for(&job);
        Some(job)
    }
}
