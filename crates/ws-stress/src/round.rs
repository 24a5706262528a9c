//! One round: outside callers send work to a pool, which then ends.

use std::ops::{Add, AddAssign};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ws_pool::policy::{Probe, RandomStride, VictimPolicy};
use ws_pool::{JoinHandle, Pool, RejectReason};

use crate::graph::{Node, requests};
use crate::ledger::{self, Sum};
use crate::settings::{AMPLE_SPARES, Ending, MOST_CALLERS, Settings, pick};
use crate::teams::Teams;
use crate::watchdog::{self, fail};

/// What a round's tasks share.
pub(crate) struct Round {
    pub(crate) settings: Settings,
    pub(crate) pool: Weak<Pool>,
    pub(crate) veteran: Weak<Pool>,
    pub(crate) terminated: Pool,
    /// Held across forks and joins.
    pub(crate) lock: Mutex<()>,
    /// Tasks that are waiting for another without offering to run it.
    pub(crate) awaiting: AtomicUsize,
    pub(crate) teams: Teams,
    /// By rayon index, whether a leaf of the round's own pool is using it.
    pub(crate) indices: [AtomicBool; 8],
    stray: Mutex<Option<Stray>>,
}

/// A fork that any task may join.
type Stray = (Node, JoinHandle<Sum>);

impl Round {
    pub(crate) fn swap_stray(&self, stray: Option<Stray>) -> Option<Stray> {
        std::mem::replace(&mut self.stray.lock().unwrap(), stray)
    }
}

/// Pools that serve the whole run, so that what a pool keeps until its drop shows as a leak. The first
/// never has a request.
pub(crate) struct Veterans([Arc<Pool>; 2]);

/// The seats that the veterans have made.
static SEATS: AtomicU64 = AtomicU64::new(0);

/// The most workers that a round's own pool has had.
static MOST_WORKERS: AtomicU64 = AtomicU64::new(0);

/// The default policy. A pool clones it once for each seat, which is the only way to count them all: a caller has a
/// seat while it waits in line, before any hook hears of it.
struct CountingSeats(RandomStride);

impl Clone for CountingSeats {
    fn clone(&self) -> Self {
        SEATS.fetch_add(1, Relaxed);
        Self(self.0.clone())
    }
}

impl VictimPolicy for CountingSeats {
    fn choose(&mut self, probe: Probe) -> usize {
        self.0.choose(probe)
    }

    fn shortlist(&self) -> usize {
        self.0.shortlist()
    }
}

impl Veterans {
    pub(crate) fn new() -> Self {
        let pool = |()| {
            Pool::builder()
                .parallelism(2)
                .max_spares(AMPLE_SPARES)
                .keep_alive(Duration::from_millis(20))
                .victim_policy(CountingSeats(RandomStride::default()))
                .panic_handler(ledger::handler_got)
        };
        Self([(); 2].map(pool).map(|pool| Arc::new(pool.build().expect("valid settings"))))
    }

    /// A pool keeps as many as it has ever had workers, and callers, at once.
    pub(crate) fn seats(&self) -> u64 {
        let seats = SEATS.load(Relaxed);
        let workers: u64 = self.0.iter().map(|pool| pool.stats().workers.len() as u64).sum();
        // Each call comes from an outside thread, or from a worker of the round's own pool or of a veteran.
        let callers = MOST_CALLERS + MOST_WORKERS.load(Relaxed) + workers;
        if seats > workers + self.0.len() as u64 * callers {
            fail(format!("{seats} seats serve {workers} workers and at most {callers} callers"));
        }
        seats
    }

    pub(crate) fn totals(&self) -> Totals {
        Totals::of(&self.0[0]) + Totals::of(&self.0[1])
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) steals: u64,
    pub(crate) barriers: u64,
    pub(crate) threads: u64,
}

impl Totals {
    fn of(pool: &Pool) -> Self {
        let stats = pool.stats();
        Self {
            steals: stats.total().steals,
            barriers: stats.barriers,
            threads: stats.threads_started,
        }
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            steals: self.steals + other.steals,
            barriers: self.barriers + other.barriers,
            threads: self.threads + other.threads,
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Returns the totals of the pool that it built, if it built one.
pub(crate) fn play(settings: Settings, Veterans(veterans): &Veterans) -> Totals {
    let veteran = &veterans[usize::from(settings.requests.is_some())];
    let ending = settings.ending;
    let own = settings.pool.as_ref().map(|pool| Arc::new(pool.build(settings.seed)));
    let pool = own.as_ref().unwrap_or(veteran);
    let round = &Arc::new(Round {
        settings,
        pool: Arc::downgrade(pool),
        veteran: Arc::downgrade(veteran),
        terminated: terminated_pool(),
        lock: Mutex::new(()),
        awaiting: AtomicUsize::new(0),
        teams: Teams::default(),
        indices: Default::default(),
        stray: Mutex::new(None),
    });
    watchdog::watch(round);
    thread::scope(|threads| {
        for caller in 1..round.settings.callers {
            threads.spawn(move || call(round, pool, caller));
        }
        call(round, pool, 0);
    });

    let totals = own.map(|pool| end(pool, ending)).unwrap_or_default();
    if !veteran.await_quiescence(Duration::MAX) {
        fail("an endless wait for quiescence timed out");
    }
    if let Some((stray, handle)) = round.swap_stray(None) {
        stray.settle(handle.try_join());
    }
    ledger::audit().unwrap_or_else(|fault| fail(fault));
    totals
}

fn terminated_pool() -> Pool {
    let pool = Pool::builder().parallelism(2).panic_handler(ledger::handler_got).build();
    let pool = pool.expect("valid settings");
    pool.shutdown();
    if !pool.await_termination(Duration::MAX) {
        fail("an endless wait for termination timed out");
    }
    pool
}

fn end(mut pool: Arc<Pool>, ending: Ending) -> Totals {
    if ending == Ending::QuiesceThenDrop {
        pool.help_quiesce();
    }
    let totals = Totals::of(&pool);
    MOST_WORKERS.fetch_max(pool.stats().workers.len() as u64, Relaxed);
    // A task may be borrowing it for a moment. Its drop would not wait there.
    while let Err(shared) = Arc::try_unwrap(pool) {
        pool = shared;
        thread::yield_now();
    }
    totals
}

fn call(round: &Arc<Round>, pool: &Pool, caller: u64) {
    let settings = &round.settings;
    let random = &mut Rng::with_seed(settings.seed.wrapping_add(caller)).fork();
    let shutdown_after = random.u64(..settings.calls);
    let (mut pending, mut submitted) = (Vec::new(), Vec::new());
    for call in 0..settings.calls {
        let node = Node::root(random, settings);
        match settings.requests.map(|_| random.u8(..4)) {
            Some(_) if settings.requests.is_some_and(|it| it.overload) => {
                for _ in 0..4 {
                    let node = Node::root(random, settings);
                    submitted.extend(requests::submit(node, (pool, false), round, random));
                }
            }
            None | Some(0) => pending.extend(call_plainly(node, pool, round, random)),
            Some(1) => requests::invoke(node, pool, round, random),
            Some(_) => {
                let may_wait = settings.has_ample_threads();
                submitted.extend(requests::submit(node, (pool, may_wait), round, random));
            }
        }
        match (settings.ending, caller == 0 && call == shutdown_after) {
            (Ending::ShutdownMidway, true) => pool.shutdown(),
            (Ending::ShutdownNowMidway, true) => pool.shutdown_now(),
            _ => meddle(pool, settings, random),
        }
    }
    random.shuffle(&mut pending);
    for (node, handle) in pending {
        node.settle(handle.try_join());
    }
    random.shuffle(&mut submitted);
    submitted.into_iter().for_each(requests::Submitted::finish);
}

fn call_plainly(
    node: Node,
    pool: &Pool,
    round: &Arc<Round>,
    random: &mut Rng,
) -> Option<(Node, JoinHandle<Sum>)> {
    let settings = &round.settings;
    let way = random.u8(..8);
    let node = if way < 4 { node } else { node.submitted(round) };
    let task = node.closure(round);
    match way {
        0..4 => node.catching(|| pool.invoke(task).value),
        4 => {
            let outcome = pool.try_execute(|| drop(task()));
            outcome.unwrap_or_else(|refused| {
                check_refusal(refused.reason(), settings);
                node.catching(|| (pool.invoke(refused.into_task()), node.expected()).1)
            })
        }
        _ => {
            let waits = settings.has_ample_threads() && random.bool();
            match if waits { pool.submit(task) } else { pool.try_submit(task) } {
                Ok(handle) => return Some((node, handle)),
                Err(refused) => {
                    check_refusal(refused.reason(), settings);
                    node.catching(|| pool.invoke(refused.into_task()).value)
                }
            }
        }
    }
    None
}

pub(crate) fn check_refusal(reason: &RejectReason, settings: &Settings) {
    let may_be_shut = matches!(settings.ending, Ending::ShutdownMidway | Ending::ShutdownNowMidway);
    match reason {
        RejectReason::ShutDown if !may_be_shut => fail(reason),
        RejectReason::NoThread(_) if settings.has_ample_threads() => fail(reason),
        _ => {}
    }
}

/// Only callers and tasks meddle. A thread that kept at it would hide a lost wake-up.
pub(crate) fn meddle(pool: &Pool, settings: &Settings, random: &mut Rng) {
    match random.u8(..16) {
        0..4 if settings.resizes => {
            pool.set_parallelism(pick(random, &[1, 2, 2, 3, 8])).expect("a valid parallelism");
        }
        4 => drop(pool.stats()),
        5 => _ = pool.is_quiescent(),
        6 => _ = pool.await_quiescence(Duration::from_micros(random.u64(..100))),
        _ => {}
    }
}
