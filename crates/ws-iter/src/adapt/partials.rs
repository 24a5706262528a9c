//! A stream of the accumulators of another.

use std::{iter, mem};

use crate::ParallelIterator;
use crate::accumulate::Accumulate;
use crate::driver::{Grouping, Place, Plan, Sink, Stop, deliver, in_front_of, in_order_as};
use crate::plumbing::drive_unindexed;

/// The stream of `fold`, `try_fold` and their `_with` forms.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Partials<I, A> {
    pub(crate) base: I,
    pub(crate) fold: A,
}

impl<I: ParallelIterator, A: Accumulate<I::Item>> ParallelIterator for Partials<I, A> {
    type Item = A::Acc;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<A::Acc>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        // A later stretch must not be used while an earlier one is open.
        let run = at.nested_in(None);
        let anywhere = if K::IN_ORDER { run.whole() } else { at.with_quick(0) };
        let folding = Folding { fold: &self.fold, sink, anywhere };
        // Without a ticket, a pipeline runs on one thread, and so has one stretch.
        let at = if K::IN_ORDER && at.plan().deterministic { anywhere } else { at };
        let mut stretches = Stretches::default();
        mem::swap(acc, &mut stretches.closed);
        self.base.drive_sink(&folding, &mut stretches, at);
        if !stretches.was_fed {
            self.fold.add_to(&mut stretches.open, iter::empty());
        }
        stretches.close(sink, folding.anywhere);
        mem::swap(acc, &mut stretches.closed);
    }
}

struct Stretches<C, O> {
    /// What the sink has made of the finished stretches.
    closed: C,
    open: Option<O>,
    was_fed: bool,
}

impl<C: Default, O> Default for Stretches<C, O> {
    fn default() -> Self {
        Stretches { closed: C::default(), open: None, was_fed: false }
    }
}

impl<C, O> Stretches<C, O> {
    /// Not inlined, so that the callers' frames need no room for a large accumulator.
    #[inline(never)]
    fn close(&mut self, sink: &impl Sink<O, Acc = C>, at: Place<'_>) {
        if self.open.is_some() {
            deliver(sink, &mut self.closed, iter::from_fn(|| self.open.take()), at);
        }
    }
}

struct Folding<'a, A, K> {
    fold: &'a A,
    sink: &'a K,
    /// The place of a partial result that is passed on between blocks.
    anywhere: Place<'a>,
}

impl<T, A: Accumulate<T>, K: Sink<A::Acc>> Sink<T> for Folding<'_, A, K> {
    type Acc = Stretches<K::Acc, A::Acc>;
    in_front_of!(K at sink);
    in_order_as!(K);

    #[inline(always)]
    fn grouping() -> Grouping {
        Grouping::of_fold::<A::Acc>()
    }

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        self.fold.add_to(&mut acc.open, items);
        acc.was_fed = true;
        // Whether a failure ends the whole stream is for the sink to say, and at once.
        if acc.open.as_ref().is_some_and(|open| self.fold.has_failed(open)) {
            // How quickly the items were folded says nothing of what is done with the result.
            acc.close(self.sink, if K::IN_ORDER { self.anywhere } else { at.with_quick(0) });
        }
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        if right.was_fed {
            left.close(self.sink, self.anywhere);
            self.sink.merge(&mut left.closed, &mut right.closed);
            mem::swap(&mut left.open, &mut right.open);
            left.was_fed = true;
        }
    }

    fn stop(&self, acc: &Self::Acc) -> Option<Stop> {
        self.sink.stop(&acc.closed)
    }
}
