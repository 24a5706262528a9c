//! A slice in parts of one length: chunks and windows.

use std::mem;

use super::{Slice, SliceMut, Source, Stream, take_front};

/// Defines the source that stands for one of the slice's methods.
macro_rules! chunks {
    ($name:ident, $method:ident, $items:ident, $bound:ident, from_back: $from_back:literal,
     exact: $exact:literal $(, $mut:tt)?) => {
        #[doc = concat!("The source of `par_", stringify!($method), "`.")]
        #[derive(Debug)]
        pub struct $name<'a, T> {
            items: $items<'a, T>,
            size: usize,
            /// What the exact forms leave out. It stays with the first part.
            #[allow(dead_code, reason = "only the exact forms show it")]
            remainder: &'a $($mut)? [T],
        }

        impl<'a, T: $bound> $name<'a, T> {
            #[track_caller]
            pub(crate) fn stream(items: &'a $($mut)? [T], size: usize) -> Stream<Self> {
                assert!(size > 0, "the chunk size must be at least 1");
                let mut items = $items(items);
                let kept = items.len() - if $exact { items.len() % size } else { 0 };
                let remainder = Self::keep(&mut items, kept).0;
                $name { items, size, remainder }.into_stream()
            }

            /// Keeps the `len` items that come first, and returns the others.
            fn keep(items: &mut $items<'a, T>, len: usize) -> $items<'a, T> {
                if $from_back { take_front(items, items.len() - len) } else { items.split_off(len) }
            }
        }

        impl<'a, T: $bound> Source for $name<'a, T> {
            type Item = &'a $($mut)? [T];

            fn len(&self) -> usize {
                self.items.len().div_ceil(self.size)
            }

            fn split_off(&mut self, at: usize) -> Self {
                let len = at.saturating_mul(self.size).min(self.items.len());
                let items = Self::keep(&mut self.items, len);
                $name { items, size: self.size, remainder: Default::default() }
            }

            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.items.0.$method(self.size)
            }
        }
    };
}

chunks!(Chunks, chunks, Slice, Sync, from_back: false, exact: false);
chunks!(ChunksExact, chunks_exact, Slice, Sync, from_back: false, exact: true);
chunks!(RChunks, rchunks, Slice, Sync, from_back: true, exact: false);
chunks!(RChunksExact, rchunks_exact, Slice, Sync, from_back: true, exact: true);
chunks!(ChunksMut, chunks_mut, SliceMut, Send, from_back: false, exact: false, mut);
chunks!(ChunksExactMut, chunks_exact_mut, SliceMut, Send, from_back: false, exact: true, mut);
chunks!(RChunksMut, rchunks_mut, SliceMut, Send, from_back: true, exact: false, mut);
chunks!(RChunksExactMut, rchunks_exact_mut, SliceMut, Send, from_back: true, exact: true, mut);

macro_rules! remainders {
    ($($shared:ident $unique:ident),*) => {$(
        impl<'a, T> Stream<$shared<'a, T>> {
            /// The items that fill no chunk.
            pub fn remainder(&self) -> &'a [T] {
                self.0.remainder
            }
        }

        impl<'a, T> Stream<$unique<'a, T>> {
            /// The items that fill no chunk.
            pub fn remainder(&mut self) -> &mut [T] {
                self.0.remainder
            }

            /// The items that fill no chunk, to keep while the stream is consumed. Later calls find none.
            pub fn take_remainder(&mut self) -> &'a mut [T] {
                mem::take(&mut self.0.remainder)
            }

            /// The items that fill no chunk, in place of the chunks.
            pub fn into_remainder(self) -> &'a mut [T] {
                self.0.remainder
            }
        }
    )*};
}

remainders!(ChunksExact ChunksExactMut, RChunksExact RChunksExactMut);

/// The source of `par_windows`.
#[derive(Debug)]
pub struct Windows<'a, T> {
    items: &'a [T],
    size: usize,
}

impl<'a, T: Sync> Windows<'a, T> {
    #[track_caller]
    pub(crate) fn new(items: &'a [T], size: usize) -> Self {
        assert!(size > 0, "the window size must be at least 1");
        Windows { items, size }
    }
}

impl<'a, T: Sync> Source for Windows<'a, T> {
    type Item = &'a [T];

    fn len(&self) -> usize {
        self.items.len().saturating_sub(self.size - 1)
    }

    fn split_off(&mut self, at: usize) -> Self {
        let rest = Windows { items: &self.items[at..], size: self.size };
        self.items = &self.items[..self.items.len().min(at + (self.size - 1))];
        rest
    }

    fn into_items(self) -> impl Iterator<Item = &'a [T]> {
        self.items.windows(self.size)
    }
}

/// The source of `par_array_windows`.
#[derive(Debug)]
pub struct ArrayWindows<'a, T, const N: usize>(pub(crate) Windows<'a, T>);

impl<'a, T: Sync, const N: usize> Source for ArrayWindows<'a, T, N> {
    type Item = &'a [T; N];

    fn len(&self) -> usize {
        self.0.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        ArrayWindows(self.0.split_off(at))
    }

    fn into_items(self) -> impl Iterator<Item = &'a [T; N]> {
        self.0.items.windows(N).map(|window| window.try_into().expect("a window has `N` items"))
    }
}

// Derived, these would ask for `T: Clone`.
macro_rules! clones {
    ($($name:ident)*) => {$(
        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                $name { items: Clone::clone(&self.items), ..*self }
            }
        }
    )*};
}

clones!(Chunks ChunksExact RChunks RChunksExact Windows);

impl<T, const N: usize> Clone for ArrayWindows<'_, T, N> {
    fn clone(&self) -> Self {
        ArrayWindows(self.0.clone())
    }
}
