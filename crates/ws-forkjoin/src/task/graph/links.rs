//! The edges between tasks, and how the end of one makes others ready.
//!
//! Edges are added under a node's lock, and only if it is not `DONE`. Whoever sets `DONE` then takes
//! them all under that lock. So each edge is followed once, and a finished node refers to no other.

use ws_sync::atomic::Ordering;

use super::few::Few;
use super::marks::Marks;
use crate::task::{Node, NodeRef, References, bit};

const FAILED: u32 = bit::PANIC | bit::CANCEL | bit::SKIPPED;

#[derive(Default)]
pub(crate) struct Edges {
    pub(super) dependents: Few<NodeRef>,
    /// Only for joiners to follow.
    pub(super) prerequisites: Few<NodeRef>,
    pub(super) marks: Marks,
}

/// A task that has had all it needs, and is still `WAITING`. It must be claimed or queued.
#[must_use]
pub(crate) struct Due(pub(super) NodeRef);

impl Node {
    #[inline]
    pub(super) fn with_edges<R>(&self, code: impl FnOnce(&mut Edges) -> R) -> R {
        self.shared.edges.with(code)
    }

    /// For a new task, which has counted these. It has one of its `own` references for each, or one
    /// for none.
    #[inline]
    pub(crate) fn wait_for(&self, mut own: References, prerequisites: Few<NodeRef>) {
        for (prerequisite, edge) in prerequisites.iter().zip(&mut own) {
            prerequisite.add_dependent(edge);
        }
        match own.next() {
            Some(own) => Due(own).queue(),
            None => self.set_prerequisites(prerequisites),
        }
    }

    #[inline]
    pub(super) fn set_prerequisites(&self, mut prerequisites: Few<NodeRef>) {
        self.with_edges(|edges| {
            if !self.status.is_done() {
                // What it replaces is dropped after the lock.
                std::mem::swap(&mut edges.prerequisites, &mut prerequisites);
            }
        });
    }

    /// For whoever has set `DONE`, with the outcome: tells the dependents and the watchers.
    ///
    /// One dependent that is due and `is_wanted` may be returned, in place of being queued.
    #[inline]
    pub(crate) fn announce_end(&self, word: u32, is_wanted: &dyn Fn(&Node) -> bool) -> Option<Due> {
        if word & bit::IN_POOL != 0 {
            self.note_outside_task_done();
        }
        // A dependent does not wait in our hand for a waker.
        let is_watched = word & bit::WATCHED != 0;
        let mut successor = None;
        if word & bit::LINKED != 0 {
            successor =
                self.release_dependents(word, if is_watched { &|_| false } else { is_wanted });
        }
        if is_watched {
            self.status.tell_watchers(word, Some(self.pool().panics()));
        }
        successor
    }

    fn release_dependents(&self, word: u32, is_wanted: &dyn Fn(&Node) -> bool) -> Option<Due> {
        let Edges { dependents, prerequisites, marks } = &mut self.with_edges(std::mem::take);
        // A span that closes with one of these is users' code, for which no dependent should wait.
        prerequisites.drain(drop);
        *marks = Marks::default();
        let mut successor = None;
        dependents.drain(|dependent| match dependent.hear_of(self, word) {
            // The first was made soonest after this task, and so is nearest in memory.
            Some(due) if successor.is_none() && is_wanted(&due.0) => successor = Some(due),
            due => due.into_iter().for_each(Due::queue),
        });
        successor
    }
}

impl NodeRef {
    /// Follows the edge from a prerequisite that ended with this word.
    #[inline]
    fn hear_of(self, prerequisite: &Node, word: u32) -> Option<Due> {
        if let Some((own, theirs)) = self.status.probe().zip(prerequisite.status.probe())
            && self.is_in(prerequisite.pool())
        {
            own.forked.raise(theirs.ended.get());
        }
        let (rules, missing) = (self.status.load(), &self.shared.count);
        if rules & bit::NEEDS_ANY != 0 {
            // Relaxed: it only picks the winner, which alone makes the task ready.
            if missing.swap(0, Ordering::Relaxed) == 0 {
                return None;
            }
            prerequisite.status.raise(bit::WON);
        } else if word & FAILED != 0 {
            // The count now stays above zero, so no success can make it ready before this is seen.
            if rules & bit::NEEDS_SUCCESS != 0 {
                self.status.raise(bit::DOOMED);
            }
        // Acquire and AcqRel: they pair with the subtraction, so the last sees what all did.
        } else if missing.load(Ordering::Acquire) != 1
            && missing.fetch_sub(1, Ordering::AcqRel) != 1
        {
            return None;
        }
        Some(Due(self))
    }

    #[inline]
    fn add_dependent(&self, dependent: Self) {
        let refused = if self.is_in(dependent.pool()) {
            self.push_dependent(dependent).err()
        } else {
            self.push_foreign_dependent(dependent)
        };
        if let Some(due) = refused.and_then(|it| it.hear_of(self, self.status.load())) {
            due.queue();
        }
    }

    /// Hands it back if this task is done.
    #[inline]
    fn push_dependent(&self, dependent: Self) -> Result<(), Self> {
        if self.status.is_done() {
            return Err(dependent);
        }
        // Dropped after the lock.
        let mut _ended = None;
        self.with_edges(|Edges { dependents, .. }| {
            if self.status.is_done() {
                return Err(dependent);
            }
            // A promise that is kept for long must not collect dependents that ended without it.
            _ended = dependents.purge(|other| other.status.is_done());
            dependents.push(dependent);
            Ok(())
        })
    }

    /// The dependent's pool has to find it when it stops.
    #[cold]
    fn push_foreign_dependent(&self, dependent: Self) -> Option<Self> {
        let own = dependent.clone();
        self.push_dependent(dependent).map(|()| own.heed_pool()).err()
    }
}
