//! The parts of a value that only a closure knows how to cut.

use std::{fmt, iter};

use ws_forkjoin::current_parallelism;

use super::tree::{DEEPEST_OFFER, DETERMINISTIC_DEPTH};
use crate::driver::{Place, Sink, deliver, in_current_pool, in_order};
use crate::plumbing::drive_unindexed;
use crate::{ParallelIterator, pipeline};

/// How often a thread's share is halved, and each stolen part.
const SPLITS_PER_THREAD: usize = 2;

/// Streams the parts into which `splitter` cuts `data`, a few for each thread that has time for them.
///
/// `splitter` returns the first part, and the second unless the value cannot be cut.
///
/// ```
/// # mod ws_pool { pub use ws_iter::{self as iter, prelude}; }
/// use ws_pool::{iter::split, prelude::*};
///
/// let parts = split(0..1000_u32, |range| match range.start.midpoint(range.end) {
///     middle if middle > range.start => (range.start..middle, Some(middle..range.end)),
///     _ => (range, None),
/// });
/// assert_eq!(parts.map(|range| range.sum::<u32>()).sum::<u32>(), 499_500);
/// ```
pub fn split<D, S>(data: D, splitter: S) -> Split<D, S>
where
    D: Send,
    S: Fn(D) -> (D, Option<D>) + Sync,
{
    Split { data, splitter }
}

/// The stream of [`split`].
#[derive(Clone)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Split<D, S> {
    data: D,
    splitter: S,
}

impl<D: fmt::Debug, S> fmt::Debug for Split<D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("data", &self.data).finish_non_exhaustive()
    }
}

impl<D: Send, S: Fn(D) -> (D, Option<D>) + Send + Sync> ParallelIterator for Split<D, S> {
    type Item = D;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<D>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let Split { data, splitter } = self;
        if const { K::IN_ORDER } {
            return pipeline::of_iterator(in_sequence(data, splitter), sink, acc, at);
        }
        in_current_pool(|| {
            let until = match current_parallelism() {
                _ if at.plan().deterministic => DETERMINISTIC_DEPTH,
                1 => 1,
                threads => threads.ilog2() as usize + SPLITS_PER_THREAD,
            };
            divide(data, &splitter, (sink, acc, at.with_quick(0)), 0..until);
        });
    }
}

/// The parts one after another.
fn in_sequence<D>(data: D, splitter: impl Fn(D) -> (D, Option<D>)) -> impl Iterator<Item = D> {
    let mut later = vec![(data, 0)];
    iter::from_fn(move || {
        let (mut data, depth) = later.pop()?;
        for depth in depth + 1..=DETERMINISTIC_DEPTH {
            let far;
            (data, far) = splitter(data);
            let Some(far) = far else { break };
            later.push((far, depth));
        }
        Some(data)
    })
}

/// Cuts `data` once for each of the `depths`.
fn divide<D: Send, K: Sink<D>>(
    mut data: D,
    splitter: &(impl Fn(D) -> (D, Option<D>) + Sync),
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    depths: std::ops::Range<usize>,
) {
    for depth in depths.start + 1..=depths.end {
        if at.is_skipped() {
            return;
        }
        let (near, far) = splitter(data);
        let Some(far) = far else {
            data = near;
            break;
        };
        // A theft shows that threads are short of work.
        let deeper = if at.plan().deterministic { 0 } else { depth + SPLITS_PER_THREAD };
        let if_stolen = depth..depths.end.max(deeper.min(DEEPEST_OFFER));
        let rest = in_order(
            (sink, acc, at),
            at.plan().deterministic,
            |acc, at| divide(near, splitter, (sink, acc, at), depth..depths.end),
            far,
            |far, acc, at| divide(far, splitter, (sink, acc, at), if_stolen),
        );
        let Some(rest) = rest.filter(|_| sink.stop(acc).is_none()) else { return };
        data = rest;
    }
    if !at.is_skipped() {
        deliver(sink, acc, iter::once(data), at);
    }
}
