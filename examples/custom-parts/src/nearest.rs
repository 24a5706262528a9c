//! A victim policy that asks its neighbours first.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ws_pool::policy::{Probe, VictimPolicy};

/// Tries the victims at distances +1, -1, +2, -2 and so on from the thief, around a ring.
#[derive(Clone, Debug, Default)]
pub struct NearestFirst {
    /// Shared by every thread's clone. Relaxed: it orders nothing.
    steals: Arc<AtomicU64>,
}

impl NearestFirst {
    /// How many steals it and its clones have heard of.
    pub fn steals(&self) -> u64 {
        self.steals.load(Relaxed)
    }
}

impl VictimPolicy for NearestFirst {
    fn choose(&mut self, probe: Probe) -> usize {
        let distance = probe.attempt / 2 + 1;
        let step =
            if probe.attempt.is_multiple_of(2) { distance } else { probe.victims - distance };
        (probe.thief + step) % probe.victims
    }

    fn stole_from(&mut self, _victim: usize) {
        self.steals.fetch_add(1, Relaxed);
    }
}
