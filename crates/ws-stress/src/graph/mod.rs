//! The tasks. Each sums a range of numbers, so every result is known beforehand.
//!
//! A node's seed alone decides what it does, so a replay has the same graph, though not the same
//! interleaving.

mod flows;
mod rayon;
pub(crate) mod requests;
mod shapes;
mod surroundings;
mod waiting;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
pub(crate) use shapes::Shape;
use ws_pool::{Cancelled, JoinError};

use crate::barrier;
use crate::ledger::{self, Sum, Ticket};
use crate::round::{Round, meddle};
use crate::settings::{Settings, pick};
use crate::teams::TeamId;
use crate::watchdog::fail;

/// Each needs a spare thread, and so do its joiners.
const MOST_AWAITING: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Node {
    seed: u64,
    start: u64,
    end: u64,
    /// Whether anybody might cancel it or an ancestor. If not, it must see no cancellation.
    is_cancellable: bool,
    /// Whether anybody might cancel this very task. If not, it must run.
    may_be_dropped: bool,
    /// Whether it or a descendant may stop for a cancellation. If not, then once it runs it must give its
    /// whole result, whatever is cancelled around it.
    asks: bool,
    /// Whether an ancestor holds the round's lock.
    is_under_lock: bool,
    /// Whether an ancestor has entered a pool that has terminated.
    has_no_workers: bool,
    /// The limited request that it counts against.
    team: Option<TeamId>,
}

/// The right to wait for a task without offering to run it.
struct Permit<'round>(&'round AtomicUsize);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// A node that has been entered in the ledger.
struct Task(Node, Ticket);

impl Task {
    fn run(self, round: &Arc<Round>) -> Sum {
        let Self(node, ticket) = self;
        ticket.punch();
        let value = Node { may_be_dropped: false, ..node }.compute(round);
        node.check(value);
        Sum::new(node.seed, value)
    }
}

impl Node {
    pub(crate) fn root(random: &mut Rng, settings: &Settings) -> Self {
        let start = random.u64(..1 << 20);
        Self {
            seed: random.u64(..),
            start,
            end: start + random.u64(1..=settings.leaves),
            is_cancellable: settings.cancels_everything(),
            may_be_dropped: false,
            asks: random.bool(),
            is_under_lock: false,
            has_no_workers: false,
            team: None,
        }
    }

    pub(crate) fn expected(self) -> u64 {
        (self.start + self.end - 1) * (self.end - self.start) / 2
    }

    fn check(self, value: u64) {
        if value != self.expected() {
            fail(format_args!("a task gave {value} in place of {}", self.expected()));
        }
    }

    /// For a task that has no result because of a cancellation.
    fn check_cancellable(self) {
        if !self.is_cancellable {
            fail("a task that nobody cancelled was cancelled");
        } else if !(self.may_be_dropped || self.asks) {
            fail("a task that never asked lost its result to an ancestor's cancellation");
        }
    }

    /// For a task that may be cancelled directly.
    fn cancellable(self) -> Self {
        Self { is_cancellable: true, may_be_dropped: true, ..self }
    }

    /// For a submission or a timer, which `shutdown_now` cancels directly.
    pub(crate) fn submitted(self, round: &Round) -> Self {
        let node = self.unlimited();
        if round.settings.cancels_everything() { node.cancellable() } else { node }
    }

    /// Whether to ask. Asking is harmless where the answer must be no.
    fn may_ask(self) -> bool {
        self.asks || !self.is_cancellable
    }

    /// For work that leaves its request, as a submission or a call into another pool does.
    fn unlimited(self) -> Self {
        Self { team: None, ..self }
    }

    fn permit_to_await(self, round: &Round) -> Option<Permit<'_>> {
        let enter = |count| (count < MOST_AWAITING).then_some(count + 1);
        // Those who wait for the lock keep their turns, so its holder cannot count on a thread.
        let is_granted = round.settings.has_ample_threads()
            && !self.is_under_lock
            && !self.has_no_workers
            // A thread that blocks keeps its place in a limited request, which the fork may need.
            && !round.settings.requests.is_some_and(|it| it.limits)
            && round.awaiting.fetch_update(Relaxed, Relaxed, enter).is_ok();
        is_granted.then(|| Permit(&round.awaiting))
    }

    fn task(self) -> Task {
        Task(self, Ticket::new(self.seed, self.may_be_dropped))
    }

    pub(crate) fn closure(self, round: &Arc<Round>) -> impl FnOnce() -> Sum + Send + use<> {
        let (task, round) = (self.task(), Arc::clone(round));
        move || task.run(&round)
    }

    /// Checks a handle's outcome, and makes up for a failure.
    pub(crate) fn settle(self, outcome: Result<Sum, JoinError>) -> u64 {
        match outcome {
            Ok(sum) => self.check(sum.value),
            Err(JoinError::Panicked(panic)) => ledger::joiner_got(panic.into_payload()),
            Err(_) => self.check_cancellable(),
        }
        self.expected()
    }

    /// As [`settle`](Self::settle), for code that unwinds.
    pub(crate) fn catching(self, code: impl FnOnce() -> u64) {
        match catch_unwind(AssertUnwindSafe(code)) {
            Ok(value) => self.check(value),
            Err(payload) if payload.is::<Cancelled>() => self.check_cancellable(),
            Err(payload) => ledger::joiner_got(payload),
        }
    }

    /// Splits at a random point, so that trees are lopsided.
    fn halves(self, random: &mut Rng) -> [Self; 2] {
        let middle = random.u64(self.start + 1..self.end);
        let [left, right] = [(); 2].map(|()| Self { seed: random.u64(..), ..self });
        [Self { end: middle, ..left }, Self { start: middle, ..right }]
    }

    /// Mostly a few parts, and at times enough to make a deque grow.
    fn parts(self, random: &mut Rng) -> Vec<Self> {
        let len = self.end - self.start;
        let count = len.min(pick(random, &[2, 2, 3, 3, 5, 8, 20, 600]));
        let bound = |part| self.start + len * part / count;
        let part = |n| Self { seed: random.u64(..), start: bound(n), end: bound(n + 1), ..self };
        (0..count).map(part).collect()
    }

    fn compute(self, round: &Arc<Round>) -> u64 {
        let random = &mut Rng::with_seed(self.seed).fork();
        let Settings { shapes, shape_period, .. } = &round.settings;
        if self.end - self.start == 1 {
            self.leaf(round, random);
            self.start
        } else if shapes.is_empty() || random.u64(..*shape_period) > 0 {
            self.join(round, random)
        } else {
            pick(random, shapes).compute(self, round, random)
        }
    }

    fn join(self, round: &Arc<Round>, random: &mut Rng) -> u64 {
        let [left, right] = self.halves(random).map(Self::task);
        let (left, right) = ws_pool::join(|| left.run(round), || right.run(round));
        left.value + right.value
    }

    fn leaf(self, round: &Round, random: &mut Rng) {
        if self.may_ask() && ws_pool::is_cancelled() {
            self.check_cancellable();
            if random.u8(..8) == 0 {
                ws_pool::cancellation_point();
            }
        }
        let work = |work: &dyn Fn()| round.teams.count_during(self.team, work);
        let work = |code: &dyn Fn()| rayon::with_index(round, || work(code));
        match random.u32(..1 << 14) {
            0..8 if round.settings.panics => ledger::raise_panic(self.seed),
            // Long enough for a thief to lose patience and force a steal.
            8..16 => work(&|| spin(Duration::from_micros(self.seed % 100))),
            16..18 => work(&thread::yield_now),
            18 => work(&|| {
                ws_pool::blocking(|| thread::sleep(Duration::from_micros(self.seed % 100)))
            }),
            19..23 => {
                round.pool.upgrade().iter().for_each(|pool| meddle(pool, &round.settings, random))
            }
            23 => barrier::withdraw_if_due(),
            _ => work(&|| ()),
        }
    }
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}
