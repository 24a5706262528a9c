//! A stream that ends with an error once its task is cancelled.

use std::iter;

use ws_forkjoin::{CancellationWatch, Cancelled};

use crate::ParallelIterator;
use crate::driver::{Attendance, Grouping, Order, Place, Plan, Sink, accumulator_of, deliver};
use crate::plumbing::drive_unindexed;

/// The stream of `cancellable`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Cancellable<I>(pub(crate) I);

impl<I: ParallelIterator> ParallelIterator for Cancellable<I> {
    type Item = Result<I::Item, Cancelled>;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    /// The first thread to see the cancellation closes the gate, which ends the stream before it. The items
    /// that are then missing may be anywhere, so the error goes where a search meets it before any match.
    fn drive_sink<K: Sink<Self::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let gate = at.new_gate(true);
        let gated = at.before(&gate);
        let end = |acc: &mut K::Acc| {
            if gated.is_gate_closed() && sink.stop(acc).is_none() {
                deliver(sink, acc, iter::once(Err(Cancelled)), at.with_quick(0));
            }
        };
        if const { K::ORDER.is_search() } {
            let (mut found, mut error) = Default::default();
            self.0.drive_sink(&Successes(sink), &mut found, gated);
            end(&mut error);
            let parts = if K::ORDER.is_backward() { [found, error] } else { [error, found] };
            parts.into_iter().for_each(|mut part| sink.merge(acc, &mut part));
        } else {
            self.0.drive_sink(&Successes(sink), acc, gated);
            end(acc);
        }
    }
}

struct Successes<'a, K>(&'a K);

impl<T, K: Sink<Result<T, Cancelled>>> Sink<T> for Successes<'_, K> {
    accumulator_of!(K at 0);
    const ORDER: Order = K::ORDER;
    const SCRATCH: bool = K::SCRATCH;
    const GATED: bool = true;

    #[inline(always)]
    fn grouping() -> Grouping {
        K::grouping()
    }

    #[inline]
    fn checked<I: Iterator>(items: I, at: Place<'_>) -> impl Iterator<Item = I::Item> {
        let mut watch = CancellationWatch::default();
        K::checked(items, at).take_while(move |_| !(watch.is_cancelled() && at.meets_closed_gate()))
    }

    #[inline]
    fn feed(&self, acc: &mut K::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        self.0.feed(acc, items.map(Ok), at.past_gate());
    }

    fn attend(&self, attendance: Attendance) {
        self.0.attend(attendance);
    }
}
