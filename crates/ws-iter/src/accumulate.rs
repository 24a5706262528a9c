//! The sequential inner loops of `for_each` and of the folds.

use crate::ParallelIterator;
use crate::driver::{Place, Run, Sink};
use crate::fallible::{Try, try_fold};
use crate::init::Init;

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

/// Runs the whole of `stream` into `sink`.
pub(crate) fn consume<I: ParallelIterator, K: Sink<I::Item>>(stream: I, sink: &K) -> K::Acc {
    let (run, mut acc) = (Run::new(I::PLAN), K::Acc::default());
    stream.drive_sink(sink, &mut acc, run.whole());
    acc
}

/// Calls a closure on each item.
pub(crate) struct ForEach<F>(pub(crate) F);

impl<T, F: Fn(T) + Sync> Sink<T> for ForEach<F> {
    type Acc = ();

    #[inline]
    fn feed(&self, (): &mut (), items: impl Iterator<Item = T>, _: Place<'_>) {
        items.for_each(|item| self.0(item));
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
        items.fold(acc, |acc, item| (self.step)(acc, item))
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
    fn add(&self, acc: R, items: impl Iterator<Item = T>) -> R {
        try_fold(acc, items, |acc, item| (self.step)(acc, item))
    }

    fn has_failed(&self, acc: &R) -> bool {
        acc.is_failure()
    }
}
