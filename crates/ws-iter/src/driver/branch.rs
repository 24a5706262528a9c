//! Feeding one sink from two parts of a stream at once.

use ws_forkjoin::{current_parallelism, note_taken_back};

use super::erased::join;
use super::{Place, Sink};

/// Runs `near` while `far` is on offer. A thief feeds it to an accumulator of its own with `stolen`,
/// and that is merged into `acc`. An offer that nobody took is handed back untouched, so accumulators
/// are started and merged once per theft. A deterministic stream treats every offer as taken.
///
/// `far` follows `near` in the stream, or precedes it if `backward`.
#[inline]
pub(super) fn offer<T, K: Sink<T>, P: Send>(
    to: (&K, &mut K::Acc, Place<'_>),
    backward: bool,
    near: impl FnOnce(&mut K::Acc) + Send,
    far: P,
    stolen: impl FnOnce(P, &mut K::Acc) + Send,
) -> Option<P> {
    offer_if(to, backward, near, far, || true, stolen)
}

/// As [`offer`], but a thief leaves `far` alone unless it `is_wanted`.
#[inline]
pub(super) fn offer_if<T, K: Sink<T>, P: Send>(
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    backward: bool,
    near: impl FnOnce(&mut K::Acc) + Send,
    far: P,
    is_wanted: impl FnOnce() -> bool + Send,
    stolen: impl FnOnce(P, &mut K::Acc) + Send,
) -> Option<P> {
    let mut far = Some(far);
    let take = |is_stolen| {
        let far = far.take_if(|_| is_stolen && is_wanted() || at.plan().deterministic)?;
        let mut other = fresh();
        at.stop_on_unwind(|| stolen(far, &mut other));
        Some(other)
    };
    match join(|| at.stop_on_unwind(|| near(acc)), take) {
        Some(mut other) => merge(sink, acc, &mut other, backward),
        None => note_taken_back(),
    }
    far
}

/// [`offer`], for parts that have no positions: each gets a place that tells which comes first.
pub(crate) fn in_order<T, K: Sink<T>, P: Send>(
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    near: impl FnOnce(&mut K::Acc, Place<'_>) + Send,
    far: P,
    stolen: impl FnOnce(P, &mut K::Acc, Place<'_>) + Send,
) -> Option<P> {
    let pair = at.nested(at.plan());
    let [near_at, far_at] = pair.whole().split_at(1);
    let stolen = |far, acc: &mut K::Acc| stolen(far, acc, far_at.last());
    offer((sink, acc, at), false, |acc| near(acc, near_at), far, stolen)
}

/// Not inlined, so that no frame of a recursion has room for a large accumulator.
#[inline(never)]
pub(super) fn fresh<A: Default>() -> Box<A> {
    Box::default()
}

/// Moves `other` into `acc`. Not inlined, so that no frame of a recursion has room for either.
#[inline(never)]
pub(super) fn merge<T, K: Sink<T>>(
    sink: &K,
    acc: &mut K::Acc,
    other: &mut K::Acc,
    other_is_earlier: bool,
) {
    if other_is_earlier {
        std::mem::swap(acc, other);
    }
    sink.merge(acc, other);
}

/// Drives two streams into `sink`, as one. `lens` are their lengths, if known.
pub(crate) fn both<T, K: Sink<T>>(
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    lens: [Option<usize>; 2],
    left: impl FnOnce(&mut K::Acc, Place<'_>) + Send,
    right: impl FnOnce(&mut K::Acc, Place<'_>) + Send,
) {
    let total = lens[0].zip(lens[1]).and_then(|(left, right)| left.checked_add(right));
    let pair = at.nested(at.plan());
    let halves = pair.whole().split_at(1).map(|half| half.nested(at.plan()));
    let [left_at, right_at] = match lens[0] {
        Some(len) if total.is_some() => at.split_at(len),
        _ => halves.each_ref().map(|half| half.whole().with_quick(at.quick)),
    };
    let left = |acc: &mut K::Acc| _ = (!left_at.is_skipped()).then(|| left(acc, left_at));
    let right = |acc: &mut K::Acc| _ = (!right_at.is_skipped()).then(|| right(acc, right_at));

    if const { K::ORDER.is_backward() } {
        let mut later = fresh();
        right(&mut later);
        left(acc);
        return merge(sink, acc, &mut later, false);
    }
    // A search puts every thread on the left, if that has an item for each.
    let fills_pool =
        || at.plan().deterministic || lens[0].is_none_or(|len| len >= current_parallelism());
    if total.is_some_and(|total| total <= at.quick) || K::ORDER.is_search() && fills_pool() {
        left(acc);
        right(acc);
    } else if let Some(right) = offer((sink, acc, at), false, left, right, |right, acc| right(acc))
    {
        right(acc);
    }
}
