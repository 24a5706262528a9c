//! The methods of slices: the streams of their parts, and the sorts.

use std::cmp::Ordering;

use crate::sort::{self, By, ByKey, Natural};
use crate::source::chunks::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, RChunks, RChunksExact,
    RChunksExactMut, RChunksMut, Windows,
};
use crate::source::slice_rules::{ChunkBy, Split, SplitInclusive};
use crate::source::{Segmented, Stream};
use crate::{Source, scan};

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
/// If a sort's comparison panics, or its order is not total, the slice holds all of its items in some order.
///
/// A sort is quickest if it can see that its keys are integers or strings. So prefer `par_sort` and
/// `par_sort_by_key`, with `Reverse` where needed, to a comparator.
///
/// Such keys are integers, `Reverse` and pairs of the common 32-bit and 64-bit ones, `String`,
/// `&str`, `Box<str>`, `Arc<str>`, `Cow<str>`, `Vec<u8>`, `&[u8]`, `Box<[u8]>`, `[u8; 20]` and
/// `[u8; 32]`. A slice that is in order, in reverse order, or in order but for a few items takes
/// about one comparison for each item. Fewer than 4,096 items are sorted on the calling thread.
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

    /// Sorts stably. Allocates as much memory as the slice takes, and for strings up to 16 more bytes an item.
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        sort::stable(self.as_parallel_slice_mut(), &Natural);
    }

    /// Sorts stably by `compare`. Allocates as much memory as the slice takes.
    fn par_sort_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        sort::stable(self.as_parallel_slice_mut(), &By(compare));
    }

    /// Sorts stably by `key`, which may be called for every comparison. Allocates as much memory as the slice
    /// takes, and for keys that are strings up to 32 more bytes an item.
    fn par_sort_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        sort::stable(self.as_parallel_slice_mut(), &ByKey(key));
    }

    /// Sorts stably by `key`, which is called at most once for each item, and in parallel.
    ///
    /// It pays where a key is costly to make, such as a `String`. Allocates twice for the keys and their
    /// positions, and then as much memory as the slice takes.
    fn par_sort_by_cached_key<K: Ord + Send, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        sort::by_cached_key(self.as_parallel_slice_mut(), key);
    }

    /// Sorts, and may reorder equal items, but does so in the same way on any pool.
    ///
    /// Allocates at most 16 MB for each thread. If that fails it sorts in place, and ties may end in another order.
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        sort::unstable(self.as_parallel_slice_mut(), &Natural);
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), by `compare`.
    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        sort::unstable(self.as_parallel_slice_mut(), &By(compare));
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), by `key`.
    fn par_sort_unstable_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        sort::unstable(self.as_parallel_slice_mut(), &ByKey(key));
    }

    /// Puts at `index` the item that a sort would, with none greater before it and none less after it. Returns
    /// those three parts. Allocates two bits an item, and at most 16 MB for each thread.
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// use ws_pool::prelude::*;
    ///
    /// let mut times = [40, 10, 50, 30, 20];
    /// let (_, median, _) = times.par_select_nth_unstable(2);
    /// assert_eq!(*median, 30);
    /// ```
    ///
    /// # Panics
    /// If there is no item at `index`.
    #[track_caller]
    fn par_select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        sort::select(self.as_parallel_slice_mut(), index, &Natural)
    }

    /// Like [`par_select_nth_unstable`](Self::par_select_nth_unstable), by `compare`.
    #[track_caller]
    fn par_select_nth_unstable_by<F>(
        &mut self,
        index: usize,
        compare: F,
    ) -> (&mut [T], &mut T, &mut [T])
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        sort::select(self.as_parallel_slice_mut(), index, &By(compare))
    }

    /// Like [`par_select_nth_unstable`](Self::par_select_nth_unstable), by `key`.
    #[track_caller]
    fn par_select_nth_unstable_by_key<K, F>(
        &mut self,
        index: usize,
        key: F,
    ) -> (&mut [T], &mut T, &mut [T])
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        sort::select(self.as_parallel_slice_mut(), index, &ByKey(key))
    }

    /// Replaces each item by the running total under the associative `op`, up to and including that item.
    ///
    /// Calls `op` up to twice for each item, grouped the same way every time.
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// use ws_pool::prelude::*;
    ///
    /// let mut ends = [3, 1, 4];
    /// ends.par_prefix_scan(|a, b| a + b);
    /// assert_eq!(ends, [3, 4, 8]);
    /// ```
    fn par_prefix_scan<OP: Fn(&T, &T) -> T + Sync>(&mut self, op: OP) {
        scan::in_place(self.as_parallel_slice_mut(), op);
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}
