//! Parallel sorts. The standard sorts do the leaves.
//!
//! Items need not be `Sync`, so no two threads may compare the same item at once.

#[allow(unsafe_code)]
mod cached;
#[allow(unsafe_code)]
mod merge;
mod partition;
mod presorted;
#[allow(unsafe_code)]
mod sides;
mod stable;
mod unstable;

use std::cmp::Ordering;

use ws_forkjoin::{cancellation_point, current_parallelism, in_current_pool};

use crate::sealed::Sealed;

/// Below this many items, a leaf is too quick to be worth another thread.
const MIN_LEAF: usize = 2048;
/// Into how many pieces a pass over the items is cut, for each thread.
const PIECES_PER_THREAD: usize = 8;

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

    /// Sorts stably by `key`, which is called at most once for each item, and in parallel.
    ///
    /// It pays where a key is costly to make, such as a `String`. Allocates for the keys, and then
    /// as much memory as the slice takes.
    fn par_sort_by_cached_key<K: Ord + Send, F: Fn(&T) -> K + Sync>(&mut self, key: F);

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
        stable_by(self, compare);
    }

    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        unstable_by(self, compare);
    }

    fn par_sort_by_cached_key<K: Ord + Send, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        by_cached_key(self, key);
    }
}

pub(crate) fn stable_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    cancellation_point();
    if is_one_leaf(items) {
        return items.sort_by(compare);
    }
    in_current_pool(|| stable::sort(items, &compare));
}

pub(crate) fn unstable_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    cancellation_point();
    if is_one_leaf(items) {
        return items.sort_unstable_by(compare);
    }
    in_current_pool(|| unstable::sort(items, &compare));
}

pub(crate) fn by_cached_key<T: Send, K: Ord + Send>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    cancellation_point();
    // Even a few keys may be worth making in parallel.
    if items.len() >= 2 && size_of::<T>() > 0 {
        in_current_pool(|| cached::sort(items, &key));
    }
}

fn is_one_leaf<T>(items: &[T]) -> bool {
    items.len() < 2 * MIN_LEAF || size_of::<T>() == 0
}

/// How many of `len` items a thread takes at once, in a pass over them all.
fn piece_len(len: usize) -> usize {
    len.div_ceil(PIECES_PER_THREAD * current_parallelism()).max(MIN_LEAF)
}
