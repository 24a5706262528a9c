//! A sink as a consumer, for a stream of another crate.
//!
//! Collecting in place needs each of the outermost positions to get one item at most. Whatever the stream does,
//! that holds: a consumer owns its positions, and gives them up as it is cut or as its folder takes items. One that
//! is used in any other way gets places of a nested run, which that sink refuses.

use std::cell::Cell;
use std::marker::PhantomData;
use std::{iter, mem};

use super::{Consumer, Folder, Producer, Reducer, UnindexedConsumer, UnindexedProducer, halves};
use crate::driver::{self, Attendance, Place, Plan, Sink, accumulator_of, deliver, in_front_of};
use crate::sealed::Key;
use crate::{
    FromParallelIterator, IndexedParallelIterator, IntoParallelIterator, ParallelIterator, Source,
    split,
};

/// `drive_sink` for a stream that has `drive_unindexed`.
pub(crate) fn drive<I, K>(stream: I, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    I: ParallelIterator,
    K: Sink<I::Item>,
{
    let run = at.nested_in(None);
    let positions = stream.opt_len().filter(|_| !K::IN_ORDER).map(|len| at.split_at(len)[0]);
    let consumer =
        SinkConsumer::new(Target(sink, PhantomData), positions, run.whole().with_quick(at.quick));
    let whole = Cell::new(K::IN_ORDER.then_some((&mut *acc, at)));
    let mut result = stream.drive_unindexed(SinkConsumer { whole, ..consumer });
    sink.merge(acc, &mut result);
}

/// A sink of `T`s.
struct Target<'a, K, T>(&'a K, PhantomData<fn(T)>);

impl<K, T> Target<'_, K, T> {
    fn again(&self) -> Self {
        Target(self.0, PhantomData)
    }
}

impl<T, K: Sink<T>> Reducer<K::Acc> for Target<'_, K, T> {
    fn reduce(self, mut left: K::Acc, mut right: K::Acc) -> K::Acc {
        self.0.merge(&mut left, &mut right);
        left
    }
}

struct SinkConsumer<'a, K: Sink<T>, T> {
    /// A pipeline goes on with its accumulator and its ticket, until the consumer is cut.
    whole: Cell<Option<(&'a mut K::Acc, Place<'a>)>>,
    target: Target<'a, K, T>,
    /// A position for each item, while the stream keeps count of them.
    positions: Cell<Option<Place<'a>>>,
    /// A place that tells only which parts come before this one. Each cut halves it.
    rank: Cell<Place<'a>>,
}

impl<'a, T, K: Sink<T>> SinkConsumer<'a, K, T> {
    fn new(target: Target<'a, K, T>, positions: Option<Place<'a>>, rank: Place<'a>) -> Self {
        SinkConsumer { whole: None.into(), target, positions: positions.into(), rank: rank.into() }
    }

    fn place(&self) -> Place<'a> {
        self.positions.get().unwrap_or(self.rank.get())
    }

    /// Keeps the later half of the rank, and returns the earlier. The last position is shared.
    fn split_rank(&self) -> Place<'a> {
        self.whole.set(None);
        let rank = self.rank.get();
        let [earlier, later] = rank.split_at(rank.positions().len().div_ceil(2));
        self.rank.set(if later.positions().is_empty() { rank } else { later });
        earlier
    }

    /// Lets `drive` run the whole part, which has `len` items if that is known.
    fn run(
        self,
        (len, plan): (Option<usize>, Plan),
        drive: impl FnOnce(&K, &mut K::Acc, Place<'_>),
    ) -> K::Acc {
        let (rank, mut acc) = (self.rank.get(), K::Acc::default());
        if let Some((whole, at)) = self.whole.take() {
            drive(self.target.0, whole, at.nested(plan).whole());
            return acc;
        }
        let run = rank.nested(plan);
        let fits = |at: &Place<'_>| len.is_some_and(|len| len <= at.positions().len());
        let at = self.positions.get().filter(fits).unwrap_or(run.whole().with_quick(rank.quick));
        drive(self.target.0, &mut acc, at);
        acc
    }
}

impl<'a, T: Send, K: Sink<T>> Consumer<T> for SinkConsumer<'a, K, T> {
    type Folder = SinkFolder<'a, K, T>;
    type Reducer = Target<'a, K, T>;
    type Result = K::Acc;

    fn split_at(self, index: usize) -> (Self, Self, Self::Reducer) {
        let (earlier, later) = self.positions.get().map(|at| at.split_at(index).into()).unzip();
        let (left, reducer) =
            (Self::new(self.target.again(), earlier, self.split_rank()), self.target.again());
        self.positions.set(later);
        (left, self, reducer)
    }

    fn into_folder(self) -> Self::Folder {
        let at = if K::IS_IN_PLACE { self.place() } else { self.rank.get() };
        SinkFolder::new(self.target, K::Acc::default(), at)
    }

    fn full(&self) -> bool {
        self.place().is_skipped() || self.rank.get().is_skipped()
    }

    fn take_producer<P: Producer<Item = T>>(self, producer: P, len: usize, _: Key) -> K::Acc {
        let source = producer.into_source(len, Key);
        let shape = (Some(source.len()), Plan::ADAPTIVE);
        self.run(shape, |sink, acc, at| driver::drive(source, sink, acc, at))
    }
}

impl<T: Send, K: Sink<T>> UnindexedConsumer<T> for SinkConsumer<'_, K, T> {
    fn split_off_left(&self) -> Self {
        self.positions.set(None);
        Self::new(self.target.again(), None, self.split_rank())
    }

    fn to_reducer(&self) -> Self::Reducer {
        self.target.again()
    }

    fn take_stream<S: ParallelIterator<Item = T>>(self, stream: S, _: Key) -> K::Acc {
        if const { K::IS_IN_PLACE } && stream.opt_len().is_none() {
            // Whoever passed this consumer on knows the length, but the stream cannot give positions.
            return Vec::from_par_iter(stream).into_par_iter().drive(self);
        }
        self.run((stream.opt_len(), S::PLAN), |sink, acc, at| stream.drive_sink(sink, acc, at))
    }

    fn take_unindexed<P: UnindexedProducer<Item = T>>(self, producer: P, _: Key) -> K::Acc {
        if const { K::IN_ORDER } {
            // Distant halves would have to keep all their results.
            let parts = split(producer, P::split);
            self.run((None, Plan::ADAPTIVE), |sink, acc, at| {
                parts.drive_sink(&OfParts(sink), acc, at)
            })
        } else {
            halves::of_unindexed(producer, self)
        }
    }
}

/// Takes producers, and gives a pipeline's sink their items.
struct OfParts<'a, K>(&'a K);

impl<P: UnindexedProducer, K: Sink<P::Item>> Sink<P> for OfParts<'_, K> {
    accumulator_of!(K at 0);
    in_front_of!(K at 0);

    fn feed(&self, acc: &mut K::Acc, parts: impl Iterator<Item = P>, at: Place<'_>) {
        let mut folder = SinkFolder::new(Target(self.0, PhantomData), mem::take(acc), at);
        for part in parts {
            if folder.full() {
                break;
            }
            folder = part.fold_with(folder);
        }
        *acc = folder.acc;
    }
}

/// A producer may give it one item at a time, and ask after each whether it is full. So what the sink does not need
/// is left out at compile time, and a `for_each` is the plain loop.
struct SinkFolder<'a, K: Sink<T>, T> {
    sink: Attended<'a, K, T>,
    acc: K::Acc,
    /// The positions that have had no item, or the part's rank.
    at: Place<'a>,
}

impl<'a, K: Sink<T>, T> SinkFolder<'a, K, T> {
    /// Whether a part must look at its place for each item. It may be endless, and the sink's own checks see only the
    /// outermost run.
    const WATCHES_PLACE: bool = K::ORDER.is_search() || K::GATED || K::IN_ORDER;

    fn new(target: Target<'a, K, T>, acc: K::Acc, at: Place<'a>) -> Self {
        if K::SCRATCH {
            target.0.attend(Attendance::Arrive);
        }
        SinkFolder { sink: Attended(target), acc, at: at.with_quick(0) }
    }
}

/// A sink at which this thread has arrived.
struct Attended<'a, K: Sink<T>, T>(Target<'a, K, T>);

impl<K: Sink<T>, T> Drop for Attended<'_, K, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if K::SCRATCH {
            self.0.0.attend(Attendance::Leave);
        }
    }
}

impl<T, K: Sink<T>> Folder<T> for SinkFolder<'_, K, T> {
    type Result = K::Acc;

    #[inline(always)]
    fn consume(self, item: T) -> Self {
        self.consume_iter(iter::once(item))
    }

    #[inline(always)]
    fn consume_iter<I: IntoIterator<Item = T>>(mut self, items: I) -> Self {
        let (sink, at, items) = (self.sink.0.0, self.at, items.into_iter());
        if const { K::IS_IN_PLACE } {
            let mut count = 0;
            deliver(sink, &mut self.acc, items.map(counting(&mut count)), at);
            self.at = at.split_at(count)[1];
        } else if const { Self::WATCHES_PLACE } {
            deliver(sink, &mut self.acc, items.take_while(|_| !at.is_skipped()), at);
        } else {
            deliver(sink, &mut self.acc, items, at);
        }
        self
    }

    fn complete(self) -> K::Acc {
        self.acc
    }

    #[inline(always)]
    fn full(&self) -> bool {
        self.sink.0.0.stop(&self.acc).is_some()
            || K::checked(iter::once(()), self.at).next().is_none()
            || Self::WATCHES_PLACE && self.at.is_skipped()
    }
}

#[inline(always)]
fn counting<T>(count: &mut usize) -> impl FnMut(T) -> T {
    move |item| (*count = count.saturating_add(1), item).1
}
