//! rayon's interface for streams and adapters that other crates define.
//!
//! A [`Producer`] is the items of a stream, and a [`Consumer`] is what becomes of them. Both are cut into parts,
//! each part's items go to a [`Folder`], and a [`Reducer`] joins the results of two parts.
//!
//! For a stream of your own, a [`Source`] is less to write. A producer or a consumer that breaks the rules
//! here causes a wrong result or a panic, never undefined behaviour.
//!
//! A stream of another crate runs in one of three ways.
//!
//! | It | Runs |
//! |---|---|
//! | Passes its consumer to another stream, or to `bridge` with a `Producer` | As a native stream does, in paced blocks |
//! | Has an `UnindexedProducer`, or wraps the consumer of an indexed stream | In four parts for each thread, and more after a theft. The first parts are small |
//! | Wraps the consumer of a stream that has no length | In paced blocks, with a folder for each stretch that one thread runs |
//!
//! A consumer must be cut before its items come, and each part may cost a large accumulator, so the
//! second way cannot go by the clock. In the second and third, results are grouped by timing, as in
//! rayon, and scratch state is made for each part. In the third, `split_off_left` is called in the
//! order in which threads start, so a consumer must not infer the items' order from it. The first
//! way calls a producer's `into_iter`, and not its `fold_with`.

// Inside this crate, items come from a `Source` and go to a `Sink`. `producers` turns sources into producers and
// back, and `sink_consumer` and `consumer_sink` do the same for the other end. The hidden methods of the traits
// take a wrapped source or sink out again, so a stream that only passes it on loses no speed.

mod consumer_sink;
mod halves;
pub(crate) mod producers;
pub(crate) mod sink_consumer;

use crate::sealed::Key;
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// Items that can be cut at any position. It does not know its length: whoever holds it keeps count.
pub trait Producer: Send + Sized {
    /// What it yields.
    type Item;

    /// The sequential iterator of one part.
    type IntoIter: DoubleEndedIterator<Item = Self::Item> + ExactSizeIterator;

    /// Yields the items in order, on one thread.
    fn into_iter(self) -> Self::IntoIter;

    /// The fewest items that are worth a part of their own.
    fn min_len(&self) -> usize {
        1
    }

    /// The most items that a part should have.
    fn max_len(&self) -> usize {
        usize::MAX
    }

    /// The first `index` items, and the rest. Either may be empty.
    fn split_at(self, index: usize) -> (Self, Self);

    /// Gives `folder` the items, until it is full.
    fn fold_with<F: Folder<Self::Item>>(self, folder: F) -> F {
        folder.consume_iter(self.into_iter())
    }

    #[doc(hidden)]
    fn into_source(self, len: usize, _: Key) -> impl Source<Item = Self::Item>
    where
        Self::Item: Send,
    {
        producers::Produced::new(self, len)
    }
}

/// A closure that takes any [`Producer`] of `T`s, which may borrow from its caller.
pub trait ProducerCallback<T> {
    /// What it returns.
    type Output;

    /// Calls it.
    fn callback<P: Producer<Item = T>>(self, producer: P) -> Self::Output;
}

/// Items that choose for themselves where they are cut.
pub trait UnindexedProducer: Send + Sized {
    /// What it yields.
    type Item;

    /// About the first half and the second, or all of it and `None` if it cannot be cut.
    fn split(self) -> (Self, Option<Self>);

    /// Gives `folder` the items, until it is full.
    fn fold_with<F: Folder<Self::Item>>(self, folder: F) -> F;
}

/// Makes a result of items, and is cut wherever they are.
pub trait Consumer<Item>: Send + Sized {
    /// Takes the items of one part.
    type Folder: Folder<Item, Result = Self::Result>;

    /// Joins the results of two parts.
    type Reducer: Reducer<Self::Result>;

    /// What it makes.
    type Result: Send;

    /// A consumer for the first `index` items, one for the rest, and what joins their results.
    fn split_at(self, index: usize) -> (Self, Self, Self::Reducer);

    /// Starts on a part that is cut no further.
    fn into_folder(self) -> Self::Folder;

    /// Whether it needs no more items, as after a search has found its match.
    fn full(&self) -> bool;

    #[doc(hidden)]
    fn take_producer<P>(self, producer: P, len: usize, _: Key) -> Self::Result
    where
        P: Producer<Item = Item>,
    {
        halves::of_producer(producer, len, self)
    }
}

/// A [`Consumer`] that can be cut without knowing how many items each part gets.
pub trait UnindexedConsumer<I>: Consumer<I> {
    /// A consumer for items that come before those of `self`.
    fn split_off_left(&self) -> Self;

    /// What joins the results of two such parts.
    fn to_reducer(&self) -> Self::Reducer;

    #[doc(hidden)]
    fn take_stream<S: ParallelIterator<Item = I>>(self, stream: S, _: Key) -> Self::Result {
        if const { S::MAY_KNOW_LEN } && stream.opt_len().is_some() {
            stream.drive_by_position(self, Key)
        } else {
            consumer_sink::drive(stream, self)
        }
    }

    #[doc(hidden)]
    fn take_unindexed<P: UnindexedProducer<Item = I>>(self, producer: P, _: Key) -> Self::Result {
        halves::of_unindexed(producer, self)
    }
}

/// Takes the items of one part, in order and on one thread.
pub trait Folder<Item>: Sized {
    /// What it makes of them.
    type Result;

    /// Takes the next item.
    fn consume(self, item: Item) -> Self;

    /// Takes the next items, until it is full.
    fn consume_iter<I: IntoIterator<Item = Item>>(self, iter: I) -> Self {
        let outcome = iter.into_iter().try_fold(self, |folder, item| {
            let folder = folder.consume(item);
            if folder.full() { Err(folder) } else { Ok(folder) }
        });
        outcome.unwrap_or_else(|full| full)
    }

    /// Ends the part.
    fn complete(self) -> Self::Result;

    /// Whether it needs no more items.
    fn full(&self) -> bool;
}

/// Joins the results of two adjacent parts.
pub trait Reducer<Result> {
    /// The result for both.
    fn reduce(self, left: Result, right: Result) -> Result;
}

/// Gives `consumer` the items of an indexed stream, through its `with_producer`.
pub fn bridge<I, C>(par_iter: I, consumer: C) -> C::Result
where
    I: IndexedParallelIterator,
    C: Consumer<I::Item>,
{
    let len = par_iter.len();
    par_iter.with_producer(Bridging(len, consumer))
}

struct Bridging<C>(usize, C);

impl<T, C: Consumer<T>> ProducerCallback<T> for Bridging<C> {
    type Output = C::Result;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Result {
        bridge_producer_consumer(self.0, producer, self.1)
    }
}

/// Gives `consumer` the `len` items of `producer`, in parallel.
pub fn bridge_producer_consumer<P, C>(len: usize, producer: P, consumer: C) -> C::Result
where
    P: Producer,
    C: Consumer<P::Item>,
{
    consumer.take_producer(producer, len, Key)
}

/// Gives `consumer` the items of `producer`, in parallel.
pub fn bridge_unindexed<P, C>(producer: P, consumer: C) -> C::Result
where
    P: UnindexedProducer,
    C: UnindexedConsumer<P::Item>,
{
    consumer.take_unindexed(producer, Key)
}

/// The method that `ParallelIterator` requires, for a stream that has `drive_sink`.
macro_rules! drive_unindexed {
    () => {
        fn drive_unindexed<Con>(self, consumer: Con) -> Con::Result
        where
            Con: $crate::plumbing::UnindexedConsumer<Self::Item>,
        {
            consumer.take_stream(self, $crate::sealed::Key)
        }
    };
}

/// The methods that `IndexedParallelIterator` requires, for a stream that has `checked_len` and `with_source`.
macro_rules! indexed_plumbing {
    () => {
        #[track_caller]
        fn len(&self) -> usize {
            let len = self.checked_len($crate::sealed::Key);
            len.expect("a stream of more than usize::MAX items cannot be indexed")
        }

        fn drive<Con: $crate::plumbing::Consumer<Self::Item>>(self, consumer: Con) -> Con::Result {
            $crate::plumbing::bridge(self, consumer)
        }

        fn with_producer<Cb>(self, callback: Cb) -> Cb::Output
        where
            Cb: $crate::plumbing::ProducerCallback<Self::Item>,
        {
            $crate::plumbing::producers::with_producer(self, callback)
        }
    };
}

pub(crate) use {drive_unindexed, indexed_plumbing};
