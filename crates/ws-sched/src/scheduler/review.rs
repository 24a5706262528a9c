//! The timer thread's look at who has the turns, while requests compete for them.
//!
//! A higher priority never waits for a review. Reviews share the turns among equals, and keep a lower
//! priority from starving.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::{Mutex, clock};

use crate::places::Place;
use crate::request::{Question, Rank};
use crate::seat::SeatView;
use crate::{Dormant, Priority, Request, Scheduler};

const PERIOD: Duration = Duration::from_millis(4);
/// A priority that has had work and no thread at this many reviews is promoted until it has one.
const REVIEWS_BEFORE_PROMOTION: u32 = 12;

/// Relaxed: the fences of calls order the first, and the second is a hint. Models have no clock, and
/// so no reviews.
#[derive(Default)]
pub(crate) struct Reviews {
    is_scheduled: AtomicBool,
    /// Whether a thread has answered since the last one. While none does, none is passing anything over.
    has_answer: AtomicBool,
    /// By priority.
    passed_over: Mutex<[u32; 3]>,
}

impl Reviews {
    pub(crate) fn note_answer(&self) {
        self.has_answer.store(true, Relaxed);
    }
}

struct NextReview(Weak<Scheduler>);

impl Dormant for NextReview {
    fn is_over(&self) -> bool {
        false
    }

    fn wake(&self) {
        self.0.upgrade().inspect(|pool| pool.review());
    }

    fn give_up(&self, pool: &Scheduler, _: bool) {
        pool.reviews.is_scheduled.store(false, Relaxed);
    }
}

impl Scheduler {
    /// Call when work has found no turn, after a `SeqCst` fence.
    pub(crate) fn review_soon(&self) {
        let is_scheduled = &self.reviews.is_scheduled;
        if !cfg!(loom)
            && !is_scheduled.load(Relaxed)
            && self.is_contended()
            && !is_scheduled.swap(true, Relaxed)
        {
            // If the system refuses the timer thread, the pool does without reviews for good: asking
            // again would cost each call.
            _ = self
                .set_lasting_alarm(clock::now() + PERIOD, Box::new(NextReview(self.this.clone())));
        }
    }

    fn is_contended(&self) -> bool {
        let has_request = || {
            !self.places.board.is_empty()
                || self.seats_in_use().any(|seat| seat.label.standing().is_some())
        };
        let is_crowded = || self.free_turns() == 0 && self.turns.load().awake() > 0;
        self.has_displaced() || is_crowded() && has_request()
    }

    fn review(&self) {
        let running = self.charge_requests();
        self.relieve_the_silent();
        self.promote_the_passed_over(running);
        self.rebalance();
        // Their pause has run out, and they go on without a turn until they are asked again.
        self.displaced()
            .filter(|(seat, _)| seat.is_busy())
            .for_each(|(seat, _)| _ = self.ask(seat, Question::IsAlive));

        if !self.is_contended() {
            self.requests.plain.forget_usage();
            self.requests.promotion.end();
            *self.reviews.passed_over.lock() = [0; 3];
        }
        self.reviews.is_scheduled.store(false, Relaxed);
        // Pairs with the fence before each `review_soon`: it sees the flag go, or we see its cause.
        fence(Ordering::SeqCst);
        self.review_soon();
    }

    /// Returns whether each priority has a thread.
    fn charge_requests(&self) -> [bool; 3] {
        let (plain, mut running) = (&self.requests.plain, [false; 3]);
        let idle = self.places.board.weighty().into_iter().chain([Arc::clone(plain)]);
        let mut charges = Vec::from_iter(idle.map(|request| (request, 0)));
        for seat in self.seats_in_use() {
            let request = seat.label.request().unwrap_or_else(|| Arc::clone(plain));
            let is_running = seat.is_busy() && seat.turn.is_held();
            running[request.standing().priority as usize] |= is_running;
            charges.push((request, u32::from(is_running)));
        }
        charges.sort_unstable_by_key(|(request, _)| Request::address(Some(request)));
        for same in charges.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)) {
            same[0].0.charge(same.iter().map(|(_, threads)| threads).sum());
        }
        self.places.board.refresh(charges.iter().map(|(request, _)| request));
        self.seats_in_use().for_each(|seat| seat.label.refresh());
        running
    }

    /// A thread that has not answered may be waiting for a lock that a displaced one holds. So among equals
    /// they change places. Lower work goes on without a turn, for as long as the better thread is asleep.
    fn relieve_the_silent(&self) {
        let mut displaced = Vec::from_iter(self.displaced());
        for seat in self.seats_in_use().filter(|seat| seat.is_using_turn()) {
            if displaced.is_empty() || self.ask(seat, Question::IsAlive) {
                continue;
            }
            let priority = self.rank_in(seat).priority;
            let is_paused_equal =
                |(it, rank): &(&SeatView, Rank)| rank.priority == priority && !it.is_busy();
            if let Some(equal) = displaced.iter().position(is_paused_equal) {
                if self.displace(seat) {
                    self.restore(displaced.swap_remove(equal).0);
                }
            } else if seat.label.is_asleep()
                && let Some(next) =
                    (0..displaced.len()).min_by_key(|&it| displaced[it].0.label.reprieve_end())
            {
                // Any of them may hold the lock, so they take turns.
                let (lower, _) = displaced.swap_remove(next);
                // Long enough for the next review to renew it.
                lower.label.reprieve_for(2 * PERIOD);
                self.idlers.bell(lower.id.index).parker.unpark();
            }
        }
    }

    fn promote_the_passed_over(&self, running: [bool; 3]) {
        let mut waiting = [false; 3];
        self.claims().into_iter().for_each(|claim| waiting[claim.priority as usize] = true);
        let has_answer = self.reviews.has_answer.swap(false, Relaxed);
        let (mut passed_over, mut overdue) = (self.reviews.passed_over.lock(), None);
        let mut is_any_passed_over = false;
        for lower in Priority::ALL {
            let reviews = &mut passed_over[lower as usize];
            let by = Priority::ALL.into_iter().find(|&it| it >= lower && running[it as usize]);
            let Some(by) = by.filter(|&by| by > lower && waiting[lower as usize]) else {
                *reviews = 0;
                continue;
            };
            is_any_passed_over = true;
            *reviews = reviews.saturating_add(u32::from(has_answer));
            if *reviews >= REVIEWS_BEFORE_PROMOTION {
                overdue = overdue.max(Some((*reviews, lower, by)));
            }
        }
        drop(passed_over);
        match overdue {
            Some((_, lower, by)) => self.requests.promotion.begin(lower, by),
            None => self.requests.promotion.end(),
        }
        if is_any_passed_over {
            self.seats_in_use()
                .any(|seat| seat.is_using_turn() && self.ask(seat, Question::HasRival));
        }
    }

    /// The rank of each paused thread, and of each place that an idle thread could take from.
    fn claims(&self) -> Vec<Rank> {
        let mut claims = Vec::from_iter(self.paused().map(|(_, rank)| rank));
        claims.extend(self.places.board.firsts().map(|first| self.requests.rank(Some(first))));
        self.places.for_each_marked(|place| {
            if place != Place::Requests && !self.places.is_drained(place) {
                claims.extend(self.rank_at(place));
            }
        });
        claims
    }

    /// Call after ranks have changed.
    pub(super) fn rebalance(&self) {
        self.fill_free_turns();
        if self.free_turns() == 0 {
            let mut claims = self.claims();
            claims.sort_unstable();
            self.take_turns(claims.into_iter().rev());
            self.review_soon();
        }
    }
}
