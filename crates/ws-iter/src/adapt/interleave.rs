//! Items of two kinds in turn.

use crate::driver::{Attendance, Limits, Place, Plan};
use crate::indexed::driven_as_source;
use crate::plumbing::indexed_plumbing;
use crate::sealed::Key;
use crate::source::{Combine, Effects, SourceCallback, take_front, with_both};
use crate::{IndexedParallelIterator, ParallelIterator, Source};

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

pub(super) struct InTurn;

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
