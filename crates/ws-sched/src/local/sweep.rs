//! One look for a job, at each place that may have one.

use std::sync::atomic::Ordering::Relaxed;

use ws_deque::Attempt;
use ws_sync::barrier::Redeemed;

use super::Local;
use crate::job::Wanted;
use crate::places::Place;
use crate::policy::{Probe, VictimPolicy};
use crate::queue::{LaneView, MOST_AT_ONCE, Portion};
use crate::request::Rank;
use crate::seat::SeatView;
use crate::{Activity, Job, Order, Scheduler};

const LONGEST_SHORTLIST: usize = 8;
/// Each costs two cache misses, which is little beside the wake-up that they follow.
const LANES_COMPARED: usize = 16;

/// What a thread is after, and how far it may go.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub(super) wanted: Wanted,
    /// Whether it may move a batch of forks to its own lane.
    pub(super) may_batch: bool,
    /// Whether it may issue a barrier.
    pub(super) may_force: bool,
    /// It passes over what this outranks.
    pub(super) best: Option<Rank>,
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
    pub(super) place: Place,
    /// About how many jobs are left in the lane, or none if it is no lane.
    pub(super) left: usize,
}

impl Find {
    pub(super) fn is_from_scant_lane(&self) -> bool {
        self.place.seat().is_some() && self.left < MOST_AT_ONCE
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
        self.take_at(Place::Shared, aim).or_else(|| self.take_at(Place::Submissions, aim))
    }

    #[inline(always)]
    fn take_at(&self, place: Place, aim: Aim) -> Option<Job> {
        let Scheduler { places, config, .. } = self.scheduler;
        match place {
            Place::Shared => places.shared.take(aim.wanted),
            _ if aim.wanted != Wanted::Anything => None,
            Place::Requests => self.scheduler.take_from_board(),
            // A capacity bounds the submissions that have not started, wherever they are.
            _ if !aim.may_batch || config.submission_capacity.is_some() => {
                self.scheduler.take_submission()
            }
            _ => {
                let (job, mut rest) = places.submissions.take(true)?;
                if config.order == Order::Lifo {
                    rest.reverse();
                }
                rest.into_iter().for_each(|(_, job)| self.push_fork(job));
                Some(job)
            }
        }
    }

    /// Looks at each marked place once, until one gives a job. The shared queues come first, since
    /// they cost nobody a wait, and then the other threads in the policy's order.
    pub(super) fn sweep(&self, aim: Aim) -> Look {
        let (places, thief) = (&self.scheduler.places, self.seat_id().index);
        let (mut victims, mut look) = (self.seat.victims.take(), Look::Nothing);
        let lineage = aim.wanted.lineage();
        let may_have_parts = |place| {
            aim.wanted == Wanted::Anything
                || places.lane(place).is_some_and(|lane| lane.may_have_parts(&lineage))
        };
        places.find_marked(|place| {
            match place.seat() {
                None => {
                    look = std::mem::replace(&mut look, Look::Nothing)
                        .or_else(|| self.visit(place, aim))
                }
                Some(seat) if seat == thief || victims.last() == Some(&seat) => {}
                Some(seat) => victims.extend(may_have_parts(place).then_some(seat)),
            }
            matches!(look, Look::Found(_))
        });
        let look = look.or_else(|| self.probe_each(&mut victims, aim));
        victims.clear();
        self.seat.victims.set(victims);
        look
    }

    fn probe_each(&self, victims: &mut Vec<usize>, aim: Aim) -> Look {
        let places = &self.scheduler.places;
        let mut probe = Probe::new(self.seat_id().index, places.seats.len(), 0);
        let mut look = Look::Nothing;
        while !victims.is_empty() && !matches!(look, Look::Found(_)) {
            let compared = self.ask_victim_policy(|policy| policy.shortlist()).unwrap_or(1);
            let len = compared.clamp(1, LONGEST_SHORTLIST).min(victims.len());
            let shortlist = &mut [(0, 0); LONGEST_SHORTLIST][..len];
            shortlist.fill_with(|| {
                let seat = self.choose_victim(victims, &mut probe);
                let lanes = self.marked_lanes(seat).filter(|_| len > 1);
                (seat, lanes.map(|place| places.len(place)).max().unwrap_or(0))
            });
            put_fullest_first(shortlist);
            for place in shortlist.iter().flat_map(|&(seat, _)| self.marked_lanes(seat)) {
                look = look.or_else(|| self.visit(place, aim));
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

    fn marked_lanes(&self, seat: usize) -> impl Iterator<Item = Place> {
        let lanes = [Place::Joins(seat), Place::Forks(seat)];
        lanes.into_iter().filter(|&place| self.scheduler.places.is_marked(place))
    }

    /// Of `first` and some other join lanes, the one with the most jobs.
    pub(super) fn deepest_join_lane(&self, first: Place) -> Place {
        let places = &self.scheduler.places;
        let (own, mut others) = (self.seat_id().index, self.seat.victims.take());
        places.for_each_marked(|place| {
            others.extend(place.seat().filter(|&seat| seat != own && place == Place::Joins(seat)));
        });
        // Threads that wake together compare different ones.
        let start = own * LANES_COMPARED % others.len().max(1);
        others.rotate_left(start);
        let compared = others.drain(..).take(LANES_COMPARED).map(Place::Joins).chain([first]);
        let deepest = compared.max_by_key(|&place| places.len(place));
        self.seat.victims.set(others);
        deepest.unwrap_or(first)
    }

    /// If the place turns out drained, this unmarks it.
    pub(super) fn visit(&self, place: Place, aim: Aim) -> Look {
        let places = &self.scheduler.places;
        let closed_for = self.scheduler.closed_for(place);
        if closed_for != 0 && !self.works_within(closed_for) {
            return Look::Nothing;
        } else if self.is_outranked(place, aim) {
            return Look::Missed;
        }
        let victim = place.seat().and_then(|seat| places.seats.get(seat));
        match victim.zip(places.lane(place)) {
            Some((victim, lane)) => self.rob(victim, lane, place, aim),
            None => match self.take_at(place, aim) {
                Some(job) => Look::Found(Find { job, place, left: 0 }),
                None if aim.wanted != Wanted::Anything => Look::Nothing,
                None => self.settle(place),
            },
        }
    }

    #[inline]
    pub(super) fn is_outranked(&self, place: Place, aim: Aim) -> bool {
        aim.best
            .is_some_and(|best| self.scheduler.rank_at(place).is_some_and(|it| best.outranks(it)))
    }

    fn settle(&self, place: Place) -> Look {
        if self.scheduler.settle(place) { Look::Nothing } else { Look::Missed }
    }

    fn rob(&self, victim: &SeatView, lane: &LaneView, place: Place, aim: Aim) -> Look {
        if aim.wanted != Wanted::Anything && !lane.may_have_parts(&aim.wanted.lineage()) {
            return Look::Nothing;
        }
        let portion = match place {
            Place::Forks(_) if aim.may_batch && victim.joins_in_order.load(Relaxed) => Portion::All,
            Place::Forks(_) if aim.may_batch => Portion::Half,
            _ => Portion::One,
        };
        self.with_haul(|haul| {
            let mut attempt = lane.take(aim.wanted, portion, haul);
            let is_forced = attempt == Attempt::Private && aim.may_force && self.force(lane);
            if is_forced {
                attempt = lane.take(aim.wanted, portion, haul);
            }
            if lane.moves_jobs() && !lane.is_drained() && self.scheduler.places.mark(place) {
                self.scheduler.call_to_new_mark(place);
            }
            self.seat.view.counters.failed_probes.add(u64::from(haul.is_empty()));

            match attempt {
                Attempt::Taken(left) => {
                    if left == 0 {
                        self.scheduler.settle(place);
                    }
                    self.count_steal(victim, haul.len(), is_forced);
                    Look::Found(Find { job: self.keep_all_but_one(haul, portion), place, left })
                }
                Attempt::Declined => Look::Nothing,
                Attempt::Empty => self.settle(place),
                Attempt::Contended | Attempt::Private => Look::Missed,
            }
        })
    }

    fn force(&self, lane: &LaneView) -> bool {
        let redeemed = lane.force();
        if redeemed == Some(Redeemed::Issued) {
            self.scheduler.events.barriers.add_shared();
        }
        redeemed.is_some()
    }

    /// Queues a batch on the thread's own lane, and returns the job to start with.
    fn keep_all_but_one(&self, haul: &mut Vec<Job>, portion: Portion) -> Job {
        let is_fifo = self.scheduler.config.order == Order::Fifo;
        if is_fifo && portion == Portion::All {
            haul.reverse();
        }
        let job = haul.remove(if is_fifo { 0 } else { haul.len() - 1 });
        if !haul.is_empty() {
            haul.drain(..).for_each(|other| self.push_fork(other));
            self.make_way_for(&job);
        }
        job
    }

    #[inline]
    pub(super) fn with_haul<R>(&self, code: impl FnOnce(&mut Vec<Job>) -> R) -> R {
        let mut haul = self.seat.haul.take();
        // So that nothing is allocated under a deque's lock.
        haul.reserve(MOST_AT_ONCE);
        let result = code(&mut haul);
        self.seat.haul.set(haul);
        result
    }

    fn count_steal(&self, victim: &SeatView, jobs: usize, forced: bool) {
        self.seat.view.counters.steals.add(jobs as u64);
        self.seat.view.counters.forced_steals.add(u64::from(forced));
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
        let mut policy = self.seat.victim_policy.take()?;
        self.scheduler.contain(move || {
            let answer = ask(&mut *policy);
            self.seat.victim_policy.set(Some(policy));
            answer
        })
    }

    /// Any job of the thread's own, even an enclosing join's or an outer segment's.
    pub(super) fn take_any_own(&self) -> Option<Job> {
        let mut lanes = self.lanes().into_iter().filter(|(lane, _)| lane.view.len() > 0);
        (self.pop_fork())
            .or_else(|| lanes.find_map(|(lane, _)| self.with_haul(|haul| lane.take_oldest(haul))))
            .or_else(|| self.scheduler.places.inboxes.take(self.worker_index()))
            .or_else(|| self.take_orphan())
    }

    /// Runs one job of the thread's own, if it has any. Only for the current attachment.
    pub fn run_own_job(&self) -> bool {
        self.run_nested(self.take_any_own())
    }

    /// Runs one job from anywhere in the pool, if there is any. Only for the current attachment.
    pub fn run_any_job(&self) -> bool {
        let at_hand = self.take_any_own().or_else(|| self.take_shared(Aim::ANY_ONE));
        self.run_nested(at_hand.or_else(|| {
            loop {
                match self.sweep(Aim { may_force: true, ..Aim::ANY_ONE }) {
                    Look::Found(find) => break Some(find.job),
                    Look::Missed if self.sees_other_work() => ws_sync::spin_loop(),
                    Look::Missed | Look::Nothing => break None,
                }
            }
        }))
    }

    /// Whether a place that is not the thread's own has jobs just now.
    fn sees_other_work(&self) -> bool {
        let (places, own) = (&self.scheduler.places, Some(self.seat_id().index));
        places.find_marked(|place| place.seat() != own && places.len(place) > 0).is_some()
    }

    fn run_nested(&self, job: Option<Job>) -> bool {
        let Some(job) = job else { return false };
        let activity = self.activity.get();
        self.run(job, Activity::Helping);
        self.set_activity(activity);
        true
    }
}

/// A stable sort of a few seats by their jobs. The standard one takes long to compile.
fn put_fullest_first(shortlist: &mut [(usize, usize)]) {
    for mut at in 1..shortlist.len() {
        while at > 0 && shortlist[at - 1].1 < shortlist[at].1 {
            shortlist.swap(at - 1, at);
            at -= 1;
        }
    }
}
