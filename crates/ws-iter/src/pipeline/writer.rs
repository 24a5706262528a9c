//! The sink of `for_each_ordered`.

use std::mem;
use std::ops::ControlFlow::Break;

use ws_sync::Mutex;

use super::{Ticket, wait_until_due};
use crate::driver::{Place, Run, Sink, Stop};
use crate::fallible::Try;
use crate::{ParallelIterator, Source};

/// One item of the source may lead to any number here. A batch keeps so many, and then waits until it is due.
const MOST_KEPT: usize = 16_384;

pub(crate) fn try_for_each<I, F, R>(stream: I, write: F) -> R
where
    I: ParallelIterator,
    F: FnMut(I::Item) -> R + Send,
    R: Try<Output = ()> + Send,
{
    let (sink, run) =
        (Writer(Mutex::new((write, None))), Run::new(I::PLAN).with_ticket(&Ticket::FIRST));
    let mut all = Stretch { is_first: true, ..Stretch::default() };
    stream.drive_sink(&sink, &mut all, run.whole());
    sink.catch_up(&mut all);
    sink.0.lock().1.take().unwrap_or_else(|| R::from_output(()))
}

/// The closure and its failure. Never contended: only the first stretch takes the lock.
struct Writer<F, R>(Mutex<(F, Option<R>)>);

struct Stretch<T> {
    /// Whether all items before it have been written. It then keeps none.
    is_first: bool,
    has_failed: bool,
    kept: Vec<T>,
}

impl<T> Default for Stretch<T> {
    fn default() -> Self {
        Stretch { is_first: false, has_failed: false, kept: Vec::new() }
    }
}

impl<F, R: Try<Output = ()>> Writer<F, R> {
    #[inline]
    fn write<T>(&self, stretch: &mut Stretch<T>, mut items: impl Iterator<Item = T>)
    where
        F: FnMut(T) -> R,
    {
        let (write, failure) = &mut *self.0.lock();
        if failure.is_none()
            && let Break(failed) = items.try_for_each(|item| write(item).branch())
        {
            *failure = Some(failed);
        }
        stretch.has_failed = failure.is_some();
    }
}

impl<T: Send, F: FnMut(T) -> R + Send, R: Try<Output = ()> + Send> Sink<T> for Writer<F, R> {
    type Acc = Stretch<T>;
    const IN_ORDER: bool = true;

    fn run_pipeline<S: Source, K: Sink<S::Item>>(
        source: S,
        front: &K,
        acc: &mut K::Acc,
        at: Place<'_>,
    ) {
        super::of_source(source, front, acc, at);
    }

    #[inline]
    fn feed(&self, stretch: &mut Stretch<T>, mut items: impl Iterator<Item = T>, at: Place<'_>) {
        let ticket = at.ticket();
        while !stretch.is_first {
            if stretch.kept.len() >= MOST_KEPT && !ticket.is_none_or(wait_until_due) {
                return;
            }
            if ticket.is_some_and(Ticket::is_due) {
                self.catch_up(stretch);
            } else {
                let Some(item) = items.next() else { return };
                stretch.kept.push(item);
            }
        }
        self.write(stretch, items);
    }

    fn catch_up(&self, stretch: &mut Stretch<T>) {
        let kept = mem::take(&mut stretch.kept);
        stretch.is_first = true;
        self.write(stretch, kept.into_iter());
    }

    fn merge(&self, left: &mut Stretch<T>, right: &mut Stretch<T>) {
        match left.is_first {
            true => self.write(left, right.kept.drain(..)),
            false => left.kept.append(&mut right.kept),
        }
    }

    fn stop(&self, stretch: &Stretch<T>) -> Option<Stop> {
        stretch.has_failed.then_some(Stop::All)
    }
}
