//! Replacing each item by a sequential iterator, which may be endless.

use super::stage::{Stage, calling};
use crate::driver::{Place, Sink, Watch};

/// The stage of `flat_map_iter`.
#[derive(Clone)]
pub struct FlatMapIter<F>(pub(crate) F);

opaque_debug!(FlatMapIter<F>);

impl<T, I: IntoIterator<Item: Send>, F: Fn(T) -> I + Send + Sync> Stage<T> for FlatMapIter<F> {
    type Out = I::Item;
    const EXPANDS: bool = true;

    #[inline(always)]
    fn checked<K: Sink<I::Item>>(
        items: impl Iterator<Item = I::Item>,
        at: Place<'_>,
    ) -> impl Iterator<Item = I::Item> {
        K::checked(items, at)
    }

    #[inline]
    fn apply(
        &self,
        items: impl Iterator<Item = T>,
        at: Place<'_>,
    ) -> impl Iterator<Item = I::Item> {
        Flattened::new(items.map(calling(&self.0)).map(I::into_iter), at)
    }
}

/// The stage of `flatten_iter`.
#[derive(Clone, Debug)]
pub struct FlattenIter;

impl<I: IntoIterator<Item: Send>> Stage<I> for FlattenIter {
    type Out = I::Item;
    const EXPANDS: bool = true;

    #[inline(always)]
    fn checked<K: Sink<I::Item>>(
        items: impl Iterator<Item = I::Item>,
        at: Place<'_>,
    ) -> impl Iterator<Item = I::Item> {
        K::checked(items, at)
    }

    #[inline]
    fn apply(
        &self,
        items: impl Iterator<Item = I>,
        at: Place<'_>,
    ) -> impl Iterator<Item = I::Item> {
        Flattened::new(items.map(I::into_iter), at)
    }
}

/// `Iterator::flatten`, which ends when its block is no longer wanted.
struct Flattened<'a, O: Iterator> {
    outer: O,
    inner: Option<O::Item>,
    watch: Watch<'a>,
    has_ended: bool,
}

impl<'a, O: Iterator> Flattened<'a, O> {
    #[inline]
    fn new(outer: O, at: Place<'a>) -> Self {
        Flattened { outer, inner: None, watch: Watch::new(at), has_ended: false }
    }
}

impl<O: Iterator<Item: Iterator>> Iterator for Flattened<'_, O> {
    type Item = <O::Item as Iterator>::Item;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_ended {
            if let Some(item) = self.inner.as_mut().and_then(Iterator::next) {
                self.has_ended = !self.watch.goes_on_after(1);
                return Some(item);
            }
            self.inner = self.outer.next();
            self.has_ended = self.inner.is_none();
        }
        None
    }

    /// Runs an inner iterator that is known to be short as its own loop, and any other in parts.
    #[inline]
    fn fold<A, F: FnMut(A, Self::Item) -> A>(self, mut acc: A, mut step: F) -> A {
        let Flattened { outer, inner, mut watch, has_ended: false } = self else { return acc };
        if let Some(inner) = inner {
            let goes_on;
            (acc, goes_on) = fold_watched(inner, 0, &mut watch, acc, &mut step);
            if !goes_on {
                return acc;
            }
        }
        // Counted here, where it can stay in a register.
        let mut left = watch.allowed();
        for inner in outer {
            if let Some(after) = inner.size_hint().1.and_then(|most| left.checked_sub(most)) {
                (acc, left) = (inner.fold(acc, &mut step), after);
                continue;
            }
            let goes_on;
            (acc, goes_on) =
                fold_watched(inner, watch.allowed() - left, &mut watch, acc, &mut step);
            if !goes_on {
                break;
            }
            left = watch.allowed();
        }
        acc
    }
}

/// Folds `items` in parts, after `done` others. Also returns whether more are wanted.
#[inline(never)]
fn fold_watched<I: Iterator, A>(
    mut items: I,
    mut done: usize,
    watch: &mut Watch<'_>,
    mut acc: A,
    step: &mut impl FnMut(A, I::Item) -> A,
) -> (A, bool) {
    while watch.goes_on_after(done) {
        let allowed = watch.allowed();
        if let Some(most) = items.size_hint().1.filter(|&most| most <= allowed) {
            return (items.fold(acc, step), watch.goes_on_after(most));
        }
        done = 0;
        acc = items.by_ref().take(allowed).inspect(|_| done += 1).fold(acc, &mut *step);
        if done < allowed {
            return (acc, watch.goes_on_after(done));
        }
    }
    (acc, false)
}
