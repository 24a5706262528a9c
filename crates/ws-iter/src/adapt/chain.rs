//! One stream after another, and one stream or another.

use either::{Either, for_both};

use crate::driver::{Attendance, Limits, MISCOUNTED, Place, Plan, Sink, both};
use crate::plumbing::{Reducer, UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{Combine, Effects, SourceCallback, with_both};
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// The stream of `chain`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Chain<A, B> {
    pub(crate) first: A,
    pub(crate) second: B,
}

impl<A: ParallelIterator, B: ParallelIterator<Item = A::Item>> ParallelIterator for Chain<A, B> {
    type Item = A::Item;
    const PLAN: Plan = A::PLAN.and(B::PLAN);
    const MAY_KNOW_LEN: bool = A::MAY_KNOW_LEN && B::MAY_KNOW_LEN;
    drive_unindexed!();

    fn drive_sink<K: Sink<A::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let Chain { first, second } = self;
        both(
            (sink, acc, at),
            [first.opt_len(), second.opt_len()],
            |acc, at| first.drive_sink(sink, acc, at),
            |acc, at| second.drive_sink(sink, acc, at),
        );
    }

    fn drive_by_position<C: UnindexedConsumer<A::Item>>(self, consumer: C, _: Key) -> C::Result {
        let Chain { first, second } = self;
        let (left, right, reducer) = consumer.split_at(first.opt_len().expect(MISCOUNTED));
        let (left, right) =
            ws_forkjoin::join(|| first.drive_unindexed(left), || second.drive_unindexed(right));
        reducer.reduce(left, right)
    }

    fn opt_len(&self) -> Option<usize> {
        self.first.opt_len()?.checked_add(self.second.opt_len()?)
    }
}

#[diagnostic::do_not_recommend]
impl<A, B> IndexedParallelIterator for Chain<A, B>
where
    A: IndexedParallelIterator,
    B: IndexedParallelIterator<Item = A::Item>,
{
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.first.checked_len(Key)?.checked_add(self.second.checked_len(Key)?)
    }

    #[inline]
    fn with_source<CB: SourceCallback<A::Item>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        with_both((self.first, self.second), InSequence, at, then)
    }
}

struct InSequence;

impl<T: Send> Combine<T, T> for InSequence {
    type Out = T;

    fn combine(a: impl Source<Item = T>, mut b: impl Source<Item = T>) -> impl Source<Item = T> {
        drop(b.split_off(b.len().min(usize::MAX - a.len())));
        Chained(a, b)
    }
}

struct Chained<A, B>(A, B);

impl<A: Source, B: Source<Item = A::Item>> Source for Chained<A, B> {
    type Item = A::Item;
    const EFFECTS: Effects = A::EFFECTS.and(B::EFFECTS);

    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let of_first = at.min(self.0.len());
        Chained(self.0.split_off(of_first), self.1.split_off(at - of_first))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = A::Item> {
        self.0.into_items().chain(self.1.into_items())
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = A::Item> {
        self.1.into_reversed(Key).chain(self.0.into_reversed(Key))
    }

    fn limits(&self, _: Key) -> Limits {
        self.0.limits(Key).and(self.1.limits(Key))
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.0.attend(attendance, Key);
        self.1.attend(attendance, Key);
    }
}

impl<L: ParallelIterator, R: ParallelIterator<Item = L::Item>> ParallelIterator for Either<L, R> {
    type Item = L::Item;
    const PLAN: Plan = L::PLAN.and(R::PLAN);
    drive_unindexed!();

    fn drive_sink<K: Sink<L::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        for_both!(self, stream => stream.drive_sink(sink, acc, at));
    }

    fn drive_by_position<C: UnindexedConsumer<L::Item>>(self, consumer: C, _: Key) -> C::Result {
        for_both!(self, stream => stream.drive_unindexed(consumer))
    }

    fn opt_len(&self) -> Option<usize> {
        for_both!(self, stream => stream.opt_len())
    }
}

#[diagnostic::do_not_recommend]
impl<L, R> IndexedParallelIterator for Either<L, R>
where
    L: IndexedParallelIterator,
    R: IndexedParallelIterator<Item = L::Item>,
{
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        for_both!(self, stream => stream.checked_len(Key))
    }

    #[inline]
    fn with_source<CB: SourceCallback<L::Item>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        for_both!(self, stream => stream.with_source(at, then))
    }
}
