//! The two words through which a node's prerequisites and dependents meet it during a run.
//!
//! `pending` counts the prerequisites that have not succeeded, and whoever takes it to zero runs the
//! node. `dependents` heads a list of grown edges until the node ends, and then holds its outcome. So an
//! edge that is added meanwhile either gets into the list or is told the outcome, and never both.

use ws_sync::atomic::{AtomicU32, Ordering};

/// Ends a list of edges.
pub(super) const NONE: u32 = u32::MAX;
const SUCCEEDED: u32 = NONE - 1;
const FAILED: u32 = NONE - 2;
const SKIPPED: u32 = NONE - 3;
/// Indices are below this.
pub(super) const LIMIT: u32 = SKIPPED;
pub(super) const FULL: &str = "a graph holds at most about four billion nodes, and as many edges";

/// How a node ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned a value.
    Succeeded,
    /// It returned an error or panicked.
    Failed,
    /// Something that it depends on failed.
    Skipped,
    /// There has been no run, or that was refused, stopped or cancelled before the node could end.
    Unfinished,
}

impl Outcome {
    #[inline]
    fn from_word(word: u32) -> Self {
        match word {
            SUCCEEDED => Self::Succeeded,
            FAILED => Self::Failed,
            SKIPPED => Self::Skipped,
            _ => Self::Unfinished,
        }
    }

    #[inline]
    fn to_word(self) -> u32 {
        match self {
            Self::Succeeded => SUCCEEDED,
            Self::Failed => FAILED,
            Self::Skipped => SKIPPED,
            Self::Unfinished => NONE,
        }
    }
}

pub(super) struct Progress {
    pending: AtomicU32,
    dependents: AtomicU32,
}

impl Progress {
    #[inline]
    pub(super) fn new(pending: u32) -> Self {
        Self { pending: AtomicU32::new(pending), dependents: AtomicU32::new(NONE) }
    }

    /// For a node that succeeded in an earlier run. It has fewer prerequisites than this, so none will start it.
    pub(super) fn kept() -> Self {
        Self { pending: AtomicU32::new(u32::MAX), dependents: AtomicU32::new(SUCCEEDED) }
    }

    #[inline]
    pub(super) fn pending(&self) -> u32 {
        // Relaxed: it is a hint.
        self.pending.load(Ordering::Relaxed)
    }

    /// Counts off prerequisites that have succeeded. Returns whether they were the last.
    #[inline]
    pub(super) fn release(&self, count: u32) -> bool {
        // Acquire, in both: pairs with the others' subtractions, and shows what those nodes did.
        self.pending.load(Ordering::Acquire) == count
            || self.pending.fetch_sub(count, Ordering::AcqRel) == count
    }

    /// Makes the running node wait for one more.
    pub(super) fn wait_again(&self) {
        // Relaxed: `attach` publishes it.
        self.pending.store(1, Ordering::Relaxed);
    }

    /// Ends the node, and returns its first grown edge. Only skipping may be repeated, which gives
    /// `None`.
    #[inline]
    pub(super) fn close(&self, outcome: Outcome) -> Option<u32> {
        // Acquire: pairs with the exchange in `attach`, and shows the edges.
        // Release: pairs with the loads there, and shows what the node did.
        let head = self.dependents.swap(outcome.to_word(), Ordering::AcqRel);
        (Outcome::from_word(head) == Outcome::Unfinished).then_some(head)
    }

    /// A cheaper [`close`](Self::close), for a graph that cannot grow.
    #[inline]
    pub(super) fn succeed_undisturbed(&self) {
        // Relaxed: only dependents read it during the run, and `release` publishes it to them.
        self.dependents.store(SUCCEEDED, Ordering::Relaxed);
    }

    /// Puts an edge, whose link is `next`, at the head of the list, unless the node has ended.
    pub(super) fn attach(&self, edge: u32, next: &AtomicU32) -> Outcome {
        let push = |head| {
            (Outcome::from_word(head) == Outcome::Unfinished).then(|| {
                // Relaxed: the exchange publishes it.
                next.store(head, Ordering::Relaxed);
                edge
            })
        };
        // Release and acquire: each pairs with `close`.
        let (Ok(head) | Err(head)) =
            self.dependents.fetch_update(Ordering::Release, Ordering::Acquire, push);
        Outcome::from_word(head)
    }

    #[inline]
    pub(super) fn outcome(&self) -> Outcome {
        // Acquire: pairs with `close`.
        Outcome::from_word(self.dependents.load(Ordering::Acquire))
    }

    /// The head of an unfinished node's list. Only for when no run is under way.
    #[inline]
    pub(super) fn first_edge(&self) -> u32 {
        self.dependents.load(Ordering::Relaxed)
    }
}
