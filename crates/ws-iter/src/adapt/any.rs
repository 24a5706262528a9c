//! The stages that take or skip items in whatever order threads come to them.
//!
//! Their atomics are relaxed: each decides which items pass, and publishes nothing.

use std::convert::identity;
use std::iter;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use either::Either::{Left, Right};

use super::stage::Stage;
use crate::driver::Place;

/// A number of items that threads draw on.
#[derive(Debug)]
pub(crate) struct Quota(AtomicUsize);

impl Quota {
    pub(crate) fn new(items: usize) -> Self {
        Quota(AtomicUsize::new(items))
    }

    /// Takes up to `wanted`, and returns how many there were before.
    #[inline]
    fn draw(&self, wanted: usize) -> usize {
        let less = |left: usize| (left > 0).then(|| left.saturating_sub(wanted));
        self.0.fetch_update(Relaxed, Relaxed, less).unwrap_or(0)
    }
}

impl Clone for Quota {
    fn clone(&self) -> Self {
        Quota::new(self.0.load(Relaxed))
    }
}

/// A block of known length draws on a quota once, and any other for each item.
fn exact_len(items: &impl Iterator) -> Option<usize> {
    let (least, most) = items.size_hint();
    most.filter(|&most| most == least)
}

/// The stage of `take_any`.
#[derive(Clone, Debug)]
pub struct TakeAny(pub(crate) Quota);

impl<T: Send> Stage<T> for TakeAny {
    type Out = T;
    const GATED: bool = true;

    fn apply(&self, mut items: impl Iterator<Item = T>, at: Place<'_>) -> impl Iterator<Item = T> {
        let draw = move |wanted| {
            let had = self.0.draw(wanted);
            if had <= wanted {
                at.close_gate();
            }
            had.min(wanted)
        };
        match exact_len(&items) {
            Some(len) => Left(items.take(draw(len))),
            None => {
                let next = move || match at.is_gate_closed() {
                    true => None,
                    false => items.next().filter(|_| draw(1) == 1),
                };
                Right(iter::from_fn(next))
            }
        }
    }
}

/// The stage of `skip_any`.
#[derive(Clone, Debug)]
pub struct SkipAny(pub(crate) Quota);

impl<T: Send> Stage<T> for SkipAny {
    type Out = T;

    fn apply(&self, mut items: impl Iterator<Item = T>, _: Place<'_>) -> impl Iterator<Item = T> {
        let first_kept = match exact_len(&items) {
            Some(len) => items.nth(self.0.draw(len).min(len)),
            None => items.find(|_| self.0.draw(1) == 0),
        };
        first_kept.map(|first| iter::once(first).chain(items)).into_iter().flatten()
    }
}

/// The stage of `take_any_while`.
#[derive(Clone)]
pub struct TakeAnyWhile<P>(pub(crate) P);

impl<T: Send, P: Fn(&T) -> bool + Send + Sync> Stage<T> for TakeAnyWhile<P> {
    type Out = T;
    const GATED: bool = true;

    fn apply(&self, items: impl Iterator<Item = T>, at: Place<'_>) -> impl Iterator<Item = T> {
        items.map_while(until_none(at, kept_if(&self.0)))
    }
}

fn kept_if<T>(predicate: impl Fn(&T) -> bool) -> impl Fn(T) -> Option<T> {
    move |item| predicate(&item).then_some(item)
}

/// Closes the gate at the first `None` of `f`, and gives only `None` once it is closed.
fn until_none<T, U>(at: Place<'_>, f: impl Fn(T) -> Option<U>) -> impl Fn(T) -> Option<U> {
    move |item| {
        if at.is_gate_closed() { None } else { f(item).or_else(|| (at.close_gate(), None).1) }
    }
}

/// The stage of `while_some`.
#[derive(Clone, Debug)]
pub struct WhileSome;

impl<T: Send> Stage<Option<T>> for WhileSome {
    type Out = T;
    const GATED: bool = true;

    fn apply(
        &self,
        items: impl Iterator<Item = Option<T>>,
        at: Place<'_>,
    ) -> impl Iterator<Item = T> {
        items.map_while(until_none(at, identity)).fuse()
    }
}

/// The stage of `skip_any_while`.
pub struct SkipAnyWhile<P> {
    predicate: P,
    has_ended: AtomicBool,
}

opaque_debug!(TakeAnyWhile<P>, SkipAnyWhile<P>);

impl<P> SkipAnyWhile<P> {
    pub(crate) fn new(predicate: P) -> Self {
        SkipAnyWhile { predicate, has_ended: AtomicBool::new(false) }
    }
}

impl<P: Clone> Clone for SkipAnyWhile<P> {
    fn clone(&self) -> Self {
        Self::new(self.predicate.clone())
    }
}

impl<T: Send, P: Fn(&T) -> bool + Send + Sync> Stage<T> for SkipAnyWhile<P> {
    type Out = T;

    fn apply(&self, items: impl Iterator<Item = T>, _: Place<'_>) -> impl Iterator<Item = T> {
        let end = || (self.has_ended.store(true, Relaxed), false).1;
        items.skip_while(move |item| {
            !self.has_ended.load(Relaxed) && ((self.predicate)(item) || end())
        })
    }
}
