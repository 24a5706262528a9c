//! Collecting into `Result` and `Option`.

use std::mem;

use crate::driver::{Attendance, Grouping, Order, Place, Plan, Sink, Stop};
use crate::plumbing::drive_unindexed;
use crate::{FromParallelIterator, IntoParallelIterator, ParallelIterator};

impl<T: Send, E: Send, C: FromParallelIterator<T>> FromParallelIterator<Result<T, E>>
    for Result<C, E>
{
    fn from_par_iter<I: IntoParallelIterator<Item = Result<T, E>>>(stream: I) -> Self {
        let mut error = None;
        let collection = UntilError { base: stream.into_par_iter(), error: &mut error }.collect();
        error.map_or(Ok(collection), Err)
    }
}

impl<T: Send, C: FromParallelIterator<T>> FromParallelIterator<Option<T>> for Option<C> {
    fn from_par_iter<I: IntoParallelIterator<Item = Option<T>>>(stream: I) -> Self {
        stream.into_par_iter().map(|item| item.ok_or(())).collect::<Result<C, ()>>().ok()
    }
}

/// The successes of a stream. An error stops it and is left in `error`.
struct UntilError<'a, I, E> {
    base: I,
    error: &'a mut Option<E>,
}

impl<T: Send, E: Send, I> ParallelIterator for UntilError<'_, I, E>
where
    I: ParallelIterator<Item = Result<T, E>>,
{
    type Item = T;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<T>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let mut own = (mem::take(acc), None);
        self.base.drive_sink(&Successes(sink), &mut own, at);
        (*acc, *self.error) = own;
    }
}

struct Successes<'a, K>(&'a K);

impl<T, E: Send, K: Sink<T>> Sink<Result<T, E>> for Successes<'_, K> {
    type Acc = (K::Acc, Option<E>);
    const ORDER: Order = K::ORDER;
    const SCRATCH: bool = K::SCRATCH;
    const GATED: bool = K::GATED;

    #[inline(always)]
    fn grouping() -> Grouping {
        K::grouping()
    }

    #[inline(always)]
    fn checked<I: Iterator>(items: I, at: Place<'_>) -> impl Iterator<Item = I::Item> {
        at.until_stopped(K::checked(items, at))
    }

    fn attend(&self, attendance: Attendance) {
        self.0.attend(attendance);
    }

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = Result<T, E>>, at: Place<'_>) {
        if let (acc, error @ None) = acc {
            let successes = items.map_while(|item| item.map_err(|e| *error = Some(e)).ok());
            self.0.feed(acc, successes.fuse(), at);
        }
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        // With nested results, an inner failure on the left comes before an outer one on the right.
        if self.stop(left).is_none() {
            self.0.merge(&mut left.0, &mut right.0);
            left.1 = right.1.take();
        }
    }

    fn stop(&self, (acc, error): &Self::Acc) -> Option<Stop> {
        if error.is_some() { Some(Stop::All) } else { self.0.stop(acc) }
    }
}
