//! The methods of slices: the streams of their parts, and the sorts.

use std::cmp::Ordering;

use crate::source::chunks::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, RChunks, RChunksExact,
    RChunksExactMut, RChunksMut, Windows,
};
use crate::source::slice_rules::{ChunkBy, Split, SplitInclusive};
use crate::source::{Segmented, Stream};
use crate::{Source, sort};

/// Provides the streams of a slice's parts. Each yields what the slice's method without `par_` does,
/// and like that panics for a size of 0.
///
/// ```
/// # use ws_iter as ws_pool;
/// use ws_pool::prelude::*;
///
/// let rises: Vec<i32> = [1, 4, 9, 16].par_array_windows().map(|[a, b]| b - a).collect();
/// assert_eq!(rises, [3, 5, 7]);
/// ```
pub trait ParallelSlice<T: Sync> {
    /// The items to stream.
    fn as_parallel_slice(&self) -> &[T];

    /// Streams chunks of `size` items; the last may be shorter.
    #[track_caller]
    fn par_chunks(&self, size: usize) -> Stream<Chunks<'_, T>> {
        Chunks::stream(self.as_parallel_slice(), size)
    }

    /// Streams chunks of exactly `size` items. The stream's `remainder` has the others.
    #[track_caller]
    fn par_chunks_exact(&self, size: usize) -> Stream<ChunksExact<'_, T>> {
        ChunksExact::stream(self.as_parallel_slice(), size)
    }

    /// Like `par_chunks`, from the back.
    #[track_caller]
    fn par_rchunks(&self, size: usize) -> Stream<RChunks<'_, T>> {
        RChunks::stream(self.as_parallel_slice(), size)
    }

    /// Like `par_chunks_exact`, from the back.
    #[track_caller]
    fn par_rchunks_exact(&self, size: usize) -> Stream<RChunksExact<'_, T>> {
        RChunksExact::stream(self.as_parallel_slice(), size)
    }

    /// Streams every run of `size` adjacent items.
    #[track_caller]
    fn par_windows(&self, size: usize) -> Stream<Windows<'_, T>> {
        Windows::new(self.as_parallel_slice(), size).into_stream()
    }

    /// Streams every run of `N` adjacent items, as an array.
    #[track_caller]
    fn par_array_windows<const N: usize>(&self) -> Stream<ArrayWindows<'_, T, N>> {
        ArrayWindows(Windows::new(self.as_parallel_slice(), N)).into_stream()
    }

    /// Streams what lies between the separators.
    fn par_split<P>(&self, is_separator: P) -> Segmented<&[T], Split<P>>
    where
        P: Fn(&T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice(), rule: Split(is_separator) }
    }

    /// Streams the parts that each end with their separator.
    fn par_split_inclusive<P>(&self, is_separator: P) -> Segmented<&[T], SplitInclusive<P>>
    where
        P: Fn(&T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice(), rule: SplitInclusive(is_separator) }
    }

    /// Streams the longest runs in which every two neighbours `belong_together`.
    fn par_chunk_by<F>(&self, belong_together: F) -> Segmented<&[T], ChunkBy<F>>
    where
        F: Fn(&T, &T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice(), rule: ChunkBy(belong_together) }
    }
}

impl<T: Sync> ParallelSlice<T> for [T] {
    fn as_parallel_slice(&self) -> &[T] {
        self
    }
}

/// Provides the sorts, and the streams of a slice's mutable parts. Each stream yields what the slice's
/// method without `par_` does, and like that panics for a size of 0.
///
/// If a sort's comparison panics, the slice holds all of its items in some order. The same goes for an
/// order that is not total, which may also cause a panic, as it may in the standard sorts.
pub trait ParallelSliceMut<T: Send> {
    /// The items to stream.
    fn as_parallel_slice_mut(&mut self) -> &mut [T];

    /// Streams chunks of `size` items; the last may be shorter.
    #[track_caller]
    fn par_chunks_mut(&mut self, size: usize) -> Stream<ChunksMut<'_, T>> {
        ChunksMut::stream(self.as_parallel_slice_mut(), size)
    }

    /// Streams chunks of exactly `size` items. The stream's `take_remainder` has the others.
    #[track_caller]
    fn par_chunks_exact_mut(&mut self, size: usize) -> Stream<ChunksExactMut<'_, T>> {
        ChunksExactMut::stream(self.as_parallel_slice_mut(), size)
    }

    /// Like `par_chunks_mut`, from the back.
    #[track_caller]
    fn par_rchunks_mut(&mut self, size: usize) -> Stream<RChunksMut<'_, T>> {
        RChunksMut::stream(self.as_parallel_slice_mut(), size)
    }

    /// Like `par_chunks_exact_mut`, from the back.
    #[track_caller]
    fn par_rchunks_exact_mut(&mut self, size: usize) -> Stream<RChunksExactMut<'_, T>> {
        RChunksExactMut::stream(self.as_parallel_slice_mut(), size)
    }

    /// Streams what lies between the separators.
    fn par_split_mut<P>(&mut self, is_separator: P) -> Segmented<&mut [T], Split<P>>
    where
        P: Fn(&T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice_mut(), rule: Split(is_separator) }
    }

    /// Streams the parts that each end with their separator.
    fn par_split_inclusive_mut<P>(
        &mut self,
        is_separator: P,
    ) -> Segmented<&mut [T], SplitInclusive<P>>
    where
        P: Fn(&T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice_mut(), rule: SplitInclusive(is_separator) }
    }

    /// Streams the longest runs in which every two neighbours `belong_together`.
    fn par_chunk_by_mut<F>(&mut self, belong_together: F) -> Segmented<&mut [T], ChunkBy<F>>
    where
        F: Fn(&T, &T) -> bool + Sync + Send,
    {
        Segmented { haystack: self.as_parallel_slice_mut(), rule: ChunkBy(belong_together) }
    }

    /// Sorts stably by `compare`. Allocates as much memory as the slice takes.
    fn par_sort_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        sort::stable_by(self.as_parallel_slice_mut(), compare);
    }

    /// Sorts by `compare` in place, and may reorder equal items.
    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        sort::unstable_by(self.as_parallel_slice_mut(), compare);
    }

    /// Sorts stably by `key`, which is called at most once for each item, and in parallel.
    ///
    /// It pays where a key is costly to make, such as a `String`. Allocates for the keys, and then
    /// as much memory as the slice takes.
    fn par_sort_by_cached_key<K: Ord + Send, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        sort::by_cached_key(self.as_parallel_slice_mut(), key);
    }

    /// Sorts stably.
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        self.par_sort_by(T::cmp);
    }

    /// Sorts stably by `key`, which is called for every comparison.
    fn par_sort_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        self.par_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    /// Sorts in place, and may reorder equal items.
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.par_sort_unstable_by(T::cmp);
    }

    /// Sorts by `key` in place, and may reorder equal items.
    fn par_sort_unstable_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        self.par_sort_unstable_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}
