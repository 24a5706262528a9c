//! The sequential inner loops that the consuming operations are made of.

use std::iter;
use std::marker::PhantomData;
use std::ops::ControlFlow::{Break, Continue};

use crate::ParallelIterator;
use crate::driver::{Place, Run, Sink, Stop};
use crate::fallible::{Try, and_then};
use crate::init::Init;
use crate::sealed::Key;

/// The sequential half of a [`Sink`].
pub trait Accumulate<T>: Send + Sync {
    /// What has been made of a stretch of adjacent items.
    type Acc: Send;

    /// The accumulator of no items.
    fn start(&self) -> Self::Acc;

    /// As `start`, for one thread that needs many.
    fn starter(&self) -> impl Fn() -> Self::Acc {
        || self.start()
    }

    /// Adds the items that follow those of `acc`.
    fn add(&self, acc: Self::Acc, items: impl Iterator<Item = T>) -> Self::Acc;

    /// Whether `acc` takes no more items.
    fn has_failed(&self, _acc: &Self::Acc) -> bool {
        false
    }

    /// As `add`, for an accumulator that may be yet to start.
    #[inline]
    fn add_to(&self, acc: &mut Option<Self::Acc>, items: impl Iterator<Item = T>) {
        *acc = Some(self.add(acc.take().unwrap_or_else(|| self.start()), items));
    }
}

/// Consumes `stream`, joining the accumulators of adjacent stretches with `merge`.
pub(crate) fn accumulate<I, A, M>(stream: I, inner: A, merge: M) -> A::Acc
where
    I: ParallelIterator,
    A: Accumulate<I::Item>,
    M: Fn(A::Acc, A::Acc) -> A::Acc + Sync,
{
    let sink = Merged { inner, merge };
    consume(stream, &sink).unwrap_or_else(|| sink.inner.start())
}

/// Runs the whole of `stream` into `sink`.
pub(crate) fn consume<I: ParallelIterator, K: Sink<I::Item>>(stream: I, sink: &K) -> K::Acc {
    let (plan, mut acc) = (stream.plan(Key), K::Acc::default());
    let run = Run::new(plan);
    stream.drive(sink, &mut acc, run.whole());
    acc
}

struct Merged<A, M> {
    inner: A,
    merge: M,
}

impl<T, A, M> Sink<T> for Merged<A, M>
where
    A: Accumulate<T>,
    M: Fn(A::Acc, A::Acc) -> A::Acc + Sync,
{
    type Acc = Option<A::Acc>;

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = T>, _: Place<'_>) {
        self.inner.add_to(acc, items);
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        if let Some(right) = right.take() {
            *left = Some(match left.take() {
                Some(left) => (self.merge)(left, right),
                None => right,
            });
        }
    }

    fn stop(&self, acc: &Self::Acc) -> Option<Stop> {
        acc.as_ref().is_some_and(|acc| self.inner.has_failed(acc)).then_some(Stop::All)
    }
}

/// Calls a closure on each item.
pub(crate) struct ForEach<F>(pub(crate) F);

impl<T, F: Fn(T) + Sync> Sink<T> for ForEach<F> {
    type Acc = ();

    #[inline]
    fn feed(&self, (): &mut (), items: impl Iterator<Item = T>, _: Place<'_>) {
        items.for_each(&self.0);
    }

    fn merge(&self, (): &mut (), (): &mut ()) {}
}

/// `Iterator::fold`.
#[derive(Clone)]
pub struct Fold<ID, F> {
    pub(crate) identity: ID,
    pub(crate) step: F,
}

opaque_debug!(Fold<ID, F>, TryFold<ID, F>);

impl<T, ID: Init<Value: Send>, F> Accumulate<T> for Fold<ID, F>
where
    F: Fn(ID::Value, T) -> ID::Value + Send + Sync,
{
    type Acc = ID::Value;

    fn start(&self) -> ID::Value {
        self.identity.make()
    }

    fn starter(&self) -> impl Fn() -> ID::Value {
        self.identity.maker()
    }

    #[inline]
    fn add(&self, acc: ID::Value, items: impl Iterator<Item = T>) -> ID::Value {
        items.fold(acc, &self.step)
    }
}

/// `Iterator::try_fold`.
#[derive(Clone)]
pub struct TryFold<ID, F> {
    pub(crate) identity: ID,
    pub(crate) step: F,
}

impl<T, R, ID: Init, F> Accumulate<T> for TryFold<ID, F>
where
    R: Try<Output = ID::Value> + Send,
    F: Fn(ID::Value, T) -> R + Send + Sync,
{
    type Acc = R;

    fn start(&self) -> R {
        R::from_output(self.identity.make())
    }

    #[inline]
    fn add(&self, acc: R, mut items: impl Iterator<Item = T>) -> R {
        and_then(acc, |acc| {
            match items.try_fold(acc, |acc, item| (self.step)(acc, item).branch()) {
                Continue(acc) => R::from_output(acc),
                Break(failure) => failure,
            }
        })
    }

    fn has_failed(&self, acc: &R) -> bool {
        acc.is_failure()
    }
}

/// `Iterator::reduce`. Unlike a fold over `Option`, its loop has no branch.
pub(crate) struct Reduce<F>(pub(crate) F);

impl<T: Send, F: Fn(T, T) -> T + Send + Sync> Accumulate<T> for Reduce<F> {
    type Acc = Option<T>;

    fn start(&self) -> Option<T> {
        None
    }

    #[inline]
    fn add(&self, acc: Option<T>, mut items: impl Iterator<Item = T>) -> Option<T> {
        let first = acc.or_else(|| items.next())?;
        Some(items.fold(first, &self.0))
    }
}

/// The item that remains if each takes the place of the best so far that `is_beaten_by` it.
pub(crate) fn extreme<I: ParallelIterator>(
    stream: I,
    is_beaten_by: impl Fn(&I::Item, &I::Item) -> bool + Send + Sync,
) -> Option<I::Item> {
    let inner = Extreme(&is_beaten_by);
    accumulate(stream, Extreme(&is_beaten_by), |left, right| inner.add(left, right.into_iter()))
}

struct Extreme<F>(F);

impl<T: Send, F: Fn(&T, &T) -> bool + Send + Sync> Accumulate<T> for Extreme<F> {
    type Acc = Option<T>;

    fn start(&self) -> Option<T> {
        None
    }

    /// A search, whose branch is predicted, where in a fold each item would wait for the last.
    #[inline]
    fn add(&self, acc: Option<T>, mut items: impl Iterator<Item = T>) -> Option<T> {
        let mut best = acc.or_else(|| items.next())?;
        while let Some(better) = items.find(|item| self.0(&best, item)) {
            best = better;
        }
        Some(best)
    }
}

/// Defines the accumulator of an `Iterator` method that leaves the work to the result's type.
macro_rules! totals {
    ($($name:ident $method:ident),*) => {$(
        #[doc = concat!("`Iterator::", stringify!($method), "`.")]
        pub(crate) struct $name<S>(pub(crate) PhantomData<fn() -> S>);

        impl<S: iter::$name> $name<S> {
            pub(crate) fn merge(left: S, right: S) -> S {
                [left, right].into_iter().$method()
            }
        }

        impl<T, S: iter::$name<T> + iter::$name + Send> Accumulate<T> for $name<S> {
            type Acc = S;

            fn start(&self) -> S {
                iter::empty::<T>().$method()
            }

            #[inline]
            fn add(&self, acc: S, items: impl Iterator<Item = T>) -> S {
                Self::merge(acc, items.$method())
            }
        }
    )*};
}

totals!(Sum sum, Product product);
