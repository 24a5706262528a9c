use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ws_pool::Pool;
use ws_testkit::{DequeKind, WORKERS, raise, watchdog_for};

/// Runs `test` with a pool of each size, under a watchdog. Streams see nothing of the deque, so
/// the default one is enough.
pub(crate) fn with_pools(sizes: &[usize], test: impl Fn(&Pool, usize)) {
    for &workers in sizes {
        watchdog_for(&format!("with {workers} workers"), || {
            test(&DequeKind::Split.builder().parallelism(workers).build().unwrap(), workers);
        });
    }
}

/// Runs `test` inside pools of 1, 2 and 8 workers, and tells it which.
pub(crate) fn in_each_pool(test: impl Fn(usize) + Sync) {
    with_pools(&WORKERS, |pool, workers| pool.invoke(|| test(workers)));
}

/// Checks `property` for seeded inputs, inside pools of 1, 2 and 8 workers.
pub(crate) fn check<S: Strategy>(cases: u32, inputs: fn() -> S, property: fn(S::Value)) {
    in_each_pool(|workers| {
        let rng_seed = RngSeed::Fixed(workers as u64);
        let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&inputs(), |input| {
            property(input);
            Ok(())
        });
        outcome.unwrap();
    });
}

/// Vectors with repeated values, often of 0, 1 or 2 items.
pub(crate) fn numbers() -> impl Strategy<Value = Vec<u32>> {
    prop_oneof![1 => 0..3_usize, 1 => 3..40_usize, 2 => 40..1500_usize]
        .prop_flat_map(|len| prop::collection::vec(0..500_u32, len))
}

/// Dawdles over a few values, so that thieves get a part of even a short stream.
pub(crate) fn dawdle(value: u32) {
    if value == 250 {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Unwinds without the panic hook, which would print and take its time.
pub(crate) fn fail() -> ! {
    raise("planted")
}

/// Whether `work` unwinds from [`fail`]. Any other panic is passed on.
pub(crate) fn fails<R>(work: impl FnOnce() -> R) -> bool {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(_) => false,
        Err(payload) if payload.downcast_ref() == Some(&"planted") => true,
        Err(payload) => panic::resume_unwind(payload),
    }
}

#[derive(Default)]
pub(crate) struct Counter(AtomicUsize);

impl Counter {
    /// Returns the count before.
    pub(crate) fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Knows how many times each of its tokens is alive.
pub(crate) struct Census(Vec<AtomicIsize>);

pub(crate) struct Token<'a> {
    pub(crate) id: usize,
    census: &'a Census,
}

impl Census {
    pub(crate) fn new(len: usize) -> Self {
        Census((0..len).map(|_| AtomicIsize::new(0)).collect())
    }

    pub(crate) fn token(&self, id: usize) -> Token<'_> {
        self.0[id].fetch_add(1, SeqCst);
        Token { id, census: self }
    }

    pub(crate) fn tokens(&self) -> Vec<Token<'_>> {
        (0..self.0.len()).map(|id| self.token(id)).collect()
    }

    #[track_caller]
    pub(crate) fn assert_each_dropped_once(&self) {
        let wrong =
            self.0.iter().map(|alive| alive.load(SeqCst)).enumerate().find(|(_, n)| *n != 0);
        assert_eq!(wrong, None, "(token, times made minus times dropped)");
    }
}

impl Drop for Token<'_> {
    fn drop(&mut self) {
        self.census.0[self.id].fetch_sub(1, SeqCst);
    }
}
