//! The one splitting loop that every source runs on.
//!
//! A thread works through its piece of the source a block at a time, from the front, or from the back
//! in a search for the last match. A thief can take only what `join` has offered, and any item may
//! turn out to be slow, so every block runs as the first closure of a join whose second is the whole
//! rest of the piece. Only at the start, or when it has nothing else on offer, does a thread cut its
//! piece in two instead.

mod branch;
mod crew;
mod cut;
mod erased;
mod forecast;
mod layout;
mod pace;
mod part;
mod plan;
mod run;
mod shares;
mod sink;
mod stretch;
mod watch;

use std::marker::PhantomData;
use std::mem;

use ws_forkjoin::in_pool;

use crate::Source;
use crate::sealed::Key;
use crate::source::SourceCallback;
pub(crate) use branch::{both, in_order};
use cut::Cutter;
pub(crate) use erased::{in_current_pool, join};
use forecast::Forecast;
use layout::Layout;
pub(crate) use layout::{Grouping, Start};
pub(crate) use pace::{MAX_BLOCK, Pace};
use part::{Driver, Part, Piece};
pub(crate) use plan::{Limits, Plan};
pub(crate) use run::{Place, Run};
pub(crate) use sink::{
    Attendance, Attending, Order, Sink, Stop, accumulator_of, attending, checked_as, deliver,
    in_front_of, in_order_as,
};
use stretch::{Stretch, Tree};
pub(crate) use watch::Watch;

pub(crate) const MISCOUNTED: &str =
    "a stream's source yielded a different number of items than its `len`";

/// Adds the items of `source` to `acc`, in parallel.
///
/// The places given to `sink` are disjoint parts of `at`, whatever the source does: they come from
/// the driver's own arithmetic.
#[inline]
pub(crate) fn drive<S, K>(source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    S: Source,
    K: Sink<S::Item>,
{
    // A fold keeps little in any case, and wants long stretches.
    if const { K::IN_ORDER } && K::grouping() == Grouping::Any {
        K::run_pipeline(source, sink, acc, at);
    } else {
        drive_in_parts(source, sink, acc, at);
    }
}

#[inline]
fn drive_in_parts<S: Source, K: Sink<S::Item>>(
    source: S,
    sink: &K,
    acc: &mut K::Acc,
    at: Place<'_>,
) {
    let (len, limits) = (source.len(), source.limits(Key));
    assert!(len <= at.positions().len(), "{MISCOUNTED}");
    if len == 0 {
        return;
    }
    let (at, layout) = (at.part(0..len), Layout::new(len, limits, K::grouping(), at));
    let profile = Profile::of::<S, K>();
    if limits == Limits::NONE
        && layout.leaves() == 1
        && (len <= at.quick || len == 1 && in_pool() || Forecast::runs_inline(profile.code, len))
    {
        return run_block(source, sink, acc, at);
    }
    let cutter = Cutter::new(at, layout, profile);
    let driver = &Driver { sink, cutter, source: PhantomData };
    // A fold under `with_max_len` must not go on with the items of an earlier source.
    let starts_afresh = K::ORDER.is_backward() || limits.max < usize::MAX;
    branch::with_fresh(|stretch: &mut Stretch<K::Acc>| {
        if !starts_afresh {
            mem::swap(acc, &mut stretch.last);
        }
        let piece = Some(Piece { source, start: 0, len: layout.grains });
        driver.cutter.run(&mut Part { driver, piece, stretch });
        if starts_afresh {
            branch::merge(sink, acc, &mut stretch.last);
        } else {
            mem::swap(acc, &mut stretch.last);
        }
    });
}

/// [`drive`], as a callback.
pub(crate) struct Driving<'a, K, A>(pub(crate) &'a K, pub(crate) &'a mut A, pub(crate) Place<'a>);

impl<T, K: Sink<T, Acc = A>, A> SourceCallback<T> for Driving<'_, K, A> {
    type Output = ();

    #[inline]
    fn call<S: Source<Item = T>>(self, source: S) {
        drive(source, self.0, self.1, self.2);
    }
}

/// What the untyped part of the driver must know of a stream's types.
#[derive(Clone, Copy)]
struct Profile {
    order: Order,
    has_scratch: bool,
    has_slow_cuts: bool,
    accumulator_bytes: usize,
    /// The address of the inner loop, by which a loop is known.
    code: usize,
}

impl Profile {
    #[inline]
    fn of<S: Source, K: Sink<S::Item>>() -> Self {
        Profile {
            order: K::ORDER,
            has_scratch: Driver::<S, K>::SCRATCH,
            has_slow_cuts: S::EFFECTS.has_slow_cuts(),
            accumulator_bytes: size_of::<K::Acc>(),
            code: run_block::<S, K> as *const () as usize,
        }
    }
}

/// The inner loop. Not inlined, so that the driver's frames stay small.
#[inline(never)]
fn run_block<S: Source, K: Sink<S::Item>>(source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
    deliver(sink, acc, source.into_items(), at);
}
