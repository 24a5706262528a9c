//! Small numbers that tell the running tasks of a pool apart, as rayon's thread indices do.
//!
//! A pool can have more threads than its parallelism, so no thread owns an index. One takes an index when
//! its task first asks, and frees it when that task ends. While it is parked in a join it *lends* the index,
//! and it takes the same one back before its task goes on. `docs/protocols/turns.md` has the rest.

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicU64, Ordering, fence};
use ws_sync::clock::Deadline;

use crate::util::WaitList;

/// A running task has the index.
const TAKEN: u64 = 1;
/// One for each thread that has lent it.
const LENT: u64 = 2;
/// One for each thread that waits for this very index. It comes before those that would take any.
const WANTED: u64 = 1 << 32;

/// Taking an index acquires, and pairs with the release by its last holder. So a task sees all that
/// earlier tasks did under its index.
pub(crate) struct Indices {
    words: Box<[CachePadded<AtomicU64>]>,
    waiting: WaitList,
}

impl Indices {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            words: (0..count).map(|_| CachePadded::default()).collect(),
            waiting: WaitList::default(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    /// Takes the index unless it has one of the `obstacles`.
    fn try_take(&self, index: usize, obstacles: u64) -> bool {
        let take = |word| (word & obstacles == 0).then_some(word | TAKEN);
        self.words[index].fetch_update(Ordering::Acquire, Ordering::Relaxed, take).is_ok()
    }

    fn wait_until(&self, is_over: &mut dyn FnMut() -> bool) {
        if !is_over() {
            self.waiting.wait_until(&Arc::default(), Deadline::NEVER, is_over);
        }
    }

    /// Takes an index, `preferred` or the next below it if possible, and waits if none is free.
    pub(crate) fn take_any(&self, preferred: usize) -> usize {
        let find = |obstacles| {
            let mut order = (0..=preferred).rev().chain((preferred + 1..self.len()).rev());
            order.find(|&index| self.try_take(index, obstacles))
        };
        let mut taken = None;
        self.wait_until(&mut || {
            // A lender has to wait for its borrower, so lent ones come last.
            taken = find(u64::MAX).or_else(|| find(TAKEN | !(WANTED - 1)));
            taken.is_some()
        });
        taken.expect("the wait ends only with one")
    }

    /// Takes this very index, which the caller may have lent.
    pub(crate) fn take(&self, index: usize, has_lent: bool) {
        // Relaxed: these counts only steer who comes first.
        self.words[index].fetch_add(WANTED, Ordering::Relaxed);
        self.wait_until(&mut || self.try_take(index, TAKEN));
        self.words[index].fetch_sub(WANTED + LENT * u64::from(has_lent), Ordering::Relaxed);
    }

    /// For a lender that does not want its index back.
    pub(crate) fn end_loan(&self, index: usize) {
        // Relaxed: the count only steers who comes first.
        self.words[index].fetch_sub(LENT, Ordering::Relaxed);
    }

    /// Frees an index, for good or `to_lend` it.
    pub(crate) fn give_up(&self, index: usize, to_lend: bool) {
        let change = (LENT * u64::from(to_lend)).wrapping_sub(TAKEN);
        self.words[index].fetch_add(change, Ordering::Release);
        // Pairs with the fence in `WaitList::wait_until`.
        fence(Ordering::SeqCst);
        self.waiting.wake_all();
    }
}
