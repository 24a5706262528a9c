//! Lending out the source of an indexed stream.
//!
//! A source borrows what all its parts share, such as closures. Another crate's stream keeps those in the frame of
//! its `with_producer`, so a source is always passed to a callback, and never returned.

use super::Source;
use crate::IndexedParallelIterator;
use crate::driver::Place;

/// A closure that takes any source of `T`s.
pub trait SourceCallback<T> {
    /// What it returns.
    type Output;

    /// Calls it.
    fn call<S: Source<Item = T>>(self, source: S) -> Self::Output;
}

/// Makes one source of two.
pub(crate) trait Combine<A, B> {
    type Out;

    fn combine(a: impl Source<Item = A>, b: impl Source<Item = B>)
    -> impl Source<Item = Self::Out>;
}

/// Calls `then` with what `how` makes of the sources of two streams.
#[inline]
pub(crate) fn with_both<A, B, H, CB>(
    streams: (A, B),
    how: H,
    at: &Place<'_>,
    then: CB,
) -> CB::Output
where
    A: IndexedParallelIterator,
    B: IndexedParallelIterator,
    H: Combine<A::Item, B::Item>,
    CB: SourceCallback<H::Out>,
{
    streams.0.with_source(at, First { second: streams.1, how, at, then })
}

struct First<'a, B, H, CB> {
    second: B,
    how: H,
    at: &'a Place<'a>,
    then: CB,
}

impl<T, B: IndexedParallelIterator, H, CB> SourceCallback<T> for First<'_, B, H, CB>
where
    H: Combine<T, B::Item>,
    CB: SourceCallback<H::Out>,
{
    type Output = CB::Output;

    #[inline]
    fn call<S: Source<Item = T>>(self, first: S) -> CB::Output {
        self.second.with_source(self.at, Second(first, self.how, self.then))
    }
}

struct Second<A, H, CB>(A, H, CB);

impl<T, A: Source, H: Combine<A::Item, T>, CB> SourceCallback<T> for Second<A, H, CB>
where
    CB: SourceCallback<H::Out>,
{
    type Output = CB::Output;

    #[inline]
    fn call<S: Source<Item = T>>(self, second: S) -> CB::Output {
        self.2.call(H::combine(self.0, second))
    }
}
