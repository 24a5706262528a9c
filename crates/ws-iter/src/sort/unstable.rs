//! A parallel quicksort, whose steps depend on the items alone, and selection.
//!
//! A piece with [known](super::known) keys goes to a stable sort as soon as that needs only a small buffer.

use std::ops::Range;

use ws_sync::Mutex;

use super::known::{is_text, may_be_number, may_be_text};
use super::order::{Order, ordinals};
use super::presorted::{has_no_descent, is_tidy, reverse, shed_strays, sort_in_place};
use super::radix::Ordinal;
use super::sides::Sides;
use super::{
    IsLess, fork, in_pool_for, merge, partition, quick, radix, sample, text, threads_for,
    try_buffer,
};

/// The bytes of a buffer. To touch more new memory would take longer than to partition in place.
const BUFFER: usize = 1 << 20;
/// The bytes that a sort of strings may take. With its tables, a thread then stays under 16 MB.
const TEXT_BUFFERS: usize = 14_000_000;
/// A shorter piece is not worth looking at before it is sorted.
const PLAIN: usize = 256;
/// From here down, a plain quicksort is quicker.
const SEQUENTIAL: usize = 4096;
/// One thread takes the strays out of so many items.
const LONGEST_TIDY: usize = 1 << 16;

pub(crate) fn sort<T: Send, O: Order<T>>(items: &mut [T], order: &O) {
    let (len, is_less) = (items.len(), |a: &T, b: &T| order.is_less(a, b));
    if size_of::<T>() == 0 || len < PLAIN && items.is_sorted_by(|a, b| !is_less(b, a)) {
        return;
    }
    in_pool_for(len, || {
        if len >= PLAIN {
            if is_tidy(items, &|a, b| is_less(b, a)) && !is_tidy(items, &is_less) {
                reverse(items);
            }
            if sort_in_place(items, &is_less) {
                return;
            }
        }
        let (share, room) = (share_of(len), len.min(BUFFER / size_of::<T>()));
        // Equal numbers cannot be told apart, so only their sort may depend on the pool's size. Other items are halved
        // until there are enough pieces to use up the memory's bandwidth, which takes fewer if the items are large.
        let pieces = if size_of::<T>() > 32 { 4 } else { 8 };
        let piece = if O::IS_NATURAL { share } else { len / pieces };
        // Halves are never exact.
        let (longest_split, buffers) = (piece + piece / 4, Mutex::new(Vec::new()));
        let sorter = Quicksort { order, is_less, share, longest_split, room, buffers };
        sorter.sort(items, None, quick::levels_for(len));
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
                open = quick::narrow(open, split(piece, aim, before.last(), share, order), rank);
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

struct Quicksort<'a, T, O, L> {
    order: &'a O,
    is_less: L,
    share: usize,
    /// The most items that one thread moves into buckets.
    longest_split: usize,
    /// The items that a buffer takes.
    room: usize,
    /// The buffers that no thread is using.
    buffers: Mutex<Vec<Vec<T>>>,
}

impl<T: Send, O: Order<T>, L: IsLess<T>> Quicksort<'_, T, O, L> {
    /// No item is less than `floor`, which is `&mut` only so as to be `Send`.
    fn sort(&self, items: &mut [T], floor: Option<&mut T>, levels: u32) {
        let (len, is_less) = (items.len(), &self.is_less);
        if len >= PLAIN && levels > 0 && self.has_shortcut(items, levels - 1) {
            return;
        }
        if len < SEQUENTIAL || levels == 0 {
            return quick::sort(items, floor.as_deref(), levels, is_less);
        }
        let settled = split(items, len / 2, floor.as_deref(), self.share, self.order);
        let (front, high) = items.split_at_mut(settled.end);
        let (low, pivots) = front.split_at_mut(settled.start);
        fork(
            len,
            || self.sort(low, floor, levels - 1),
            || self.sort(high, pivots.last_mut(), levels - 1),
        );
    }

    /// Sorts the items if there is a quicker way than to partition them, and returns whether it did.
    fn has_shortcut(&self, items: &mut [T], levels: u32) -> bool {
        let (len, is_less) = (items.len(), &self.is_less);
        if is_tidy(items, is_less) {
            let is_sorted = has_no_descent(items, &|a: &T, b: &T| is_less(b, a));
            // A partition keeps the order that a longer piece has.
            if is_sorted || len > self.room.min(LONGEST_TIDY) {
                return is_sorted;
            }
            if let Some(kept) = shed_strays(items, is_less) {
                self.sort(&mut items[kept..], None, levels);
                return self.with_buffer(items, |sides| merge::merge_halves(sides, kept, is_less));
            }
        }
        if const { may_be_number::<O::Key>() }
            && let Some(ordinal) = ordinals(self.order)
        {
            if len > self.room && len <= self.longest_split {
                let lens = radix::split_in_place(items, ordinal);
                return lens.map(|lens| self.sort_buckets(items, &lens, ordinal, levels)).is_some();
            }
            return len <= self.room
                && radix::pays(items, ordinal)
                && self.with_buffer(items, |sides| radix::sort(sides, ordinal, is_less));
        }
        (const { may_be_text::<O::Key>() })
            && is_text::<O::Key>()
            && len <= TEXT_BUFFERS / text::bytes_per_item::<T>()
            && text::try_sort(items, self.order)
    }

    fn sort_buckets(&self, items: &mut [T], lens: &[usize], ordinal: impl Ordinal<T>, levels: u32) {
        let len = items.len();
        let sort = |sides: Sides<'_, T>| radix::sort_buckets(sides, lens, ordinal, &self.is_less);
        if len <= self.room && self.with_buffer(items, sort) {
            return;
        }
        let (early @ [_, ..], late) = lens.split_at(lens.len() / 2) else {
            return self.sort(items, None, levels);
        };
        let (front, back) = items.split_at_mut(early.iter().sum());
        fork(
            len,
            || self.sort_buckets(front, early, ordinal, levels),
            || self.sort_buckets(back, late, ordinal, levels),
        );
    }

    /// Returns false if there is no memory for one.
    fn with_buffer(&self, items: &mut [T], sort: impl FnOnce(Sides<'_, T>)) -> bool {
        let free = self.buffers.lock().pop();
        let Some(mut buffer) = free.or_else(|| try_buffer(self.room)) else { return false };
        sort(Sides::new(items, buffer.spare_capacity_mut()));
        self.buffers.lock().push(buffer);
        true
    }
}

/// Partitions around an item of about this `rank`, and returns the part that is in its final place.
fn split<T: Send, O: Order<T>>(
    items: &mut [T],
    rank: usize,
    floor: Option<&T>,
    share: usize,
    order: &O,
) -> Range<usize> {
    let (len, is_less) = (items.len(), &|a: &T, b: &T| order.is_less(a, b));
    let mut positions = Vec::from_iter(sample(len, len.isqrt() / 2));
    // Erring towards the middle leaves the rank in the smaller part.
    let (count, margin) = (positions.len(), positions.len().isqrt());
    let exact = rank / len.div_ceil(count);
    let aim = (count / 2).clamp(exact.saturating_sub(margin), exact + margin);
    let by_position: &dyn Fn(&usize, &usize) -> bool = &|&a, &b| is_less(&items[a], &items[b]);
    quick::select(&mut positions, aim, &by_position);

    // Ties go to the side that leaves the aim nearer to the boundary, unless that would leave the other empty.
    let (pivot, (lower, upper)) = (positions[aim], positions.split_at(aim));
    let ties_below = lower.iter().filter(|at| !by_position(at, &pivot)).count();
    let ties_above = upper.iter().filter(|at| !by_position(&pivot, at)).count();
    let takes_ties = ties_above < ties_below.min(upper.len());

    let chunks = (len + share / 2) / share;
    quick::around(items, (pivot, takes_ties), floor, is_less, |rest, pivot, takes_ties| {
        // The ordinal of a wider key is only a part of it.
        if const { may_be_number::<O::Key>() && size_of::<O::Key>() <= size_of::<u64>() }
            && let Some(ordinal) = ordinals(order)
            && let Some(bound) = ordinal(pivot).checked_add(takes_ties.into())
        {
            return partition::shared(rest, chunks, move |item| ordinal(item) < bound);
        }
        match takes_ties {
            true => {
                partition::shared_by_stand_ins(rest, chunks, |item| !is_less(pivot, item), is_less)
            }
            false => {
                partition::shared_by_stand_ins(rest, chunks, |item| is_less(item, pivot), is_less)
            }
        }
    })
}
