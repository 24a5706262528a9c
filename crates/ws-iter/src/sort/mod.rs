//! Parallel sorts. The standard sorts do the leaves.

#[allow(unsafe_code)]
mod merge;
mod stable;
mod unstable;

use std::cmp::Ordering;

use ws_forkjoin::{cancellation_point, current_parallelism};

use crate::sealed::Sealed;

/// Below this many items, a leaf is too quick to be worth another thread.
const MIN_LEAF: usize = 2048;

/// Provides the parallel sorts on slices.
///
/// If a comparison panics, or the enclosing task is cancelled, the slice holds all of its items in
/// some order. The same goes for an order that is not total, which may also cause a panic, as it
/// may in the standard sorts.
pub trait ParallelSort<T: Send>: Sealed {
    /// Sorts stably by `compare`. Allocates as much memory as the slice takes.
    fn par_sort_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F);

    /// Sorts by `compare` in place, and may reorder equal items.
    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F);

    /// Sorts stably.
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        self.par_sort_by(T::cmp);
    }

    /// Sorts stably by `key`, which is called for every comparison.
    fn par_sort_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        self.par_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    /// Sorts in place, and may reorder equal items.
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.par_sort_unstable_by(T::cmp);
    }

    /// Sorts by `key` in place, and may reorder equal items.
    fn par_sort_unstable_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        self.par_sort_unstable_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T: Send> ParallelSort<T> for [T] {
    fn par_sort_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        cancellation_point();
        if is_one_leaf(self) { self.sort_by(compare) } else { stable::sort(self, &compare) }
    }

    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        cancellation_point();
        if is_one_leaf(self) {
            self.sort_unstable_by(compare)
        } else {
            unstable::sort(self, &compare)
        }
    }
}

fn is_one_leaf<T>(items: &[T]) -> bool {
    items.len() < 2 * MIN_LEAF || size_of::<T>() == 0 || current_parallelism() == 1
}
