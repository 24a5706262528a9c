//! Where to cut a source. Nothing here depends on its type, so it is compiled once.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_forkjoin::{current_parallelism, should_split};

use super::{Order, Pace, Place, Plan, pace};

/// Long blocks start at a multiple of this, so that their loops are aligned as a sequential one is.
pub(super) const ALIGNMENT: usize = 64;
/// A search goes on in steps of what lies behind it, divided by twice the threads or by this. Each
/// stolen step is a frame on some stack.
const MOST_SEARCH_STEPS: usize = 32;

/// How to cut a piece next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// Into a share for each of this many threads, so that none has to wait for an item to end. One
    /// thread's is cut in half, which keeps a chain of thefts, and so the stack, logarithmic.
    Shares(usize),
    /// In half if nothing else is on offer, and else after one block.
    OnDemand,
    /// After a step that is short beside what has been searched, so that all threads stay near the
    /// end that matters.
    Step,
}

/// Decides the cuts of one source. Pieces are given by their positions in it.
pub(super) struct Cutter<'a> {
    pub(super) whole: Place<'a>,
    pub(super) threads: usize,
    order: Order,
    /// The block that a search has last found fitting. Relaxed: it is only a hint.
    shortest_step: AtomicUsize,
}

impl<'a> Cutter<'a> {
    #[inline]
    pub(super) fn new(whole: Place<'a>, order: Order) -> Self {
        Cutter { whole, threads: current_parallelism(), order, shortest_step: AtomicUsize::new(0) }
    }

    pub(super) fn new_pace(&self, accumulator_bytes: usize) -> Pace {
        let plan = self.whole.plan();
        let max = pace::max_block(self.whole.positions().len(), self.threads, &plan);
        let min = if plan.deterministic { max } else { plan.min_len };
        Pace::new(min, max).among(self.threads).carrying(accumulator_bytes)
    }

    #[inline]
    pub(super) fn is_one_block(&self, len: usize, block: usize) -> bool {
        len <= block || len / 2 < self.whole.plan().min_len
    }

    pub(super) fn first_cut(&self) -> Cut {
        match self.threads {
            2.. if self.order.is_search() => Cut::Step,
            1 => Cut::OnDemand,
            // The first halving is all that two threads need.
            2 => Cut::Shares(1),
            threads => Cut::Shares(threads),
        }
    }

    /// How much to keep of a piece of more than one block, and how to go on with that and, if it is
    /// stolen, with the rest.
    pub(super) fn cut(&self, piece: Range<usize>, block: usize, cut: Cut) -> (usize, Cut, Cut) {
        let (len, Plan { min_len, deterministic, .. }) = (piece.len(), self.whole.plan());
        let (kept, near, far) = match cut {
            _ if deterministic => (len / 2, Cut::OnDemand, Cut::OnDemand),
            Cut::Step => (self.step(piece.clone(), block), Cut::OnDemand, Cut::Step),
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
            Cut::Shares(_) | Cut::OnDemand => (len / 2, Cut::OnDemand, Cut::Shares(1)),
        };
        let may_align =
            kept >= 2 * ALIGNMENT && !self.order.is_backward() && self.whole.plan().is_free();
        (if may_align { kept - (piece.start + kept) % ALIGNMENT } else { kept }, near, far)
    }

    /// How much of `piece` a search takes on at once.
    pub(super) fn step(&self, piece: Range<usize>, block: usize) -> usize {
        let after = self.whole.positions().len() - piece.end;
        let behind = if self.order.is_backward() { after } else { piece.start };
        let step = behind / (2 * self.threads).min(MOST_SEARCH_STEPS);
        step.max(block).max(self.shortest_step.load(Relaxed)).min(piece.len() / 2)
    }

    /// Spares the thief of the next step from finding this out again.
    pub(super) fn note_fitting_block(&self, block: usize) {
        self.shortest_step.store(block, Relaxed);
    }
}
