//! Merging sorted runs, back and forth between a slice and a buffer.
//!
//! No item is compared after it was copied, so changes made through a `Cell` are kept.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::slice;

use ws_forkjoin::join;

use super::sides::{Sides, copy};
use super::{IsLess, piece_len};

/// If so many items in a row come from one run, a binary search finds the end of the streak.
const STREAK: usize = 16;
/// The items that each end takes between two looks for a streak.
const STEPS: usize = 48;

/// Merges the sorted runs of `run_len` items, of which the last may be shorter, into one.
pub(super) fn merge_runs<T: Send>(
    mut sides: Sides<'_, T>,
    mut run_len: usize,
    is_less: &impl IsLess<T>,
) {
    let piece = piece_len(sides.len());
    while run_len < sides.len() {
        let merge = |items: &mut [T], out: &mut [_]| {
            merge_pairs(items, out, run_len, piece, is_less);
            true
        };
        // SAFETY: each item and slot goes to one `Merge::run`, which copies each of its items once
        // whatever the comparisons answer. `join` runs both of its closures, or unwinds.
        unsafe { sides.pass(merge) };
        run_len *= 2;
    }
    sides.bring_home();
}

/// Merges the two sorted runs that meet at `middle`, on one thread.
pub(super) fn merge_halves<T>(mut sides: Sides<'_, T>, middle: usize, is_less: &impl IsLess<T>) {
    let (left, right) = sides.items().split_at(middle);
    let (start, end) = overlap(left, right, is_less);
    let merge = |items: &mut [T], out: &mut [_]| {
        let (left, right) = items.split_at_mut(middle - start);
        Merge { left, right, out }.run(is_less);
        true
    };
    // SAFETY: `Merge::run` copies each item once, whatever the comparisons answer.
    unsafe { sides.part(start..middle + end).pass(merge) };
}

/// Merges the first run with the second, the third with the fourth, and so on.
fn merge_pairs<T: Send>(
    items: &mut [T],
    out: &mut [MaybeUninit<T>],
    run_len: usize,
    piece: usize,
    is_less: &impl IsLess<T>,
) {
    let pairs = items.len().div_ceil(2 * run_len);
    if pairs <= 1 {
        let (left, right) = items.split_at_mut(run_len.min(out.len()));
        return Merge { left, right, out }.run_in_pieces(piece, is_less);
    }
    let middle = pairs / 2 * 2 * run_len;
    let (items, out) = (items.split_at_mut(middle), out.split_at_mut(middle));
    join(
        || merge_pairs(items.0, out.0, run_len, piece, is_less),
        || merge_pairs(items.1, out.1, run_len, piece, is_less),
    );
}

/// Two sorted runs, and exactly as many slots. The runs are `&mut` only so as to be `Send`.
struct Merge<'a, T> {
    left: &'a mut [T],
    right: &'a mut [T],
    out: &'a mut [MaybeUninit<T>],
}

impl<T> Merge<'_, T> {
    /// Cuts this into independent merges of at most `piece` items, and runs those in parallel.
    fn run_in_pieces(self, piece: usize, is_less: &impl IsLess<T>)
    where
        T: Send,
    {
        if self.out.len() <= piece {
            return self.run(is_less);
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
        join(
            || Merge { left: left.0, right: right.0, out: out.0 }.run_in_pieces(piece, is_less),
            || Merge { left: left.1, right: right.1, out: out.1 }.run_in_pieces(piece, is_less),
        );
    }

    /// Fills `out` with one copy of each item.
    fn run(self, is_less: &impl Fn(&T, &T) -> bool) {
        let (mut left, mut right, mut out) = (&*self.left, &*self.right, self.out);
        while let most @ 1.. = left.len().min(right.len()) / 2 {
            let precedes_right = |item: &T| !is_less(&right[0], item);
            if left.get(STREAK).is_some_and(precedes_right) {
                let (streak, rest) = left.split_at(gallop(left, precedes_right));
                (out, left, right) = (fill(fill(out, streak), &right[..1]), rest, &right[1..]);
                continue;
            }
            let precedes_left = |item: &T| is_less(item, &left[0]);
            if right.get(STREAK).is_some_and(precedes_left) {
                let (streak, rest) = right.split_at(gallop(right, precedes_left));
                (out, left, right) = (fill(fill(out, streak), &left[..1]), &left[1..], rest);
                continue;
            }

            // From both ends at once: two chains of dependent loads overlap in the processor. In this
            // many steps neither end can reach an item that the other has taken.
            let steps = most.min(STEPS);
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

        let is_left_short = left.len() <= right.len();
        let (short, mut long) = if is_left_short { (left, right) } else { (right, left) };
        for item in short {
            let precedes = |other: &T| {
                if is_left_short { is_less(other, item) } else { !is_less(item, other) }
            };
            let (before, after) = long.split_at(long.partition_point(precedes));
            (out, long) = (fill(fill(out, before), slice::from_ref(item)), after);
        }
        fill(out, long);
    }
}

/// As `partition_point`, in time that grows only with the answer.
fn gallop<T>(items: &[T], precedes: impl Fn(&T) -> bool) -> usize {
    let mut known = STREAK;
    while items.get(known.saturating_mul(4)).is_some_and(&precedes) {
        known *= 4;
    }
    known + items[known..items.len().min(known.saturating_mul(4))].partition_point(precedes)
}

/// Where two sorted runs must be merged: from this far into the left to this far into the right.
pub(super) fn overlap<T>(
    left: &[T],
    right: &[T],
    is_less: &impl Fn(&T, &T) -> bool,
) -> (usize, usize) {
    let (Some(last), Some(first)) = (left.last(), right.first()) else { return (left.len(), 0) };
    (left.partition_point(|x| !is_less(first, x)), right.partition_point(|x| is_less(x, last)))
}

/// Copies `items` to the first slots, and returns the others.
fn fill<'a, T>(slots: &'a mut [MaybeUninit<T>], items: &[T]) -> &'a mut [MaybeUninit<T>] {
    let (filled, rest) = slots.split_at_mut(items.len());
    items.iter().zip(filled).for_each(|(item, slot)| copy(item, slot));
    rest
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::{Sides, merge_runs};

    /// The items are boxed so that a sanitizer sees a lost or doubled item.
    #[test]
    fn items_survive_a_panic_or_a_lie_at_every_comparison() {
        for (panics, bad) in (0..80).flat_map(|bad| [(true, bad), (false, bad)]) {
            let mut items: Vec<_> = (0..13).map(|n| Box::new(n * 5 % 13)).collect();
            let calls = AtomicUsize::new(0);
            let is_less = |a: &_, b: &_| match calls.fetch_add(1, Relaxed) == bad {
                true if panics => resume_unwind(Box::new(())),
                lies => (a < b) != lies,
            };
            _ = catch_unwind(AssertUnwindSafe(|| {
                merge_runs(
                    Sides::new(&mut items, Vec::with_capacity(13).spare_capacity_mut()),
                    1,
                    &is_less,
                )
            }));
            assert!(calls.into_inner() > bad || items.is_sorted());
            items.sort();
            assert!(items.into_iter().map(|item| *item).eq(0..13));
        }
    }
}
