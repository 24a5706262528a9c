//! Feeding one sink from two parts of a stream at once.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_forkjoin::{current_parallelism, join_context, note_taken_back};
use ws_sync::clock;

use super::{Place, Sink};

/// How long a thief waits for an offer to be withdrawn.
const THIEF_PATIENCE_NANOS: u64 = 2_000;

/// Runs `near` while `far` is on offer. A thief feeds it to an accumulator of its own with `stolen`,
/// and that is merged into `acc`. An offer that nobody took is handed back untouched, so accumulators
/// are started and merged once per theft. A deterministic stream treats every offer as taken.
///
/// `far` follows `near` in the stream, or precedes it if `backward`. A thief waits a moment to see if
/// `near` sets `withdrawn`, and then leaves it alone.
#[inline]
pub(super) fn offer<T, K: Sink<T>, P: Send>(
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    backward: bool,
    near: impl FnOnce(&mut K::Acc) + Send,
    far: P,
    withdrawn: Option<&AtomicBool>,
    stolen: impl FnOnce(P, &mut K::Acc) + Send,
) -> Option<P> {
    let (mut near, mut far, mut other) = (Some(near), Some((far, stolen)), None);
    let mut run_near = || {
        if let Some(near) = mem::take(&mut near) {
            near(acc);
        }
    };
    let mut take_far = || {
        if let Some((far, stolen)) = mem::take(&mut far) {
            stolen(far, other.insert(fresh::<K::Acc>()).as_mut());
        }
    };
    join_offering(at, &mut run_near, withdrawn, &mut take_far);
    if let Some(other) = &mut other {
        merge(sink, acc, other, backward);
    }
    Some(far?.0)
}

/// All of [`offer`] that need not be compiled again for each stream.
fn join_offering(
    at: Place<'_>,
    near: &mut (dyn FnMut() + Send),
    withdrawn: Option<&AtomicBool>,
    take_far: &mut (dyn FnMut() + Send),
) {
    let far = |is_stolen| {
        let is_taken = at.plan().deterministic || is_stolen && withdrawn.is_none_or(stays_unset);
        is_taken.then(|| at.stop_on_unwind(take_far))
    };
    if join_context(|| at.stop_on_unwind(near), far).1.is_none() {
        note_taken_back();
    }
}

/// Relaxed: the flag only advises the thief, and the join decides who has the items.
#[cold]
fn stays_unset(flag: &AtomicBool) -> bool {
    let until = clock::ticks() + THIEF_PATIENCE_NANOS;
    while !flag.load(Relaxed) {
        if clock::ticks() >= until {
            return true;
        }
        std::hint::spin_loop();
    }
    false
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
    offer((sink, acc, at), false, |acc| near(acc, near_at), far, None, stolen)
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
        mem::swap(acc, other);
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
    } else if let Some(right) =
        offer((sink, acc, at), false, left, right, None, |right, acc| right(acc))
    {
        right(acc);
    }
}
