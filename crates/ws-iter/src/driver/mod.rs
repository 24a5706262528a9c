//! The one splitting loop that every source runs on.
//!
//! A thread works through its piece of the source a block at a time, from the front, or from the back
//! in a search for the last match. A thief can take only what `join` has offered, and any item may
//! turn out to be slow, so every block runs as the first closure of a join whose second is the whole
//! rest of the piece. Only at the start, or when it has nothing else on offer, does a thread cut its
//! piece in two instead.

mod account;
mod branch;
mod crew;
mod cut;
mod erased;
mod pace;
mod plan;
mod run;
mod short;
mod sink;
mod watch;

use std::marker::PhantomData;
use std::mem;
use std::ops::Range;

use crate::Source;
use crate::sealed::Key;
use branch::offer;
pub(crate) use branch::{both, in_order};
use cut::{Cut, Cutter};
pub(crate) use erased::in_current_pool;
pub(crate) use pace::{MAX_BLOCK, Pace};
pub(crate) use plan::Plan;
pub(crate) use run::{Place, Run};
pub(crate) use sink::{
    Attendance, Order, Sink, Stop, accumulator_of, attending, checked_as, deliver, in_front_of,
};
pub(crate) use watch::Watch;

pub(crate) const MISCOUNTED: &str =
    "a stream's source yielded a different number of items than its `len`";

/// A block's items were cheap together with the streams that they led to, so such a stream of this
/// length is not worth splitting. It may not be longer: those streams may all have been empty.
const QUICK_LEN: usize = 32;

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
    let len = source.len();
    assert!(len <= at.positions().len(), "{MISCOUNTED}");
    match len {
        0 => {}
        _ if len <= at.quick => run_block(source, sink, acc, at.part(0, len)),
        _ => in_current_pool(|| Driver::new(sink, at.part(0, len)).run(source, acc)),
    }
}

/// The inner loop. Not inlined, so that the driver's frames stay small.
#[inline(never)]
fn run_block<S: Source, K: Sink<S::Item>>(source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
    deliver(sink, acc, source.into_items(), at);
}

/// As [`run_block`], for the items that precede those of `acc`.
#[inline(never)]
fn run_earlier_block<S, K>(source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    S: Source,
    K: Sink<S::Item>,
{
    let mut earlier = K::Acc::default();
    run_block(source, sink, &mut earlier, at);
    branch::merge(sink, acc, &mut earlier, true);
}

/// A part of the source, and where it lies in the whole.
struct Piece<S> {
    source: S,
    start: usize,
    len: usize,
}

impl<S> Piece<S> {
    fn positions(&self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

struct Driver<'a, S, K> {
    sink: &'a K,
    cutter: Cutter<'a>,
    source: PhantomData<fn(S)>,
}

impl<'a, S: Source, K: Sink<S::Item>> Driver<'a, S, K> {
    const BACKWARD: bool = K::ORDER.is_backward();
    const SCRATCH: bool = K::SCRATCH || S::EFFECTS.has_scratch();

    fn new(sink: &'a K, whole: Place<'a>) -> Self {
        Driver { sink, cutter: Cutter::new(whole, K::ORDER), source: PhantomData }
    }

    fn run(&self, source: S, acc: &mut K::Acc) {
        let piece = Piece { source, start: 0, len: self.cutter.whole.positions().len() };
        if const { Self::BACKWARD } {
            let mut found = branch::fresh();
            self.alone_or_shared(piece, &mut found);
            branch::merge(self.sink, acc, &mut found, false);
        } else {
            self.alone_or_shared(piece, acc);
        }
    }

    /// Runs `piece`, which no other thread has a part of yet, on as many as will come.
    fn share(&self, piece: Piece<S>, acc: &mut K::Acc) {
        if const { Self::SCRATCH } {
            crew::run(self, piece, acc);
        } else {
            self.begin(piece, acc, self.cutter.first_cut());
        }
    }

    /// Runs `work` on `piece` with the calling thread's scratch state, if there is any, kept meanwhile.
    #[inline]
    fn attend(&self, mut piece: Piece<S>, work: impl FnOnce(Piece<S>)) {
        if const { !Self::SCRATCH } {
            return work(piece);
        }
        let no_items = piece.source.split_off(piece.len);
        let attend = |attendance| {
            no_items.attend(attendance, Key);
            self.sink.attend(attendance);
        };
        attending(attend, || work(piece));
    }

    /// Starts a thread on a piece whose cost it does not know.
    fn begin(&self, piece: Piece<S>, acc: &mut K::Acc, cut: Cut) {
        self.work(piece, acc, &mut self.new_pace(), cut);
    }

    fn new_pace(&self) -> Pace {
        self.cutter.new_pace(size_of::<K::Acc>())
    }

    fn work(&self, mut piece: Piece<S>, acc: &mut K::Acc, pace: &mut Pace, mut cut: Cut) {
        while !self.place(&piece).is_skipped() {
            let block = pace.block();
            if self.cutter.is_one_block(piece.len, block) {
                return self.paced(piece, acc, pace);
            }
            let (len, kept, offered) = self.cutter.cut(piece.positions(), block, cut);
            let is_step = offered == Cut::Step;
            let far = Self::keep(&mut piece, len);
            let near = |acc: &mut K::Acc| {
                if len > block {
                    self.work(piece, acc, pace, kept);
                } else {
                    self.paced(piece, acc, pace);
                }
                if is_step {
                    self.cutter.note_fitting_block(pace.block());
                }
            };
            let stolen = |far, acc: &mut K::Acc| self.begin(far, acc, offered);
            match offer(
                (self.sink, acc, self.cutter.whole),
                Self::BACKWARD,
                near,
                far,
                None,
                stolen,
            ) {
                Some(far) => piece = far,
                None => return,
            }
            cut = if is_step { Cut::Step } else { Cut::OnDemand };
        }
    }

    /// Keeps the `len` items of `piece` that are to run first, and returns the others.
    #[inline]
    fn keep(piece: &mut Piece<S>, len: usize) -> Piece<S> {
        let at = if Self::BACKWARD { piece.len - len } else { len };
        let source = piece.source.split_off(at);
        let back = Piece { source, start: piece.start + at, len: piece.len - at };
        piece.len = at;
        if Self::BACKWARD { mem::replace(piece, back) } else { back }
    }

    #[inline]
    fn place(&self, piece: &Piece<S>) -> Place<'a> {
        self.cutter.whole.part(piece.start, piece.len)
    }

    fn paced(&self, piece: Piece<S>, acc: &mut K::Acc, pace: &mut Pace) {
        let (len, plan) = (piece.len, self.cutter.whole.plan());
        let was_timed = len > 1 && plan.min_len == 1 && !plan.deterministic;
        self.feed(piece, acc, if was_timed { QUICK_LEN } else { 0 });
        pace.record(len);
    }

    #[inline]
    fn feed(&self, piece: Piece<S>, acc: &mut K::Acc, quick: usize) {
        let at = self.place(&piece).with_quick(quick);
        if const { Self::BACKWARD } {
            run_earlier_block(piece.source, self.sink, acc, at);
        } else {
            run_block(piece.source, self.sink, acc, at);
        }
    }
}
