//! Quicksort and quickselect in place, on one thread.

use std::ops::Range;

use super::partition::{hoare, lomuto};
use super::small::{self, SMALL};

/// How often `len` items may be partitioned, before bad pivots or a contradictory order have wasted too much.
#[inline]
pub(super) fn levels_for(len: usize) -> u32 {
    2 * (len | 1).ilog2()
}

/// No item is less than `floor`, if there is one.
pub(super) fn sort<'a, T>(
    mut items: &'a mut [T],
    mut floor: Option<&'a T>,
    mut levels: u32,
    is_less: &impl Fn(&T, &T) -> bool,
) {
    while items.len() > SMALL {
        if levels == 0 {
            return heapsort(items, is_less);
        }
        levels -= 1;
        let settled = split(items, floor, is_less);
        let (front, high) = items.split_at_mut(settled.end);
        let (low, pivots) = front.split_at_mut(settled.start);
        sort(low, floor, levels, is_less);
        (items, floor) = (high, pivots.last());
    }
    small::sort(items, is_less);
}

/// Puts the item of this `rank` in its place, with none greater before it and none less after it.
pub(super) fn select<T>(items: &mut [T], rank: usize, is_less: &impl Fn(&T, &T) -> bool) {
    let (mut open, mut levels) = (0..items.len(), levels_for(items.len()));
    while open.len() > SMALL && levels > 0 {
        let (before, piece) = items[..open.end].split_at_mut(open.start);
        open = narrow(open, split(piece, before.last(), is_less), rank);
        levels -= 1;
    }
    sort(&mut items[open], None, 0, is_less);
}

/// What is left of `open` to look for `rank` in, once this part of it has been `settled`.
#[inline]
pub(super) fn narrow(open: Range<usize>, settled: Range<usize>, rank: usize) -> Range<usize> {
    match rank - open.start {
        rank if rank < settled.start => open.start..open.start + settled.start,
        rank if rank >= settled.end => open.start + settled.end..open.end,
        _ => rank..rank,
    }
}

/// Partitions the items, and returns the part that is in its final place.
#[inline]
fn split<T>(items: &mut [T], floor: Option<&T>, is_less: &impl Fn(&T, &T) -> bool) -> Range<usize> {
    around(
        items,
        (choose_pivot(items, is_less), false),
        floor,
        is_less,
        |rest, pivot, takes_ties| {
            // A closure for each case, so that the choice is made outside the loop.
            match takes_ties {
                true => hoare(rest, |item| !is_less(pivot, item)),
                false if size_of::<T>() > 32 => hoare(rest, |item| is_less(item, pivot)),
                false => lomuto(rest, |item| is_less(item, pivot)),
            }
        },
    )
}

/// Has `partition` move the items that are less than the pivot to the front, with its ties if it `takes_ties`.
/// Returns the part that is then in its final place. A pivot that equals the floor settles all of its ties.
#[inline]
pub(super) fn around<T>(
    items: &mut [T],
    (pivot, takes_ties): (usize, bool),
    floor: Option<&T>,
    is_less: &impl Fn(&T, &T) -> bool,
    partition: impl FnOnce(&mut [T], &mut T, bool) -> usize,
) -> Range<usize> {
    items.swap(0, pivot);
    let (pivot, rest) = items.split_first_mut().expect("the pivot is an item");
    let is_least = floor.is_some_and(|floor| !is_less(floor, pivot));
    let lows = partition(rest, pivot, takes_ties || is_least);
    items.swap(0, lows);
    (if is_least { 0 } else { lows })..lows + 1
}

/// The position of a median of three medians, of about as many items as the root of their number.
#[inline]
pub(super) fn choose_pivot<T>(items: &[T], is_less: &impl Fn(&T, &T) -> bool) -> usize {
    let eighth = items.len() / 8;
    let [mut a, mut b, mut c] = [0, 4 * eighth, 7 * eighth];
    if eighth >= 8 {
        for start in [&mut a, &mut b, &mut c] {
            *start += choose_pivot(&items[*start..][..eighth], is_less);
        }
    }
    let is_before = |x: usize, y: usize| is_less(&items[x], &items[y]);
    let (ab, ac, bc) = (is_before(a, b), is_before(a, c), is_before(b, c));
    let other = std::hint::select_unpredictable(ab == bc, b, c);
    std::hint::select_unpredictable(ab == ac, other, a)
}

#[cold]
fn heapsort<T>(items: &mut [T], is_less: &impl Fn(&T, &T) -> bool) {
    let sift_down = |heap: &mut [T], mut node: usize| {
        while let left = 2 * node + 1
            && left < heap.len()
        {
            let right = heap.get(left + 1);
            let child = left + usize::from(right.is_some_and(|it| is_less(&heap[left], it)));
            if !is_less(&heap[node], &heap[child]) {
                break;
            }
            heap.swap(node, child);
            node = child;
        }
    };
    (0..items.len() / 2).rev().for_each(|node| sift_down(items, node));
    for end in (1..items.len()).rev() {
        items.swap(0, end);
        sift_down(&mut items[..end], 0);
    }
}
