//! Merging sorted runs, back and forth between a slice and a buffer.
//!
//! A pass only *copies* items, each exactly once whatever the comparisons answer, and the copies
//! become the items when the whole pass has succeeded. If it unwinds, the originals still are the
//! items. No item is compared after it was copied, so changes made through a `Cell` are kept.

use std::hint::select_unpredictable;
use std::mem::{self, MaybeUninit};
use std::{ptr, slice};

use ws_forkjoin::current_parallelism;

use super::MIN_LEAF;
use crate::prelude::*;

/// Into how many merges a pass is cut, for each thread.
const MERGES_PER_THREAD: usize = 16;

/// Merges the sorted runs of `run_len` items, of which the last may be shorter, into one.
pub(super) fn merge_runs<T: Send>(
    items: &mut [T],
    mut run_len: usize,
    is_less: &(impl Fn(&T, &T) -> bool + Sync),
) {
    let len = items.len();
    let max_merge = (len / (MERGES_PER_THREAD * current_parallelism())).max(MIN_LEAF);
    let mut buffer = Vec::<T>::with_capacity(len);
    let home = items.as_mut_ptr();
    let mut sides = Sides { home, live: home, spare: buffer.as_mut_ptr(), len };
    while run_len < len {
        // SAFETY: `live` holds the `len` items, since `for_each` runs every merge or unwinds, even
        // when cancelled. The slices of the last pass are gone.
        let live = unsafe { slice::from_raw_parts_mut(sides.live, len) };
        // SAFETY: `spare` is the other allocation of `len` slots, and owns nothing.
        let spare = unsafe { slice::from_raw_parts_mut(sides.spare.cast(), len) };
        let mut merges = Vec::new();
        for (pair, out) in live.chunks_mut(2 * run_len).zip(spare.chunks_mut(2 * run_len)) {
            let (left, right) = pair.split_at_mut(run_len.min(out.len()));
            Merge { left, right, out }.cut(max_merge, is_less, &mut merges);
        }
        merges.into_par_iter().for_each(|merge| merge.run(is_less));
        mem::swap(&mut sides.live, &mut sides.spare);
        run_len *= 2;
    }
}

/// Knows where the items are, and brings them home when the sort ends or unwinds.
struct Sides<T> {
    home: *mut T,
    live: *mut T,
    spare: *mut T,
    len: usize,
}

impl<T> Drop for Sides<T> {
    fn drop(&mut self) {
        if self.live != self.home {
            // SAFETY: `live` is the buffer, which outlives this guard and drops no items itself;
            // `home` holds only stale copies.
            unsafe { ptr::copy_nonoverlapping(self.live, self.home, self.len) };
        }
    }
}

/// Two sorted runs, and exactly as many slots. The runs are `&mut` only so as to be `Send`.
struct Merge<'a, T> {
    left: &'a mut [T],
    right: &'a mut [T],
    out: &'a mut [MaybeUninit<T>],
}

impl<T> Merge<'_, T> {
    /// Cuts this into independent merges of at most `max` items.
    fn cut(self, max: usize, is_less: &impl Fn(&T, &T) -> bool, merges: &mut Vec<Self>) {
        if self.out.len() <= max {
            return merges.push(self);
        }
        let Merge { left, right, out } = self;
        // Halve the longer run. Of equal items, those from the left stay in front.
        let (in_left, in_right) = if left.len() >= right.len() {
            let middle = left.len() / 2;
            (middle, right.partition_point(|item| is_less(item, &left[middle])))
        } else {
            let middle = right.len() / 2;
            (left.partition_point(|item| !is_less(&right[middle], item)), middle)
        };
        let left = left.split_at_mut(in_left);
        let right = right.split_at_mut(in_right);
        let out = out.split_at_mut(in_left + in_right);
        Merge { left: left.0, right: right.0, out: out.0 }.cut(max, is_less, merges);
        Merge { left: left.1, right: right.1, out: out.1 }.cut(max, is_less, merges);
    }

    /// Fills `out` with one copy of each item.
    fn run(self, is_less: &impl Fn(&T, &T) -> bool) {
        let (mut left, mut right, mut out) = (&*self.left, &*self.right, self.out);
        // From both ends at once: two chains of dependent loads overlap in the processor. In this
        // many steps neither end can reach an item that the other has taken.
        while let steps @ 1.. = left.len().min(right.len()) / 2 {
            let (front, rest) = out.split_at_mut(steps);
            let (rest, back) = rest.split_at_mut(rest.len() - steps);
            let (mut l, mut r, mut l_end, mut r_end) = (0, 0, left.len(), right.len());
            for (first, last) in front.iter_mut().zip(back.iter_mut().rev()) {
                // SAFETY: each index has moved by less than `steps`, which is half a run at most.
                let [a, b, y, z] = [(left, l), (right, r), (left, l_end - 1), (right, r_end - 1)]
                    .map(|(run, index)| unsafe { run.get_unchecked(index) });

                let right_first = is_less(b, a);
                copy(select_unpredictable(right_first, b, a), first);
                r += usize::from(right_first);
                l += usize::from(!right_first);

                let left_last = is_less(z, y);
                copy(select_unpredictable(left_last, y, z), last);
                l_end -= usize::from(left_last);
                r_end -= usize::from(!left_last);
            }
            (left, right, out) = (&left[l..l_end], &right[r..r_end], rest);
        }
        // One run has at most one item left: it goes somewhere into the other.
        let order = match (left, right) {
            ([only], _) => {
                let (before, after) = right.split_at(right.partition_point(|x| is_less(x, only)));
                [before, left, after]
            }
            (_, [only]) => {
                let (before, after) = left.split_at(left.partition_point(|x| !is_less(only, x)));
                [before, right, after]
            }
            _ => [left, right, &[]],
        };
        for items in order {
            let (slots, rest) = out.split_at_mut(items.len());
            items.iter().zip(slots).for_each(|(item, slot)| copy(item, slot));
            out = rest;
        }
    }
}

fn copy<T>(item: &T, slot: &mut MaybeUninit<T>) {
    // SAFETY: both are valid for one `T`, and `&mut` rules out overlap. A slot never drops its copy.
    unsafe { ptr::copy_nonoverlapping(item, slot.as_mut_ptr(), 1) };
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::merge_runs;

    /// The items are boxed so that a sanitizer sees a lost or doubled item.
    #[test]
    fn items_survive_a_panic_or_a_lie_at_every_comparison() {
        for (panics, bad) in (0..45).flat_map(|bad| [(true, bad), (false, bad)]) {
            let mut items: Vec<_> = (0..13).map(|n| Box::new(n * 5 % 13)).collect();
            let calls = AtomicUsize::new(0);
            let is_less = |a: &_, b: &_| match calls.fetch_add(1, Relaxed) == bad {
                true if panics => resume_unwind(Box::new(())),
                lies => (a < b) != lies,
            };
            _ = catch_unwind(AssertUnwindSafe(|| merge_runs(&mut items, 1, &is_less)));
            assert!(calls.into_inner() > bad || items.is_sorted());
            items.sort();
            assert!(items.into_iter().map(|item| *item).eq(0..13));
        }
    }
}
