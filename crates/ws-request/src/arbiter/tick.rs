//! The timer thread's look at who has the turns, while requests compete for them.
//!
//! A higher priority never waits for a tick. Ticks share the turns among equals, and keep a lower priority
//! from starving.

use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ws_sched::{Priority, QueueId, Scheduler, Sleep, address_of};
use ws_sync::atomic::{Ordering, fence};
use ws_sync::{Mutex, clock};
use ws_timer::{Timeout, set_lasting_alarm};

use super::Requests;
use crate::rank::{PRIORITIES, Rank, priorities};

const PERIOD: Duration = Duration::from_millis(4);

/// A priority that has had work and no thread at this many ticks is boosted until it has one.
const TICKS_BEFORE_BOOST: u32 = if cfg!(loom) { 1 } else { 12 };

/// Relaxed: the fences of notifications order the first, and the second is a hint.
#[derive(Default)]
pub(super) struct Ticks {
    is_scheduled: AtomicBool,
    /// Whether a thread has answered an interrupt since the last one. While none does, none is passing
    /// anything over.
    has_answer: AtomicBool,
    /// By priority.
    passed_over: Mutex<[u32; PRIORITIES]>,
}

impl Ticks {
    pub(super) fn note_answer(&self) {
        self.has_answer.store(true, Relaxed);
    }
}

struct NextTick;

impl Timeout for NextTick {
    fn fire(self: Box<Self>, pool: &Scheduler) {
        tick(pool);
    }

    fn abandon(self: Box<Self>, pool: &Scheduler) {
        pool.service::<Requests>().ticks.is_scheduled.store(false, Relaxed);
    }
}

/// A model calls this itself, which spares it the timer thread.
#[cfg_attr(not(loom), allow(unreachable_pub))]
pub fn tick(pool: &Scheduler) {
    let (requests, sleep) = (pool.service::<Requests>(), &*pool.sleep);
    let running = requests.charge(sleep);
    requests.boost_the_passed_over(sleep, running);
    requests.rebalance(sleep);
    // These have gone on without a turn, and do so until they are interrupted again.
    requests
        .preempted(sleep)
        .iter()
        .filter(|it| it.0.is_busy())
        .for_each(|it| _ = it.0.interrupt());
    if !requests.is_contended(sleep) {
        requests.plain.forget_usage();
        requests.boost.end();
        *requests.ticks.passed_over.lock() = [0; PRIORITIES];
    }
    requests.ticks.is_scheduled.store(false, Relaxed);
    // Pairs with the fence before each `tick_soon`: it sees the flag go, or we see its cause.
    fence(Ordering::SeqCst);
    requests.tick_soon(sleep);
}

impl Requests {
    /// Call when work has found no turn, after a `SeqCst` fence.
    pub(super) fn tick_soon(&self, sleep: &Sleep) {
        let is_scheduled = &self.ticks.is_scheduled;
        if !cfg!(loom)
            && !is_scheduled.load(Relaxed)
            && self.is_contended(sleep)
            && !is_scheduled.swap(true, Relaxed)
            && let Some(pool) = self.pool.upgrade()
        {
            // If the system refuses the timer thread, the pool does without ticks for good: asking again
            // would cost each notification.
            _ = set_lasting_alarm(&pool, clock::now() + PERIOD, Box::new(NextTick));
        }
    }

    fn is_contended(&self, sleep: &Sleep) -> bool {
        let has_request = || {
            !self.run_queue.is_empty()
                || sleep.seats_in_use().any(|seat| self.label(seat).standing().is_some())
        };
        let is_crowded = || self.turns.free() == 0 && self.turns.load().awake() > 0;
        self.turns.preempted() > 0 || is_crowded() && has_request()
    }

    /// Charges each request for the threads that run it. Returns whether each priority has one.
    fn charge(&self, sleep: &Sleep) -> [bool; PRIORITIES] {
        let (mut running, mut threads) = ([false; PRIORITIES], HashMap::new());
        let mut requests = self.run_queue.weighty();
        requests.push(Arc::clone(&self.plain));
        for seat in sleep.seats_in_use() {
            let request = self.label(seat).request().unwrap_or_else(|| Arc::clone(&self.plain));
            let is_running = seat.is_busy() && seat.has_turn();
            running[request.standing().priority as usize] |= is_running;
            *threads.entry(address_of(Some(&request))).or_insert(0) += u32::from(is_running);
            requests.push(request);
        }
        // Each is charged once, however often it is in the list.
        requests.iter().for_each(|it| _ = threads.entry(address_of(Some(it))).or_insert(0));
        requests.retain(|it| {
            threads.remove(&address_of(Some(it))).map(|threads| it.charge(threads)).is_some()
        });
        self.run_queue.refresh(requests.iter());
        self.refresh_labels(sleep);
        running
    }

    fn boost_the_passed_over(&self, sleep: &Sleep, running: [bool; PRIORITIES]) {
        let mut waiting = [false; PRIORITIES];
        self.claims(sleep).into_iter().for_each(|claim| waiting[claim.priority as usize] = true);
        let has_answer = self.ticks.has_answer.swap(false, Relaxed);
        let (mut passed_over, mut overdue) = (self.ticks.passed_over.lock(), None);
        let mut is_any_passed_over = false;
        for lower in priorities() {
            let ticks = &mut passed_over[lower as usize];
            let by = priorities().find(|&it: &Priority| it >= lower && running[it as usize]);
            let Some(by) = by.filter(|&by| by > lower && waiting[lower as usize]) else {
                *ticks = 0;
                continue;
            };
            is_any_passed_over = true;
            *ticks = ticks.saturating_add(u32::from(has_answer));
            if *ticks >= TICKS_BEFORE_BOOST {
                overdue = overdue.max(Some((*ticks, lower, by)));
            }
        }
        drop(passed_over);
        match overdue {
            Some((_, lower, by)) => self.boost.begin(lower, by),
            None => self.boost.end(),
        }
        if is_any_passed_over {
            sleep.seats_in_use().any(|seat| seat.is_using_turn() && seat.interrupt());
        }
    }

    /// The rank of each paused thread, and of each queue that an idle thread could take from.
    fn claims(&self, sleep: &Sleep) -> Vec<Rank> {
        let mut claims = Vec::from_iter(self.paused(sleep));
        claims.extend(self.run_queue.firsts().map(|first| self.rank(Some(first))));
        self.queues.for_each_marked(|queue| {
            if queue != QueueId::Requests && !self.queues.is_empty(queue) {
                claims.extend(self.rank_of(queue));
            }
        });
        claims
    }

    /// Call after ranks have changed.
    pub(super) fn rebalance(&self, sleep: &Sleep) {
        sleep.on_turn_freed();
        if self.turns.free() == 0 {
            let mut claims = BinaryHeap::from(self.claims(sleep));
            self.take_turns(sleep, &mut std::iter::from_fn(|| claims.pop()));
            self.tick_soon(sleep);
        }
    }
}
