//! What a round's seed decides.

use std::time::Duration;
use std::{fmt, io, thread};

use fastrand::Rng;
use ws_pool::deque::{ChaseLev, Crossbeam, Locked, Split};
use ws_pool::policy::{
    Adaptive, Exponential, LastVictim, NeverPark, NoBackoff, ParkAtOnce, RandomStride, RoundRobin,
    Spin, SpinThenPark,
};
use ws_pool::{Order, Pool, PoolBuilder, WorkerThread};

use crate::graph::Shape;
use crate::ledger;

pub(crate) const AMPLE_SPARES: usize = 256;
pub(crate) const MOST_CALLERS: u64 = 12;

/// A deque or a policy, and how to fit it.
#[derive(Clone, Copy)]
struct Part(&'static str, fn(PoolBuilder) -> PoolBuilder);

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// The default is listed more than once, and so drawn more often.
const DEQUES: &[Part] = &[
    Part("split", |pool| pool),
    Part("split", |pool| pool),
    Part("split", |pool| pool),
    Part("split", |pool| pool),
    Part("fenced split", |pool| pool.deque(Split::fenced())),
    Part("Chase-Lev", |pool| pool.deque(ChaseLev)),
    Part("crossbeam", |pool| pool.deque(Crossbeam)),
    Part("locked", |pool| pool.deque(Locked)),
];
const VICTIMS: &[Part] = &[
    Part("random stride", |pool| pool.victim_policy(RandomStride::default())),
    Part("round robin", |pool| pool.victim_policy(RoundRobin::default())),
    Part("last victim", |pool| pool.victim_policy(LastVictim::default())),
];
const BACKOFFS: &[Part] = &[
    Part("exponential", |pool| pool),
    Part("exponential", |pool| pool.backoff(Exponential)),
    Part("spin", |pool| pool.backoff(Spin)),
    Part("no backoff", |pool| pool.backoff(NoBackoff)),
];
const PARKINGS: &[Part] = &[
    Part("adaptive", |pool| pool),
    Part("adaptive", |pool| pool.parking(Adaptive)),
    Part("spin then park", |pool| pool.parking(SpinThenPark::default())),
    Part("park at once", |pool| pool.parking(ParkAtOnce)),
    Part("park at once", |pool| pool.parking(ParkAtOnce)),
    Part("never park", |pool| pool.parking(NeverPark)),
];

/// How the round's pool ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The round runs on the veteran, which outlives it.
    Never,
    Drop,
    QuiesceThenDrop,
    ShutdownMidway,
    ShutdownNowMidway,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) number: u64,
    pub(crate) seed: u64,
    pub(crate) ending: Ending,
    pub(crate) callers: u64,
    /// For each caller.
    pub(crate) calls: u64,
    /// Of the largest call.
    pub(crate) leaves: u64,
    /// A random subset: a fault that needs few shapes shows sooner without the others.
    pub(crate) shapes: Vec<Shape>,
    /// One fork in this many is one of `shapes`, and the others are plain joins.
    pub(crate) shape_period: u64,
    pub(crate) panics: bool,
    pub(crate) resizes: bool,
    /// Whether leaves ask for their rayon index, which changes how the pool waits.
    pub(crate) asks_for_indices: bool,
    /// Without any, the scheduler takes other paths.
    pub(crate) requests: Option<RequestSettings>,
    /// `None` for the veteran.
    pub(crate) pool: Option<PoolSettings>,
}

/// What a round's requests may ask for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestSettings {
    pub(crate) priorities: bool,
    pub(crate) limits: bool,
    pub(crate) timeouts: bool,
    /// Whether callers submit far more requests with short timeouts than the pool can finish.
    pub(crate) overload: bool,
}

#[derive(Debug)]
pub(crate) struct PoolSettings {
    parallelism: usize,
    max_spares: usize,
    min_runnable: Option<usize>,
    keep_alive: Duration,
    order: Order,
    capacity: Option<usize>,
    guests: bool,
    propagate_spans: bool,
    /// The percentage of threads that the system refuses.
    refusals: u8,
    parts: [Part; 4],
}

pub(crate) fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Settings {
    pub(crate) fn draw(run_seed: u64, number: u64) -> Self {
        use Ending::*;
        let random = &mut Rng::with_seed(Rng::with_seed(run_seed).u64(..) ^ number).fork();
        let endings =
            [Never, Never, Drop, Drop, QuiesceThenDrop, ShutdownMidway, ShutdownNowMidway];
        let ending = pick(random, &endings);
        let mut settings = Self {
            number,
            seed: random.u64(..),
            ending,
            callers: pick(random, &[1, 1, 1, 2, 2, 4, MOST_CALLERS]),
            calls: pick(random, &[1, 4, 16, 64]),
            leaves: pick(random, &[8, 64, 256, 1 << 10, 1 << 12]),
            shapes: Shape::ALL.into_iter().filter(|_| random.bool()).collect(),
            shape_period: pick(random, &[2, 16, 256]),
            panics: random.bool(),
            resizes: random.bool(),
            asks_for_indices: ending != Never && random.u8(..4) == 0,
            requests: random.bool().then(|| RequestSettings::draw(random)),
            pool: (ending != Never).then(|| PoolSettings::draw(random)),
        };
        // Thousands of rival requests keep each other paused, which takes long and shows nothing new.
        if settings.requests.is_some() && settings.shape_period == 2 {
            settings.calls = settings.calls.min((1 << 13) / settings.leaves);
        }
        settings.calls = settings.calls.min(256 / settings.callers);
        // A task that has borrowed a waiter's index must not want that waiter's lock. And one that blocks
        // keeps its index, so it must not wait for a task that needs one.
        if settings.asks_for_indices {
            settings.shapes.retain(|shape| !matches!(shape, Shape::Lock | Shape::Await));
        }
        // A holder of the lock that is paused for another request stops everyone until that runs out.
        if settings.requests.is_some() && settings.calls * settings.leaves > 1 << 10 {
            settings.shapes.retain(|shape| !matches!(shape, Shape::Lock));
        }
        settings
    }

    pub(crate) fn cancels_everything(&self) -> bool {
        self.ending == Ending::ShutdownNowMidway
    }

    /// Whether one may wait for a task without offering to run it.
    pub(crate) fn has_ample_threads(&self) -> bool {
        self.pool.as_ref().is_none_or(|pool| pool.max_spares == AMPLE_SPARES && pool.refusals == 0)
    }
}

impl RequestSettings {
    fn draw(random: &mut Rng) -> Self {
        let [priorities, limits, timeouts] = [(); 3].map(|()| random.u8(..3) > 0);
        Self { priorities, limits, timeouts, overload: random.u8(..6) == 0 }
    }
}

impl PoolSettings {
    fn draw(random: &mut Rng) -> Self {
        Self {
            parallelism: pick(random, &[1, 2, 2, 3, 4, 8]),
            max_spares: pick(random, &[0, 2, AMPLE_SPARES, AMPLE_SPARES]),
            min_runnable: pick(random, &[None, None, Some(1)]),
            keep_alive: Duration::from_micros(pick(random, &[1, 500, 60_000_000, 60_000_000])),
            order: pick(random, &[Order::Lifo, Order::Fifo]),
            capacity: pick(random, &[None, None, Some(1), Some(8)]),
            guests: random.u8(..4) > 0,
            propagate_spans: random.u8(..8) == 0,
            refusals: pick(random, &[0, 0, 0, 0, 50, 90, 100]),
            parts: [DEQUES, VICTIMS, BACKOFFS, PARKINGS].map(|parts| pick(random, parts)),
        }
    }

    pub(crate) fn build(&self, seed: u64) -> Pool {
        let mut pool = Pool::builder()
            .parallelism(self.parallelism)
            .max_spares(self.max_spares)
            .keep_alive(self.keep_alive)
            .order(self.order)
            .guests(self.guests)
            .propagate_spans(self.propagate_spans)
            .panic_handler(ledger::handler_got);
        if let Some(threads) = self.min_runnable {
            pool = pool.min_runnable(threads);
        }
        if let Some(tasks) = self.capacity {
            pool = pool.submission_capacity(tasks);
        }
        if self.refusals > 0 {
            pool = pool.spawn_handler(grudging_spawner(self.refusals, seed));
        }
        self.parts
            .iter()
            .fold(pool, |pool, Part(_, fit)| fit(pool))
            .build()
            .expect("valid settings")
    }
}

fn grudging_spawner(refusals: u8, seed: u64) -> impl Fn(WorkerThread) -> io::Result<()> {
    let random = std::sync::Mutex::new(Rng::with_seed(seed));
    move |worker| {
        if random.lock().unwrap().u8(..100) < refusals {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        thread::Builder::new().stack_size(worker.stack_size()).spawn(|| worker.run()).map(drop)
    }
}
