//! Streams and adapters as another crate would write them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_pool::iter::plumbing::*;
use ws_pool::prelude::*;

/// A stream and producer of a `Vec`'s items, whose cuts copy. It claims to have `len` of them.
pub(super) struct Listed<'a, T> {
    pub(super) items: Vec<T>,
    pub(super) len: usize,
    pub(super) copied: &'a AtomicUsize,
}

pub(super) fn listed<T>(items: Vec<T>) -> Listed<'static, T> {
    static UNREAD: AtomicUsize = AtomicUsize::new(0);
    Listed { len: items.len(), items, copied: &UNREAD }
}

impl<T: Send> Producer for Listed<'_, T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }

    fn split_at(mut self, index: usize) -> (Self, Self) {
        let items = self.items.split_off(index.min(self.items.len()));
        self.copied.fetch_add(items.len(), Relaxed);
        let rest = Listed { items, ..self };
        (self, rest)
    }
}

impl<T: Send> ParallelIterator for Listed<'_, T> {
    type Item = T;

    fn drive_unindexed<C: UnindexedConsumer<T>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.len)
    }
}

impl<T: Send> IndexedParallelIterator for Listed<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn drive<C: Consumer<T>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn with_producer<CB: ProducerCallback<T>>(self, callback: CB) -> CB::Output {
        callback.callback(self)
    }
}

/// A stream of a range that has no positions, and gives a folder one item at a time.
pub(super) struct Halved(pub(super) std::ops::Range<u64>);

impl UnindexedProducer for Halved {
    type Item = u64;

    fn split(self) -> (Self, Option<Self>) {
        match self.0.start.midpoint(self.0.end) {
            middle if middle == self.0.start => (self, None),
            middle => (Halved(self.0.start..middle), Some(Halved(middle..self.0.end))),
        }
    }

    fn fold_with<F: Folder<u64>>(self, mut folder: F) -> F {
        for item in self.0 {
            if folder.full() {
                break;
            }
            folder = folder.consume(item);
        }
        folder
    }
}

impl ParallelIterator for Halved {
    type Item = u64;

    fn drive_unindexed<C: UnindexedConsumer<u64>>(self, consumer: C) -> C::Result {
        bridge_unindexed(self, consumer)
    }
}

/// Changes nothing, but wraps every consumer, folder and producer, as a progress bar does.
pub(super) struct Wrapped<I>(pub(super) I);

impl<I: ParallelIterator> ParallelIterator for Wrapped<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        self.0.drive_unindexed(Wrapped(consumer))
    }

    fn opt_len(&self) -> Option<usize> {
        self.0.opt_len()
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for Wrapped<I> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        self.0.drive(Wrapped(consumer))
    }

    fn with_producer<CB: ProducerCallback<I::Item>>(self, callback: CB) -> CB::Output {
        self.0.with_producer(Wrapped(callback))
    }
}

impl<T, CB: ProducerCallback<T>> ProducerCallback<T> for Wrapped<CB> {
    type Output = CB::Output;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> CB::Output {
        self.0.callback(Wrapped(producer))
    }
}

impl<P: Producer> Producer for Wrapped<P> {
    type Item = P::Item;
    type IntoIter = P::IntoIter;

    fn into_iter(self) -> P::IntoIter {
        self.0.into_iter()
    }

    fn split_at(self, index: usize) -> (Self, Self) {
        let (left, right) = self.0.split_at(index);
        (Wrapped(left), Wrapped(right))
    }
}

impl<T, C: Consumer<T>> Consumer<T> for Wrapped<C> {
    type Folder = Wrapped<C::Folder>;
    type Reducer = C::Reducer;
    type Result = C::Result;

    fn split_at(self, index: usize) -> (Self, Self, C::Reducer) {
        let (left, right, reducer) = self.0.split_at(index);
        (Wrapped(left), Wrapped(right), reducer)
    }

    fn into_folder(self) -> Self::Folder {
        Wrapped(self.0.into_folder())
    }

    fn full(&self) -> bool {
        self.0.full()
    }
}

impl<T, C: UnindexedConsumer<T>> UnindexedConsumer<T> for Wrapped<C> {
    fn split_off_left(&self) -> Self {
        Wrapped(self.0.split_off_left())
    }

    fn to_reducer(&self) -> C::Reducer {
        self.0.to_reducer()
    }
}

impl<T, F: Folder<T>> Folder<T> for Wrapped<F> {
    type Result = F::Result;

    fn consume(self, item: T) -> Self {
        Wrapped(self.0.consume(item))
    }

    fn complete(self) -> F::Result {
        self.0.complete()
    }

    fn full(&self) -> bool {
        self.0.full()
    }
}

/// Passes its consumer on untouched, as a collection that keeps a slice does. It claims the given length.
pub(super) struct Claiming<I>(pub(super) I, pub(super) Option<usize>);

impl<I: ParallelIterator> ParallelIterator for Claiming<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        self.0.drive_unindexed(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        self.1
    }
}
