//! Counters that threads seldom share, so that counting does not set the pace.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const SHARDS: usize = 64;

#[repr(align(128))]
struct Shard(AtomicU64);

/// A wrapping sum. It is exact once the threads that added to it have been waited for.
pub(crate) struct Tally([Shard; SHARDS]);

impl Tally {
    pub(crate) const fn new() -> Self {
        Self([const { Shard(AtomicU64::new(0)) }; SHARDS])
    }

    pub(crate) fn add(&self, amount: u64) {
        self.0[own_shard()].0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn subtract(&self, amount: u64) {
        self.add(amount.wrapping_neg());
    }

    pub(crate) fn sum(&self) -> u64 {
        self.0.iter().fold(0, |sum, shard| sum.wrapping_add(shard.0.load(Relaxed)))
    }
}

fn own_shard() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // The allocator calls this, so it must neither allocate nor have a destructor.
    thread_local!(static OWN: Cell<Option<usize>> = const { Cell::new(None) });
    OWN.get().unwrap_or_else(|| {
        let shard = NEXT.fetch_add(1, Relaxed) % SHARDS;
        OWN.set(Some(shard));
        shard
    })
}
