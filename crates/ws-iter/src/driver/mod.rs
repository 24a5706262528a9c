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
mod erased;
mod pace;
mod plan;
mod run;
mod short;
mod sink;
mod watch;

use std::marker::PhantomData;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_forkjoin::{cancellation_point, current_parallelism, should_split};

use crate::Source;
use crate::sealed::Key;
use branch::offer;
pub(crate) use branch::{both, in_order};
pub(crate) use erased::in_current_pool;
pub(crate) use pace::{MAX_BLOCK, Pace};
pub(crate) use plan::Plan;
pub(crate) use run::{Place, Run};
pub(crate) use sink::{
    Attendance, Order, Sink, Stop, accumulator_of, attending, deliver, in_front_of,
};
pub(crate) use watch::Watch;

pub(crate) const MISCOUNTED: &str =
    "a stream's source yielded a different number of items than its `len`";

/// A block's items were cheap together with the streams that they led to, so such a stream of this
/// length is not worth splitting. It may not be longer: those streams may all have been empty.
const QUICK_LEN: usize = 32;
/// A search goes on in steps of what lies behind it, divided by twice the threads or by this. Each
/// stolen step is a frame on some stack.
const MOST_SEARCH_STEPS: usize = 32;
/// Long blocks start at a multiple of this, so that their loops are aligned as a sequential one is.
const ALIGNMENT: usize = 64;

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
        0 => cancellation_point(),
        _ if len <= at.quick => run_block(source, sink, acc, at.part(0, len)),
        _ => in_current_pool(|| Driver::new(sink, at.part(0, len)).run(source, acc)),
    }
}

/// The inner loop. Not inlined, so that the driver's frames stay small.
#[inline(never)]
fn run_block<S: Source, K: Sink<S::Item>>(source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
    cancellation_point();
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

/// How to cut a piece next.
#[derive(Clone, Copy)]
enum Cut {
    /// Into a share for each of this many threads, so that none has to wait for an item to end. One
    /// thread's is cut in half, which keeps a chain of thefts, and so the stack, logarithmic.
    Shares(usize),
    /// In half if nothing else is on offer, and else after one block.
    OnDemand,
    /// After a step that is short beside what has been searched, so that all threads stay near the
    /// end that matters.
    Step,
}

struct Driver<'a, S, K> {
    sink: &'a K,
    whole: Place<'a>,
    threads: usize,
    /// The block that a search has last found fitting. Relaxed: it is only a hint.
    shortest_step: AtomicUsize,
    source: PhantomData<fn(S)>,
}

impl<'a, S: Source, K: Sink<S::Item>> Driver<'a, S, K> {
    const BACKWARD: bool = K::ORDER.is_backward();
    const SCRATCH: bool = K::SCRATCH || S::EFFECTS.has_scratch();

    fn new(sink: &'a K, whole: Place<'a>) -> Self {
        let threads = current_parallelism();
        let shortest_step = AtomicUsize::new(0);
        Driver { sink, whole, threads, shortest_step, source: PhantomData }
    }

    fn run(&self, source: S, acc: &mut K::Acc) {
        let piece = Piece { source, start: 0, len: self.whole.positions().len() };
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
            self.begin(piece, acc, self.first_cut());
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

    fn first_cut(&self) -> Cut {
        match self.threads {
            2.. if K::ORDER.is_search() => Cut::Step,
            1 => Cut::OnDemand,
            // The first halving is all that two threads need.
            2 => Cut::Shares(1),
            threads => Cut::Shares(threads),
        }
    }

    /// Starts a thread on a piece whose cost it does not know.
    fn begin(&self, piece: Piece<S>, acc: &mut K::Acc, cut: Cut) {
        self.work(piece, acc, &mut self.new_pace(), cut);
    }

    fn new_pace(&self) -> Pace {
        let plan = self.whole.plan();
        let max = pace::max_block(self.whole.positions().len(), self.threads, &plan);
        Pace::new(if plan.deterministic { max } else { plan.min_len }, max)
            .among(self.threads)
            .carrying(size_of::<K::Acc>())
    }

    fn work(&self, mut piece: Piece<S>, acc: &mut K::Acc, pace: &mut Pace, mut cut: Cut) {
        while !self.place(&piece).is_skipped() {
            let block = pace.block();
            if self.is_one_block(piece.len, block) {
                return self.paced(piece, acc, pace);
            }
            let (len, kept, offered) = self.cut(&piece, block, cut);
            let len = self.aligned(&piece, len);
            let is_step = K::ORDER.is_search() && matches!(offered, Cut::Step);
            let far = Self::keep(&mut piece, len);
            let near = |acc: &mut K::Acc| {
                if len > block {
                    self.work(piece, acc, pace, kept);
                } else {
                    self.paced(piece, acc, pace);
                }
                if is_step {
                    self.shortest_step.store(pace.block(), Relaxed);
                }
            };
            let stolen = |far, acc: &mut K::Acc| self.begin(far, acc, offered);
            match offer((self.sink, acc, self.whole), Self::BACKWARD, near, far, stolen) {
                Some(far) => piece = far,
                None => return,
            }
            cut = if is_step { Cut::Step } else { Cut::OnDemand };
        }
    }

    /// How much to keep of a piece of more than one block, and how to go on with that and, if it is
    /// stolen, with the rest.
    #[inline]
    fn cut(&self, piece: &Piece<S>, block: usize, cut: Cut) -> (usize, Cut, Cut) {
        let (len, Plan { min_len, deterministic, .. }) = (piece.len, self.whole.plan());
        match cut {
            _ if deterministic => (len / 2, Cut::OnDemand, Cut::OnDemand),
            Cut::Step if K::ORDER.is_search() => (self.step(piece, block), Cut::OnDemand, cut),
            Cut::Shares(threads @ 2..) => {
                let kept = threads / 2;
                // Uneven cuts would make it harder to keep blocks between both limits.
                let is_even = threads % 2 == 0 || min_len > 1;
                let uneven = || (len / threads * kept + len % threads / 2).max(1);
                let at = if is_even { len / 2 } else { uneven() };
                (at, Cut::Shares(kept), Cut::Shares(threads - kept))
            }
            Cut::OnDemand if !should_split() => {
                (block.min(len - min_len), Cut::OnDemand, Cut::Shares(1))
            }
            _ => (len / 2, Cut::OnDemand, Cut::Shares(1)),
        }
    }

    /// `len`, or a little less if that makes the cut an aligned one.
    #[inline]
    fn aligned(&self, piece: &Piece<S>, len: usize) -> usize {
        let may_move = !Self::BACKWARD && len >= 2 * ALIGNMENT && self.whole.plan().is_free();
        if may_move { len - (piece.start + len) % ALIGNMENT } else { len }
    }

    /// How much of `piece` a search takes on at once.
    fn step(&self, piece: &Piece<S>, block: usize) -> usize {
        let after = self.whole.positions().len() - piece.start - piece.len;
        let behind = if Self::BACKWARD { after } else { piece.start };
        let step = behind / (2 * self.threads).min(MOST_SEARCH_STEPS);
        step.max(block).max(self.shortest_step.load(Relaxed)).min(piece.len / 2)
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
    fn is_one_block(&self, len: usize, block: usize) -> bool {
        len <= block || len / 2 < self.whole.plan().min_len
    }

    #[inline]
    fn place(&self, piece: &Piece<S>) -> Place<'a> {
        self.whole.part(piece.start, piece.len)
    }

    fn paced(&self, piece: Piece<S>, acc: &mut K::Acc, pace: &mut Pace) {
        let (len, plan) = (piece.len, self.whole.plan());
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
