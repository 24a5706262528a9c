//! Sleep and wake. `docs/protocols/sleep.md` explains why no wake-up is lost.
//!
//! While a turn is free, either a worker is searching, or every queue is empty and will announce
//! its next job. Whoever adds a job calls `announce`. Whoever frees a turn or stops searching
//! calls `cover_free_turn`. Each has a `SeqCst` fence between its own change and its look at the
//! other's, so at least one of them wakes a worker.

use std::collections::BTreeSet;
use std::sync::Arc;

use ws_deque::Watch;
use ws_sync::atomic::{Ordering, fence};
use ws_sync::barrier::{Redeemed, Ticket};
use ws_sync::clock::Deadline;
use ws_sync::{MutexGuard, Parker};

use crate::queue::LaneView;
use crate::seat::SeatView;
use crate::{Job, Local, PoolState, Scheduler, TaskId};

/// Who is asleep, and how many threads there are.
#[derive(Default)]
pub(crate) struct Roster {
    /// The last to sleep wakes first: its cache is warm, and the others can retire.
    sleepers: Vec<(Arc<SeatView>, Arc<Parker>)>,
    /// Threads asleep in a join, and what each waits for if it is inside the pool.
    pub(super) waiters: Vec<(Arc<Parker>, Option<TaskId>)>,
    /// For each of the pool's threads that waits for quiescence, the tasks it is inside.
    pub(super) quiescers: Vec<Vec<TaskId>>,
    /// From the decision to start one until its index is free again.
    pub(super) threads: usize,
    /// Those that have not yet reached their first sleep.
    pub(super) starting: usize,
    /// Calls to start a thread that have not returned.
    pub(super) launching: usize,
    pub(super) free_indices: BTreeSet<usize>,
}

/// What a worker was doing before it went to sleep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaving {
    /// A new thread begins as a sleeper, so that one which never starts is never relied on.
    Start,
    Task,
    Search,
}

/// How a sleep ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    /// With a turn, and counted as searching.
    ToSearch = 1,
    /// With a turn, which may not have been free.
    ForMail,
    ToRetire,
}

/// Where a job was seen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Lane,
    Shared,
}

const NOT_WOKEN: u8 = 0;

impl Scheduler {
    /// Call after making a job visible, unless its deque says that nobody asked.
    #[inline]
    pub(crate) fn announce_work(&self) {
        self.announce(Queue::Lane);
    }

    /// Call after adding a job to the submissions or the shelf.
    #[inline]
    pub(super) fn announce_shared_work(&self) {
        self.announce(Queue::Shared);
    }

    #[inline]
    fn announce(&self, queue: Queue) {
        // Pairs with the fence in `cover`.
        fence(Ordering::SeqCst);
        if self.wants_searcher() {
            self.add_searcher(queue);
        }
    }

    #[inline]
    fn wants_searcher(&self) -> bool {
        self.turns.load().wants_searcher(self.parallelism())
    }

    /// Call after freeing a turn or ceasing to search.
    pub(crate) fn cover_free_turn(&self) {
        // Other threads are likely to have work soon, so a searcher is worth more than a barrier.
        self.cover(|| self.wake_sleeper(&mut self.roster.lock()));
    }

    fn cover(&self, avoid_barrier: impl Fn() -> bool) {
        // Pairs with the fences in `announce` and `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        if self.turns.load().awake() == 0 {
            self.onlookers.wake_all();
        }
        while self.wants_searcher() {
            if self.has_shared_job() && self.add_searcher(Queue::Shared) {
                return;
            }
            match self.watch_lanes(|lane| lane.watch(self)) {
                Watch::Quiet => return,
                Watch::Work => {
                    self.add_searcher(Queue::Lane);
                    return;
                }
                Watch::Unsure(ticket) if avoid_barrier() || !self.redeem(ticket) => return,
                Watch::Unsure(_) => {}
            }
        }
    }

    /// Sums up all lanes, so that one barrier serves them all.
    pub(crate) fn watch_lanes(&self, watch: impl Fn(&LaneView) -> Watch) -> Watch {
        let mut latest = None;
        for lane in self.seats.listed().flat_map(|seat| &seat.lanes) {
            match watch(lane) {
                Watch::Quiet => {}
                Watch::Work => return Watch::Work,
                Watch::Unsure(ticket) => latest = latest.max(Some(ticket)),
            }
        }
        latest.map_or(Watch::Quiet, Watch::Unsure)
    }

    /// False if the system has withdrawn the barrier. A push that was under way may then go
    /// unannounced, and its owner runs it.
    pub(crate) fn redeem(&self, ticket: Ticket) -> bool {
        let redeemed = ticket.redeem();
        if redeemed == Redeemed::Issued {
            self.count_barrier();
        }
        redeemed != Redeemed::Refused
    }

    /// False if that would take a new thread, and the job has gone meanwhile.
    #[cold]
    fn add_searcher(&self, queue: Queue) -> bool {
        let mut roster = self.roster.lock();
        // A thread that is starting will cover the turn when it first sleeps.
        if self.wake_sleeper(&mut roster) || roster.starting > 0 || !self.wants_searcher() {
            return true;
        }
        // An emptied lane still needs a searcher, since it may not announce its next job.
        if queue == Queue::Shared && !self.has_shared_job() {
            return false;
        }
        if self.may_start_thread(&roster) {
            // A failure has been counted and logged.
            drop(self.start_thread(roster));
        } else {
            self.go_short_handed(roster);
        }
        true
    }

    /// False if there is no sleeper.
    fn wake_sleeper(&self, roster: &mut Roster) -> bool {
        let Some(last) = roster.sleepers.len().checked_sub(1) else { return false };
        if self.turns.try_add_searcher(self.parallelism()) {
            self.wake_at(roster, last, Woken::ToSearch);
        }
        true
    }

    fn wake_at(&self, roster: &mut Roster, position: usize, why: Woken) {
        let (seat, parker) = roster.sleepers.remove(position);
        self.set_short_handed(roster, false);
        // Relaxed: a request that is lost here is made again by the next check.
        self.rest_requested.store(false, Ordering::Relaxed);
        // Release: pairs with the load in `sleep`, and shows the worker that it has been counted.
        seat.alarm.store(why as u8, Ordering::Release);
        parker.unpark();
    }

    pub(super) fn set_short_handed(&self, _locked: &mut Roster, value: bool) {
        if self.is_short_handed() != value {
            self.short_handed.store(value, Ordering::Relaxed);
        }
    }

    /// Whether there was work and a free turn, but no thread to use it.
    pub(crate) fn is_short_handed(&self) -> bool {
        // Relaxed: waiters read it after the roster's lock, or after the unpark below.
        self.short_handed.load(Ordering::Relaxed)
    }

    /// Has the threads that sleep in joins look for the work themselves.
    pub(super) fn go_short_handed(&self, mut roster: MutexGuard<'_, Roster>) {
        self.set_short_handed(&mut roster, true);
        roster.waiters.iter().for_each(|(parker, _)| parker.unpark());
        drop(roster);
        // Pairs with the fence in `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        self.onlookers.wake_all();
    }

    /// Gives up the worker's turn, and sleeps until it gets another or should retire.
    pub(crate) fn sleep(&self, seat: &Arc<SeatView>, parker: &Arc<Parker>, from: Leaving) -> Woken {
        // Measuring a user's deque may fork, and nobody looks in this seat now that it is unlisted.
        let shelve_forks = || Local::with_attached_to(self, |local| local.map(Local::shelve_forks));
        shelve_forks();
        self.give_up_turn(seat);
        let mut roster = self.roster.lock();
        match from {
            Leaving::Start => roster.starting -= 1,
            Leaving::Task | Leaving::Search => self.turns.remove_worker(from == Leaving::Search),
        }
        seat.alarm.store(NOT_WOKEN, Ordering::Relaxed);
        roster.sleepers.push((Arc::clone(seat), Arc::clone(parker)));
        self.wake_for_mail(&mut roster, seat.id.worker);
        drop(roster);
        // Waking a sleeper to avoid the barrier would wake this one, for ever.
        self.cover(|| false);
        shelve_forks();

        let deadline = Deadline::after(self.config.keep_alive);
        // Acquire: pairs with the store in `wake_at`.
        let alarm = || seat.alarm.load(Ordering::Acquire);
        while alarm() == NOT_WOKEN {
            if deadline.has_passed() || self.last_known_state() != PoolState::Running {
                let mut roster = self.roster.lock();
                let position = roster.sleepers.iter().position(|(other, _)| other.id == seat.id);
                if position.map(|position| roster.sleepers.remove(position)).is_some() {
                    return Woken::ToRetire;
                }
            } else {
                seat.counters.parks.add(1);
                parker.park(deadline);
            }
        }
        self.take_turn(seat);
        if alarm() == Woken::ForMail as u8 { Woken::ForMail } else { Woken::ToSearch }
    }

    /// Lets every sleeper see that the pool has been shut down.
    pub(super) fn unpark_sleepers(&self) {
        self.roster.lock().sleepers.iter().for_each(|(_, parker)| parker.unpark());
    }

    /// Runs `wait` with the calling thread listed as asleep in a join.
    pub(crate) fn as_waiter<R>(
        &self,
        parker: &Arc<Parker>,
        task: Option<TaskId>,
        wait: impl FnOnce() -> R,
    ) -> R {
        self.roster.lock().waiters.push((Arc::clone(parker), task));
        let result = wait();
        let waiters = &mut self.roster.lock().waiters;
        if let Some(position) = waiters.iter().rposition(|(other, _)| Arc::ptr_eq(other, parker)) {
            waiters.swap_remove(position);
        }
        result
    }

    /// Queues a job that only this worker may run, at the top of its loop or while it helps with
    /// anything. The worker must not retire meanwhile: see [`prestart`](Self::prestart).
    pub fn send_to(&self, worker: usize, job: Job) {
        self.mail.put(worker, job);
        let mut roster = self.roster.lock();
        self.wake_for_mail(&mut roster, Some(worker));
        roster.waiters.iter().for_each(|(parker, _)| parker.unpark());
    }

    fn wake_for_mail(&self, roster: &mut Roster, worker: Option<usize>) {
        let is_addressee = |(seat, _): &(Arc<SeatView>, _)| seat.id.worker == worker;
        if self.mail.has_any_for(worker)
            && let Some(position) = roster.sleepers.iter().rposition(is_addressee)
        {
            self.turns.add_worker();
            self.wake_at(roster, position, Woken::ForMail);
        }
    }
}
