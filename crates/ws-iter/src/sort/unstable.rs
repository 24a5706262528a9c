//! A parallel quicksort, whose steps depend on the items alone, and selection.
//!
//! A piece with [known](super::known) keys goes to a stable sort as soon as that needs only a small buffer.

use std::ops::Range;

use super::known::{Numbering, is_text, may_be_number, may_be_text};
use super::order::Order;
use super::presorted::{mend, reverse, seems_in_order};
use super::sides::Sides;
use super::{
    IsLess, fork, in_pool_for, partition, quick, radix, sample, text, threads_for, try_buffer,
};

/// The bytes that a piece may take for buffers. With its tables, a thread then stays under 16 MB.
const LARGEST_BUFFER: usize = 14_000_000;
/// A shorter piece is not worth looking at before it is sorted.
const PLAIN: usize = 256;
/// On a piece that one thread sorts, a plain quicksort is quicker from here down.
const SEQUENTIAL: usize = 4096;

pub(crate) fn sort<T: Send, O: Order<T>>(items: &mut [T], order: &O) {
    let len = items.len();
    if size_of::<T>() == 0 {
        return;
    }
    in_pool_for(len, || {
        let is_less = |a: &T, b: &T| order.is_less(a, b);
        if len < PLAIN && items.is_sorted_by(|a, b| !is_less(b, a)) {
            return;
        }
        if len >= PLAIN && seems_in_order(items, &is_less) && is_less(&items[len - 1], &items[0]) {
            reverse(items);
        }
        Quicksort { order, is_less, share: share_of(len) }.sort(
            items,
            None,
            quick::levels_for(len),
        );
    });
}

#[track_caller]
pub(crate) fn select<'a, T: Send>(
    items: &'a mut [T],
    rank: usize,
    order: &impl Order<T>,
) -> (&'a mut [T], &'a mut T, &'a mut [T]) {
    let len = items.len();
    assert!(rank < len, "cannot select index {rank} of a slice of length {len}");
    let is_less = |a: &T, b: &T| order.is_less(a, b);
    if size_of::<T>() > 0 {
        in_pool_for(len, || {
            let (mut open, mut levels) = (0..len, quick::levels_for(len));
            while open.len() >= SEQUENTIAL && levels > 0 {
                let (before, piece) = items[..open.end].split_at_mut(open.start);
                let (aim, share) = (rank - open.start, share_of(piece.len()));
                open = quick::narrow(open, split(piece, aim, before.last(), share, &is_less), rank);
                levels -= 1;
            }
            quick::select(&mut items[open.clone()], rank - open.start, &is_less);
        });
    }
    let (before, rest) = items.split_at_mut(rank);
    let (item, after) = rest.split_at_mut(1);
    (before, &mut item[0], after)
}

/// The items for each thread.
fn share_of(len: usize) -> usize {
    len.div_ceil(threads_for(len))
}

struct Quicksort<'a, O, L> {
    order: &'a O,
    is_less: L,
    share: usize,
}

impl<O, L> Quicksort<'_, O, L> {
    /// No item is less than `floor`, which is `&mut` only so as to be `Send`.
    fn sort<T: Send>(&self, items: &mut [T], floor: Option<&mut T>, levels: u32)
    where
        O: Order<T>,
        L: IsLess<T>,
    {
        let (len, is_less) = (items.len(), &self.is_less);
        let is_tidy = len >= PLAIN && seems_in_order(items, &|a, b| is_less(b, a));
        if if is_tidy {
            mend(items, is_less)
        } else {
            len >= PLAIN && self.sort_by_known_keys(items)
        } {
            return;
        }
        // The plain quicksort would disturb the order that a tidy piece has.
        if len < SEQUENTIAL && !is_tidy || levels == 0 {
            return quick::sort(items, floor.as_deref(), levels, is_less);
        }
        let settled = split(items, len / 2, floor.as_deref(), self.share, is_less);
        let (front, high) = items.split_at_mut(settled.end);
        let (low, pivots) = front.split_at_mut(settled.start);
        fork(
            len,
            || self.sort(low, floor, levels - 1),
            || self.sort(high, pivots.last_mut(), levels - 1),
        );
    }

    /// Returns false, with the items as they were, if that would not pay or there is no room for it.
    fn sort_by_known_keys<T: Send>(&self, items: &mut [T]) -> bool
    where
        O: Order<T>,
        L: IsLess<T>,
    {
        let len = items.len();
        if const { may_be_number::<O::Key>() }
            && let Some(numbering) = Numbering::new()
        {
            let ordinal = |item: &T| self.order.with_key(item, |key| numbering.ordinal(key));
            let is_fit = size_of_val(items) <= LARGEST_BUFFER && radix::pays(items, &ordinal);
            let Some(mut buffer) = is_fit.then(|| try_buffer(len)).flatten() else { return false };
            radix::sort(Sides::new(items, buffer.spare_capacity_mut()), &ordinal, &self.is_less);
            return true;
        }
        (const { may_be_text::<O::Key>() })
            && is_text::<O::Key>()
            && len <= LARGEST_BUFFER / text::bytes_per_item::<T>()
            && text::try_sort(items, self.order)
    }
}

/// Partitions around an item of about this `rank`, and returns the part that is in its final place.
fn split<T: Send>(
    items: &mut [T],
    rank: usize,
    floor: Option<&T>,
    share: usize,
    is_less: &impl IsLess<T>,
) -> Range<usize> {
    let len = items.len();
    let mut positions = Vec::from_iter(sample(len, len.isqrt() / 2));
    // Erring towards the middle leaves the rank in the smaller part.
    let (count, margin) = (positions.len(), positions.len().isqrt());
    let exact = rank / len.div_ceil(count);
    let aim = (count / 2).clamp(exact.saturating_sub(margin), exact + margin);
    let by_position: &dyn Fn(&usize, &usize) -> bool = &|&a, &b| is_less(&items[a], &items[b]);
    quick::select(&mut positions, aim, &by_position);

    let chunks = (len + share / 2) / share;
    quick::around(items, positions[aim], floor, is_less, |rest, pivot, takes_ties| match takes_ties
    {
        true => partition::shared(rest, chunks.max(1), |item| !is_less(pivot, item), is_less),
        false => partition::shared(rest, chunks.max(1), |item| is_less(item, pivot), is_less),
    })
}
