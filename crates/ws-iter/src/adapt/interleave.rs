//! Items of two kinds in turn.

use std::{iter, mem};

use crate::driver::{
    Attendance, Grouping, Limits, Place, Plan, Sink, Stop, deliver, in_front_of, in_order_as,
};
use crate::indexed::driven_as_source;
use crate::init::{Init, Seed};
use crate::plumbing::{drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{Combine, Effects, SourceCallback, take_front, with_both};
use crate::{IndexedParallelIterator, ParallelIterator, Source, repeat_n};

/// The stream of `interleave`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Interleave<A, B> {
    pub(crate) first: A,
    pub(crate) second: B,
}

impl<A, B> ParallelIterator for Interleave<A, B>
where
    A: IndexedParallelIterator,
    B: IndexedParallelIterator<Item = A::Item>,
{
    type Item = A::Item;
    const PLAN: Plan = A::PLAN.and(B::PLAN);
    driven_as_source!();
}

impl<A, B> IndexedParallelIterator for Interleave<A, B>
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
        with_both((self.first, self.second), InTurn, at, then)
    }
}

struct InTurn;

impl<T: Send> Combine<T, T> for InTurn {
    type Out = T;

    fn combine(a: impl Source<Item = T>, b: impl Source<Item = T>) -> impl Source<Item = T> {
        Alternating { a, b, b_leads: false }
    }
}

/// Takes from two sources in turn, and then the rest of the longer.
struct Alternating<A, B> {
    a: A,
    b: B,
    b_leads: bool,
}

impl<A: Source, B: Source<Item = A::Item>> Source for Alternating<A, B> {
    type Item = A::Item;
    const EFFECTS: Effects = A::EFFECTS.and(B::EFFECTS);

    fn len(&self) -> usize {
        self.a.len().saturating_add(self.b.len())
    }

    fn split_off(&mut self, at: usize) -> Self {
        let in_turn = if self.b_leads { at / 2 } else { at.div_ceil(2) };
        let of_a = in_turn.max(at.saturating_sub(self.b.len())).min(self.a.len());
        let b_leads = self.b_leads != (at % 2 == 1);
        Alternating { a: self.a.split_off(of_a), b: self.b.split_off(at - of_a), b_leads }
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = A::Item> {
        let Alternating { mut a, mut b, b_leads } = self;
        let lead = usize::from(b_leads).min(b.len());
        let head = take_front(&mut b, lead);
        let pairs = a.len().min(b.len());
        let rest = a.split_off(pairs).into_items().chain(b.split_off(pairs).into_items());
        let pairs = a.into_items().zip(b.into_items()).flat_map(<[_; 2]>::from);
        head.into_items().chain(pairs).chain(rest)
    }

    fn limits(&self, _: Key) -> Limits {
        self.a.limits(Key).and(self.b.limits(Key))
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.a.attend(attendance, Key);
        self.b.attend(attendance, Key);
    }
}

/// The stream of `intersperse`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Intersperse<I: ParallelIterator> {
    pub(crate) base: I,
    pub(crate) separator: Seed<I::Item>,
}

impl<I: ParallelIterator<Item: Clone>> ParallelIterator for Intersperse<I> {
    type Item = I::Item;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let separator = &self.separator;
        let mut own = (mem::take(acc), false);
        // A stretch must not be used before the separator that its merge puts in front of it.
        let run = at.nested_in(None);
        let anywhere = if K::IN_ORDER { run.whole() } else { at.with_quick(0) };
        self.base.drive_sink(&Separating { separator, sink, anywhere }, &mut own, at);
        *acc = own.0;
    }
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator<Item: Clone>> IndexedParallelIterator for Intersperse<I> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        let len = self.base.checked_len(Key)?;
        len.checked_add(len.saturating_sub(1))
    }

    #[inline]
    fn with_source<CB: SourceCallback<I::Item>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        let separators = repeat_n(
            self.separator.make(),
            self.base.checked_len(Key).unwrap_or(usize::MAX).saturating_sub(1),
        );
        with_both((self.base, separators), InTurn, at, then)
    }
}

/// Puts a separator before each item of a stretch but the first, and one between stretches.
struct Separating<'a, T, K> {
    separator: &'a Seed<T>,
    sink: &'a K,
    /// The place of a separator between stretches.
    anywhere: Place<'a>,
}

impl<T: Clone + Send, K: Sink<T>> Sink<T> for Separating<'_, T, K> {
    /// The sink's, and whether the stretch has had an item.
    type Acc = (K::Acc, bool);
    in_front_of!(K at sink);
    in_order_as!(K);

    #[inline(always)]
    fn grouping() -> Grouping {
        K::grouping().expanded()
    }

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, mut items: impl Iterator<Item = T>, at: Place<'_>) {
        let mut first = None;
        if !acc.1 {
            let Some(item) = items.next() else { return };
            (first, acc.1) = (Some(item), true);
        }
        let others = items.flat_map(preceded_by(self.separator.maker()));
        let at = if K::IN_ORDER { self.anywhere } else { at };
        self.sink.feed(&mut acc.0, first.into_iter().chain(others), at);
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        if left.1 && right.1 {
            deliver(self.sink, &mut left.0, iter::once(self.separator.make()), self.anywhere);
        }
        self.sink.merge(&mut left.0, &mut right.0);
        left.1 |= right.1;
    }

    fn stop(&self, acc: &Self::Acc) -> Option<Stop> {
        self.sink.stop(&acc.0)
    }
}

fn preceded_by<T>(separator: impl Fn() -> T) -> impl Fn(T) -> [T; 2] {
    move |item| [separator(), item]
}
