//! Where streams start: the [`Source`] trait, and the streams of the standard types.

pub(crate) mod bridge;
mod callback;
pub(crate) mod chunks;
mod collections;
pub(crate) mod drain;
mod effects;
mod range;
pub(crate) mod repeat;
mod segments;
mod slice;
pub(crate) mod slice_rules;
pub(crate) mod split;
pub(crate) mod text;
pub(crate) mod text_rules;
pub(crate) mod tree;
#[allow(unsafe_code)]
mod vec;

pub use bridge::Bridge;
pub(crate) use callback::{Combine, SourceCallback, with_both};
pub use chunks::{Chunks, ChunksMut};
pub(crate) use effects::Effects;
pub use range::Integers;
pub(crate) use repeat::Copies;
pub use segments::Segmented;
pub use slice::{Slice, SliceMut};
pub use text::Lines;
pub use vec::{Drained, Owned};

use crate::driver::{Attendance, Limits, Place, Sink, drive};
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::{IndexedParallelIterator, ParallelIterator};

/// A sequence that can be cut at any position. Implement it to stream a type of your own.
///
/// A source is cut once for every block, so cutting should take constant time. One whose methods
/// disagree with each other causes wrong results or a panic, never undefined behaviour.
///
/// ```
/// # mod ws_pool { pub use ws_iter::{self as iter, prelude}; }
/// use ws_pool::{iter::Source, prelude::*};
///
/// /// `len` evenly spaced values.
/// struct Steps { first: u64, step: u64, len: usize }
///
/// impl Source for Steps {
///     type Item = u64;
///
///     fn len(&self) -> usize {
///         self.len
///     }
///
///     fn split_off(&mut self, at: usize) -> Self {
///         let len = std::mem::replace(&mut self.len, at) - at;
///         Steps { first: self.first + self.step * at as u64, step: self.step, len }
///     }
///
///     fn into_items(self) -> impl Iterator<Item = u64> {
///         (0..self.len as u64).map(move |index| self.first + self.step * index)
///     }
/// }
///
/// let odd = Steps { first: 1, step: 2, len: 1000 };
/// assert_eq!(odd.into_stream().sum::<u64>(), 1000 * 1000);
/// ```
#[expect(clippy::len_without_is_empty, reason = "implementors provide `len`; few call it")]
pub trait Source: Send + Sized {
    /// What the source yields.
    type Item: Send;

    /// The number of items.
    fn len(&self) -> usize;

    /// Keeps the first `at` items and returns the rest. `at` is in `0..=self.len()`.
    fn split_off(&mut self, at: usize) -> Self;

    /// Yields the items in order, on one thread.
    fn into_items(self) -> impl Iterator<Item = Self::Item>;

    /// Turns the source into an indexed stream.
    fn into_stream(self) -> Stream<Self> {
        Stream(self)
    }

    /// What yielding the items involves.
    #[doc(hidden)]
    const EFFECTS: Effects = Effects::NONE;

    /// Yields the items from the last to the first.
    #[doc(hidden)]
    fn into_reversed(mut self, _: Key) -> impl Iterator<Item = Self::Item> {
        (0..self.len()).rev().map_while(move |last| self.split_off(last).into_items().next())
    }

    /// What `with_min_len` and `with_max_len` have asked for.
    #[doc(hidden)]
    fn limits(&self, _: Key) -> Limits {
        Limits::NONE
    }

    /// Notes that the calling thread begins or ends its part in the stream.
    #[doc(hidden)]
    fn attend(&self, _: Attendance, _: Key) {}
}

/// Takes the first `len` items out of `source`.
#[inline]
pub(crate) fn take_front<S: Source>(source: &mut S, len: usize) -> S {
    let rest = source.split_off(len);
    std::mem::replace(source, rest)
}

/// The stream of a [`Source`].
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Stream<S>(S);

impl<S: Source> ParallelIterator for Stream<S> {
    type Item = S::Item;
    drive_unindexed!();

    #[inline]
    fn drive_sink<K: Sink<S::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        drive(self.0, sink, acc, at);
    }

    fn drive_by_position<C: UnindexedConsumer<S::Item>>(self, consumer: C, _: Key) -> C::Result {
        self.drive(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<S: Source> IndexedParallelIterator for Stream<S> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        Some(self.0.len())
    }

    #[inline]
    fn with_source<CB: SourceCallback<S::Item>>(self, _: &Place<'_>, then: CB) -> CB::Output {
        then.call(self.0)
    }
}
