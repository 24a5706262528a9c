//! A quicksort that only ever swaps, down to leaves that the standard sort takes.

use std::cmp::Ordering;

use ws_forkjoin::{cancellation_point, current_parallelism, in_current_pool, join};

use super::MIN_LEAF;
use crate::driver::{Plan, Run};

const LEAVES_PER_THREAD: usize = 8;
/// The pivot is the median of this many items.
const SAMPLES: usize = 63;
/// With less than one part in this many below the pivot, many items probably equal it.
const LOPSIDED: usize = 8;

pub(super) fn sort<T: Send>(items: &mut [T], compare: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    if items.is_sorted_by(|a, b| compare(a, b).is_le()) {
        return;
    }
    if items.is_sorted_by(|a, b| compare(a, b).is_ge()) {
        return items.reverse();
    }
    in_current_pool(|| {
        let leaves = LEAVES_PER_THREAD * current_parallelism();
        let leaf = (items.len() / leaves).max(MIN_LEAF);
        let sorter = Quicksort { compare, leaf, run: Run::new(Plan::ADAPTIVE) };
        sorter.sort(items, 2 * leaves.ilog2());
    });
}

struct Quicksort<'a, F> {
    compare: &'a F,
    leaf: usize,
    run: Run<'a>,
}

impl<F> Quicksort<'_, F> {
    /// `levels` bounds the time that bad pivots or a contradictory comparator can waste.
    fn sort<T: Send>(&self, items: &mut [T], levels: u32)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        if self.run.has_stopped() {
            return;
        }
        self.run.stop_on_unwind(|| {
            cancellation_point();
            if items.len() <= self.leaf || levels == 0 {
                return items.sort_unstable_by(self.compare);
            }
            let (low, high) = partition(items, self.compare);
            join(|| self.sort(low, levels - 1), || self.sort(high, levels - 1));
        });
    }
}

/// Puts a pivot in its place, and returns what is left to sort on either side.
fn partition<'a, T>(
    items: &'a mut [T],
    compare: &impl Fn(&T, &T) -> Ordering,
) -> (&'a mut [T], &'a mut [T]) {
    let len = items.len();
    (0..SAMPLES).for_each(|sample| items.swap(sample, sample * (len / SAMPLES)));
    items[..SAMPLES].sort_unstable_by(compare);
    items.swap(0, SAMPLES / 2);

    let (pivot, others) = items.split_at_mut(1);
    let less = move_to_front(others, |item| compare(item, &pivot[0]).is_lt());
    items.swap(0, less);

    let (low, rest) = items.split_at_mut(less);
    let (pivot, high) = rest.split_at_mut(1);
    if less >= len / LOPSIDED {
        return (low, high);
    }
    let equal = move_to_front(high, |item| compare(item, &pivot[0]).is_le());
    (low, &mut high[equal..])
}

/// Returns how many items satisfy `predicate`.
fn move_to_front<T>(items: &mut [T], predicate: impl Fn(&T) -> bool) -> usize {
    let mut front = 0;
    for index in 0..items.len() {
        // Always swapping is quicker than a branch that cannot be predicted.
        let belongs = predicate(&items[index]);
        items.swap(front, index);
        front += usize::from(belongs);
    }
    front
}
