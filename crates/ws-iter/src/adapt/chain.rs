//! One stream after another, and one stream or another.

use either::{Either, for_both};

use crate::driver::{Attendance, Limits, Place, Plan, Sink, both};
use crate::sealed::Key;
use crate::source::Effects;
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

    fn drive<K: Sink<A::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let Chain { first, second } = self;
        both(
            (sink, acc, at),
            [first.opt_len(), second.opt_len()],
            |acc, at| first.drive(sink, acc, at),
            |acc, at| second.drive(sink, acc, at),
        );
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
    fn checked_len(&self, _: Key) -> Option<usize> {
        self.first.checked_len(Key)?.checked_add(self.second.checked_len(Key)?)
    }

    fn open<'a>(&'a mut self, at: &'a Place<'a>) -> impl Source<Item = A::Item> {
        let (first, mut second) = (self.first.open(at), self.second.open(at));
        drop(second.split_off(second.len().min(usize::MAX - first.len())));
        Chained(first, second)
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

    fn drive<K: Sink<L::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        for_both!(self, stream => stream.drive(sink, acc, at));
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
    fn checked_len(&self, _: Key) -> Option<usize> {
        for_both!(self, stream => stream.checked_len(Key))
    }

    fn open<'a>(&'a mut self, at: &'a Place<'a>) -> impl Source<Item = L::Item> {
        OneOf(self.as_mut().map_either(|left| left.open(at), |right| right.open(at)))
    }
}

struct OneOf<L, R>(Either<L, R>);

impl<L: Source, R: Source<Item = L::Item>> Source for OneOf<L, R> {
    type Item = L::Item;
    const EFFECTS: Effects = L::EFFECTS.and(R::EFFECTS);

    fn len(&self) -> usize {
        for_both!(&self.0, source => source.len())
    }

    fn split_off(&mut self, at: usize) -> Self {
        OneOf(self.0.as_mut().map_either(|left| left.split_off(at), |right| right.split_off(at)))
    }

    fn into_items(self) -> impl Iterator<Item = L::Item> {
        self.0.map_either(L::into_items, R::into_items)
    }

    fn limits(&self, _: Key) -> Limits {
        for_both!(&self.0, source => source.limits(Key))
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        for_both!(&self.0, source => source.attend(attendance, Key));
    }
}
