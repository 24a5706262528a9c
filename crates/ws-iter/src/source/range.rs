//! Ranges of integers and of characters.

use std::ops::{Range, RangeInclusive};

use super::{Source, SourceCallback};
use crate::driver::{Place, Sink, both, drive};
use crate::names::range_inclusive;
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// A primitive integer, or `char`.
pub trait Integer: Copy + Ord + Send + Sync {
    /// The value so many steps on. It is of no use, but exists, if there are not that many.
    fn forward(self, steps: u128) -> Self;

    /// The number of steps between the two.
    fn distance(self, other: Self) -> u128;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            #[inline]
            fn forward(self, steps: u128) -> Self {
                self.wrapping_add(steps as Self)
            }

            #[inline]
            fn distance(self, other: Self) -> u128 {
                self.abs_diff(other) as u128
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The codes that no `char` has.
const SURROGATES: Range<u32> = 0xD800..0xE000;

/// How many characters come before this one.
#[inline]
fn rank(character: char) -> u32 {
    let code = u32::from(character);
    if code < SURROGATES.start { code } else { code - SURROGATES.len() as u32 }
}

impl Integer for char {
    #[inline]
    fn forward(self, steps: u128) -> char {
        let rank = rank(self) + steps as u32;
        let code = if rank < SURROGATES.start { rank } else { rank + SURROGATES.len() as u32 };
        char::from_u32(code).unwrap_or(char::MAX)
    }

    #[inline]
    fn distance(self, other: char) -> u128 {
        rank(self).abs_diff(rank(other)).into()
    }
}

/// The stream of `a..b`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Integers<T> {
    first: T,
    /// One less than the length, which itself may not fit; `None` if the range is empty.
    steps: Option<u128>,
}

impl<T: Integer> Integers<T> {
    /// As many from the front as a `usize` can count.
    #[inline]
    fn span(&self) -> Span<T> {
        Span { first: self.first, len: self.opt_len().unwrap_or(usize::MAX) }
    }

    #[cold]
    fn drive_in_halves<K: Sink<T>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let steps = self.steps.expect("the range is too long, so it is not empty");
        let left = Integers { first: self.first, steps: Some(steps / 2) };
        let right =
            Integers { first: self.first.forward(steps / 2 + 1), steps: Some((steps - 1) / 2) };
        both(
            (sink, acc, at),
            [None, None],
            |acc, at| left.drive_sink(sink, acc, at),
            |acc, at| right.drive_sink(sink, acc, at),
        );
    }
}

impl<T: Integer> ParallelIterator for Integers<T> {
    type Item = T;
    drive_unindexed!();

    #[inline]
    fn drive_sink<K: Sink<T>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if const { size_of::<T>() >= size_of::<usize>() } && self.opt_len().is_none() {
            self.drive_in_halves(sink, acc, at);
        } else {
            drive(self.span(), sink, acc, at);
        }
    }

    fn drive_by_position<C: UnindexedConsumer<T>>(self, consumer: C, _: Key) -> C::Result {
        self.drive(consumer)
    }

    #[inline]
    fn opt_len(&self) -> Option<usize> {
        self.steps.map_or(Some(0), |steps| usize::try_from(steps).ok()?.checked_add(1))
    }
}

impl<T: Integer> IndexedParallelIterator for Integers<T> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.opt_len()
    }

    #[inline]
    fn with_source<CB: SourceCallback<T>>(self, _: &Place<'_>, then: CB) -> CB::Output {
        then.call(self.span())
    }
}

impl<T: Integer> IntoParallelIterator for Range<T> {
    type Iter = Integers<T>;
    type Item = T;

    fn into_par_iter(self) -> Integers<T> {
        let steps = (!self.is_empty()).then(|| self.start.distance(self.end) - 1);
        Integers { first: self.start, steps }
    }
}

impl<T: Integer> IntoParallelIterator for RangeInclusive<T> {
    type Iter = range_inclusive::Iter<T>;
    type Item = T;

    fn into_par_iter(self) -> Self::Iter {
        let steps = (!self.is_empty()).then(|| self.start().distance(*self.end()));
        Self::Iter::new(Integers { first: *self.start(), steps })
    }
}

struct Span<T> {
    first: T,
    len: usize,
}

impl<T: Integer> Source for Span<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.len
    }

    fn split_off(&mut self, at: usize) -> Self {
        let rest = Span { first: self.first.forward(at as u128), len: self.len - at };
        self.len = at;
        rest
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        (0..self.len).map(move |steps| self.first.forward(steps as u128))
    }

    fn into_reversed(self, _: Key) -> impl Iterator<Item = T> {
        (0..self.len).map(move |back| self.first.forward((self.len - 1 - back) as u128))
    }
}
