//! The threads of a request that has a limit. Each has one of its *berths*.
//!
//! A member keeps its berth while it blocks or sleeps, so the limit is exact. It gives way only when all members
//! are asleep in joins, and one of them waits for something that may need another thread.
//!
//! While all are taken, the lanes of its threads are *closed* to other thieves, and its backlog stays
//! off the board. So idle threads sleep, although there are jobs.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering, fence};
use ws_sync::clock::Deadline;

use super::Request;
use crate::Scheduler;
use crate::places::Place;

/// A thread that must have a berth may hold a lock that those who have them want. So after this long it
/// makes one more, unless another has done so in that time.
const LONGEST_WAIT_FOR_BERTH: Duration = Duration::from_millis(100);

pub(crate) struct Team {
    pub(crate) limit: usize,
    /// Unique in the process, and greater for a later one.
    pub(crate) number: usize,
    berths: Mutex<Berths>,
    /// Relaxed: written under the lock, and then copied to the labels under theirs.
    is_full: AtomicBool,
    /// Whether a thread should give its berth up when its task ends. Relaxed: only a hint.
    is_crowded: AtomicBool,
}

/// What a member that sleeps in a join waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absence {
    /// For other members to do their part.
    Dozing,
    /// For something that may need a thread which is no member yet.
    Stranded,
    /// For its turn at a stream's source. It has no work in hand, so it keeps nobody out.
    Aside,
}

impl Absence {
    /// What it is to a team whose members are not those that it waits for.
    pub(crate) fn among_strangers(self) -> Self {
        if self == Self::Dozing { Self::Stranded } else { self }
    }
}

#[derive(Default)]
struct Berths {
    /// The members that are not asleep in a join. Those that block are among them.
    awake: usize,
    /// Berths beyond the limit, made by threads that tired of waiting. Each lasts until a member leaves.
    extra: usize,
    /// When the next may be made.
    next_extra: Option<Deadline>,
    /// By [`Absence`].
    absent: [usize; 3],
    /// The seats that wait for a berth, which whoever leaves hands to the first.
    waiting: VecDeque<usize>,
    /// The seats that work for the request, or for one inside it.
    labelled: Vec<usize>,
    /// Those requests, if they have a backlog that is off the board for want of a berth.
    held: Vec<Arc<Request>>,
    held_addresses: HashSet<usize>,
}

impl Berths {
    fn closed_to_newcomers(&self) -> usize {
        let [dozing, stranded, _aside] = self.absent;
        if self.awake == 0 && stranded > 0 { 0 } else { self.awake + dozing + stranded }
    }
}

impl Team {
    pub(super) fn new(limit: usize) -> Self {
        static TEAMS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        // Relaxed: it carries no data.
        let number = TEAMS.fetch_add(1, Ordering::Relaxed);
        let (is_full, is_crowded) = (AtomicBool::new(false), AtomicBool::new(false));
        Self { limit, number, berths: Mutex::default(), is_full, is_crowded }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.is_crowded.load(Ordering::Relaxed)
    }

    /// If the team is full, it offers this request's backlog again once it is not.
    pub(crate) fn holds_back(&self, request: &Arc<Request>) -> bool {
        let mut berths = self.berths.lock();
        if self.is_full() && berths.held_addresses.insert(Request::address(Some(request))) {
            berths.held.push(Arc::clone(request));
        }
        self.is_full()
    }
}

impl Scheduler {
    /// Changes the team of a request that has one, and acts on what follows.
    fn change_team<R>(&self, request: &Request, change: impl FnOnce(&mut Berths, usize) -> R) -> R {
        let team = request.team.as_ref().expect("only a request with a limit has berths");
        let mut berths = team.berths.lock();
        let result = change(&mut berths, team.limit);
        let vacant =
            (team.limit + berths.extra).saturating_sub(berths.awake).min(berths.waiting.len());
        let admitted = Vec::from_iter(berths.waiting.drain(..vacant));
        berths.awake += vacant;
        let is_crowded = berths.closed_to_newcomers() > team.limit || !berths.waiting.is_empty();
        team.is_crowded.store(is_crowded, Ordering::Relaxed);
        let (is_full, mut opened) = (berths.closed_to_newcomers() >= team.limit, None);
        if is_full != team.is_full() {
            team.is_full.store(is_full, Ordering::Relaxed);
            let seats = berths.labelled.iter().filter_map(|&seat| self.places.seats.get(seat));
            seats.for_each(|seat| seat.label.refresh());
            if !is_full {
                berths.held_addresses = HashSet::new();
                opened = Some((berths.labelled.clone(), std::mem::take(&mut berths.held)));
            }
        }
        drop(berths);

        admitted.into_iter().for_each(|seat| self.idlers.bell(seat).parker.unpark());
        if let Some((seats, held)) = opened {
            held.iter().for_each(|request| self.offer_backlog(request));
            self.call_to_opened(&seats);
        }
        result
    }

    pub(crate) fn call_to_opened(&self, seats: &[usize]) {
        // Pairs with the fences in `call_to_new_mark` and `Search::listen`.
        fence(Ordering::SeqCst);
        for place in seats.iter().flat_map(|&seat| [Place::Joins(seat), Place::Forks(seat)]) {
            if !self.settle(place) {
                self.call(place, 1);
            }
        }
    }

    /// For a thread that could do other work.
    pub(crate) fn try_take_berth(&self, request: &Request) -> bool {
        self.change_team(request, |berths, limit| {
            let is_vacant = berths.closed_to_newcomers() < limit;
            berths.awake += usize::from(is_vacant);
            is_vacant
        })
    }

    /// Takes a berth for the calling thread, which is in `seat` and has given its turn back. It is back
    /// from an `absence`, or is no member yet.
    pub(crate) fn wait_for_berth(&self, request: &Request, seat: usize, absence: Option<Absence>) {
        let deadline = Deadline::after(LONGEST_WAIT_FOR_BERTH);
        self.change_team(request, |berths, _| {
            absence.inspect(|&absence| berths.absent[absence as usize] -= 1);
            berths.waiting.push_back(seat);
        });
        // Returns when to look again, unless the thread has a berth.
        let look = |berths: &mut Berths, _| {
            let position = berths.waiting.iter().position(|&other| other == seat)?;
            let deadline = berths.next_extra.filter(|_| deadline.has_passed()).unwrap_or(deadline);
            if !deadline.has_passed() {
                return Some(deadline);
            }
            berths.waiting.remove(position);
            berths.awake += 1;
            berths.extra += 1;
            berths.next_extra = Some(Deadline::after(LONGEST_WAIT_FOR_BERTH));
            None
        };
        while let Some(deadline) = self.change_team(request, look) {
            self.idlers.bell(seat).parker.park(deadline);
        }
    }

    /// For a member that leaves, for an `absence` or for good.
    pub(crate) fn free_berth(&self, request: &Request, absence: Option<Absence>) {
        self.change_team(request, |berths, _| {
            berths.awake -= 1;
            match absence {
                Some(absence) => berths.absent[absence as usize] += 1,
                None => berths.extra = berths.extra.saturating_sub(1),
            }
        });
    }

    /// Has a seat's label refreshed whenever the team fills or opens, or no longer.
    pub(crate) fn set_enrolled(&self, request: &Request, seat: usize, is_enrolled: bool) {
        self.change_team(request, |berths, _| {
            berths.labelled.retain(|&other| other != seat);
            berths.labelled.extend(is_enrolled.then_some(seat));
        });
    }
}
