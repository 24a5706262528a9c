//! Where to cut a piece whose cost is not known.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_forkjoin::{current_parallelism, should_split};

use super::branch::Terms;
use super::forecast::in_block;
use super::layout::LONGEST_LEAF;
use super::part::Work;
use super::{Layout, Pace, Place, Profile, pace};

/// A cut between threads moves by no more than this part of a share, to be aligned.
const SLACK: usize = 64;
/// A search goes on in steps of what lies behind it, divided by twice the threads or by this. Each
/// stolen step is a frame on some stack.
const MOST_SEARCH_STEPS: usize = 32;
/// Where a cut may copy the whole piece, blocks are cut only from a piece of so few.
const BLOCKS_PER_SLOW_PIECE: usize = 8;
/// A crew cannot halve its pieces first, so each of its threads makes about so many such cuts.
const SLOW_CUTS_PER_THREAD: usize = 32;

/// How to cut a piece next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// In half, which keeps a chain of thefts, and so the stack, logarithmic.
    Half,
    /// In half if nothing else is on offer, and else after one block.
    OnDemand,
    /// After a step that is short beside what has been searched, so that all threads stay near the
    /// end that matters.
    Step,
}

/// Decides the cuts of one source. Pieces are given by their grains.
pub(super) struct Cutter<'a> {
    pub(super) whole: Place<'a>,
    pub(super) layout: Layout,
    pub(super) threads: usize,
    pub(super) profile: Profile,
    /// The block that a search has last found fitting. Relaxed: it is only a hint.
    shortest_step: AtomicUsize,
}

impl<'a> Cutter<'a> {
    #[inline]
    pub(super) fn new(whole: Place<'a>, layout: Layout, profile: Profile) -> Self {
        let (whole, threads) = (whole.among_leaves(layout.leaves()), current_parallelism());
        Cutter { whole, layout, threads, profile, shortest_step: AtomicUsize::new(0) }
    }

    #[inline]
    pub(super) fn place(&self, grains: Range<usize>) -> Place<'a> {
        self.whole.part(self.layout.positions(grains))
    }

    /// Starts a thread on a piece.
    pub(super) fn begin(&self, work: &mut dyn Work, cut: Cut) {
        self.run_blocks(work, &mut self.new_pace(), cut);
    }

    fn run_blocks(&self, work: &mut dyn Work, pace: &mut Pace, mut cut: Cut) {
        while let piece = work.grains()
            && !piece.is_empty()
            && !self.place(piece.clone()).is_skipped()
        {
            if piece.len() <= pace.block() {
                in_block(piece.len() > 1, |quick| work.feed(piece.len(), quick));
                return pace.record(piece.len());
            }
            let (kept, offered) = self.cut(piece, pace.block(), cut);
            let near = &mut |work: &mut dyn Work| {
                self.run_blocks(work, pace, Cut::OnDemand);
                if offered == Cut::Step {
                    // This spares the thief of the next step from finding the block again.
                    self.shortest_step.store(pace.block(), Relaxed);
                }
            };
            work.offer(kept, Terms::Plain, near, &mut |far| self.begin(far, offered));
            cut = if offered == Cut::Step { Cut::Step } else { Cut::OnDemand };
        }
    }

    pub(super) fn new_pace(&self) -> Pace {
        let max = pace::max_block(self.whole.positions().len(), self.threads) / self.layout.grain;
        let max = max.clamp(1, self.layout.max_block);
        let min = match self.profile.has_slow_cuts && self.profile.has_scratch {
            true => self.layout.grains / (SLOW_CUTS_PER_THREAD * self.threads),
            false => 1,
        };
        Pace::new(min.clamp(1, max), max)
            .among(self.threads)
            .carrying(self.profile.accumulator_bytes)
    }

    /// How much to keep of a piece of more than one block, and how a thief is to go on with the rest.
    fn cut(&self, piece: Range<usize>, block: usize, cut: Cut) -> (usize, Cut) {
        let is_too_long = self.profile.has_slow_cuts && piece.len() / BLOCKS_PER_SLOW_PIECE > block;
        match cut {
            Cut::Step => (self.aligned(piece.start, self.step(piece, block), 2), Cut::Step),
            Cut::OnDemand if !is_too_long && !should_split() => {
                (self.aligned(piece.start, block, 2), Cut::Half)
            }
            Cut::Half | Cut::OnDemand => (self.share(piece.clone(), piece.len() / 2), Cut::Half),
        }
    }

    /// About `len` grains of a piece, but neither none nor all.
    #[inline]
    pub(super) fn share(&self, piece: Range<usize>, len: usize) -> usize {
        self.aligned(piece.start, len.clamp(1, piece.len() - 1), SLACK)
    }

    /// Shortens `len` by at most a `slack`th, to end at a round position. The next loop is then aligned as
    /// a sequential one is, and is likely to start a leaf.
    #[inline]
    fn aligned(&self, start: usize, len: usize, slack: usize) -> usize {
        let round = 1 << (len / slack).clamp(1, LONGEST_LEAF).ilog2();
        // Limits and grains set the ends of the blocks themselves.
        let is_needless = self.profile.order.is_backward() || self.layout.max_block < usize::MAX;
        if is_needless { len } else { len - ((start + len) & (round - 1)) }
    }

    /// How much of `piece` a search takes on at once.
    pub(super) fn step(&self, piece: Range<usize>, block: usize) -> usize {
        let after = self.layout.grains - piece.end;
        let behind = if self.profile.order.is_backward() { after } else { piece.start };
        let step = behind / (2 * self.threads).min(MOST_SEARCH_STEPS);
        step.max(block).max(self.shortest_step.load(Relaxed)).min(piece.len() / 2)
    }
}
