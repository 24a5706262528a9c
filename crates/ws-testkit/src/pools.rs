//! Runs a test once for each deque and size of pool, each case under its own watchdog.

use ws_pool::deque::{ChaseLev, Crossbeam, Locked, Split};
use ws_pool::{Pool, PoolBuilder};

use crate::{expect_barrier, watchdog_for};

/// The sizes of pool that tests cover.
pub const WORKERS: [usize; 3] = [1, 2, 8];

/// A built-in deque.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DequeKind {
    /// [`Split::new`], on its fast path unless [`expect_barrier`] excuses the system.
    Split,
    /// [`Split::fenced`].
    Fenced,
    /// [`ChaseLev`].
    ChaseLev,
    /// [`Crossbeam`].
    Crossbeam,
    /// [`Locked`].
    Locked,
}

impl DequeKind {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Split, Self::Fenced, Self::ChaseLev, Self::Crossbeam, Self::Locked];

    /// Every kind, or the one that the environment variable `WS_TEST_DEQUE` names.
    pub fn selected() -> Vec<Self> {
        let Ok(name) = std::env::var("WS_TEST_DEQUE") else { return Self::ALL.to_vec() };
        let named = Self::ALL.into_iter().find(|deque| format!("{deque:?}") == name);
        vec![named.unwrap_or_else(|| panic!("WS_TEST_DEQUE must be one of {:?}", Self::ALL))]
    }

    /// A builder of pools on this deque.
    pub fn builder(self) -> PoolBuilder {
        let builder = Pool::builder();
        match self {
            Self::Split => {
                // A process with threads registers only after many joins.
                expect_barrier();
                builder.deque(Split::new())
            }
            Self::Fenced => builder.deque(Split::fenced()),
            Self::ChaseLev => builder.deque(ChaseLev),
            Self::Crossbeam => builder.deque(Crossbeam),
            Self::Locked => builder.deque(Locked),
        }
    }
}

/// Calls `test` with every deque.
pub fn each_deque(mut test: impl FnMut(DequeKind)) {
    for deque in DequeKind::selected() {
        watchdog_for(&format!("on {deque:?}"), || test(deque));
    }
}

/// Calls `test` with a builder for every deque and each of `sizes`, and with that size.
pub fn each_builder(sizes: &[usize], mut test: impl FnMut(PoolBuilder, usize)) {
    each_builder_erased(sizes, &mut test);
}

fn each_builder_erased(sizes: &[usize], test: &mut dyn FnMut(PoolBuilder, usize)) {
    for deque in DequeKind::selected() {
        for &workers in sizes {
            watchdog_for(&format!("on {deque:?} with {workers} workers"), || {
                test(deque.builder().parallelism(workers), workers);
            });
        }
    }
}

/// Calls `test` with a new pool for every deque and each of `sizes`.
pub fn each_pool_of(sizes: &[usize], mut test: impl FnMut(&Pool)) {
    each_builder(sizes, |builder, _| test(&builder.build().expect("the settings are valid")));
}

/// Calls `test` with a new pool for every deque on 1, 2 and 8 workers.
pub fn each_pool(test: impl FnMut(&Pool)) {
    each_pool_of(&WORKERS, test);
}
