//! One look for a job, at each queue that may have one.

use std::sync::atomic::Ordering::Relaxed;

use ws_deque::Attempt;
use ws_sync::barrier::Redeemed;

use super::Local;
use crate::config::Order;
use crate::job::{Job, Wanted};
use crate::observer::Activity;
use crate::policy::{Probe, VictimPolicy};
use crate::queue::{MOST_AT_ONCE, Portion, RemoteDeque};
use crate::queues::QueueId;
use crate::seat::Seat;

const LONGEST_SHORTLIST: usize = 8;
/// Each costs two cache misses, which is little beside the wake-up that they follow.
const DEQUES_COMPARED: usize = 16;

/// What a thread is after, and how far it may go.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub(super) wanted: Wanted,
    /// Whether it may move a batch of forks to its own deque.
    pub(super) may_batch: bool,
    /// Whether it may issue a barrier.
    pub(super) may_force: bool,
    /// It passes over the queues that this one outranks.
    pub(super) best: Option<QueueId>,
}

impl Aim {
    pub(super) const ANY_ONE: Self = Self::one(Wanted::Anything);
    pub(super) const ANY_BATCH: Self = Self { may_batch: true, ..Self::ANY_ONE };

    pub(super) const fn one(wanted: Wanted) -> Self {
        Self { wanted, may_batch: false, may_force: false, best: None }
    }
}

/// What came of a look.
pub(super) enum Look {
    Found(Find),
    /// There may be a job, which this look did not get.
    Missed,
    Nothing,
}

pub(super) struct Find {
    pub(super) job: Job,
    pub(super) queue: QueueId,
    /// About how many jobs are left in the deque, or none if it is no deque.
    pub(super) left: usize,
}

impl Find {
    pub(super) fn is_from_short_deque(&self) -> bool {
        self.queue.seat().is_some() && self.left < MOST_AT_ONCE
    }
}

impl Look {
    #[inline]
    pub(super) fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Found(_) => self,
            Self::Nothing => next(),
            Self::Missed => match next() {
                Self::Nothing => Self::Missed,
                other => other,
            },
        }
    }
}

impl Local<'_> {
    /// A job from the queues that all threads share.
    #[inline(always)]
    pub(super) fn take_shared(&self, aim: Aim) -> Option<Job> {
        self.take_at(QueueId::Shared, aim).or_else(|| self.take_at(QueueId::Submissions, aim))
    }

    #[inline(always)]
    fn take_at(&self, queue: QueueId, aim: Aim) -> Option<Job> {
        let (queues, config) = (self.queues, &self.scheduler.config);
        match queue {
            QueueId::Shared => queues.shared.take(aim.wanted),
            _ if aim.wanted != Wanted::Anything => None,
            QueueId::Requests => self.sleep.arbiter()?.pop(self.sleep),
            _ => {
                let (job, mut rest) = queues.submissions.take(aim.may_batch)?;
                if config.order == Order::Lifo {
                    rest.reverse();
                }
                rest.into_iter().for_each(|(_, job)| self.push_fork(job));
                Some(job)
            }
        }
    }

    /// Looks at each marked queue once, until one gives a job. The shared queues come first, since
    /// they cost nobody a wait, and then the other threads in the policy's order.
    pub(super) fn scan(&self, aim: Aim) -> Look {
        let (queues, thief) = (self.queues, self.seat_id().index);
        let (mut victims, mut look) = (self.own.victims.take(), Look::Nothing);
        let ancestry = aim.wanted.ancestry();
        let may_have_parts = |queue| {
            aim.wanted == Wanted::Anything
                || queues.deque(queue).is_some_and(|deque| deque.may_have_parts(&ancestry))
        };
        queues.find_marked(|queue| {
            match queue.seat() {
                None => {
                    look = std::mem::replace(&mut look, Look::Nothing)
                        .or_else(|| self.visit(queue, aim))
                }
                Some(seat) if seat == thief || victims.last() == Some(&seat) => {}
                Some(seat) => victims.extend(may_have_parts(queue).then_some(seat)),
            }
            matches!(look, Look::Found(_))
        });
        let look = look.or_else(|| self.probe_each(&mut victims, aim));
        victims.clear();
        self.own.victims.set(victims);
        look
    }

    fn probe_each(&self, victims: &mut Vec<usize>, aim: Aim) -> Look {
        let queues = self.queues;
        let mut probe = Probe::new(self.seat_id().index, queues.seats.len(), 0);
        let mut look = Look::Nothing;
        while !victims.is_empty() && !matches!(look, Look::Found(_)) {
            let compared = self.ask_victim_policy(|policy| policy.shortlist()).unwrap_or(1);
            let len = compared.clamp(1, LONGEST_SHORTLIST).min(victims.len());
            let shortlist = &mut [(0, 0); LONGEST_SHORTLIST][..len];
            shortlist.fill_with(|| {
                let seat = self.choose_victim(victims, &mut probe);
                let deques = self.marked_deques(seat).filter(|_| len > 1);
                (seat, deques.map(|queue| queues.len(queue)).max().unwrap_or(0))
            });
            // The fullest first, and among equals the one that the policy chose first.
            for tried in 0..len {
                let fullest = (tried..len).rev().max_by_key(|&index| shortlist[index].1);
                shortlist[tried..=fullest.unwrap_or(tried)].rotate_right(1);
                for queue in self.marked_deques(shortlist[tried].0) {
                    look = look.or_else(|| self.visit(queue, aim));
                }
                if matches!(look, Look::Found(_)) {
                    break;
                }
            }
        }
        look
    }

    /// Removes the one that the policy prefers from `victims`, which ascend and are at least one.
    fn choose_victim(&self, victims: &mut Vec<usize>, probe: &mut Probe) -> usize {
        let chosen = self.ask_victim_policy(|policy| policy.choose_among(*probe, victims));
        let chosen = chosen.unwrap_or(probe.thief) % probe.victims;
        probe.attempt += 1;
        victims.remove(victims.partition_point(|&seat| seat < chosen) % victims.len())
    }

    fn marked_deques(&self, seat: usize) -> impl Iterator<Item = QueueId> {
        let deques = [QueueId::Joins(seat), QueueId::Forks(seat)];
        deques.into_iter().filter(|&queue| self.queues.is_marked(queue))
    }

    /// Of `first` and some other join deques, the one with the most jobs.
    pub(super) fn deepest_join_deque(&self, first: QueueId) -> QueueId {
        let queues = self.queues;
        let (own, mut others) = (self.seat_id().index, self.own.victims.take());
        queues.for_each_marked(|queue| {
            others
                .extend(queue.seat().filter(|&seat| seat != own && queue == QueueId::Joins(seat)));
        });
        // Threads that wake together compare different ones.
        let start = own * DEQUES_COMPARED % others.len().max(1);
        others.rotate_left(start);
        let compared = others.drain(..).take(DEQUES_COMPARED).map(QueueId::Joins).chain([first]);
        let deepest = compared.max_by_key(|&queue| queues.len(queue));
        self.own.victims.set(others);
        deepest.unwrap_or(first)
    }

    /// If the queue turns out drained, this unmarks it.
    pub(super) fn visit(&self, queue: QueueId, aim: Aim) -> Look {
        let queues = self.queues;
        let reserved_for = self.sleep.reserved_for(queue);
        if reserved_for != 0 && !self.is_limited_by(reserved_for) {
            return Look::Nothing;
        } else if self.is_outranked(queue, aim) {
            return Look::Missed;
        }
        let victim = queue.seat().and_then(|seat| queues.seats.get(seat));
        match victim.zip(queues.deque(queue)) {
            Some((victim, deque)) => self.steal(victim, deque, queue, aim),
            None => match self.take_at(queue, aim) {
                Some(job) => Look::Found(Find { job, queue, left: 0 }),
                None if aim.wanted != Wanted::Anything => Look::Nothing,
                None => self.look_again(queue),
            },
        }
    }

    #[inline]
    pub(super) fn is_outranked(&self, queue: QueueId, aim: Aim) -> bool {
        aim.best.is_some_and(|best| {
            self.sleep.arbiter().is_some_and(|it| it.outranks(self.sleep, best, queue))
        })
    }

    /// For a queue that seemed empty.
    fn look_again(&self, queue: QueueId) -> Look {
        if self.sleep.try_unmark(queue) { Look::Nothing } else { Look::Missed }
    }

    fn steal(&self, victim: &Seat, deque: &RemoteDeque, queue: QueueId, aim: Aim) -> Look {
        if aim.wanted != Wanted::Anything && !deque.may_have_parts(&aim.wanted.ancestry()) {
            return Look::Nothing;
        }
        let portion = match queue {
            QueueId::Forks(_) if aim.may_batch && victim.joins_in_order.load(Relaxed) => {
                Portion::All
            }
            QueueId::Forks(_) if aim.may_batch => Portion::Half,
            _ => Portion::One,
        };
        self.with_batch(|batch| {
            let mut attempt = deque.take(aim.wanted, portion, batch);
            let is_forced = attempt == Attempt::Private && aim.may_force && self.force(deque);
            if is_forced {
                attempt = deque.take(aim.wanted, portion, batch);
            }
            if deque.moves_jobs() && !deque.is_drained() && self.queues.mark(queue) {
                self.sleep.notify_new_mark(queue);
            }
            self.seat.counters.failed_probes.add(u64::from(batch.is_empty()));

            match attempt {
                Attempt::Taken(left) => {
                    if left == 0 {
                        self.sleep.try_unmark(queue);
                    }
                    self.count_steal(victim, batch.len(), is_forced);
                    Look::Found(Find { job: self.keep_all_but_one(batch, portion), queue, left })
                }
                Attempt::Declined => Look::Nothing,
                Attempt::Empty => self.look_again(queue),
                Attempt::Contended | Attempt::Private => Look::Missed,
            }
        })
    }

    fn force(&self, deque: &RemoteDeque) -> bool {
        let redeemed = deque.force();
        if redeemed == Some(Redeemed::Issued) {
            self.scheduler.barriers.add_shared();
        }
        redeemed.is_some()
    }

    /// Queues a batch on the thread's own deque, and returns the job to start with.
    fn keep_all_but_one(&self, batch: &mut Vec<Job>, portion: Portion) -> Job {
        let is_fifo = self.scheduler.config.order == Order::Fifo;
        if is_fifo && portion == Portion::All {
            batch.reverse();
        }
        let job = batch.remove(if is_fifo { 0 } else { batch.len() - 1 });
        if !batch.is_empty() {
            batch.drain(..).for_each(|other| self.push_fork(other));
            self.make_way_for(&job);
        }
        job
    }

    #[inline]
    pub(super) fn with_batch<R>(&self, code: impl FnOnce(&mut Vec<Job>) -> R) -> R {
        let mut batch = self.own.batch.take();
        // So that nothing is allocated under a deque's lock.
        batch.reserve(MOST_AT_ONCE);
        let result = code(&mut batch);
        self.own.batch.set(batch);
        result
    }

    fn count_steal(&self, victim: &Seat, jobs: usize, forced: bool) {
        self.seat.counters.steals.add(jobs as u64);
        self.seat.counters.forced_steals.add(u64::from(forced));
        self.ask_victim_policy(|policy| policy.stole_from(victim.id.index));
        for observer in &self.scheduler.config.observers {
            observer.steal(self.seat_id(), victim.id, forced);
        }
    }

    pub(super) fn tell_policy_of_arrival(&self) {
        self.ask_victim_policy(|policy| policy.arrived(self.seat_id().index));
    }

    #[inline]
    fn ask_victim_policy<R>(&self, ask: impl FnOnce(&mut dyn VictimPolicy) -> R) -> Option<R> {
        let mut policy = self.own.victim_policy.take()?;
        self.scheduler.panics().contain(move || {
            let answer = ask(&mut *policy);
            self.own.victim_policy.set(Some(policy));
            answer
        })
    }

    /// Any job of the thread's own, even an enclosing join's or an outer segment's.
    pub(super) fn take_any_own(&self) -> Option<Job> {
        let mut deques = self.deques().into_iter().filter(|(deque, _)| deque.view.len() > 0);
        (self.pop_fork())
            .or_else(|| {
                deques.find_map(|(deque, _)| self.with_batch(|batch| deque.take_oldest(batch)))
            })
            .or_else(|| self.queues.inboxes.take(self.worker_index()))
            .or_else(|| self.take_orphan())
    }

    /// Runs one job of the thread's own, if it has any.
    pub(super) fn run_own_job(&self) -> bool {
        self.run_nested(self.take_any_own())
    }

    /// Runs the thread's newest fork, if it has any. Only for the current attachment.
    pub fn run_newest_fork(&self) -> bool {
        self.run_nested(self.pop_fork())
    }

    /// Runs one job of the thread's own, or else a fork that some thread has moved out of its deque. Only for
    /// the current attachment.
    pub fn run_nearby_job(&self) -> bool {
        let moved =
            || self.queues.shared.take(Wanted::Anything).or_else(|| self.take_from_own_request());
        self.run_nested(self.take_any_own().or_else(moved))
    }

    /// Runs one job from anywhere in the pool, if there is any. Only for the current attachment.
    pub fn run_any_job(&self) -> bool {
        self.run_nested(self.find_any_job())
    }

    pub(super) fn find_any_job(&self) -> Option<Job> {
        let at_hand = self.take_any_own().or_else(|| self.take_from_own_request());
        at_hand.or_else(|| self.take_shared(Aim::ANY_ONE)).or_else(|| {
            loop {
                match self.scan(Aim { may_force: true, ..Aim::ANY_ONE }) {
                    Look::Found(find) => break Some(find.job),
                    Look::Missed if self.sees_other_work() => ws_sync::spin_loop(),
                    Look::Missed | Look::Nothing => break None,
                }
            }
        })
    }

    /// Whether a queue that is not the thread's own has jobs just now.
    fn sees_other_work(&self) -> bool {
        let (queues, own) = (self.queues, Some(self.seat_id().index));
        queues.find_marked(|queue| queue.seat() != own && queues.len(queue) > 0).is_some()
    }

    fn run_nested(&self, job: Option<Job>) -> bool {
        let Some(job) = job else { return false };
        let activity = self.activity.get();
        self.run(job, Activity::Helping);
        self.set_activity(activity);
        self.reclaim_index();
        true
    }
}
