//! A worker's loop.

use std::ptr;

use super::Local;
use super::search::{Outcome, Search};
use super::steal::{Aim, Look};
use crate::config::Order;
use crate::job::{Frame, Job, Receipt, RequestRef, with_here};
use crate::observer::Activity;
use crate::queue::Delivery;
use crate::queues::QueueId;
use crate::scheduler::Scheduler;
use crate::sleep::Woken;
use crate::turns::Need;
use crate::util::AbortOnUnwind;

/// However much work of its own a worker has, it takes from the shared queues once in this many
/// tasks, and tries to steal once in that many. Both are prime, so no period in a program hides one.
const SHARED_PERIOD: u64 = 31;
const STEAL_PERIOD: u64 = 251;

impl Local<'_> {
    /// Returns when the worker retires.
    pub(crate) fn run_worker(pool: &Scheduler, index: usize) {
        let call = |hook: &Option<Box<dyn Fn(usize) + Send + Sync>>| {
            hook.as_ref().and_then(|hook| pool.panics().contain(|| hook(index)));
        };
        AbortOnUnwind::run(|| {
            let own = pool.queues.seats.seat_worker(index, &pool.config);
            let local = Local::new(pool, &own);
            local.attach(|| {
                call(&pool.config.on_thread_start);
                local.free_index();
                local.work_and_park();
                call(&pool.config.on_thread_stop);
            });
            local.leave();
            drop(local);
            pool.queues.seats.vacate(own);
        });
    }

    /// Attaches the calling thread for good. It must be outside every pool.
    pub(crate) fn adopt(pool: &'static Scheduler, index: usize) {
        let own = &*Box::leak(pool.queues.seats.seat_worker(index, &pool.config));
        let local = &*Box::leak(Box::new(Local::new(pool, own)));
        let frame = &*Box::leak(Box::new(Frame::root(&local.seat.parker)));
        with_here(|here| {
            here.frame.set(frame);
            here.newest.set(ptr::from_ref(local).cast());
            here.current.set(ptr::from_ref(local).cast());
        });
        local.offer_join_deque();
        local.set_activity(Activity::Running);
        pool.sleep.add_awake(local.seat);
    }

    fn work_and_park(&self) {
        let counters = &self.seat.counters;
        self.share_deques();
        if self.has_job_in_inbox() {
            // Once parked it could be given a second job, which would have to wait for the first.
            self.sleep.add_awake(self.seat);
            self.tell_policy_of_arrival();
            self.work(None);
        } else {
            self.sleep.add_parked(self.seat);
        }
        loop {
            self.set_activity(Activity::Parked);
            self.set_seeking(true);
            let notified = match self.sleep.park(self.seat) {
                Woken::Notified(queue) => Some(queue),
                Woken::ForInbox => None,
                Woken::ToRetire => return,
            };
            let tasks_before = counters.tasks.get();
            counters.wakeups.add(1);
            self.own.history.slept();
            self.tell_policy_of_arrival();
            self.work(notified);
            counters.fruitless_wakeups.add(u64::from(counters.tasks.get() == tasks_before));
        }
    }

    #[inline]
    fn has_job_in_inbox(&self) -> bool {
        self.queues.inboxes.has_any_for(self.worker_index())
    }

    /// Takes the next job. If that is an errand, the worker first waits for the permits that it needs. It cannot leave
    /// an errand to the threads that have permits, since they may all be waiting for a lock that the sender holds.
    #[cold]
    fn take_from_inbox(&self, receipt: &mut Option<Receipt>) -> Option<Job> {
        let Delivery { job, is_errand } = self.queues.inboxes.pop(self.worker_index()?)?;
        let Some(arbiter) = self.sleep.arbiter().filter(|_| is_errand) else { return Some(job) };
        *receipt = None;
        self.take_on(arbiter, job, true)
    }

    /// Runs jobs until there are none, or the pool has more workers than turns. Then it prepares to park.
    fn work(&self, mut notified: Option<QueueId>) {
        let (sleep, turns) = (self.sleep, self.turns);
        let pass_on = |queue| sleep.notify_unless_empty(queue);
        let is_interrupted = || {
            let counts = turns.load();
            self.has_job_in_inbox()
                || counts.has_surplus(turns.parallelism())
                || counts.has_line_for(Need::Turn) && sleep.line.wants_turn()
        };
        let mut receipt = None;
        loop {
            let mut pauses = None;
            if self.standby.get().is_some() {
                pauses = self.run_shares(&mut receipt, &is_interrupted);
            }
            if sleep.has_lenders() && !turns.has_surplus() {
                receipt = None;
                sleep.repay_lender();
            }
            let arbiter = sleep.arbiter();
            let gives_way = arbiter.is_some_and(|arbiter| self.gives_way_between_tasks(arbiter));
            let at_hand = if self.has_job_in_inbox() {
                // These come after the worker's own forks, and need no turn.
                self.next_fork().or_else(|| self.take_from_inbox(&mut receipt))
            } else if notified.is_some() || gives_way || turns.has_surplus() {
                None
            } else {
                self.next_at_hand(arbiter.is_some(), &mut receipt)
            };
            if let Some(job) = at_hand {
                notified.take().into_iter().for_each(pass_on);
                self.run_keeping_receipt(job, &mut receipt);
                continue;
            }
            receipt = None;
            if turns.load().has_line_for(Need::Turn) && !turns.has_surplus() {
                sleep.line.hand_over_turn();
            }
            if turns.has_surplus() {
                // From the shared queue their waiters can run them, with no turn free.
                self.hand_over_forks();
                self.leave_request();
                self.share_deques();
                if sleep.prepare_to_park_if_surplus(self.seat) {
                    return notified.into_iter().for_each(pass_on);
                }
                continue;
            }
            self.leave_limited_request();
            self.set_seeking(true);
            match Search::begin(self, notified.take(), pauses).run(is_interrupted) {
                Outcome::Found(job) => {
                    if let Some(job) = self.if_in_turn(job) {
                        self.run_keeping_receipt(job, &mut receipt);
                    }
                }
                Outcome::Interrupted => {}
                Outcome::Tired => {
                    self.leave_request();
                    self.own.joins.recheck_barrier();
                    return sleep.prepare_to_park(self.seat);
                }
            }
        }
    }

    /// Whether a job that has ended may go on with a task that it made ready. That is so if the worker's
    /// loop would take the task next, were it queued. It then counts as started.
    #[inline]
    pub fn starts_successor(&self, request: Option<&RequestRef>) -> bool {
        let tasks = self.seat.counters.tasks.get() + 1;
        let is_fair = !(tasks.is_multiple_of(SHARED_PERIOD) && self.may_have_shared_job()
            || tasks.is_multiple_of(STEAL_PERIOD) && self.queues.has_marked());
        self.sleep.reclaim_turn(self.seat);
        // Every other loop runs its jobs as help.
        let is_next = self.activity.get() == Activity::Running
            && is_fair
            && self.serves(request)
            && !(self.sleep.has_requests() && self.seat.is_interrupted())
            && (self.scheduler.config.order == Order::Lifo || self.queued() == 0)
            && !self.turns.has_surplus()
            && !self.has_job_in_inbox();
        if is_next {
            self.seat.counters.tasks.add(1);
            self.free_index();
        }
        is_next
    }

    #[inline(always)]
    pub(super) fn run_keeping_receipt(&self, job: Job, receipt: &mut Option<Receipt>) {
        let earlier = receipt.take().filter(|receipt| receipt.is_for_family_of(&job));
        let job = match self.sleep.arbiter() {
            Some(arbiter) => self.take_on(arbiter, job, false),
            None => Some(job),
        };
        *receipt = job.and_then(|job| self.run_served(job, Activity::Running));
        self.free_index();
        if let Some((receipt, earlier)) = receipt.as_mut().zip(earlier) {
            receipt.absorb(earlier);
        }
    }

    /// A job that can be had without a search. While the pool `has_requests`, only the worker's own request
    /// is at hand, since for any other job it must compare ranks.
    ///
    /// Looking elsewhere can run users' code, which the `receipt` must not wait for.
    #[inline]
    fn next_at_hand(&self, has_requests: bool, receipt: &mut Option<Receipt>) -> Option<Job> {
        let tasks = self.seat.counters.tasks.get() + 1;
        let is_due = tasks.is_multiple_of(SHARED_PERIOD) || tasks.is_multiple_of(STEAL_PERIOD);
        if is_due && !self.has_forks_in_order() {
            *receipt = None;
            if self.turns.load().has_line_for(Need::Turn) && self.sleep.line.wants_turn() {
                // Endless forks must not keep a caller out.
                return None;
            }
            if let Some(job) = self.take_for_fairness(tasks) {
                return self.if_in_turn(job);
            }
        }
        self.next_fork().or_else(|| {
            *receipt = None;
            let is_turn_wanted = || self.turns.load().has_line_for(Need::Turn);
            self.if_in_turn(if has_requests {
                self.take_from_own_request()
            } else if self.may_have_shared_job() && !is_turn_wanted() {
                self.take_shared(Aim::ANY_BATCH)
            } else {
                None
            }?)
        })
    }

    #[inline]
    fn may_have_shared_job(&self) -> bool {
        self.queues.is_marked(QueueId::Submissions) || self.queues.is_marked(QueueId::Shared)
    }

    fn take_for_fairness(&self, tasks: u64) -> Option<Job> {
        if self.served() != 0 {
            return self.take_from_own_request();
        }
        let best = Some(QueueId::Forks(self.seat.id.index));
        if tasks.is_multiple_of(STEAL_PERIOD)
            && let Look::Found(find) = self.scan(Aim { may_force: true, best, ..Aim::ANY_ONE })
        {
            return Some(find.job);
        }
        // The two shared queues take turns to come first.
        match (tasks % SHARED_PERIOD, tasks / SHARED_PERIOD % 2) {
            (0, 0) => self.queues.submissions.take_one().or_else(|| self.take_shared(Aim::ANY_ONE)),
            (0, _) => self.take_shared(Aim::ANY_ONE),
            _ => None,
        }
    }

    /// For a job from elsewhere. A guest may have taken the worker's turn since it last looked, and
    /// this may be the guest's job.
    #[inline(always)]
    fn if_in_turn(&self, job: Job) -> Option<Job> {
        let counts = self.turns.load();
        let has_lost_turn = counts.guests() > 0 && counts.has_surplus(self.turns.parallelism());
        // Where another worker is idle, that one parks.
        if has_lost_turn && job.origin().is_some() && !self.sleep.idle.has_spinner() {
            self.scheduler.post(job);
            return None;
        }
        if counts.has_line_for(Need::Turn) {
            // This may be the last submission that a caller has waited behind.
            self.sleep.line.advance();
        }
        self.make_way_for(&job);
        Some(job)
    }
}
