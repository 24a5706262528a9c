//! Drives a split deque as `join` does, against thieves, and accounts for every item.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use ws_deque::{InspectingStealer, NestedOwner, OfferingOwner, SplitOwner, SplitStealer, Steal};
use ws_sync::barrier::Redeemed;

/// The items that one thread came by, in constant space. Items are numbered from 1.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    count: u64,
    /// Of a hash, so that a lost item and a repeated one do not cancel out.
    sum: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, item: u64) {
        let mixed = item.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.count += 1;
        self.sum = self.sum.wrapping_add(mixed ^ (mixed >> 29));
    }

    fn merge(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum.wrapping_add(other.sum) }
    }
}

/// What the thieves have done so far.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) steals: AtomicU64,
    pub(crate) barriers: AtomicU64,
    pub(crate) refusals: AtomicU64,
}

/// The owner's side of the race.
pub(crate) struct Forker<'a> {
    end: NestedOwner<u64>,
    stealer: &'a SplitStealer<u64>,
    pub(crate) progress: &'a Progress,
    pushed: Tally,
    kept: Tally,
}

impl Forker<'_> {
    /// Offers one item while `inside` runs.
    #[inline]
    pub(crate) fn join(&mut self, inside: impl FnOnce(&mut Self)) {
        let item = self.pushed.count + 1;
        self.pushed.add(item);
        // SAFETY: `race` borrows the owner on this thread.
        let (mark, unfinished) = unsafe { self.end.push(item) };
        if unfinished {
            // SAFETY: `race` borrows the owner on this thread.
            unsafe { self.end.finish_push() };
        }
        inside(self);
        // SAFETY: `race` borrows the owner on this thread, and the retractions mirror the pushes.
        let quick = unsafe { self.end.retract(mark) };
        // SAFETY: `retract` has just failed.
        let kept = if quick { Some(item) } else { unsafe { self.end.finish_retract(mark) } };
        if let Some(item) = kept {
            self.kept.add(item);
        }
    }

    /// A binary tree of joins with empty leaves.
    pub(crate) fn tree(&mut self, depth: u32) {
        if depth > 0 {
            self.join(|forker| forker.tree(depth - 1));
            self.tree(depth - 1);
        }
    }

    /// Nests `depth` joins, and runs `leaf` in the innermost.
    pub(crate) fn chain(&mut self, depth: u32, leaf: &dyn Fn(&mut Self)) {
        if depth == 0 { leaf(self) } else { self.join(|forker| forker.chain(depth - 1, leaf)) }
    }

    /// A leaf that keeps away from the deque until thieves have emptied it.
    pub(crate) fn stall_until_robbed(&mut self) {
        while !ws_deque::Stealer::is_empty(self.stealer) {
            thread::yield_now();
        }
    }
}

/// Runs `work` against `thieves` threads, and checks that each item came out exactly once.
pub(crate) fn race(
    (owner, stealer): &(SplitOwner<u64>, SplitStealer<u64>),
    thieves: usize,
    work: impl FnOnce(&mut Forker<'_>),
) -> Progress {
    let (progress, over) = (Progress::default(), AtomicBool::new(false));
    let count_barrier = |redeemed| match redeemed {
        Redeemed::Issued => _ = progress.barriers.fetch_add(1, Relaxed),
        Redeemed::Refused => _ = progress.refusals.fetch_add(1, Relaxed),
        Redeemed::Shared => {}
    };
    let rob = || {
        let mut stolen = Tally::default();
        while !over.load(Relaxed) {
            if let Steal::Taken(item) = stealer.steal_counting(&mut { count_barrier }) {
                stolen.add(item);
                progress.steals.fetch_add(1, Relaxed);
            }
        }
        stolen
    };
    thread::scope(|scope| {
        let thieves = Vec::from_iter((0..thieves).map(|_| scope.spawn(rob)));
        let end = owner.nested();
        let (pushed, kept) = Default::default();
        let mut forker = Forker { end, stealer, progress: &progress, pushed, kept };
        work(&mut forker);
        over.store(true, Relaxed);
        let hauls = thieves.into_iter().map(|thief| thief.join().unwrap());
        assert_eq!(hauls.fold(forker.kept, Tally::merge), forker.pushed);
    });
    progress
}
