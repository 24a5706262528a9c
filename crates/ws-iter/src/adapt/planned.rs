//! Streams with a request about how they are split, or how they end.

use crate::driver::{Attendance, Limits, Place, Plan, Sink};
use crate::indexed::driven_as_source;
use crate::sealed::Key;
use crate::source::Effects;
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// The stream of `deterministic`, `until_cancelled` and `panic_fuse`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Planned<I, const DETERMINISTIC: bool = true, const UNTIL_CANCELLED: bool = false>(
    pub(crate) I,
);

impl<I: ParallelIterator, const D: bool, const U: bool> ParallelIterator for Planned<I, D, U> {
    type Item = I::Item;
    const PLAN: Plan = I::PLAN.and(Plan { deterministic: D, until_cancelled: U });
    const MAY_KNOW_LEN: bool = I::MAY_KNOW_LEN;

    fn drive<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.0.drive(sink, acc, at);
    }

    fn opt_len(&self) -> Option<usize> {
        self.0.opt_len()
    }
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator, const D: bool, const U: bool> IndexedParallelIterator
    for Planned<I, D, U>
{
    fn checked_len(&self, _: Key) -> Option<usize> {
        self.0.checked_len(Key)
    }

    fn open<'a>(&'a mut self, at: &'a Place<'a>) -> impl Source<Item = I::Item> {
        self.0.open(at)
    }
}

/// The stream of `with_min_len` and `with_max_len`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Limited<I> {
    pub(crate) base: I,
    pub(crate) limits: Limits,
}

impl<I: IndexedParallelIterator> ParallelIterator for Limited<I> {
    type Item = I::Item;
    const PLAN: Plan = I::PLAN;
    driven_as_source!();
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for Limited<I> {
    fn checked_len(&self, _: Key) -> Option<usize> {
        self.base.checked_len(Key)
    }

    fn open<'a>(&'a mut self, at: &'a Place<'a>) -> impl Source<Item = I::Item> {
        LimitedSource(self.base.open(at), &self.limits)
    }
}

struct LimitedSource<'a, S>(S, &'a Limits);

impl<S: Source> Source for LimitedSource<'_, S> {
    type Item = S::Item;
    const EFFECTS: Effects = S::EFFECTS;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        LimitedSource(self.0.split_off(at), self.1)
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = S::Item> {
        self.0.into_items()
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = S::Item> {
        self.0.into_reversed(Key)
    }

    fn limits(&self, _: Key) -> Limits {
        self.0.limits(Key).and(*self.1)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.0.attend(attendance, Key);
    }
}
