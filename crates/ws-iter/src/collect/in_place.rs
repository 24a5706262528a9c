//! Writing items from several threads straight into the memory of a `Vec`.

use std::mem::{self, MaybeUninit};
use std::{ptr, slice};

use crate::accumulate::consume;
use crate::driver::{MISCOUNTED, Place, Sink};
use crate::{IntoParallelIterator, ParallelIterator};

/// So many bytes are copied at once. Less than a few times that is not worth another thread.
const COPY_BYTES: usize = 64 << 10;
const FEWEST_PARALLEL_COPIES: usize = 8;

/// The number of items, if the stream is sure to yield one for each of its positions.
pub(super) fn certain_len<I: ParallelIterator>(stream: &I) -> Option<usize> {
    stream.opt_len().filter(|_| !I::PLAN.until_cancelled)
}

/// Appends the items of `stream`, whose [`certain_len`] is `len`.
pub(super) fn extend<I: ParallelIterator>(vec: &mut Vec<I::Item>, stream: I, len: usize) {
    let slots = Slots::after(vec, len);
    let written = consume(stream, &slots);
    slots.adopt(written);
}

/// Appends the halves of the pairs of `stream`, whose [`certain_len`] is `len`.
pub(super) fn extend_both<A: Send, B: Send>(
    (firsts, seconds): (&mut Vec<A>, &mut Vec<B>),
    stream: impl ParallelIterator<Item = (A, B)>,
    len: usize,
) {
    let slots = (Slots::after(firsts, len), Slots::after(seconds, len));
    let written = consume(stream, &slots);
    slots.0.adopt(written.0);
    slots.1.adopt(written.1);
}

/// `len` uninitialised slots after the items of a `Vec`. They outlive every [`Written`] for them.
struct Slots<'a, T> {
    vec: &'a mut Vec<T>,
    base: *mut T,
    len: usize,
}

// SAFETY: threads only move items in, each into slots of its own, and do not touch `vec`.
unsafe impl<T: Send> Sync for Slots<'_, T> {}

impl<'a, T> Slots<'a, T> {
    fn after(vec: &'a mut Vec<T>, len: usize) -> Self {
        vec.reserve(len);
        Slots { base: vec.as_mut_ptr().wrapping_add(vec.len()), vec, len }
    }

    /// The slots of a block, and an owner for the items that will be put there, from the front.
    ///
    /// # Safety
    /// `at` must have been given to the sink that these slots are part of, and be passed here once.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "each block has slots of its own")]
    unsafe fn claim(&self, at: Place<'_>) -> (&mut [MaybeUninit<T>], Written<T>) {
        let positions = at.positions();
        assert!(at.is_outermost() && positions.end <= self.len, "{MISCOUNTED}");
        let first = self.base.wrapping_add(positions.start);
        // SAFETY: the slots are in bounds, and no other block has them. The places of the outermost run are
        // disjoint, and a stream with an `opt_len` passes one on again only without the positions that it has
        // yielded items for. `sink_consumer` sees to that for the streams of other crates.
        let slots = unsafe { slice::from_raw_parts_mut(first.cast(), positions.len()) };
        (slots, Written { first, start: positions.start, len: 0 })
    }

    /// Gives the items to the `Vec`.
    fn adopt(self, written: Written<T>) {
        // `len` adjacent slots out of `len` are all of them.
        assert!(written.len == self.len, "{MISCOUNTED}");
        mem::forget(written);
        // SAFETY: the slots follow the items and are initialised, and `written` has given them up.
        unsafe { self.vec.set_len(self.vec.len() + self.len) };
    }
}

/// Owns the items in `len` adjacent slots, and drops them if the stream fails.
struct Written<T> {
    first: *mut T,
    /// The position of `first`, which its address does not tell if `T` has no size.
    start: usize,
    len: usize,
}

// SAFETY: it owns its items as a `Vec` does.
unsafe impl<T: Send> Send for Written<T> {}

impl<T> Default for Written<T> {
    fn default() -> Self {
        Written { first: ptr::dangling_mut(), start: 0, len: 0 }
    }
}

impl<T> Written<T> {
    /// Takes over the items of `next`. After a gap, from a panic elsewhere or a miscounting source, it
    /// leaves them to be dropped.
    #[inline]
    fn append(&mut self, next: &mut Self) {
        if self.len == 0 {
            mem::swap(self, next);
        } else if self.start + self.len == next.start {
            self.len += mem::take(&mut next.len);
        }
    }
}

impl<T> Drop for Written<T> {
    fn drop(&mut self) {
        // SAFETY: these slots are initialised, and nothing else owns their items.
        unsafe { ptr::slice_from_raw_parts_mut(self.first, self.len).drop_in_place() };
    }
}

impl<T: Send> Sink<T> for Slots<'_, T> {
    type Acc = Written<T>;
    const IS_IN_PLACE: bool = true;

    #[inline]
    fn feed(&self, acc: &mut Written<T>, items: impl Iterator<Item = T>, at: Place<'_>) {
        // SAFETY: this sink has been given the place, and claims it once.
        let (slots, mut block) = unsafe { self.claim(at) };
        fill(slots, items, &mut block.len);
        acc.append(&mut block);
    }

    fn merge(&self, left: &mut Written<T>, right: &mut Written<T>) {
        left.append(right);
    }
}

/// Writes the items to the first slots, and keeps `len` at their number, as far as a panic needs that.
///
/// Not inlined, since only the signature tells the compiler that the writes change nothing that the loop reads.
#[inline(never)]
fn fill<T>(slots: &mut [MaybeUninit<T>], items: impl Iterator<Item = T>, len: &mut usize) {
    // Not a `zip`, which would run a chain or a nested iterator one `next` at a time.
    *len = items.fold(0, |index, item| {
        slots.get_mut(index).expect(MISCOUNTED).write(item);
        if mem::needs_drop::<T>() {
            *len = index + 1;
        }
        index + 1
    });
}

impl<A: Send, B: Send> Sink<(A, B)> for (Slots<'_, A>, Slots<'_, B>) {
    type Acc = (Written<A>, Written<B>);
    const IS_IN_PLACE: bool = true;

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = (A, B)>, at: Place<'_>) {
        // SAFETY: this sink has been given the place, and claims it once of its first slots.
        let (a_slots, mut a_block) = unsafe { self.0.claim(at) };
        // SAFETY: this sink has been given the place, and claims it once of its second slots.
        let (b_slots, mut b_block) = unsafe { self.1.claim(at) };
        for ((a_slot, b_slot), (a, b)) in a_slots.iter_mut().zip(b_slots).zip(items) {
            a_slot.write(a);
            b_slot.write(b);
            a_block.len += 1;
            b_block.len += 1;
        }
        self.merge(acc, &mut (a_block, b_block));
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        left.0.append(&mut right.0);
        left.1.append(&mut right.1);
    }
}

/// Appends the items of all `pieces`.
pub(super) fn concat<T: Send>(vec: &mut Vec<T>, mut pieces: Vec<Vec<T>>) {
    let is_new = vec.capacity() == 0;
    let count = |pieces: &[Vec<T>]| pieces.iter().map(Vec::len).fold(0, usize::saturating_add);
    // A piece that had to grow might be copied all the same, and by one thread.
    if let [first, others @ ..] = &mut pieces[..]
        && is_new
        && first.capacity() - first.len() >= count(others)
    {
        mem::swap(vec, first);
    }
    let len = count(&pieces);
    // Only a `Vec` that is being extended is likely to grow again.
    if is_new {
        vec.reserve_exact(len)
    } else {
        vec.reserve(len)
    }
    if len * size_of::<T>() < FEWEST_PARALLEL_COPIES * COPY_BYTES {
        return pieces.iter_mut().for_each(|piece| vec.append(piece));
    }
    let (mut room, mut copies) = (as_bytes(&mut vec.spare_capacity_mut()[..len]), Vec::new());
    for piece in &mut pieces {
        let len = piece.len();
        // SAFETY: 0 is within any capacity. The piece gives up its items and keeps their memory.
        unsafe { piece.set_len(0) };
        for from in as_bytes(&mut piece.spare_capacity_mut()[..len]).chunks(COPY_BYTES) {
            copies.push((room.split_off_mut(..from.len()).expect("there is room for all"), from));
        }
    }
    copy_all(copies);
    // SAFETY: the first `len` spare slots hold the items that the pieces have given up.
    unsafe { vec.set_len(vec.len() + len) };
}

type Bytes = [MaybeUninit<u8>];

fn as_bytes<T>(slots: &mut [MaybeUninit<T>]) -> &mut Bytes {
    // SAFETY: the same memory for the same time, and both types may hold any bytes or none.
    unsafe { slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), size_of_val(slots)) }
}

/// Not generic, so that it is compiled once.
fn copy_all(copies: Vec<(&mut Bytes, &Bytes)>) {
    copies.into_par_iter().for_each(|(to, from)| to.copy_from_slice(from));
}
