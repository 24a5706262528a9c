//! A separator between each two items.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{iter, mem};

use super::interleave::InTurn;
use crate::driver::{Grouping, Place, Plan, Sink, Stop, deliver, in_front_of, in_order_as};
use crate::init::{Init, Seed};
use crate::pipeline::wait_until_due;
use crate::plumbing::{drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{SourceCallback, with_both};
use crate::{IndexedParallelIterator, ParallelIterator, repeat_n};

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
        let (separator, run) = (&self.separator, at.nested_in(None));
        let anywhere = if K::IN_ORDER { run.whole() } else { at.with_quick(0) };
        let separating = Separating { separator, sink, anywhere, has_begun: false.into() };
        let mut own =
            Stretch { acc: mem::take(acc), has_item: false, is_informed: is_pipeline::<_, K>() };
        self.base.drive_sink(&separating, &mut own, at);
        *acc = own.acc;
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
///
/// A pipeline writes a batch before it is merged, so there a stretch must find out for itself whether any item came
/// earlier. Until one has, that means waiting until its batch is due.
struct Separating<'a, T, K> {
    separator: &'a Seed<T>,
    sink: &'a K,
    /// The place of a separator between stretches. It has no ticket.
    anywhere: Place<'a>,
    /// Whether the stream's first item has come. Relaxed: a ticket that falls due orders it.
    has_begun: AtomicBool,
}

#[derive(Default)]
struct Stretch<A> {
    acc: A,
    has_item: bool,
    /// Whether `has_begun` is sure to tell it of any earlier item. It then needs no separator from a merge.
    is_informed: bool,
}

impl<T: Clone + Send, K: Sink<T>> Separating<'_, T, K> {
    /// Notes that an item is about to be added. Returns whether a separator goes before it.
    #[inline]
    fn begin_item(&self, stretch: &mut Stretch<K::Acc>) -> bool {
        mem::replace(&mut stretch.has_item, true)
            || K::IN_ORDER
                && stretch.is_informed
                && (self.has_begun.load(Relaxed) || self.has_begun.swap(true, Relaxed))
    }

    /// Call once the stream has begun, or all before the stretch has been used.
    fn inform(&self, stretch: &mut Stretch<K::Acc>) {
        if !stretch.is_informed && stretch.has_item {
            let mut items = mem::take(stretch);
            stretch.is_informed = true;
            self.merge(stretch, &mut items);
        }
        stretch.is_informed = true;
    }
}

impl<T: Clone + Send, K: Sink<T>> Sink<T> for Separating<'_, T, K> {
    type Acc = Stretch<K::Acc>;
    in_front_of!(K at sink);
    in_order_as!(K);

    #[inline(always)]
    fn grouping() -> Grouping {
        K::grouping().expanded()
    }

    #[inline]
    fn feed(&self, stretch: &mut Self::Acc, mut items: impl Iterator<Item = T>, at: Place<'_>) {
        let mut first = None;
        if !stretch.has_item {
            first = items.next();
            if first.is_none() {
                return;
            }
        }
        if let Some(ticket) = at.ticket().filter(|_| is_pipeline::<T, K>() && !stretch.is_informed)
        {
            if !self.has_begun.load(Relaxed) && !wait_until_due(ticket) {
                return;
            }
            self.inform(stretch);
        }
        if first.is_some() && self.begin_item(stretch) {
            deliver(self.sink, &mut stretch.acc, iter::once(self.separator.make()), at);
        }
        let others = items.flat_map(preceded_by(self.separator.maker()));
        self.sink.feed(&mut stretch.acc, first.into_iter().chain(others), at);
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        if right.has_item && self.begin_item(left) && !right.is_informed {
            deliver(self.sink, &mut left.acc, iter::once(self.separator.make()), self.anywhere);
        }
        self.sink.merge(&mut left.acc, &mut right.acc);
    }

    fn catch_up(&self, stretch: &mut Self::Acc) {
        if is_pipeline::<T, K>() {
            self.inform(stretch);
        }
        self.sink.catch_up(&mut stretch.acc);
    }

    fn stop(&self, stretch: &Self::Acc) -> Option<Stop> {
        self.sink.stop(&stretch.acc)
    }
}

/// A fold further on has the stream cut into distant parts, whose tickets and calls of `catch_up` mean nothing.
#[inline(always)]
fn is_pipeline<T, K: Sink<T>>() -> bool {
    K::IN_ORDER && K::grouping() == Grouping::Any
}

fn preceded_by<T>(separator: impl Fn() -> T) -> impl Fn(T) -> [T; 2] {
    move |item| [separator(), item]
}
