//! Slices that are in order already, or would be but for a few items.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::merge::overlap;
use super::{IsLess, fork, piece_len, threads_for};

/// Each descent may cost a rotation of the whole slice, so with more it is quicker to sort.
const MOST_DESCENTS: usize = 16;
/// So many items show most slices to be out of order.
const GLANCE: usize = 64;
/// A scan branches once for this many items.
const BLOCK: usize = 16;

/// Whether no item and the next are a descent.
pub(super) fn has_no_descent<T: Send>(
    items: &mut [T],
    is_descent: &(impl Fn(&T, &T) -> bool + Sync),
) -> bool {
    descents(items, 0, is_descent).is_some()
}

/// Sorts stably if the items are all but in order, or in reverse order, and returns whether it did.
pub(super) fn sort_in_place<T: Send>(items: &mut [T], is_less: &impl IsLess<T>) -> bool {
    // Long runs that interleave would be slow to merge in place.
    if distant_descents(items, is_less).next().is_none()
        && let Some(seams) = descents(items, MOST_DESCENTS, &|a: &T, b: &T| is_less(b, a))
    {
        merge_at(items, 0, &seams, is_less);
        return true;
    }
    // Reversing equal items would not be stable.
    let is_reversed = has_no_descent(items, &|a: &T, b: &T| !is_less(b, a));
    if is_reversed {
        reverse(items);
    }
    is_reversed
}

/// Whether a few items, from all over the slice, are mostly in order.
pub(super) fn is_tidy<T>(items: &[T], is_less: &impl Fn(&T, &T) -> bool) -> bool {
    distant_descents(items, is_less).nth(GLANCE / 8).is_none()
}

fn distant_descents<T>(items: &[T], is_less: &impl Fn(&T, &T) -> bool) -> impl Iterator {
    let stride = items.len().div_ceil(GLANCE);
    let positions = (stride / 2 + stride..items.len()).step_by(stride);
    positions.filter(move |&at| is_less(&items[at], &items[at - stride]))
}

/// Moves the items that are out of order to the back, and returns how many stay. It gives up if they are many.
pub(super) fn shed_strays<T>(items: &mut [T], is_less: &impl Fn(&T, &T) -> bool) -> Option<usize> {
    let mut kept = 0;
    for index in 0..items.len() {
        // Either item of a descent may be the stray, so both go.
        if kept > 0 && is_less(&items[index], &items[kept - 1]) {
            kept -= 1;
            if index - kept > index / 4 + GLANCE {
                return None;
            }
        } else {
            items.swap(kept, index);
            kept += 1;
        }
    }
    Some(kept)
}

/// Whether at least half of a few places begin a run of `len` items that ascend, or that strictly descend.
pub(super) fn has_runs<T>(items: &[T], len: usize, is_less: &impl Fn(&T, &T) -> bool) -> bool {
    let begins_run = |part: &&[T]| {
        let mut steps =
            part[part.len() / 2..].windows(2).take(len).map(|it| is_less(&it[1], &it[0]));
        steps.next().is_some_and(|first| steps.all(|step| step == first))
    };
    items.chunks(items.len().div_ceil(4)).filter(begins_run).nth(1).is_some()
}

/// The positions of the items that end a descent, in order, unless there are more than `most`.
fn descents<T: Send>(
    items: &mut [T],
    most: usize,
    is_descent: &(impl Fn(&T, &T) -> bool + Sync),
) -> Option<Vec<usize>> {
    let (len, glance) = (items.len(), GLANCE.min(items.len()));
    let search = || Search { is_descent, piece: piece_len(len), most, count: AtomicUsize::new(0) };
    // New items are mostly added at an end.
    search().scan(&items[..glance], 0)?;
    search().scan(&items[len - glance..], 0)?;
    search().split(items, 0)
}

struct Search<'a, F> {
    is_descent: &'a F,
    piece: usize,
    most: usize,
    /// Relaxed: it only ends the search, whose results travel through `join`.
    count: AtomicUsize,
}

impl<F> Search<'_, F> {
    fn split<T: Send>(&self, items: &mut [T], start: usize) -> Option<Vec<usize>>
    where
        F: Fn(&T, &T) -> bool + Sync,
    {
        if self.count.load(Relaxed) > self.most {
            return None;
        }
        if items.len() <= self.piece {
            return self.scan(items, start);
        }
        let middle = items.len() / 2;
        let seam = self.scan(&items[middle - 1..=middle], start + middle - 1)?;
        let (len, (front, back)) = (items.len(), items.split_at_mut(middle));
        let (front, back) =
            fork(len, || self.split(front, start), || self.split(back, start + middle));
        Some([front?, seam, back?].concat())
    }

    fn scan<T>(&self, items: &[T], start: usize) -> Option<Vec<usize>>
    where
        F: Fn(&T, &T) -> bool,
    {
        let is_clean = |block: &[T; BLOCK + 1]| {
            (0..BLOCK).fold(true, |all, i| all & !(self.is_descent)(&block[i], &block[i + 1]))
        };
        let (mut found, mut rest) = (Vec::new(), items);
        loop {
            while rest.first_chunk().is_some_and(is_clean) {
                rest = &rest[BLOCK..];
            }
            for _ in 0..BLOCK {
                let [a, b, ..] = rest else { return Some(found) };
                rest = &rest[1..];
                if (self.is_descent)(a, b) {
                    if self.count.fetch_add(1, Relaxed) >= self.most {
                        return None;
                    }
                    found.push(start + items.len() - rest.len());
                }
            }
        }
    }
}

/// Merges the runs that meet at `seams`, where the first item has the position `start`.
fn merge_at<T: Send>(items: &mut [T], start: usize, seams: &[usize], is_less: &impl IsLess<T>) {
    let (before, [seam, after @ ..]) = seams.split_at(seams.len() / 2) else { return };
    let (len, (left, right)) = (items.len(), items.split_at_mut(seam - start));
    fork(len, || merge_at(left, start, before, is_less), || merge_at(right, *seam, after, is_less));
    merge_in_place(items, seam - start, is_less);
}

/// Puts the middle item of the shorter run in its place by a rotation, and so on to either side.
fn merge_in_place<T: Send>(items: &mut [T], seam: usize, is_less: &impl IsLess<T>) {
    let (start, end) = overlap(&items[..seam], &items[seam..], is_less);
    let (items, seam) = (&mut items[start..seam + end], seam - start);
    let (left, right) = items.split_at(seam);
    if left.is_empty() || right.is_empty() {
        return;
    }
    // So many of each run come before that item. Of equal items, the left ones stay in front.
    let (in_left, in_right, is_from_left) = if left.len() <= right.len() {
        let middle = left.len() / 2;
        (middle, right.partition_point(|item| is_less(item, &left[middle])), true)
    } else {
        let middle = right.len() / 2;
        (left.partition_point(|item| !is_less(&right[middle], item)), middle, false)
    };
    rotate(&mut items[in_left..seam + in_right + usize::from(!is_from_left)], seam - in_left);
    let (low, high) = items.split_at_mut(in_left + in_right);
    let high_seam = seam - in_left - usize::from(is_from_left);
    fork(
        low.len() + high.len(),
        || merge_in_place(low, in_left, is_less),
        || merge_in_place(&mut high[1..], high_seam, is_less),
    );
}

fn rotate<T: Send>(items: &mut [T], middle: usize) {
    // Reversing moves each item twice, which takes more than two threads to make up for.
    if threads_for(items.len()) <= 2 {
        return items.rotate_left(middle);
    }
    let (front, back) = items.split_at_mut(middle);
    fork(front.len() + back.len(), || reverse(front), || reverse(back));
    reverse(items);
}

pub(super) fn reverse<T: Send>(items: &mut [T]) {
    let (half, piece) = (items.len() / 2, piece_len(items.len()));
    let (front, rest) = items.split_at_mut(half);
    let middle = rest.len() - half;
    swap_mirrored(front, &mut rest[middle..], piece);
}

/// Swaps the first of `front` with the last of `back`, which is as long, and so on inwards.
fn swap_mirrored<T: Send>(front: &mut [T], back: &mut [T], piece: usize) {
    if front.len() <= piece {
        return front.iter_mut().zip(back.iter_mut().rev()).for_each(|(a, b)| mem::swap(a, b));
    }
    let (outer, inner) = front.split_at_mut(front.len() / 2);
    let (inner_back, outer_back) = back.split_at_mut(inner.len());
    fork(
        2 * outer.len() + 2 * inner.len(),
        || swap_mirrored(outer, outer_back, piece),
        || swap_mirrored(inner, inner_back, piece),
    );
}
