//! Slices, by item and by chunk.

use std::mem;

use super::{Source, Stream};
use crate::IntoParallelIterator;
use crate::sealed::Sealed;

/// Provides `par_chunks` on slices.
pub trait ParallelSlice<T: Sync>: Sealed {
    /// Streams chunks of `size` items; the last may be shorter.
    ///
    /// # Panics
    /// If `size` is 0.
    fn par_chunks(&self, size: usize) -> Stream<Chunks<'_, T>>;
}

/// Provides `par_chunks_mut` on slices.
pub trait ParallelSliceMut<T: Send>: Sealed {
    /// Streams mutable chunks of `size` items; the last may be shorter.
    ///
    /// # Panics
    /// If `size` is 0.
    fn par_chunks_mut(&mut self, size: usize) -> Stream<ChunksMut<'_, T>>;
}

/// Defines the item and chunk sources for one kind of reference.
macro_rules! slice_sources {
    ($items:ident, $chunks:ident, $trait:ident, $bound:ident,
     $split_at:ident, $iter:ident, $iter_chunks:ident, $par_chunks:ident $(, $mut:tt)?) => {
        #[doc = concat!("The source of `par_", stringify!($iter), "` on a slice.")]
        #[derive(Debug)]
        pub struct $items<'a, T>(&'a $($mut)? [T]);

        impl<'a, T: $bound> Source for $items<'a, T> {
            type Item = &'a $($mut)? T;

            fn len(&self) -> usize {
                self.0.len()
            }

            fn split_off(&mut self, at: usize) -> Self {
                let (front, back) = mem::take(&mut self.0).$split_at(at);
                self.0 = front;
                $items(back)
            }

            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.0.$iter()
            }
        }

        #[doc = concat!("The source of `", stringify!($par_chunks), "`.")]
        #[derive(Debug)]
        pub struct $chunks<'a, T> {
            items: $items<'a, T>,
            size: usize,
        }

        impl<'a, T: $bound> Source for $chunks<'a, T> {
            type Item = &'a $($mut)? [T];

            fn len(&self) -> usize {
                self.items.len().div_ceil(self.size)
            }

            fn split_off(&mut self, at: usize) -> Self {
                let at = at.saturating_mul(self.size).min(self.items.len());
                $chunks { items: self.items.split_off(at), size: self.size }
            }

            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.items.0.$iter_chunks(self.size)
            }
        }

        impl<T: $bound> $trait<T> for [T] {
            #[track_caller]
            fn $par_chunks(&$($mut)? self, size: usize) -> Stream<$chunks<'_, T>> {
                assert!(size > 0, "the chunk size must be at least 1");
                $chunks { items: $items(self), size }.into_stream()
            }
        }

        slice_sources!(@into $items, $bound, [], [T] $(, $mut)?);
        slice_sources!(@into $items, $bound, [], Vec<T> $(, $mut)?);
        slice_sources!(@into $items, $bound, [const N: usize], [T; N] $(, $mut)?);
    };
    (@into $items:ident, $bound:ident, [$($generics:tt)*], $owner:ty $(, $mut:tt)?) => {
        impl<'a, T: $bound, $($generics)*> IntoParallelIterator for &'a $($mut)? $owner {
            type Iter = Stream<$items<'a, T>>;
            type Item = &'a $($mut)? T;

            fn into_par_iter(self) -> Self::Iter {
                $items(self).into_stream()
            }
        }
    };
}

slice_sources!(Slice, Chunks, ParallelSlice, Sync, split_at, iter, chunks, par_chunks);
slice_sources! {
    SliceMut, ChunksMut, ParallelSliceMut, Send,
    split_at_mut, iter_mut, chunks_mut, par_chunks_mut, mut
}

// Derived, these would ask for `T: Clone`.
impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        Slice(self.0)
    }
}

impl<T> Clone for Chunks<'_, T> {
    fn clone(&self) -> Self {
        Chunks { items: self.items.clone(), size: self.size }
    }
}
