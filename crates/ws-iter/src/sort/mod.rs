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

use ws_forkjoin::{current_parallelism, in_current_pool};

/// Below this many items, a leaf is too quick to be worth another thread.
const MIN_LEAF: usize = 2048;
/// Into how many pieces a pass over the items is cut, for each thread.
const PIECES_PER_THREAD: usize = 8;

pub(crate) fn stable_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    if is_one_leaf(items) {
        return items.sort_by(compare);
    }
    in_current_pool(|| stable::sort(items, &compare));
}

pub(crate) fn unstable_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    if is_one_leaf(items) {
        return items.sort_unstable_by(compare);
    }
    in_current_pool(|| unstable::sort(items, &compare));
}

pub(crate) fn by_cached_key<T: Send, K: Ord + Send>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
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
