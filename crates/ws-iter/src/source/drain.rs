//! Streaming items out of a collection that keeps its memory.

use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::ops::{Bound, RangeBounds};

use super::Drained;
use crate::driver::{Place, Sink};
use crate::names::collections::{binary_heap, hash_map, hash_set, vec_deque};
use crate::plumbing::drive_unindexed;
use crate::{IntoParallelIterator, ParallelIterator, ParallelString};

/// Provides `par_drain()` on hash maps, hash sets and heaps.
pub trait ParallelDrainFull {
    /// The stream.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items.
    type Item: Send;

    /// Removes all items and streams them. They are removed even if the stream is not consumed.
    fn par_drain(self) -> Self::Iter;
}

/// Provides `par_drain(range)` on `Vec`, `VecDeque` and `String`.
pub trait ParallelDrainRange<Idx = usize> {
    /// The stream.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items.
    type Item: Send;

    /// Removes `range` and streams its items. They are removed even if the stream is not consumed.
    ///
    /// # Panics
    /// If the range is out of bounds, or cuts a character of a `String`.
    fn par_drain<R: RangeBounds<Idx>>(self, range: R) -> Self::Iter;
}

macro_rules! drain_full {
    ($([$($generics:tt)*] $collection:ty => $stream:ty, $item:ty;)*) => {$(
        impl<$($generics)*> ParallelDrainFull for $collection {
            type Iter = $stream;
            type Item = $item;

            fn par_drain(self) -> $stream {
                <$stream>::new(Vec::from_iter(self.drain()).into_par_iter())
            }
        }
    )*};
}

drain_full! {
    ['a, T: Send] &'a mut BinaryHeap<T> => binary_heap::Drain<'a, T>, T;
    ['a, T: Send, S] &'a mut HashSet<T, S> => hash_set::Drain<'a, T>, T;
    ['a, K: Send, V: Send, S] &'a mut HashMap<K, V, S> => hash_map::Drain<'a, K, V>, (K, V);
}

impl<'a, T: Send> ParallelDrainRange for &'a mut Vec<T> {
    type Iter = Drained<'a, T>;
    type Item = T;

    #[track_caller]
    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Drained<'a, T> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = self[bounds].len();
        let start = self.len() - self[(bounds.0, Bound::Unbounded)].len();
        Drained::new(self, start..start + len)
    }
}

impl<'a, T: Send> ParallelDrainRange for &'a mut VecDeque<T> {
    type Iter = vec_deque::Drain<'a, T>;
    type Item = T;

    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Self::Iter {
        Self::Iter::new(Vec::from_iter(self.drain(range)).into_par_iter())
    }
}

impl<'a> ParallelDrainRange for &'a mut String {
    type Iter = crate::names::string::Drain<'a>;
    type Item = char;

    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Self::Iter {
        Self::Iter::new(DrainedText(self.drain(range).as_str().to_owned()))
    }
}

/// The stream of `par_drain` on a `String`.
#[derive(Clone, Debug)]
pub struct DrainedText(String);

impl ParallelIterator for DrainedText {
    type Item = char;
    drive_unindexed!();

    fn drive_sink<K: Sink<char>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.0.par_chars().drive_sink(sink, acc, at);
    }
}
