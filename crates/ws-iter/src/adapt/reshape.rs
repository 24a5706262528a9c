//! The adapters that move an indexed stream's items to other positions.

use std::iter;

use either::Either::{Left, Right};

use crate::accumulate::ForEach;
use crate::driver::{Attendance, Driving, Limits, Place, Plan, Sink, drive};
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{Effects, SourceCallback, take_front};
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// Turns a source into another.
pub trait Reshape<T>: Send + Sync {
    /// The items that come out.
    type Out: Send;

    /// How many come out of `base`, if a `usize` can count them.
    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize>;

    /// Adapts the whole source. `may_end_early` if no later adapter counts the items.
    fn apply<'a>(
        &'a self,
        source: impl Source<Item = T>,
        at: &'a Place<'a>,
        may_end_early: bool,
    ) -> impl Source<Item = Self::Out>;
}

/// The stream of `take`, `skip`, `rev`, `step_by`, `chunks`, `with_min_len` and the like.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Reshaped<I, R> {
    pub(crate) base: I,
    pub(crate) shape: R,
}

impl<I: IndexedParallelIterator, R: Reshape<I::Item>> ParallelIterator for Reshaped<I, R> {
    type Item = R::Out;
    const PLAN: Plan = I::PLAN;
    drive_unindexed!();

    fn drive_sink<K: Sink<R::Out>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        // Refuses a stream that is too long, whose source would be cut short.
        self.len();
        let (shape, then) = (&self.shape, Driving(sink, acc, at));
        self.base.with_source(&at, Reshaping { shape, at: &at, may_end_early: true, then });
    }

    fn drive_by_position<C: UnindexedConsumer<R::Out>>(self, consumer: C, _: Key) -> C::Result {
        self.drive(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl<I: IndexedParallelIterator, R: Reshape<I::Item>> IndexedParallelIterator for Reshaped<I, R> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.shape.len(&self.base)
    }

    #[inline]
    fn with_source<CB: SourceCallback<R::Out>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        self.base.with_source(at, Reshaping { shape: &self.shape, at, may_end_early: false, then })
    }
}

struct Reshaping<'a, R, CB> {
    shape: &'a R,
    at: &'a Place<'a>,
    may_end_early: bool,
    then: CB,
}

impl<T, R: Reshape<T>, CB: SourceCallback<R::Out>> SourceCallback<T> for Reshaping<'_, R, CB> {
    type Output = CB::Output;

    #[inline]
    fn call<S: Source<Item = T>>(self, source: S) -> CB::Output {
        self.then.call(self.shape.apply(source, self.at, self.may_end_early))
    }
}

/// The shape of `take`.
#[derive(Clone, Debug)]
pub struct Take(pub(crate) usize);

impl<T: Send> Reshape<T> for Take {
    type Out = T;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        Some(base.checked_len(Key).map_or(self.0, |len| len.min(self.0)))
    }

    fn apply<'a>(
        &'a self,
        mut all: impl Source<Item = T>,
        _: &'a Place<'a>,
        _: bool,
    ) -> impl Source<Item = T> {
        drop(all.split_off(self.0.min(all.len())));
        all
    }
}

/// The shape of `skip`.
#[derive(Clone, Debug)]
pub struct Skip(pub(crate) usize);

impl<T: Send> Reshape<T> for Skip {
    type Out = T;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        Some(base.len().saturating_sub(self.0))
    }

    fn apply<'a>(
        &'a self,
        mut all: impl Source<Item = T>,
        at: &'a Place<'a>,
        _: bool,
    ) -> impl Source<Item = T> {
        let len = self.0.min(all.len());
        run_closures(take_front(&mut all, len), *at);
        all
    }
}

/// Lets earlier adapters see the items that are skipped, as they would on a sequential iterator.
fn run_closures<S: Source>(skipped: S, at: Place<'_>) {
    if const { S::EFFECTS.has_closures() } {
        drive(skipped, &ForEach(drop), &mut (), at.nested(at.plan()).whole().with_quick(at.quick));
    }
}

/// The shape of `rev`.
#[derive(Clone, Debug)]
pub struct Rev;

impl<T: Send> Reshape<T> for Rev {
    type Out = T;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        Some(base.len())
    }

    fn apply<'a>(
        &'a self,
        all: impl Source<Item = T>,
        _: &'a Place<'a>,
        _: bool,
    ) -> impl Source<Item = T> {
        Reversed(all)
    }
}

struct Reversed<S>(S);

impl<S: Source> Source for Reversed<S> {
    type Item = S::Item;
    const EFFECTS: Effects = S::EFFECTS;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let others = self.0.len().saturating_sub(at);
        Reversed(take_front(&mut self.0, others))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = S::Item> {
        self.0.into_reversed(Key)
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = S::Item> {
        self.0.into_items()
    }

    fn limits(&self, _: Key) -> Limits {
        self.0.limits(Key)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.0.attend(attendance, Key);
    }
}

/// A longer step is made by cutting the source, which takes constant time where `nth` may not.
const LONGEST_WALKED_STEP: usize = 64;

/// The shape of `step_by`.
#[derive(Clone, Debug)]
pub struct StepBy(pub(crate) usize);

impl<T: Send> Reshape<T> for StepBy {
    type Out = T;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        Some(base.len().div_ceil(self.0))
    }

    fn apply<'a>(
        &'a self,
        all: impl Source<Item = T>,
        _: &'a Place<'a>,
        _: bool,
    ) -> impl Source<Item = T> {
        Stepped { source: all, step: self.0 }
    }
}

struct Stepped<S> {
    source: S,
    step: usize,
}

impl<S: Source> Source for Stepped<S> {
    type Item = S::Item;
    const EFFECTS: Effects = S::EFFECTS;

    fn len(&self) -> usize {
        self.source.len().div_ceil(self.step)
    }

    fn split_off(&mut self, at: usize) -> Self {
        let at = at.saturating_mul(self.step).min(self.source.len());
        Stepped { source: self.source.split_off(at), step: self.step }
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = S::Item> {
        let Stepped { mut source, step } = self;
        if S::EFFECTS.has_closures() || step <= LONGEST_WALKED_STEP {
            return Left(source.into_items().step_by(step));
        }
        Right(iter::from_fn(move || {
            let len = step.min(source.len());
            take_front(&mut source, len).into_items().next()
        }))
    }

    fn limits(&self, _: Key) -> Limits {
        self.source.limits(Key).in_groups_of(self.step)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.source.attend(attendance, Key);
    }
}
