//! A stream under another name, or with a request about how it is grouped or how it ends.

use std::fmt;
use std::marker::PhantomData;

use crate::driver::{Attendance, Grouping, Order, Place, Plan, Sink, accumulator_of, checked_as};
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::SourceCallback;
use crate::{IndexedParallelIterator, ParallelIterator};

/// The stream of `deterministic` and `until_cancelled`.
#[must_use = "a stream does nothing until it is consumed"]
pub struct Planned<I, const DETERMINISTIC: bool = true, const UNTIL_CANCELLED: bool = false, N = ()>(
    I,
    PhantomData<fn() -> N>,
);

/// The stream `I` with a type of its own for each `N`. In rayon every method has one, and a program may implement
/// a trait for each.
pub(crate) type Named<I, N> = Planned<I, false, false, N>;

impl<I, const D: bool, const U: bool, N> Planned<I, D, U, N> {
    #[inline]
    pub(crate) fn new(base: I) -> Self {
        Planned(base, PhantomData)
    }
}

impl<I: Clone, const D: bool, const U: bool, N> Clone for Planned<I, D, U, N> {
    fn clone(&self) -> Self {
        Planned::new(self.0.clone())
    }
}

impl<I: fmt::Debug, const D: bool, const U: bool, N> fmt::Debug for Planned<I, D, U, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<I: ParallelIterator, const D: bool, const U: bool, N> ParallelIterator
    for Planned<I, D, U, N>
{
    type Item = I::Item;
    const PLAN: Plan = I::PLAN.and(Plan { deterministic: D, until_cancelled: U });
    const MAY_KNOW_LEN: bool = I::MAY_KNOW_LEN;
    const AT_MOST_ONE: bool = I::AT_MOST_ONE && !U;
    drive_unindexed!();

    fn only_item(this: Self, _: Key) -> Option<I::Item> {
        I::only_item(this.0, Key)
    }

    #[inline]
    fn drive_sink<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if const { U } {
            self.0.drive_sink(&EndingEarly(sink), acc, at);
        } else {
            self.0.drive_sink(sink, acc, at);
        }
    }

    fn drive_by_position<C: UnindexedConsumer<I::Item>>(self, consumer: C, _: Key) -> C::Result {
        self.0.drive_unindexed(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        // Another crate's adapter would promise its consumer so many items.
        self.0.opt_len().filter(|_| !U)
    }
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator, const D: bool, const U: bool, N> IndexedParallelIterator
    for Planned<I, D, U, N>
{
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.0.checked_len(Key)
    }

    #[inline]
    fn with_source<CB: SourceCallback<I::Item>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        self.0.with_source(at, then)
    }
}

/// The sink `K`, with [`GATED`](Sink::GATED) set. The driver looks for a cancellation between blocks, but another
/// crate's stream has no blocks. With that flag, such a stream looks once for each item.
struct EndingEarly<'a, K>(&'a K);

impl<T, K: Sink<T>> Sink<T> for EndingEarly<'_, K> {
    accumulator_of!(K at 0);
    checked_as!(K);
    const ORDER: Order = K::ORDER;
    const SCRATCH: bool = K::SCRATCH;
    const GATHERS: bool = K::GATHERS;
    const GATED: bool = true;

    #[inline(always)]
    fn grouping() -> Grouping {
        K::grouping()
    }

    #[inline]
    fn feed(&self, acc: &mut K::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        self.0.feed(acc, items, at);
    }

    fn attend(&self, attendance: Attendance) {
        self.0.attend(attendance);
    }
}
