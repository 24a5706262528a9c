//! Operations that need to know each item's position.

use std::cmp::Ordering;

use crate::accumulate::Fold;
use crate::adapt::chunks::{Chunks, IntoVec};
use crate::adapt::limit::Limit;
use crate::adapt::reshape::{Rev, Skip, StepBy, Take};
use crate::adapt::{Interleave, Reshaped, Rounds, Staged, Zip, stage};
use crate::driver::{Limits, Place};
use crate::init::Seed;
use crate::names::iter as name;
use crate::plumbing::{Consumer, ProducerCallback, producers};
use crate::sealed::Key;
use crate::source::SourceCallback;
use crate::{IntoParallelIterator, ParallelExtend, ParallelIterator, collect};

/// The methods of `ParallelIterator` for a stream that is driven as its source.
macro_rules! driven_as_source {
    () => {
        $crate::plumbing::drive_unindexed!();

        #[inline]
        fn drive_sink<Snk>(self, sink: &Snk, acc: &mut Snk::Acc, at: $crate::driver::Place<'_>)
        where
            Snk: $crate::driver::Sink<Self::Item>,
        {
            // Refuses a stream that is too long, whose source would be cut short.
            self.len();
            self.with_source(&at, $crate::driver::Driving(sink, acc, at));
        }

        fn drive_by_position<Con>(self, consumer: Con, _: $crate::sealed::Key) -> Con::Result
        where
            Con: $crate::plumbing::UnindexedConsumer<Self::Item>,
        {
            self.drive(consumer)
        }

        fn opt_len(&self) -> Option<usize> {
            Some(self.len())
        }
    };
}

pub(crate) use driven_as_source;

/// A stream that knows how many items it has and can be cut at any of them.
///
/// Adapters that keep one item for each, such as `map`, keep a stream indexed; `filter` and
/// `flat_map` do not.
#[expect(clippy::len_without_is_empty, reason = "`len` is here for adapters, as in rayon")]
#[diagnostic::on_unimplemented(
    message = "this stream does not know the position of each item",
    label = "needs an indexed stream",
    note = "`filter`, `flat_map`, `fold`, `par_bridge` and the splitting of strings lose the positions",
    note = "do this before such a step, or `collect` the items into a `Vec` first"
)]
pub trait IndexedParallelIterator: ParallelIterator {
    /// The number of items.
    ///
    /// # Panics
    /// If there are more than `usize::MAX`, as in `0..=u64::MAX`. Of the methods here, only `zip` and
    /// `take` accept such a stream.
    fn len(&self) -> usize;

    /// Gives the items to `consumer`, which is cut at their positions. This is [`plumbing`](crate::plumbing):
    /// most streams call [`bridge`](crate::plumbing::bridge).
    fn drive<C: Consumer<Self::Item>>(self, consumer: C) -> C::Result;

    /// Calls `callback` with a producer of the items. This is [`plumbing`](crate::plumbing).
    fn with_producer<CB: ProducerCallback<Self::Item>>(self, callback: CB) -> CB::Output;

    /// The number of items, if a `usize` can count them.
    #[doc(hidden)]
    fn checked_len(&self, _: Key) -> Option<usize> {
        Some(self.len())
    }

    /// Calls `then` with a source of the items, or of as many as a `usize` can count.
    #[doc(hidden)]
    fn with_source<CB: SourceCallback<Self::Item>>(self, _: &Place<'_>, then: CB) -> CB::Output {
        producers::with_source(self, then)
    }

    /// Pairs each item with its position.
    fn enumerate(self) -> name::Enumerate<Self> {
        name::Enumerate::new((0..self.len()).into_par_iter().zip(self))
    }

    /// Pairs the items of two streams, as far as the shorter goes.
    fn zip<Z>(self, other: Z) -> Zip<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        Zip { left: self, right: other.into_par_iter() }
    }

    /// Like `zip`, and panics unless the streams have the same length.
    #[track_caller]
    fn zip_eq<Z>(self, other: Z) -> name::ZipEq<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        assert_eq!(self.len(), other.len(), "iterators must have the same length");
        name::ZipEq::new(self.zip(other))
    }

    /// Takes an item of each stream in turn, and then the rest of the longer.
    fn interleave<I>(self, other: I) -> Interleave<Self, I::Iter>
    where
        I: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
    {
        Interleave { first: self, second: other.into_par_iter() }
    }

    /// Takes an item of each stream in turn, until it is the turn of one that has none.
    fn interleave_shortest<I>(self, other: I) -> name::InterleaveShortest<Self, I::Iter>
    where
        I: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        let pairs = self.len().min(other.len());
        name::InterleaveShortest::new(
            self.take(pairs.saturating_add(1)).interleave(other.take(pairs)),
        )
    }

    /// Keeps the first `n` items.
    fn take(self, n: usize) -> name::Take<Self> {
        Reshaped { base: self, shape: Take(n) }
    }

    /// Leaves out the first `n` items. Earlier adapters still see them.
    fn skip(self, n: usize) -> name::Skip<Self> {
        Reshaped { base: self, shape: Skip(n) }
    }

    /// Keeps the first item and each that is `step` further on. Panics if `step` is 0.
    #[track_caller]
    fn step_by(self, step: usize) -> name::StepBy<Self> {
        assert!(step > 0, "the step must be at least 1");
        Reshaped { base: self, shape: StepBy(step) }
    }

    /// Reverses the order.
    fn rev(self) -> name::Rev<Self> {
        Reshaped { base: self, shape: Rev }
    }

    /// Yields `Vec`s of `chunk_size` items; the last may be shorter. Panics if that is 0.
    ///
    /// On a slice, `par_chunks` does the same without allocating.
    #[track_caller]
    fn chunks(self, chunk_size: usize) -> name::Chunks<Self> {
        let fold = IntoVec(chunk_size.min(self.len()));
        in_chunks(self, chunk_size, fold)
    }

    /// Folds each `chunk_size` adjacent items into one, in order. Panics if that is 0.
    #[track_caller]
    fn fold_chunks<T: Send, ID, F>(
        self,
        chunk_size: usize,
        identity: ID,
        step: F,
    ) -> name::FoldChunks<Self, ID, F>
    where
        ID: Fn() -> T + Send + Sync,
        F: Fn(T, Self::Item) -> T + Send + Sync,
    {
        in_chunks(self, chunk_size, Fold { identity, step })
    }

    /// Like `fold_chunks`, starting each chunk from a clone of `init`.
    #[track_caller]
    fn fold_chunks_with<T: Send + Clone, F>(
        self,
        chunk_size: usize,
        init: T,
        step: F,
    ) -> name::FoldChunksWith<Self, T, F>
    where
        F: Fn(T, Self::Item) -> T + Send + Sync,
    {
        name::FoldChunksWith::new(in_chunks(
            self,
            chunk_size,
            Fold { identity: Seed::new(init), step },
        ))
    }

    /// Keeps at least `min` adjacent items together: in a block, in a stretch of `fold` and in a leaf of
    /// `reduce`. It counts the items as they are here, and wins over `with_max_len`.
    fn with_min_len(self, min: usize) -> name::MinLen<Self> {
        Reshaped { base: self, shape: Limit(Limits { min: min.max(1), ..Limits::NONE }) }
    }

    /// Keeps at most `max` items together, as [`with_min_len`](Self::with_min_len) counts them. With 1, no
    /// item ever waits for its neighbour.
    fn with_max_len(self, max: usize) -> name::MaxLen<Self> {
        Reshaped { base: self, shape: Limit(Limits { max, ..Limits::NONE }) }
    }

    /// Runs `size` items at a time, each round in parallel and after the last. Panics if `size` is 0.
    #[track_caller]
    fn by_uniform_blocks(self, size: usize) -> name::UniformBlocks<Self> {
        assert!(size > 0, "the block size must be at least 1");
        Rounds { base: self, size: Some(size) }
    }

    /// Like `by_uniform_blocks`, with rounds that double in size. `find_first` does not need it.
    fn by_exponential_blocks(self) -> name::ExponentialBlocks<Self> {
        name::ExponentialBlocks::new(Rounds { base: self, size: None })
    }

    /// Yields the positions of the items that satisfy `predicate`.
    fn positions<P>(self, predicate: P) -> name::Positions<Self, P>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        Staged { base: self.enumerate(), stage: stage::Positions(predicate) }
    }

    /// The position of some item that satisfies `predicate`.
    fn position_any<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.positions(predicate).find_map_any(Some)
    }

    /// The position of the first item that satisfies `predicate`.
    fn position_first<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.positions(predicate).find_map_first(Some)
    }

    /// The position of the last item that satisfies `predicate`.
    fn position_last<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.positions(predicate).find_map_last(Some)
    }

    /// An older name of `position_any`.
    #[deprecated(note = "use `position_any` or `position_first`")]
    fn position<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.position_any(predicate)
    }

    /// Replaces the items of `target` by the stream's, in its own memory if that is enough.
    fn collect_into_vec(self, target: &mut Vec<Self::Item>) {
        target.clear();
        target.par_extend(self);
    }

    /// Like `collect_into_vec`, for the first and the second halves of pairs.
    fn unzip_into_vecs<A: Send, B: Send>(self, left: &mut Vec<A>, right: &mut Vec<B>)
    where
        Self: IndexedParallelIterator<Item = (A, B)>,
    {
        left.clear();
        right.clear();
        collect::unzip_into(self, (left, right));
    }

    /// Compares two streams by their first items that differ, or else by length.
    fn cmp<I>(self, other: I) -> Ordering
    where
        I: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
        Self::Item: Ord,
    {
        let other = other.into_par_iter();
        let by_len = self.len().cmp(&other.len());
        let differs = |(a, b): (Self::Item, _)| Some(a.cmp(&b)).filter(|order| order.is_ne());
        self.zip(other).find_map_first(differs).unwrap_or(by_len)
    }

    /// Like `cmp`, and `None` if the first items that are not equal have no order.
    fn partial_cmp<I>(self, other: I) -> Option<Ordering>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<I::Item>,
    {
        let other = other.into_par_iter();
        let by_len = self.len().cmp(&other.len());
        let orders = self.zip(other).map(|(a, b)| a.partial_cmp(&b));
        orders.find_first(|&order| order != Some(Ordering::Equal)).unwrap_or(Some(by_len))
    }

    /// Whether two streams have equal items in the same order.
    fn eq<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialEq<I::Item>,
    {
        let other = other.into_par_iter();
        self.len() == other.len() && self.zip(other).all(|(a, b)| a == b)
    }

    /// The opposite of `eq`.
    fn ne<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialEq<I::Item>,
    {
        !self.eq(other)
    }

    /// Whether `partial_cmp` finds this stream less than `other`.
    fn lt<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_lt)
    }

    /// Whether `partial_cmp` finds this stream less than `other`, or equal.
    fn le<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_le)
    }

    /// Whether `partial_cmp` finds this stream greater than `other`.
    fn gt<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_gt)
    }

    /// Whether `partial_cmp` finds this stream greater than `other`, or equal.
    fn ge<I>(self, other: I) -> bool
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_ge)
    }
}

#[track_caller]
fn in_chunks<I, A>(base: I, chunk_size: usize, fold: A) -> Reshaped<I, Chunks<A>> {
    assert!(chunk_size > 0, "chunk_size must not be zero");
    Reshaped { base, shape: Chunks { size: chunk_size, fold } }
}
