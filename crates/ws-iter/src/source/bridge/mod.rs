//! A sequential iterator as a stream.

mod intake;

use std::iter;

use ws_forkjoin::{current_parallelism, waiting_aside};
use ws_sync::{Mutex, MutexGuard, clock};

use crate::driver::{Attendance, Place, Sink, accumulator_of, attending, deliver, in_current_pool};
use crate::plumbing::drive_unindexed;
use crate::reading::next_batch;
use crate::{IntoParallelIterator, ParallelIterator, pipeline};
use intake::{Appetite, Intake};

/// How many items a deterministic stream reads, and then processes, at a time.
const DETERMINISTIC_BATCH: usize = 1024;

/// Provides `par_bridge` on iterators.
pub trait ParallelBridge: Iterator<Item: Send> + Send + Sized {
    /// Streams the items **in no particular order**: threads take turns to call `next`.
    ///
    /// While others wait for their turn, a thread reads cheap items up to 256 at a time. None of
    /// them waits for a later one, so the iterator may wait for input, or itself use the pool. If
    /// the stream stops early, the items that were read and not used are dropped.
    ///
    /// To keep the order, end the stream with
    /// [`for_each_ordered`](ParallelIterator::for_each_ordered), or add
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
    fn drive_alone<K: Sink<I::Item>>(mut self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let read = || {
            let last = at.last();
            while sink.stop(acc).is_none()
                && !last.is_skipped()
                && let Some(item) = self.0.next()
            {
                deliver(sink, acc, iter::once(item), last);
            }
        };
        attending(|attendance| sink.attend(attendance), read);
    }

    fn drive_in_batches<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let mut items = self.0.fuse();
        while !at.is_skipped() && sink.stop(acc).is_none() {
            let batch: Vec<_> = items.by_ref().take(DETERMINISTIC_BATCH).collect();
            if batch.is_empty() {
                break;
            }
            batch.into_par_iter().drive_sink(sink, acc, at.nested(at.plan()).whole());
        }
    }
}

impl<I: Iterator<Item: Send> + Send> ParallelIterator for Bridge<I> {
    type Item = I::Item;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        if const { K::IN_ORDER } {
            return pipeline::of_live(self.0, sink, acc, at);
        }
        if at.plan().deterministic {
            return self.drive_in_batches(sink, acc, at);
        }
        let at = at.with_quick(0);
        let threads = current_parallelism();
        if threads == 1 {
            return in_current_pool(|| self.drive_alone(sink, acc, at));
        }
        let intake = Intake::new(self.0, threads, |wait| waiting_aside(wait));
        let readers = Readers { intake, sink, last: at.last() };
        (0..threads).into_par_iter().drive_sink(&readers, acc, at);
    }
}

/// Takes a number for each thread that may take part, and has that thread read the iterator.
struct Readers<'a, I: Iterator, K> {
    intake: Intake<I>,
    sink: &'a K,
    /// The place of every item. They have no order here, so any stop ends every reader.
    last: Place<'a>,
}

impl<I: Iterator<Item: Send> + Send, K: Sink<I::Item>> Sink<usize> for Readers<'_, I, K> {
    accumulator_of!(K at sink);
    const SCRATCH: bool = K::SCRATCH;

    fn feed(&self, acc: &mut K::Acc, mut numbers: impl Iterator<Item = usize>, _: Place<'_>) {
        let Some(mut reader) = numbers.next().map(|number| self.intake.reader(number)) else {
            return;
        };
        let mut batches = Batches { at: self.last, len: 1, start: None, used: 0 };
        while self.sink.stop(acc).is_none()
            && let Some(item) = reader.next(&mut batches)
        {
            self.sink.feed(acc, K::checked(iter::once(item), self.last), self.last);
            batches.used += 1;
        }
    }

    fn attend(&self, attendance: Attendance) {
        self.sink.attend(attendance);
    }
}

/// One thread's batch length, fitted to what the items of its last batch cost.
struct Batches<'a> {
    at: Place<'a>,
    len: usize,
    /// When the batch in hand began. Only turns that others wait for are timed.
    start: Option<u64>,
    /// Its items that this thread has used itself.
    used: usize,
}

impl Appetite for Batches<'_> {
    #[inline]
    fn goes_on(&self) -> bool {
        !self.at.is_skipped()
    }

    #[inline]
    fn end_batch(&mut self) {
        if let Some(start) = self.start.take() {
            self.len = next_batch(self.len, self.used, clock::nanos().saturating_sub(start));
        }
    }

    fn begin_batch(&mut self) -> usize {
        (self.start, self.used) = (Some(clock::nanos()), 0);
        self.len
    }
}
