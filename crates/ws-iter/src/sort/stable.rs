//! A merge sort with few, long runs: the standard sort is quicker than merging.

use std::cmp::Ordering;

use ws_forkjoin::current_parallelism;

use super::presorted::{has_no_descent, mend, reverse};
use super::{MIN_LEAF, merge};
use crate::prelude::*;

/// Enough to even out the threads; each doubling costs a pass over the items.
const RUNS_PER_THREAD: usize = 2;

pub(super) fn sort<T: Send>(items: &mut [T], compare: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    let is_less = |a: &T, b: &T| compare(a, b).is_lt();
    if mend(items, &is_less) {
        return;
    }
    // Reversing equal items would not be stable.
    if has_no_descent(items, &|a, b| !is_less(b, a)) {
        return reverse(items);
    }
    if current_parallelism() == 1 {
        return items.sort_by(compare);
    }
    let wanted = RUNS_PER_THREAD * current_parallelism();
    let runs = wanted.min(items.len() / MIN_LEAF).next_power_of_two();
    let run_len = items.len().div_ceil(runs);
    items.par_chunks_mut(run_len).for_each(|run| run.sort_by(compare));
    merge::merge_runs(items, run_len, &is_less);
}
