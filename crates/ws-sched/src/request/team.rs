//! The threads of a request that has a limit. Each has one of its *berths*.
//!
//! While all are taken, the lanes of its threads are *closed* to other thieves, and its backlog stays
//! off the board. So idle threads sleep, although there are jobs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering, fence};
use ws_sync::clock::Deadline;

use super::Request;
use crate::Scheduler;
use crate::places::Place;

/// A thread that must have a berth may hold a lock that those who have them want. So after this long it
/// makes one more.
const LONGEST_WAIT_FOR_BERTH: Duration = Duration::from_millis(100);

pub(crate) struct Team {
    pub(crate) limit: usize,
    berths: Mutex<Berths>,
    /// Whether a thread should give its berth up when its task ends. Relaxed: only a hint.
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct Berths {
    taken: usize,
    /// The seats that have the request's label.
    labelled: Vec<usize>,
    /// The seats that wait for a berth, which whoever leaves hands to the first.
    waiting: VecDeque<usize>,
}

impl Team {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, berths: Mutex::default(), is_crowded: AtomicBool::new(false) }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.is_crowded.load(Ordering::Relaxed)
    }

    /// Its lock orders this against the freeing of a berth, which then looks at the backlog.
    pub(crate) fn is_full(&self) -> bool {
        self.berths.lock().taken >= self.limit
    }
}

impl Scheduler {
    /// Changes a team, if the request has one, and acts on what follows.
    fn change_team<R>(
        &self,
        request: &Arc<Request>,
        change: impl FnOnce(&mut Berths, usize) -> R,
    ) -> Option<R> {
        let team = request.team.as_ref()?;
        let mut berths = team.berths.lock();
        let was_full = berths.taken >= team.limit;
        let result = change(&mut berths, team.limit);
        let vacant = team.limit.saturating_sub(berths.taken).min(berths.waiting.len());
        let admitted = Vec::from_iter(berths.waiting.drain(..vacant));
        berths.taken += vacant;
        let is_full = berths.taken >= team.limit;
        let is_crowded = berths.taken > team.limit || !berths.waiting.is_empty();
        team.is_crowded.store(is_crowded, Ordering::Relaxed);
        if is_full != was_full {
            let closed_for = Request::address(is_full.then_some(request));
            berths.labelled.iter().for_each(|&seat| self.close_lanes(seat, closed_for));
        }
        let opened = (was_full && !is_full).then(|| berths.labelled.clone());
        drop(berths);

        admitted.into_iter().for_each(|seat| self.idlers.bell(seat).parker.unpark());
        if let Some(seats) = opened {
            self.offer_backlog(request);
            self.call_to_opened(&seats);
        }
        Some(result)
    }

    fn close_lanes(&self, seat: usize, request: usize) {
        self.places.seats.get(seat).inspect(|seat| seat.label.close_for(request));
    }

    fn call_to_opened(&self, seats: &[usize]) {
        // Pairs with the fences in `call_to_new_mark` and `Search::listen`.
        fence(Ordering::SeqCst);
        for place in seats.iter().flat_map(|&seat| [Place::Joins(seat), Place::Forks(seat)]) {
            if !self.settle(place) {
                self.call(place, 1);
            }
        }
    }

    /// Takes up to `most` berths that are vacant, and returns how many.
    pub(crate) fn take_vacant_berths(&self, request: &Arc<Request>, most: usize) -> usize {
        let take = |berths: &mut Berths, limit: usize| {
            let vacant = limit.saturating_sub(berths.taken).min(most);
            berths.taken += vacant;
            vacant
        };
        self.change_team(request, take).unwrap_or(most)
    }

    /// Takes a berth for the calling thread, which is in `seat` and has given its turn back.
    pub(crate) fn wait_for_berth(&self, request: &Arc<Request>, seat: usize) {
        let deadline = Deadline::after(LONGEST_WAIT_FOR_BERTH);
        self.change_team(request, |berths, _| berths.waiting.push_back(seat));
        let is_waiting = |berths: &mut Berths, _| {
            let position = berths.waiting.iter().position(|&other| other == seat);
            if let Some(position) = position.filter(|_| deadline.has_passed()) {
                berths.waiting.remove(position);
                berths.taken += 1;
                return false;
            }
            position.is_some()
        };
        while self.change_team(request, is_waiting) == Some(true) {
            self.idlers.bell(seat).parker.park(deadline);
        }
    }

    pub(crate) fn free_berths(&self, request: &Arc<Request>, count: usize) {
        self.change_team(request, |berths, _| berths.taken -= count);
    }

    /// Has a seat's lanes close and open with the team.
    pub(crate) fn enrol(&self, request: &Arc<Request>, seat: usize) {
        self.change_team(request, |berths, limit| {
            berths.labelled.push(seat);
            self.close_lanes(seat, Request::address((berths.taken >= limit).then_some(request)));
        });
    }

    /// Undoes [`enrol`](Self::enrol).
    pub(crate) fn strike_off(&self, request: &Arc<Request>, seat: usize) {
        let strike_off = |berths: &mut Berths, limit| {
            berths.labelled.retain(|&other| other != seat);
            self.close_lanes(seat, 0);
            berths.taken >= limit
        };
        if self.change_team(request, strike_off) == Some(true) {
            self.call_to_opened(&[seat]);
        }
    }
}
