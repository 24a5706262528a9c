//! How a source falls into *grains*, which are never cut, and *leaves*, which each get an accumulator.
//!
//! The driver counts in grains, and a grain is mostly one item. Where a result must not depend on timing,
//! the leaves depend only on the source's length, and a [`Stretch`](super::stretch::Stretch) merges them in a
//! fixed order.

use std::mem::needs_drop;
use std::ops::Range;

use ws_forkjoin::current_parallelism;

use super::{Limits, Place};

/// Long enough to hide most of the cost of a merge behind the cheapest items.
const SHORTEST_OPEN_LEAF: usize = 512;
/// Enough to keep the largest pools busy.
const LEAVES: usize = 512;
/// Within a leaf, a value that grows takes quadratic time.
pub(super) const LONGEST_LEAF: usize = 4096;
/// Making and merging a histogram may cost as much as folding a million items into it.
const LARGE_FOLDS: usize = 32;
/// A stop has to wait for the end of a leaf.
const LONGEST_FOLD: usize = 1 << 20;
/// A fold under `with_max_len` cannot be rebalanced within a leaf, so each thread gets a few.
const FOLDS_PER_THREAD: usize = 4;
/// The leaf of a source that needs none. Like any leaf, it is a power of two.
const WHOLE: usize = 1 << (usize::BITS - 1);

/// How a sink's result depends on which items share an accumulator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    /// Not at all.
    Any,
    /// It may, which matters only in a deterministic stream.
    Folds,
    /// The same, and an accumulator may be costly to make and to merge.
    LargeFolds,
    /// It may, and it must always be the same.
    Leaves,
    /// The same, but a leaf can be cut. The sink then keeps the items of the later part, and folds them in
    /// when it merges. So it must get at most one item for each position.
    OpenLeaves,
}

impl Grouping {
    /// For a fold whose accumulator is an `A`.
    pub(crate) const fn of_fold<A>() -> Self {
        if needs_drop::<A>() || size_of::<A>() > 1024 { Self::LargeFolds } else { Self::Folds }
    }

    /// For a sink that may get any number of items for each position.
    #[inline]
    pub(crate) fn expanded(self) -> Self {
        if self == Self::OpenLeaves { Self::Leaves } else { self }
    }

    /// Whether the accumulators at this place must not depend on timing.
    #[inline]
    pub(crate) fn is_fixed(self, at: Place<'_>) -> bool {
        match self {
            Self::Any => false,
            Self::Folds | Self::LargeFolds => at.plan().deterministic,
            Self::Leaves | Self::OpenLeaves => true,
        }
    }
}

/// Where the accumulator that a block is fed to begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    /// At the first leaf, or in a source that has none.
    First,
    /// At a later leaf.
    Later,
    /// Inside a leaf, which only [`Grouping::OpenLeaves`] allows.
    Inside,
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    items: usize,
    /// The items in a grain. The last may have fewer, or up to twice as many.
    pub(super) grain: usize,
    pub(super) grains: usize,
    /// The grains in a leaf.
    pub(super) leaf: usize,
    /// The most grains in a block that the limits allow.
    pub(super) max_block: usize,
}

impl Layout {
    #[inline]
    pub(super) fn new(items: usize, limits: Limits, grouping: Grouping, at: Place<'_>) -> Self {
        let fold_into = |leaves: usize| (items.div_ceil(leaves.max(1)).min(LONGEST_FOLD), 1);
        let (grain, leaf) = match grouping {
            Grouping::Any => (1, WHOLE),
            Grouping::OpenLeaves if limits == Limits::NONE => (
                1,
                (2 * (items / LEAVES)).clamp(SHORTEST_OPEN_LEAF, LONGEST_LEAF).next_power_of_two(),
            ),
            Grouping::OpenLeaves | Grouping::Leaves => ((items / LEAVES).min(LONGEST_LEAF), 1),
            Grouping::Folds if at.plan().deterministic => fold_into(LEAVES),
            Grouping::LargeFolds if at.plan().deterministic => {
                fold_into(LARGE_FOLDS / usize::from(at.outer_leaves))
            }
            _ if items > limits.max => fold_into(FOLDS_PER_THREAD * current_parallelism()),
            _ => (1, WHOLE),
        };
        let grain = grain.min(limits.max).max(limits.min);
        if grain == 1 {
            return Layout { items, grain, grains: items, leaf, max_block: limits.max.max(1) };
        }
        let grains = (items / grain + usize::from(items % grain >= limits.min)).max(1);
        Layout { items, grain, grains, leaf, max_block: (limits.max / grain).max(1) }
    }

    /// The position at which a grain starts.
    #[inline]
    pub(super) fn position(&self, grain: usize) -> usize {
        if grain == self.grains { self.items } else { grain * self.grain }
    }

    #[inline]
    pub(super) fn positions(&self, grains: Range<usize>) -> Range<usize> {
        self.position(grains.start)..self.position(grains.end)
    }

    /// The grains from this one to the end of its leaf.
    #[inline]
    pub(super) fn rest_of_leaf(&self, grain: usize) -> usize {
        self.leaf - (grain & (self.leaf - 1))
    }

    /// For an accumulator that begins at this grain.
    #[inline]
    pub(super) fn start_at(&self, grain: usize) -> Start {
        match grain {
            _ if grain == 0 || self.leaf == WHOLE => Start::First,
            _ if self.rest_of_leaf(grain) == self.leaf => Start::Later,
            _ => Start::Inside,
        }
    }

    #[inline]
    pub(super) fn leaves(&self) -> usize {
        ((self.grains - 1) >> self.leaf.trailing_zeros()) + 1
    }
}
