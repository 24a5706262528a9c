//! A stream that is run one part after another, each in parallel.

use ws_forkjoin::current_parallelism;

use crate::driver::{Place, Plan, Sink, drive};
use crate::source::take_front;
use crate::{IndexedParallelIterator, ParallelIterator};

/// The stream of `by_uniform_blocks` and `by_exponential_blocks`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Rounds<I> {
    pub(crate) base: I,
    /// `None` for rounds that double.
    pub(crate) size: Option<usize>,
}

impl<I: IndexedParallelIterator> ParallelIterator for Rounds<I> {
    type Item = I::Item;
    const PLAN: Plan = I::PLAN;

    fn drive<K: Sink<I::Item>>(mut self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if K::ORDER.is_search() && self.size.is_none() {
            // A search goes on in growing steps anyway, and waits for none to end.
            return self.base.drive(sink, acc, at);
        }
        let first = || if K::grouping().is_fixed(at) { 1 } else { current_parallelism() };
        let mut size = self.size.unwrap_or_else(first);
        let (mut left, mut rest) = (self.base.len(), at);
        let mut source = self.base.open(&at);
        while left > 0 && !rest.is_skipped() {
            let len = size.min(left);
            let [round, later] = rest.split_at(len);
            drive(take_front(&mut source, len), sink, acc, round);
            (left, rest) = (left - len, later);
            size = self.size.unwrap_or(size.saturating_mul(2));
        }
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.base.len())
    }
}
