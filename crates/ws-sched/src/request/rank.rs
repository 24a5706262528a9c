//! Whose work comes first: the higher priority, and then the request that has fewer threads.

use std::cmp::Reverse;
use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// How urgent a task and its descendants are. The more urgent is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For batch work, which gives way to all other.
    Low,
    /// That of every task which was given none.
    #[default]
    Normal,
    /// For work that should start at once.
    High,
}

impl Priority {
    pub(crate) const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        })
    }
}

const PRIORITY_SHIFT: u32 = 30;

/// A request's priority, and how many threads were running it at the last count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) priority: Priority,
    pub(crate) threads: u32,
}

impl Standing {
    pub(super) fn pack(standing: Option<Self>) -> u32 {
        standing.map_or(0, |it| (it.priority as u32 + 1) << PRIORITY_SHIFT | it.threads)
    }

    #[inline]
    pub(super) fn unpack(word: u32) -> Option<Self> {
        let priority = Priority::ALL[(word >> PRIORITY_SHIFT).checked_sub(1)? as usize];
        Some(Self { priority, threads: word % (1 << PRIORITY_SHIFT) })
    }
}

/// A [`Standing`] with any promotion applied. The greater comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// Twice the priority, or one above twice that over which it is promoted.
    level: u8,
    threads: Reverse<u32>,
    pub(crate) priority: Priority,
}

impl Rank {
    /// Whether it is ahead by enough to be worth changing threads for. Among equals, one that has threads
    /// must be so far behind that moving one more cannot turn the tables.
    #[inline]
    pub(crate) fn outranks(self, other: Self) -> bool {
        let (ours, theirs) = (self.threads.0, other.threads.0);
        self.level > other.level
            || self.level == other.level && theirs > ours + ours / 2 + ours.min(1)
    }

    /// Whether only their numbers of threads can tell them apart.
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
pub(crate) struct Promotion(AtomicU8);

impl Promotion {
    pub(crate) fn begin(&self, lower: Priority, above: Priority) {
        self.0.store((2 * above as u8 + 1) << 2 | (lower as u8 + 1), Relaxed);
    }

    pub(crate) fn end(&self) {
        if self.0.load(Relaxed) != 0 {
            self.0.store(0, Relaxed);
        }
    }

    #[inline]
    pub(super) fn rank(&self, Standing { priority, threads }: Standing) -> Rank {
        let word = self.0.load(Relaxed);
        let level = if word & 3 == priority as u8 + 1 { word >> 2 } else { 2 * priority as u8 };
        Rank { level, threads: Reverse(threads), priority }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Priority::{High, Low, Normal};
    use super::*;

    fn fresh(priority: Priority) -> Standing {
        Standing { priority, threads: 0 }
    }

    #[test]
    fn a_promotion_lifts_one_priority_over_one_other_and_never_preempts() {
        let promotion = Promotion::default();
        promotion.begin(Low, Normal);
        let [low, normal, high] = Priority::ALL.map(|priority| promotion.rank(fresh(priority)));
        assert!(low.outranks(normal) && !low.preempts(normal) && !normal.preempts(low));
        assert!(high.outranks(low) && high.preempts(low));
        promotion.end();
        assert!(promotion.rank(fresh(Normal)).preempts(promotion.rank(fresh(Low))));
    }

    #[test]
    fn threads_move_between_equals_until_each_has_a_fair_share_and_then_stay() {
        let rank = |threads| Promotion::default().rank(Standing { priority: High, threads });
        for all in [2, 3, 4, 64, 32_767] {
            let new = (0..all).find(|&new| !rank(new).outranks(rank(all - new))).unwrap();
            assert!(3 * new >= all - 1 && !rank(all - new).outranks(rank(new)), "{new} of {all}");
        }
    }
}
