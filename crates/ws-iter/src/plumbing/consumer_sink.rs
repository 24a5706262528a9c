//! A consumer of another crate as a sink, for a stream that does not know its length.
//!
//! A folder may be costly, so a thread keeps one open for as long as its blocks follow each other. It cannot leave
//! that thread, so it is scratch state, and the accumulator holds only a slot for its result.

use std::sync::Arc;
use std::thread;

use ws_sync::Mutex;

use super::{Folder, Reducer, UnindexedConsumer};
use crate::ParallelIterator;
use crate::accumulate::consume;
use crate::adapt::shelves::Shelves;
use crate::driver::{Attendance, Place, Sink, Stop, attending, join};
use crate::lock::lock_patiently;

/// `drive_unindexed` for a stream that has `drive_sink`.
pub(super) fn drive<I, C>(stream: I, consumer: C) -> C::Result
where
    I: ParallelIterator,
    C: UnindexedConsumer<I::Item>,
{
    // The consumer of a search ranks its parts by halving a range of numbers at each cut. Threads start their parts
    // in any order, so this uses the range up, after which all parts rank the same.
    (0..usize::BITS).for_each(|_| drop(consumer.split_off_left()));
    let sink = ConsumerSink { consumer: Mutex::new(consumer), folders: Shelves::default() };
    let parts = attending(|now| sink.attend(now), || consume(stream, &sink));
    if parts.results.is_empty() {
        let consumer = sink.consumer.lock().split_off_left();
        return consumer.into_folder().complete();
    }
    sink.reduce(&parts.results)
}

type Slot<R> = Arc<Mutex<Option<R>>>;

/// A thread's folder, which puts its result in the slot when it is dropped.
struct Open<F: Folder<T>, T> {
    /// `None` before the first block, and after a panic in one.
    folder: Option<F>,
    result: Slot<F::Result>,
    /// A stream may run in a destructor, during a panic that is not its own.
    began_in_panic: bool,
}

impl<F: Folder<T>, T> Open<F, T> {
    fn new(folder: Option<F>) -> Self {
        Open { folder, result: Slot::default(), began_in_panic: thread::panicking() }
    }
}

impl<F: Folder<T>, T> Drop for Open<F, T> {
    fn drop(&mut self) {
        if self.began_in_panic || !thread::panicking() {
            let result = self.folder.take().map(F::complete);
            *self.result.lock() = result;
        }
    }
}

struct Parts<R> {
    results: Vec<Slot<R>>,
    is_full: bool,
}

impl<R> Default for Parts<R> {
    fn default() -> Self {
        Parts { results: Vec::new(), is_full: false }
    }
}

struct ConsumerSink<C: UnindexedConsumer<T>, T> {
    /// Locked twice for each part, of which there is one for each theft.
    consumer: Mutex<C>,
    folders: Shelves<Open<C::Folder, T>>,
}

impl<T, C: UnindexedConsumer<T>> ConsumerSink<C, T> {
    fn reduce(&self, results: &[Slot<C::Result>]) -> C::Result {
        if let [result] = results {
            return result.lock().take().expect("each thread has closed its folder on leaving");
        }
        let ((left, right), mut both) = (results.split_at(results.len() / 2), (None, None));
        join(|| both.0 = Some(self.reduce(left)), |_| both.1 = Some(self.reduce(right)));
        let (left, right) = both.0.zip(both.1).expect("both closures have run");
        let reducer = lock_patiently(&self.consumer).to_reducer();
        reducer.reduce(left, right)
    }
}

impl<T, C: UnindexedConsumer<T>> Sink<T> for ConsumerSink<C, T> {
    type Acc = Parts<C::Result>;
    const SCRATCH: bool = true;

    fn feed(&self, parts: &mut Self::Acc, items: impl Iterator<Item = T>, _: Place<'_>) {
        let mut loan = self.folders.loan();
        let open = loan.state(|| Open::new(None));
        if !parts.results.last().is_some_and(|last| Arc::ptr_eq(last, &open.result)) {
            let consumer = lock_patiently(&self.consumer).split_off_left();
            *open = Open::new(Some(consumer.into_folder()));
            parts.results.push(Arc::clone(&open.result));
        }
        open.folder =
            open.folder.take().map(|it| if it.full() { it } else { it.consume_iter(items) });
        parts.is_full |= open.folder.as_ref().is_some_and(Folder::full);
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        left.results.append(&mut right.results);
        left.is_full |= right.is_full;
    }

    /// Had the stream not been cut, a full folder would have got none of the later items.
    fn stop(&self, parts: &Self::Acc) -> Option<Stop> {
        parts.is_full.then_some(Stop::Later)
    }

    fn attend(&self, attendance: Attendance) {
        self.folders.attend(attendance);
    }
}
