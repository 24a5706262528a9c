//! A sequential iterator as a stream.

use std::iter;

use ws_forkjoin::{cancellation_point, current_parallelism};
use ws_sync::Mutex;

use crate::driver::{Attendance, Place, Sink, accumulator_of};
use crate::lock::lock_patiently;
use crate::{IntoParallelIterator, ParallelIterator};

/// How many items a deterministic stream reads, and then processes, at a time.
const DETERMINISTIC_BATCH: usize = 1024;

/// Provides `par_bridge` on iterators.
pub trait ParallelBridge: Iterator<Item: Send> + Send + Sized {
    /// Streams the items **in no particular order**: threads take turns to call `next`.
    ///
    /// Nothing is read ahead, and the iterator may itself use the pool. To keep the order, use
    /// [`par_map_ordered`](crate::ParallelMapOrdered::par_map_ordered), or add
    /// [`deterministic`](ParallelIterator::deterministic), which reads 1,024 items at a time.
    fn par_bridge(self) -> Bridge<Self> {
        Bridge(self)
    }
}

impl<I: Iterator<Item: Send> + Send> ParallelBridge for I {}

/// The stream of `par_bridge`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Bridge<I>(I);

impl<I: Iterator<Item: Send> + Send> Bridge<I> {
    fn drive_in_batches<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let mut items = self.0.fuse();
        while !at.is_skipped() && sink.stop(acc).is_none() {
            let batch: Vec<_> = items.by_ref().take(DETERMINISTIC_BATCH).collect();
            if batch.is_empty() {
                break;
            }
            batch.into_par_iter().drive(sink, acc, at.nested(at.plan()).whole());
        }
    }
}

impl<I: Iterator<Item: Send> + Send> ParallelIterator for Bridge<I> {
    type Item = I::Item;

    fn drive<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if at.plan().deterministic {
            return self.drive_in_batches(sink, acc, at);
        }
        let at = at.with_quick(0);
        let source = Mutex::new(Shared { items: self.0, ended: false });
        let readers = Readers { source, sink, last: at.last() };
        (0..current_parallelism()).into_par_iter().drive(&readers, acc, at);
    }
}

struct Shared<I> {
    items: I,
    ended: bool,
}

/// Takes a number for each thread that may take part, and has that thread read the iterator.
struct Readers<'a, I, K> {
    source: Mutex<Shared<I>>,
    sink: &'a K,
    /// The place of every item. They have no order here, so any stop ends every reader.
    last: Place<'a>,
}

impl<I: Iterator, K> Readers<'_, I, K> {
    fn next(&self) -> Option<I::Item> {
        let mut source = lock_patiently(&self.source);
        cancellation_point();
        if source.ended || self.last.is_skipped() {
            return None;
        }
        // Set first, so that an iterator that panics is not called again either.
        source.ended = true;
        let item = source.items.next();
        source.ended = item.is_none();
        item
    }
}

impl<I: Iterator + Send, K: Sink<I::Item>> Sink<usize> for Readers<'_, I, K> {
    accumulator_of!(K at sink);
    const SCRATCH: bool = K::SCRATCH;

    fn feed(&self, acc: &mut K::Acc, _: impl Iterator<Item = usize>, _: Place<'_>) {
        while self.sink.stop(acc).is_none()
            && let Some(item) = self.next()
        {
            self.sink.feed(acc, iter::once(item), self.last);
        }
    }

    fn attend(&self, attendance: Attendance) {
        self.sink.attend(attendance);
    }
}
