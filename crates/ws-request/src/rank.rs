//! Whose work comes first: the higher priority, and then the request that has run less of late.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use ws_sched::Priority;

/// The length of an array that has an entry for each priority.
pub(crate) const PRIORITIES: usize = Priority::ALL.len();

pub(crate) fn priorities() -> impl Iterator<Item = Priority> {
    Priority::ALL.iter().copied()
}

/// What a tick charges a request for each thread that it finds running it.
const CHARGE: u32 = 256;
/// Each tick forgives one part in this many, so usage is about that of so many ticks.
const MEMORY: u32 = 16;
/// A request that one tick has met may only just have started.
const SLIGHT: u32 = CHARGE * 3 / 2;

/// A request's priority, and how much it has run of late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) priority: Priority,
    pub(crate) usage: u32,
}

impl Standing {
    pub(crate) fn after_tick(self, threads: u32) -> Self {
        let usage = self.usage - self.usage.div_ceil(MEMORY);
        Self { usage: usage + threads * CHARGE, ..self }
    }

    /// Its usage, or none if that is too slight to count against it.
    pub(crate) fn weight(self) -> u32 {
        if self.usage > SLIGHT { self.usage } else { 0 }
    }

    pub(crate) fn pack(standing: Option<Self>) -> u64 {
        standing.map_or(0, |it| (it.priority as u64 + 1) << 32 | u64::from(it.usage))
    }

    #[inline]
    pub(crate) fn unpack(word: u64) -> Option<Self> {
        let priority = Priority::ALL[(word >> 32).checked_sub(1)? as usize];
        Some(Self { priority, usage: word as u32 })
    }
}

/// A [`Standing`] with any boost applied. The greater comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// Twice the priority, or one above twice that over which it is boosted.
    level: u8,
    usage: Reverse<u32>,
    pub(crate) priority: Priority,
}

impl Rank {
    /// Whether it is ahead by enough to be worth changing threads for.
    #[inline]
    pub(crate) fn outranks(self, other: Self) -> bool {
        let (ours, theirs) = (self.usage.0, other.usage.0);
        self.level > other.level || self.level == other.level && theirs > ours + ours / 2 + SLIGHT
    }

    /// Whether only their usage can tell them apart.
    pub(crate) fn is_level_with(self, other: Self) -> bool {
        self.level == other.level
    }

    /// Whether it takes the other's turn without waiting for that thread to stop.
    pub(crate) fn preempts(self, other: Self) -> bool {
        self.priority > other.priority && self.level > other.level
    }
}

/// Puts one priority that has been passed over for too long just above a higher one.
///
/// Relaxed: it only steers choices, so models leave it out.
#[derive(Default)]
pub(crate) struct Boost(AtomicU16);

impl Boost {
    pub(crate) fn begin(&self, lower: Priority, above: Priority) {
        self.0.store(u16::from_le_bytes([lower as u8 + 1, 2 * above as u8 + 1]), Relaxed);
    }

    pub(crate) fn end(&self) {
        if self.0.load(Relaxed) != 0 {
            self.0.store(0, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn rank(&self, Standing { priority, usage }: Standing) -> Rank {
        let [boosted, level] = self.0.load(Relaxed).to_le_bytes();
        let level = if boosted == priority as u8 + 1 { level } else { 2 * priority as u8 };
        Rank { level, usage: Reverse(usage), priority }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use ws_sched::Priority::{High, Low, Normal};

    use super::*;

    fn fresh(priority: Priority) -> Standing {
        Standing { priority, usage: 0 }
    }

    #[test]
    fn a_boost_lifts_one_priority_over_one_other_and_never_preempts() {
        let boost = Boost::default();
        boost.begin(Low, Normal);
        let [low, normal, high] = [Low, Normal, High].map(|priority| boost.rank(fresh(priority)));
        assert!(low.outranks(normal) && !low.preempts(normal) && !normal.preempts(low));
        assert!(high.outranks(low) && high.preempts(low));
        boost.end();
        assert!(boost.rank(fresh(Normal)).preempts(boost.rank(fresh(Low))));
    }

    #[test]
    fn two_that_want_every_thread_get_half_each_and_seldom_change() {
        for threads in [1, 2, 64, 32_767] {
            let rank = |standing| Boost::default().rank(standing);
            // The first has had the pool to itself for long.
            let old = (0..1000).fold(fresh(High), |it, _| it.after_tick(threads));
            let (mut both, mut running, mut turns, mut changes) =
                ([old, fresh(High)], 0, [0; 2], 0);
            for _ in 0..1000 {
                if rank(both[1 - running]).outranks(rank(both[running])) {
                    (running, changes) = (1 - running, changes + 1);
                }
                turns[running] += 1;
                both = [0, 1].map(|it| both[it].after_tick(threads * u32::from(it == running)));
                assert_eq!(Standing::unpack(Standing::pack(Some(both[0]))), Some(both[0]));
            }
            assert!((480..=520).contains(&turns[0]) && changes < 200, "{turns:?} {changes}");
        }
    }
}
