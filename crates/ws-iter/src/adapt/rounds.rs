//! A stream that is run one part after another, each in parallel.

use ws_forkjoin::current_parallelism;

use crate::driver::{Driving, Place, Plan, Sink, drive};
use crate::plumbing::{
    Consumer, Folder, Producer, ProducerCallback, Reducer, UnindexedConsumer,
    bridge_producer_consumer, drive_unindexed,
};
use crate::sealed::Key;
use crate::source::{SourceCallback, take_front};
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// The stream of `by_uniform_blocks`.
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
    drive_unindexed!();

    fn drive_sink<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if K::ORDER.is_search() && self.size.is_none() {
            // A search goes on in growing steps anyway, and waits for none to end.
            return self.base.drive_sink(sink, acc, at);
        }
        let first = if K::grouping().is_fixed(at) { 1 } else { current_parallelism() };
        let sizes = self.sizes(first);
        self.base.with_source(&at, ToSink(sizes, Driving(sink, acc, at)));
    }

    fn drive_by_position<C: UnindexedConsumer<I::Item>>(self, consumer: C, _: Key) -> C::Result {
        let sizes = self.sizes(current_parallelism());
        self.base.with_producer(ToConsumer(sizes, consumer))
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.base.len())
    }
}

impl<I: IndexedParallelIterator> Rounds<I> {
    fn sizes(&self, first: usize) -> Sizes {
        Sizes {
            left: self.base.len(),
            next: self.size.unwrap_or(first),
            doubles: self.size.is_none(),
        }
    }
}

/// The length of each round.
struct Sizes {
    left: usize,
    next: usize,
    doubles: bool,
}

impl Iterator for Sizes {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let len = self.next.min(self.left);
        self.left -= len;
        self.next = self.next.saturating_mul(1 + usize::from(self.doubles));
        (len > 0).then_some(len)
    }
}

struct ToSink<'a, K, A>(Sizes, Driving<'a, K, A>);

impl<T, K: Sink<T, Acc = A>, A> SourceCallback<T> for ToSink<'_, K, A> {
    type Output = ();

    fn call<S: Source<Item = T>>(self, mut source: S) {
        let ToSink(mut sizes, Driving(sink, acc, mut rest)) = self;
        while let Some(len) = sizes.next().filter(|_| !rest.is_skipped()) {
            let [round, later] = rest.split_at(len);
            drive(take_front(&mut source, len), sink, acc, round);
            rest = later;
        }
    }
}

struct ToConsumer<C>(Sizes, C);

impl<T, C: Consumer<T>> ProducerCallback<T> for ToConsumer<C> {
    type Output = C::Result;

    fn callback<P: Producer<Item = T>>(self, mut producer: P) -> C::Result {
        let ToConsumer(mut sizes, mut consumer) = self;
        let mut rounds = Vec::new();
        while let Some(len) = sizes.next().filter(|_| !consumer.full()) {
            let (items, taker, reducer);
            (items, producer) = producer.split_at(len);
            (taker, consumer, reducer) = consumer.split_at(len);
            rounds.push((bridge_producer_consumer(len, items, taker), reducer));
        }
        let nothing = consumer.into_folder().complete();
        rounds.into_iter().rfold(nothing, |later, (round, reducer)| reducer.reduce(round, later))
    }
}
