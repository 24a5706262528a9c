//! A quicksort that only ever swaps, down to leaves that the standard sort takes.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_forkjoin::{current_parallelism, join};

use super::partition::{Ties, partition};
use super::piece_len;
use super::presorted::{has_no_descent, mend, reverse, seems_in_order};

pub(super) fn sort<T: Send>(items: &mut [T], compare: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    let is_less = |a: &T, b: &T| compare(a, b).is_lt();
    if mend(items, &is_less) {
        return;
    }
    if seems_in_order(items, &is_less) {
        reverse(items);
        if mend(items, &is_less) {
            return;
        }
    }
    let (share, leaf) = (items.len().div_ceil(current_parallelism()), piece_len(items.len()));
    let sorter = Quicksort { compare, share, leaf, has_unwound: AtomicBool::new(false) };
    sorter.split(items, 2 * (items.len() / leaf).ilog2() + 2);
}

struct Quicksort<'a, F> {
    compare: &'a F,
    /// The items for each thread.
    share: usize,
    leaf: usize,
    /// Relaxed: it only saves work, and the unwinding itself travels through `join`.
    has_unwound: AtomicBool,
}

impl<F> Quicksort<'_, F> {
    /// `levels` bounds the time that bad pivots or a contradictory comparator can waste.
    fn split<T: Send>(&self, items: &mut [T], levels: u32)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        // Where nearly all items are equal, this sheds the lesser ones and the greater by turns.
        let ties = if levels.is_multiple_of(2) { Ties::Low } else { Ties::High };
        let middle =
            partition(items, (items.len() + self.share / 2) / self.share, ties, self.compare);
        let (low, high) = items.split_at_mut(middle);
        join(|| self.sort(low, levels - 1), || self.sort(high, levels - 1));
    }

    fn sort<T: Send>(&self, items: &mut [T], levels: u32)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        if self.has_unwound.load(Relaxed) {
            return;
        }
        let mut guard = SetOnDrop(Some(&self.has_unwound));
        if items.len() <= self.leaf || levels == 0 {
            items.sort_unstable_by(self.compare);
        } else if !has_no_descent(items, &|a, b| (self.compare)(b, a).is_lt()) {
            // That test is what ends the splitting of equal items.
            self.split(items, levels);
        }
        guard.0 = None;
    }
}

struct SetOnDrop<'a>(Option<&'a AtomicBool>);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.inspect(|flag| flag.store(true, Relaxed));
    }
}
