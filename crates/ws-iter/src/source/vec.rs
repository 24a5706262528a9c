//! Moving the items out of a `Vec` from several threads.

use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::{fmt, ptr, slice};

use super::{Source, SourceCallback};
use crate::driver::{MISCOUNTED, Place};
use crate::indexed::driven_as_source;
use crate::plumbing::indexed_plumbing;
use crate::sealed::Key;
use crate::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// The stream of a `Vec`'s items, by value.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Owned<T>(Vec<T>);

impl<T: Send> IntoParallelIterator for Vec<T> {
    type Iter = Owned<T>;
    type Item = T;

    fn into_par_iter(self) -> Owned<T> {
        Owned(self)
    }
}

impl<T: Send> IntoParallelIterator for Box<[T]> {
    type Iter = Owned<T>;
    type Item = T;

    fn into_par_iter(self) -> Owned<T> {
        Owned(self.into_vec())
    }
}

impl<T: Send> ParallelIterator for Owned<T> {
    type Item = T;
    driven_as_source!();
}

impl<T: Send> IndexedParallelIterator for Owned<T> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        Some(self.0.len())
    }

    #[inline]
    fn with_source<CB: SourceCallback<T>>(mut self, _: &Place<'_>, then: CB) -> CB::Output {
        let len = self.0.len();
        // SAFETY: 0 is within any capacity. The vector gives up its items and keeps their memory.
        unsafe { self.0.set_len(0) };
        then.call(Moved(self.0.spare_capacity_mut()[..len].iter_mut()))
    }
}

/// The stream of `par_drain` on a `Vec`. Dropping it removes the range all the same, and leaking it
/// leaves the `Vec` with the items before the range.
pub struct Drained<'a, T> {
    /// Ends before the range. The offsets below count from there, into its spare capacity.
    vec: &'a mut Vec<T>,
    /// The range's items, until they are handed over.
    owned: usize,
    /// The items that followed the range.
    tail: Range<usize>,
}

impl<'a, T> Drained<'a, T> {
    pub(super) fn new(vec: &'a mut Vec<T>, range: Range<usize>) -> Self {
        let owned = vec[range.clone()].len();
        let tail = owned..vec.len() - range.start;
        // SAFETY: the indexing above has shown that this is no more than the length. The items beyond
        // it now belong to the new value.
        unsafe { vec.set_len(range.start) };
        Drained { vec, owned, tail }
    }

    fn hand_over(&mut self) -> Moved<'_, T> {
        Moved(self.vec.spare_capacity_mut()[..mem::take(&mut self.owned)].iter_mut())
    }
}

impl<T> fmt::Debug for Drained<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drained").field("len", &self.owned).finish_non_exhaustive()
    }
}

impl<T: Send> ParallelIterator for Drained<'_, T> {
    type Item = T;
    driven_as_source!();
}

impl<T: Send> IndexedParallelIterator for Drained<'_, T> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        Some(self.owned)
    }

    #[inline]
    fn with_source<CB: SourceCallback<T>>(mut self, _: &Place<'_>, then: CB) -> CB::Output {
        then.call(self.hand_over())
    }
}

impl<T> Drop for Drained<'_, T> {
    fn drop(&mut self) {
        /// Keeps the tail even if an item's destructor panics.
        struct CloseGap<'d, 'a, T>(&'d mut Drained<'a, T>);

        impl<T> Drop for CloseGap<'_, '_, T> {
            fn drop(&mut self) {
                let Drained { vec, tail, .. } = self.0;
                let gap = vec.spare_capacity_mut().as_mut_ptr();
                // SAFETY: the tail is within the spare capacity, and the range before it owns no items.
                unsafe { ptr::copy(gap.wrapping_add(tail.start), gap, tail.len()) };
                // SAFETY: the tail's items, which nothing else owns, now follow the vector's own.
                unsafe { vec.set_len(vec.len() + tail.len()) };
            }
        }

        drop(CloseGap(self).0.hand_over());
    }
}

/// Owns the items in its remaining slots, which are all initialised.
struct Moved<'a, T>(slice::IterMut<'a, MaybeUninit<T>>);

impl<T: Send> Source for Moved<'_, T> {
    type Item = T;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        // First, since a panic after the `take` would leak the items.
        assert!(at <= self.0.len(), "{MISCOUNTED}");
        let (front, back) = mem::take(&mut self.0).into_slice().split_at_mut(at);
        self.0 = front.iter_mut();
        Moved(back.iter_mut())
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        self
    }

    fn into_reversed(self, _: Key) -> impl Iterator<Item = T> {
        self.rev()
    }
}

impl<T> Iterator for Moved<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // SAFETY: the slot is initialised, and has just left the remaining ones for good.
        self.0.next().map(|slot| unsafe { slot.assume_init_read() })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T> DoubleEndedIterator for Moved<'_, T> {
    fn next_back(&mut self) -> Option<T> {
        // SAFETY: the slot is initialised, and has just left the remaining ones for good.
        self.0.next_back().map(|slot| unsafe { slot.assume_init_read() })
    }
}

impl<T> Drop for Moved<'_, T> {
    fn drop(&mut self) {
        let remaining = ptr::from_mut(mem::take(&mut self.0).into_slice()) as *mut [T];
        // SAFETY: the remaining slots are initialised, and nothing else owns their items.
        unsafe { remaining.drop_in_place() };
    }
}
