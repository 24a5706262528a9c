//! A quicksort that only ever swaps, down to leaves that the standard sort takes.

use std::cmp::Ordering;

use ws_forkjoin::{cancellation_point, current_parallelism, in_current_pool, join};

use super::MIN_LEAF;
use crate::driver::{Plan, Run};

const LEAVES_PER_THREAD: usize = 8;
/// The pivot is the median of this many items.
const SAMPLES: usize = 63;
/// A partition must leave at least one part in this many on each side.
const WORST_SPLIT: usize = 8;

pub(super) fn sort<T: Send>(items: &mut [T], compare: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    if items.is_sorted_by(|a, b| compare(a, b).is_le()) {
        return;
    }
    if items.is_sorted_by(|a, b| compare(a, b).is_ge()) {
        return items.reverse();
    }
    in_current_pool(|| {
        let leaf = (items.len() / (LEAVES_PER_THREAD * current_parallelism())).max(MIN_LEAF);
        quicksort(items, leaf, compare, &Run::new(Plan::ADAPTIVE));
    });
}

fn quicksort<T: Send>(
    items: &mut [T],
    leaf: usize,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
    run: &Run<'_>,
) {
    if run.has_stopped() {
        return;
    }
    run.stop_on_unwind(|| {
        cancellation_point();
        if items.len() <= leaf {
            return items.sort_unstable_by(compare);
        }
        let mut pivot = partition(items, compare);
        if pivot.min(items.len() - pivot) < items.len() / WORST_SPLIT {
            // Many equal items, or bad luck. The exact median costs more and bounds the depth.
            pivot = items.len() / 2;
            items.select_nth_unstable_by(pivot, compare);
        }
        let (low, high) = items.split_at_mut(pivot);
        join(
            || quicksort(low, leaf, compare, run),
            || quicksort(&mut high[1..], leaf, compare, run),
        );
    });
}

/// Moves the items that are less than a pivot in front of it, and returns its position.
fn partition<T>(items: &mut [T], compare: &impl Fn(&T, &T) -> Ordering) -> usize {
    let stride = items.len() / SAMPLES;
    (0..SAMPLES).for_each(|sample| items.swap(sample, sample * stride));
    items[..SAMPLES].select_nth_unstable_by(SAMPLES / 2, compare);
    items.swap(0, SAMPLES / 2);

    let (pivot, rest) = items.split_at_mut(1);
    let mut less = 0;
    for index in 0..rest.len() {
        // Always swapping is quicker than a branch that cannot be predicted.
        let is_less = compare(&rest[index], &pivot[0]).is_lt();
        rest.swap(less, index);
        less += usize::from(is_less);
    }
    items.swap(0, less);
    less
}
