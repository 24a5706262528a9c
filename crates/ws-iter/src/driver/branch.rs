//! Feeding one sink from two parts of a stream at once.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_forkjoin::{current_parallelism, join_context, join_share, note_taken_back};
use ws_sync::clock;

use super::{Place, Sink};

/// How long a thief waits for an offer to be withdrawn.
const THIEF_PATIENCE_NANOS: u64 = 2_000;
/// A larger accumulator is boxed, so that a recursion needs little stack.
const LARGEST_ON_STACK: usize = 160;

/// The terms of an [`offer`].
#[derive(Clone, Copy)]
pub(super) enum Terms<'a> {
    Plain,
    /// It counts as taken even if nobody comes, so that the accumulators do not depend on timing.
    Final,
    /// A thief waits a moment to see if this is set, and then leaves the offer alone.
    Unless(&'a AtomicBool),
    /// It is the share with this number, which goes to the thread that had that share last.
    Share(usize),
}

/// Runs `near` while `far` is on offer. A thief feeds it to an accumulator of its own with `stolen`,
/// and that is merged into `acc`. An offer that nobody took is handed back untouched, so accumulators
/// are started and merged once per theft.
#[inline]
pub(super) fn offer<A: Default + Send, P: Send>(
    (acc, merge, at): (&mut A, impl FnOnce(&mut A, &mut A), &Place<'_>),
    terms: Terms<'_>,
    near: impl FnOnce(&mut A) + Send,
    far: P,
    stolen: impl FnOnce(P, &mut A) + Send,
) -> Option<P> {
    let (mut near, mut far) = (Some(near), Some((far, stolen)));
    let mut run_near = || {
        if let Some(near) = mem::take(&mut near) {
            near(acc);
        }
    };
    if const { size_of::<A>() <= LARGEST_ON_STACK } {
        let mut other = None;
        join_offering(at, terms, &mut run_near, &mut || {
            if let Some((far, stolen)) = mem::take(&mut far) {
                // On the thief's own stack, where the owner's writes do not disturb it.
                let mut own = A::default();
                stolen(far, &mut own);
                other = Some(own);
            }
        });
        if let Some(other) = &mut other {
            merge(acc, other);
        }
    } else {
        let mut other = None;
        join_offering(at, terms, &mut run_near, &mut || {
            if let Some((far, stolen)) = mem::take(&mut far) {
                stolen(far, other.insert(fresh::<A>()).as_mut());
            }
        });
        if let Some(other) = &mut other {
            merge(acc, other);
        }
    }
    Some(far?.0)
}

/// All of [`offer`] that need not be compiled again for each stream.
fn join_offering(
    at: &Place<'_>,
    terms: Terms<'_>,
    near: &mut (dyn FnMut() + Send),
    take_far: &mut (dyn FnMut() + Send),
) {
    let near = || at.stop_on_unwind(near);
    let far = move |is_stolen| {
        let is_taken = match terms {
            Terms::Plain | Terms::Share(_) => is_stolen,
            Terms::Final => true,
            Terms::Unless(withdrawn) => is_stolen && stays_unset(withdrawn),
        };
        is_taken.then(|| at.stop_on_unwind(take_far))
    };
    let ((), taken) = match terms {
        Terms::Share(share) => join_share(share, near, far),
        _ => join_context(near, far),
    };
    if taken.is_none() {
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

/// [`offer`], for parts that have no positions: each gets a place that tells which comes first. If
/// the grouping `is_fixed`, `far` is never handed back.
pub(crate) fn in_order<T, K: Sink<T>, P: Send>(
    (sink, acc, at): (&K, &mut K::Acc, Place<'_>),
    is_fixed: bool,
    near: impl FnOnce(&mut K::Acc, Place<'_>) + Send,
    far: P,
    stolen: impl FnOnce(P, &mut K::Acc, Place<'_>) + Send,
) -> Option<P> {
    let pair = at.nested(at.plan());
    let [near_at, far_at] = pair.whole().split_at(1);
    let stolen = |far, acc: &mut K::Acc| stolen(far, acc, far_at.last());
    let terms = if is_fixed { Terms::Final } else { Terms::Plain };
    let to = (acc, |left: &mut _, right: &mut _| merge(sink, left, right), &at);
    offer(to, terms, |acc| near(acc, near_at), far, stolen)
}

/// Not inlined, so that no frame of a recursion has room for a large accumulator.
#[inline(never)]
pub(super) fn fresh<A: Default>() -> Box<A> {
    Box::default()
}

/// Lends `code` a new accumulator.
#[inline]
pub(super) fn with_fresh<A: Default>(code: impl FnOnce(&mut A)) {
    if const { size_of::<A>() <= LARGEST_ON_STACK } {
        code(&mut A::default());
    } else {
        code(&mut fresh::<A>());
    }
}

/// Not inlined, so that no frame of a recursion has room for either accumulator.
#[inline(never)]
pub(super) fn merge<T, K: Sink<T>>(sink: &K, left: &mut K::Acc, right: &mut K::Acc) {
    sink.merge(left, right);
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
        return with_fresh(|later| {
            right(later);
            left(acc);
            merge(sink, acc, later);
        });
    }
    let is_fixed = K::grouping().is_fixed(at);
    let is_quick = !is_fixed && total.is_some_and(|total| total <= at.quick);
    // A search puts every thread on the left, if that has an item for each.
    let fills_pool = || is_fixed || lens[0].is_none_or(|len| len >= current_parallelism());
    if K::IN_ORDER || is_quick || K::ORDER.is_search() && fills_pool() {
        left(acc);
        return right(acc);
    }
    let terms = if is_fixed { Terms::Final } else { Terms::Plain };
    let to = (&mut *acc, |left: &mut _, right: &mut _| merge(sink, left, right), &at);
    if let Some(right) = offer(to, terms, left, right, |right, acc| right(acc)) {
        right(acc);
    }
}
