//! A producer as a source, and a source as a producer.

use super::{Folder, Producer, ProducerCallback};
use crate::driver::{Attending, Limits, Plan, Run};
use crate::sealed::Key;
use crate::source::{Effects, SourceCallback, take_front};
use crate::{IndexedParallelIterator, Source};

/// Calls `callback` with the producer of a stream that has `with_source`.
pub(crate) fn with_producer<I, CB>(stream: I, callback: CB) -> CB::Output
where
    I: IndexedParallelIterator,
    CB: ProducerCallback<I::Item>,
{
    stream.with_source(&Run::new(Plan::ADAPTIVE).whole(), AsProducer(callback))
}

/// Calls `callback` with the source of a stream that has `with_producer`.
pub(crate) fn with_source<I, CB>(stream: I, callback: CB) -> CB::Output
where
    I: IndexedParallelIterator,
    CB: SourceCallback<I::Item>,
{
    let len = stream.len();
    stream.with_producer(AsSource(callback, len))
}

struct AsProducer<CB>(CB);

impl<T, CB: ProducerCallback<T>> SourceCallback<T> for AsProducer<CB> {
    type Output = CB::Output;

    fn call<S: Source<Item = T>>(self, source: S) -> CB::Output {
        self.0.callback(Sourced(source))
    }
}

struct AsSource<CB>(CB, usize);

impl<T: Send, CB: SourceCallback<T>> ProducerCallback<T> for AsSource<CB> {
    type Output = CB::Output;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> CB::Output {
        self.0.call(producer.into_source(self.1, Key))
    }
}

/// The source of a producer.
pub(super) struct Produced<P> {
    /// `None` only during a cut, which takes it by value.
    producer: Option<P>,
    len: usize,
}

const WHOLE: &str = "a source is not used after a cut has panicked";

impl<P> Produced<P> {
    pub(super) fn new(producer: P, len: usize) -> Self {
        Produced { producer: Some(producer), len }
    }
}

impl<P: Producer<Item: Send>> Source for Produced<P> {
    type Item = P::Item;
    const EFFECTS: Effects = Effects::CLOSURES.and(Effects::SLOW_CUTS);

    fn len(&self) -> usize {
        self.len
    }

    fn split_off(&mut self, at: usize) -> Self {
        let (front, back) = self.producer.take().expect(WHOLE).split_at(at);
        let back = Produced::new(back, self.len - at);
        *self = Produced::new(front, at);
        back
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = P::Item> {
        self.producer.expect(WHOLE).into_iter()
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = P::Item> {
        self.producer.expect(WHOLE).into_iter().rev()
    }

    fn limits(&self, _: Key) -> Limits {
        let producer = self.producer.as_ref().expect(WHOLE);
        Limits { min: producer.min_len().max(1), max: producer.max_len() }
    }
}

/// The producer of a source.
struct Sourced<S>(S);

impl<S: Source> Producer for Sourced<S> {
    type Item = S::Item;
    type IntoIter = Items<S>;

    fn into_iter(mut self) -> Items<S> {
        let attending = S::EFFECTS.has_scratch().then(|| {
            let no_items = self.0.split_off(self.0.len());
            Attending::new(no_items, |source, now| source.attend(now, Key))
        });
        Items { source: self.0, _attending: attending }
    }

    fn min_len(&self) -> usize {
        self.0.limits(Key).min
    }

    fn max_len(&self) -> usize {
        self.0.limits(Key).max
    }

    fn split_at(mut self, index: usize) -> (Self, Self) {
        let rest = self.0.split_off(index);
        (self, Sourced(rest))
    }

    #[inline]
    fn fold_with<F: Folder<S::Item>>(self, folder: F) -> F {
        let items = self.into_iter();
        folder.consume_iter(items.source.into_items())
    }

    fn into_source(self, _: usize, _: Key) -> impl Source<Item = S::Item> {
        self.0
    }
}

/// The iterator of a source has no name and only one end, so this one cuts off an item at a time.
struct Items<S> {
    source: S,
    _attending: Option<Attending<S>>,
}

impl<S: Source> Iterator for Items<S> {
    type Item = S::Item;

    #[inline]
    fn next(&mut self) -> Option<S::Item> {
        (self.source.len() > 0).then(|| take_front(&mut self.source, 1))?.into_items().next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.source.len(), Some(self.source.len()))
    }

    #[inline]
    fn fold<A, F: FnMut(A, S::Item) -> A>(self, acc: A, step: F) -> A {
        self.source.into_items().fold(acc, step)
    }
}

impl<S: Source> DoubleEndedIterator for Items<S> {
    #[inline]
    fn next_back(&mut self) -> Option<S::Item> {
        let last = self.source.len().checked_sub(1)?;
        self.source.split_off(last).into_items().next()
    }

    #[inline]
    fn rfold<A, F: FnMut(A, S::Item) -> A>(self, acc: A, step: F) -> A {
        self.source.into_reversed(Key).fold(acc, step)
    }
}

impl<S: Source> ExactSizeIterator for Items<S> {}
