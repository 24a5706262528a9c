//! `reduce`, `try_reduce`, and the least or greatest item.

use std::mem::needs_drop;

use super::{Total, grouping, is_small, total};
use crate::ParallelIterator;
use crate::driver::{Grouping, Place};
use crate::fallible::{Try, and_then, try_fold};

/// Combines the items, beginning with what `identity` gives, if anything.
pub(crate) fn reduce<I: ParallelIterator>(
    stream: I,
    identity: impl Fn() -> Option<I::Item> + Sync,
    op: impl Fn(I::Item, I::Item) -> I::Item + Sync,
) -> Option<I::Item> {
    total(stream, Reduce::<_, _, false> { identity, op })
}

/// As [`reduce`], for an `op` that returns one of its arguments, and so has no rounding.
pub(crate) fn select<I: ParallelIterator>(
    stream: I,
    op: impl Fn(I::Item, I::Item) -> I::Item + Sync,
) -> Option<I::Item> {
    total(stream, Reduce::<_, _, true> { identity: || None, op })
}

struct Reduce<ID, F, const IS_EXACT: bool> {
    identity: ID,
    op: F,
}

impl<T: Send, ID, F, const IS_EXACT: bool> Total<T> for Reduce<ID, F, IS_EXACT>
where
    ID: Fn() -> Option<T> + Sync,
    F: Fn(T, T) -> T + Sync,
{
    type Value = Option<T>;

    #[inline(always)]
    fn grouping() -> Grouping {
        if IS_EXACT { Grouping::Any } else { grouping::<T, T>() }
    }

    fn start(&self, is_first: bool) -> Option<T> {
        is_first.then(&self.identity)?
    }

    /// Unlike a fold over `Option`, this loop has no branch.
    #[inline]
    fn add(&self, value: Option<T>, mut items: impl Iterator<Item = T>) -> Option<T> {
        // To start from the first item, where there is a cheap identity, would misalign a vectorised loop.
        let first =
            value.or_else(|| is_small::<T>().then(&self.identity)?).or_else(|| items.next())?;
        Some(items.fold(first, |left, right| (self.op)(left, right)))
    }

    fn merge(&self, left: Option<T>, right: Option<T>) -> Option<T> {
        self.add(left, right.into_iter())
    }
}

/// As [`reduce`], until an item or `op` fails.
pub(crate) fn try_reduce<R: Try + Send>(
    stream: impl ParallelIterator<Item = R>,
    identity: impl Fn() -> Option<R> + Sync,
    op: impl Fn(R::Output, R::Output) -> R + Sync,
) -> Option<R> {
    total(stream, TryReduce { identity, op })
}

struct TryReduce<ID, F> {
    identity: ID,
    op: F,
}

impl<R: Try + Send, ID, F> Total<R> for TryReduce<ID, F>
where
    ID: Fn() -> Option<R> + Sync,
    F: Fn(R::Output, R::Output) -> R + Sync,
{
    type Value = Option<R>;

    /// A failure must not wait in an open leaf, so only values that may grow get leaves by default.
    #[inline(always)]
    fn grouping() -> Grouping {
        match size_of::<R::Output>() {
            0 => Grouping::Any,
            _ if needs_drop::<R::Output>() => Grouping::Leaves,
            _ => Grouping::of_fold::<R::Output>(),
        }
    }

    fn start(&self, is_first: bool) -> Option<R> {
        is_first.then(&self.identity)?
    }

    #[inline]
    fn add(&self, value: Option<R>, mut items: impl Iterator<Item = R>) -> Option<R> {
        let first = value.or_else(|| items.next())?;
        Some(try_fold(first, items, |left, right| and_then(right, |right| (self.op)(left, right))))
    }

    fn merge(&self, left: Option<R>, right: Option<R>) -> Option<R> {
        self.add(left, right.into_iter())
    }

    #[inline(always)]
    fn checked<I: Iterator>(items: I, at: Place<'_>) -> impl Iterator<Item = I::Item> {
        at.until_stopped(items)
    }

    fn has_failed(&self, value: &Option<R>) -> bool {
        value.as_ref().is_some_and(R::is_failure)
    }
}

/// The item that remains if each takes the place of the best so far that `is_beaten_by` it.
pub(crate) fn extreme<I: ParallelIterator>(
    stream: I,
    is_beaten_by: impl Fn(&I::Item, &I::Item) -> bool + Sync,
) -> Option<I::Item> {
    total(stream, Extreme(is_beaten_by))
}

struct Extreme<F>(F);

impl<T: Send, F: Fn(&T, &T) -> bool + Sync> Total<T> for Extreme<F> {
    type Value = Option<T>;

    /// The grouping matters to a comparison that is not total, such as one that meets a NaN.
    #[inline(always)]
    fn grouping() -> Grouping {
        Grouping::Folds
    }

    fn start(&self, _: bool) -> Option<T> {
        None
    }

    /// A search, whose branch is predicted, where in a fold each item would wait for the last.
    #[inline]
    fn add(&self, value: Option<T>, mut items: impl Iterator<Item = T>) -> Option<T> {
        let mut best = value.or_else(|| items.next())?;
        while let Some(better) = items.find(|item| self.0(&best, item)) {
            best = better;
        }
        Some(best)
    }

    fn merge(&self, left: Option<T>, right: Option<T>) -> Option<T> {
        self.add(left, right.into_iter())
    }
}
