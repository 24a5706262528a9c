//! Moving the items of a slice to a buffer and back, so that no unwinding can lose or double one.
//!
//! A pass only *copies* items, and the copies become the items when the whole pass has succeeded.
//! If it unwinds, the originals still are the items.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::{ptr, slice};

use ws_forkjoin::join;

use super::piece_len;

/// Knows on which side the items are, and brings them home if it is dropped. It must not be leaked.
pub(super) struct Sides<'a, T> {
    home: *mut T,
    live: *mut T,
    spare: *mut T,
    len: usize,
    /// Its length stays 0, so it drops no items.
    _buffer: Vec<T>,
    _borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Send> Sides<'a, T> {
    pub(super) fn new(items: &'a mut [T]) -> Self {
        let (home, len) = (items.as_mut_ptr(), items.len());
        let mut buffer = Vec::with_capacity(len);
        let spare = buffer.as_mut_ptr();
        Sides { home, live: home, spare, len, _buffer: buffer, _borrow: PhantomData }
    }

    /// Has `copy` move the items to the other side.
    ///
    /// # Safety
    /// If `copy` returns, the slots must hold one copy of each item, made after its last use.
    pub(super) unsafe fn pass(&mut self, copy: impl FnOnce(&mut [T], &mut [MaybeUninit<T>])) {
        // SAFETY: `live` holds the `len` items, and the slices of the last pass are gone.
        let items = unsafe { slice::from_raw_parts_mut(self.live, self.len) };
        // SAFETY: `spare` is the other allocation of `len` slots, and owns nothing.
        let slots = unsafe { slice::from_raw_parts_mut(self.spare.cast(), self.len) };
        copy(items, slots);
        mem::swap(&mut self.live, &mut self.spare);
    }

    /// Does in parallel what dropping would.
    pub(super) fn bring_home(mut self) {
        if self.live != self.home {
            // SAFETY: each position is its own origin.
            unsafe { self.rearrange(|position| position) };
        }
    }

    /// Moves the item at `origin(position)` to each position of the other side.
    ///
    /// # Safety
    /// `origin` must be a permutation of `0..len`.
    pub(super) unsafe fn rearrange(&mut self, origin: impl Fn(usize) -> usize + Sync) {
        let piece = piece_len(self.len);
        let copy = |items: &mut [T], slots: &mut [_]| {
            gather(&Originals(items), slots, 0, piece, &origin);
        };
        // SAFETY: `gather` fills every slot or unwinds, as `join` runs both closures or unwinds.
        // By the caller's promise it copies each item once, and it runs no code on any.
        unsafe { self.pass(copy) };
    }
}

impl<T> Drop for Sides<'_, T> {
    fn drop(&mut self) {
        if self.live != self.home {
            // SAFETY: `live` is the buffer, which is freed after this and drops no items itself;
            // `home` holds only stale copies.
            unsafe { ptr::copy_nonoverlapping(self.live, self.home, self.len) };
        }
    }
}

/// Items that several threads copy from.
struct Originals<'a, T>(&'a mut [T]);

// SAFETY: `gather`, the only user, reads the items' bytes and calls nothing on them, and the `&mut`
// keeps everyone else away. The copies reach another thread, which `Send` allows.
unsafe impl<T: Send> Sync for Originals<'_, T> {}

/// Fills `slots`, of which the first has the position `start`.
fn gather<T: Send>(
    items: &Originals<'_, T>,
    slots: &mut [MaybeUninit<T>],
    start: usize,
    piece: usize,
    origin: &(impl Fn(usize) -> usize + Sync),
) {
    if slots.len() > piece {
        let middle = slots.len() / 2;
        let (front, back) = slots.split_at_mut(middle);
        join(
            || gather(items, front, start, piece, origin),
            || gather(items, back, start + middle, piece, origin),
        );
        return;
    }
    let items = &*items.0;
    for (offset, slot) in slots.iter_mut().enumerate() {
        copy(&items[origin(start + offset)], slot);
    }
}

/// Copies the bytes of `item`. That is harmless until somebody takes the slot to be initialised.
pub(super) fn copy<T>(item: &T, slot: &mut MaybeUninit<T>) {
    // SAFETY: both are valid for one `T`, and `&mut` rules out overlap. A slot never drops its copy.
    unsafe { ptr::copy_nonoverlapping(item, slot.as_mut_ptr(), 1) };
}
