//! Moving the items of a slice to a buffer and back, so that no unwinding can lose or double one.
//!
//! A pass only *copies* items, and the copies become the items when the whole pass has succeeded. If it unwinds,
//! the originals still are the items. No item is looked at after it was copied, so changes made through a
//! `Cell` are kept.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::{ptr, slice};

use super::{each, piece_len, prefetch_after};

/// Knows on which side the items are, and brings them home if it is dropped. It must not be leaked.
pub(super) struct Sides<'a, T> {
    home: *mut T,
    live: *mut T,
    spare: *mut T,
    len: usize,
    _borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for two `&mut` slices, and is all that can reach them.
unsafe impl<T: Send> Send for Sides<'_, T> {}

impl<'a, T> Sides<'a, T> {
    #[inline]
    pub(super) fn new(items: &'a mut [T], buffer: &'a mut [MaybeUninit<T>]) -> Self {
        let (home, len) = (items.as_mut_ptr(), items.len());
        let spare = buffer[..len].as_mut_ptr().cast();
        Sides { home, live: home, spare, len, _borrow: PhantomData }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn items(&mut self) -> &mut [T] {
        // SAFETY: `live` holds the `len` items.
        unsafe { slice::from_raw_parts_mut(self.live, self.len) }
    }

    /// Takes the first `len` items away, which then go home by themselves.
    #[inline]
    pub(super) fn split_front(&mut self, len: usize) -> Self {
        self.len = self.len.checked_sub(len).expect("there are so many items");
        let front = Sides { len, ..*self };
        [self.home, self.live, self.spare] =
            [self.home, self.live, self.spare].map(|side| side.wrapping_add(len));
        front
    }

    /// Lends some of the items, whose home is where they are now.
    #[inline]
    pub(super) fn part(&mut self, range: Range<usize>) -> Sides<'_, T> {
        let (items, slots) = self.both();
        Sides::new(&mut items[range.clone()], &mut slots[range])
    }

    #[inline]
    fn both(&mut self) -> (&mut [T], &mut [MaybeUninit<T>]) {
        // SAFETY: `spare` has `len` slots, apart from those of `live`, and owns nothing.
        let slots = unsafe { slice::from_raw_parts_mut(self.spare.cast(), self.len) };
        (self.items(), slots)
    }

    /// Has `copy` move the items to the other side, and returns whether it did.
    ///
    /// # Safety
    /// If `copy` returns true, the slots must hold one copy of each item, made after its last use.
    #[inline]
    pub(super) unsafe fn pass(
        &mut self,
        copy: impl FnOnce(&mut [T], &mut [MaybeUninit<T>]) -> bool,
    ) -> bool {
        let (items, slots) = self.both();
        let has_moved = copy(items, slots);
        if has_moved {
            mem::swap(&mut self.live, &mut self.spare);
        }
        has_moved
    }

    /// Moves the items that are low beside the one at `pivot` to the front, and returns their number. Both
    /// groups keep their order.
    #[inline]
    pub(super) fn partition(
        &mut self,
        pivot: usize,
        is_pivot_low: bool,
        is_low: impl Fn(&T, &T) -> bool,
    ) -> usize {
        let mut lows = 0;
        let copy = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
            let (before, [pivot, after @ ..]) = items.split_at(pivot) else { return false };
            // The highs fill the slots from the back, so the next of them goes to `back + lows`.
            let (front, mut back) = (slots.as_mut_ptr().cast::<T>(), slots.len());
            let mut next_slot = |is_low: bool| {
                back -= 1;
                let slot = front.wrapping_add(select_unpredictable(is_low, 0, back) + lows);
                lows += usize::from(is_low);
                slot
            };
            // SAFETY: `next_slot` is called once for each item, and so gives each of the slots once.
            let put = |item: &T, slot| unsafe { ptr::copy_nonoverlapping(item, slot, 1) };
            before.iter().for_each(|item| put(item, next_slot(is_low(item, pivot))));
            let kept = next_slot(is_pivot_low);
            after.iter().for_each(|item| put(item, next_slot(is_low(item, pivot))));
            put(pivot, kept);
            slots[lows..].reverse();
            true
        };
        // SAFETY: each item goes to a slot of its own after its one comparison, and the pivot after all.
        unsafe { self.pass(copy) };
        lows
    }

    /// Orders the items by their digits, stably. `counts` has the number of each digit. If those turn out to be
    /// wrong, this changes nothing and returns false.
    #[inline(never)]
    pub(super) fn distribute(&mut self, counts: &mut [usize], digit: impl Fn(&T) -> usize) -> bool {
        let mut total = 0;
        let start = |count: &mut usize| {
            *count += total;
            mem::replace(&mut total, *count)
        };
        let mut cursors = Vec::from_iter(counts.iter_mut().map(start));
        let (cursors, ends) = (&mut cursors[..], &*counts);
        let scatter = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
            for item in &*items {
                let cursor = &mut cursors[digit(item)];
                let Some(slot) = slots.get_mut(*cursor) else { return false };
                *cursor += 1;
                copy(item, slot);
            }
            cursors == ends
        };
        // SAFETY: if each cursor has stopped where the next began, no slot was written twice, so all were once.
        unsafe { self.pass(scatter) }
    }
}

impl<T: Send> Sides<'_, T> {
    /// As [`distribute`](Self::distribute), in parallel, with `counts` for each chunk of `chunk_len` items.
    pub(super) fn distribute_chunks(
        &mut self,
        (chunk_len, counts): (usize, &[Vec<usize>]),
        digit: impl Fn(&T) -> usize + Sync + Copy,
    ) -> bool {
        let copy = |items: &mut [T], mut slots: &mut [MaybeUninit<T>]| {
            let digits = counts[0].len();
            let start = |chunk| (chunk, Vec::with_capacity(digits), false);
            let mut jobs = Vec::from_iter(items.chunks_mut(chunk_len).map(start));
            for digit in 0..digits {
                for ((_, buckets, _), counts) in jobs.iter_mut().zip(counts) {
                    let bucket = slots.split_off_mut(..counts[digit]);
                    buckets.push(bucket.unwrap_or_default().iter_mut());
                }
            }
            each(&mut jobs, &|(chunk, buckets, is_done)| *is_done = scatter(chunk, buckets, digit));
            jobs.iter().all(|job| job.2)
        };
        // SAFETY: if every chunk is done, each item has a slot of its own, and there are no more slots than items.
        unsafe { self.pass(copy) }
    }

    /// Moves the item at `origin(position)` to each position.
    ///
    /// # Safety
    /// `origin` must be a permutation of `0..len`.
    pub(super) unsafe fn rearrange(&mut self, origin: impl Fn(usize) -> usize + Sync) {
        let piece = piece_len(self.len);
        let gather = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
            let items = &Originals(items);
            each(&mut Vec::from_iter(slots.chunks_mut(piece).enumerate()), &|(index, slots)| {
                (*index * piece..)
                    .zip(&mut **slots)
                    .for_each(|(at, slot)| items.copy(origin(at), slot));
            });
            true
        };
        // SAFETY: `each` fills every slot or unwinds. By the caller's promise it copies each item once.
        unsafe { self.pass(gather) };
    }

    /// Does in parallel what dropping would.
    pub(super) fn bring_home(mut self) {
        let (piece, mut pieces) = (piece_len(self.len), Vec::new());
        while self.live != self.home && self.len > 0 {
            pieces.push(Some(self.split_front(piece.min(self.len))));
        }
        each(&mut pieces, &|piece| *piece = None);
    }
}

impl<T> Drop for Sides<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.live != self.home {
            // SAFETY: `live` is the buffer, which drops no items, and `home` holds only stale copies.
            unsafe { ptr::copy_nonoverlapping(self.live, self.home, self.len) };
        }
    }
}

/// Returns false if a bucket overflows.
#[inline(never)]
fn scatter<T>(
    items: &[T],
    buckets: &mut [slice::IterMut<'_, MaybeUninit<T>>],
    digit: impl Fn(&T) -> usize,
) -> bool {
    for item in items {
        let Some(slot) = buckets[digit(item)].next() else { return false };
        copy(item, slot);
        prefetch_after(slot);
    }
    true
}

/// Items that several threads copy from.
struct Originals<'a, T>(&'a mut [T]);

// SAFETY: `copy` reads the items' bytes and calls nothing on them, and the `&mut` keeps everyone else away.
// The copies reach another thread, which `Send` allows.
unsafe impl<T: Send> Sync for Originals<'_, T> {}

impl<T> Originals<'_, T> {
    fn copy(&self, position: usize, slot: &mut MaybeUninit<T>) {
        copy(&self.0[position], slot);
    }
}

/// Copies the bytes of `item`. That is harmless until somebody takes the slot to be initialised.
#[inline]
pub(super) fn copy<T>(item: &T, slot: &mut MaybeUninit<T>) {
    // SAFETY: both are valid for one `T`, and `&mut` rules out overlap. A slot never drops its copy.
    unsafe { ptr::copy_nonoverlapping(item, slot.as_mut_ptr(), 1) };
}
