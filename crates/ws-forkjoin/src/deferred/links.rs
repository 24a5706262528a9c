//! The edges between tasks, and how the end of one makes others ready.
//!
//! Edges are added under a node's lock, and only if it is not `DONE`. Whoever sets `DONE` then takes
//! them all under that lock. So each edge is followed once, and a finished node refers to no other.

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU32, Ordering};

use super::cancel::Outside;
use super::few::Few;
use super::helping::Marks;
use crate::task::{Node, NodeRef, bit};

const FAILED: u32 = bit::PANIC | bit::CANCEL | bit::SKIPPED;

pub(crate) struct Links {
    /// The prerequisites that have not succeeded, or for a resumable task, a count of its wakes.
    pub(super) count: AtomicU32,
    pub(super) edges: Mutex<Edges>,
}

#[derive(Default)]
pub(super) struct Edges {
    pub(super) dependents: Few<NodeRef>,
    /// Only for joiners to follow.
    pub(super) prerequisites: Few<NodeRef>,
    pub(super) marks: Marks,
}

impl Links {
    #[inline]
    pub(crate) fn new(prerequisites: u32) -> Self {
        Self { count: AtomicU32::new(prerequisites), edges: Mutex::default() }
    }
}

impl Node {
    /// For a new task, which has counted these. `own` is a reference to it.
    pub(super) fn wait_for(&self, own: NodeRef, prerequisites: Few<NodeRef>) {
        let (mut own, mut left) = (Some(own), prerequisites.len());
        for prerequisite in prerequisites.iter() {
            left -= 1;
            let edge = if left == 0 { own.take() } else { own.clone() };
            edge.into_iter().for_each(|edge| prerequisite.add_dependent(edge));
        }
        match own {
            Some(own) => own.wake_once(),
            None => self.set_prerequisites(prerequisites),
        }
    }

    pub(super) fn set_prerequisites(&self, mut prerequisites: Few<NodeRef>) {
        if self.status.load() & bit::DONE == 0 {
            let mut edges = self.shared.links.edges.lock();
            if !self.status.is_done() {
                // What it replaces is dropped after the lock.
                std::mem::swap(&mut edges.prerequisites, &mut prerequisites);
            }
        }
    }

    /// For whoever has set `DONE`, with the outcome: tells the dependents and the watchers.
    ///
    /// One dependent that becomes ready and `is_wanted` may be returned, in place of being queued.
    #[inline]
    pub(crate) fn announce_end(
        &self,
        word: u32,
        is_wanted: &dyn Fn(&Node) -> bool,
    ) -> Option<NodeRef> {
        // A dependent does not wait in our hand for a waker.
        let is_watched = word & bit::WATCHED != 0;
        let mut successor = None;
        if word & bit::LINKED != 0 {
            successor =
                self.release_dependents(word, if is_watched { &|_| false } else { is_wanted });
        }
        if is_watched {
            self.status.tell_watchers(word, Some(self.pool()));
        }
        successor
    }

    fn release_dependents(&self, word: u32, is_wanted: &dyn Fn(&Node) -> bool) -> Option<NodeRef> {
        let edges = std::mem::take(&mut *self.shared.links.edges.lock());
        let mut successor = None;
        edges.dependents.for_each(|dependent| {
            if dependent.hear_of(self, word) {
                let other = if is_wanted(&dependent) {
                    successor.replace(dependent)
                } else {
                    Some(dependent)
                };
                other.into_iter().for_each(NodeRef::queue);
            }
        });
        successor
    }

    /// Follows the edge from a prerequisite that ended with this word. Returns whether that made the
    /// task ready.
    #[inline]
    fn hear_of(&self, prerequisite: &Node, word: u32) -> bool {
        if let Some((own, theirs)) = self.status.probe().zip(prerequisite.status.probe())
            && self.is_in(prerequisite.pool())
        {
            own.forked.raise(theirs.ended.get());
        }
        let (rules, missing) = (self.status.load(), &self.shared.links.count);
        if word & FAILED != 0 {
            // The count now stays above zero, so no success can make it ready before this is seen.
            if rules & bit::NEEDS_SUCCESS != 0 {
                self.status.set(bit::DOOMED);
            }
        } else if rules & bit::NEEDS_ANY == 0
            // Acquire and AcqRel: they pair with the subtraction, so the last sees what all did.
            && missing.load(Ordering::Acquire) != 1
            && missing.fetch_sub(1, Ordering::AcqRel) != 1
        {
            return false;
        }
        self.make_ready()
    }
}

impl NodeRef {
    fn add_dependent(&self, dependent: Self) {
        let refused = if self.is_in(dependent.pool()) {
            self.push_dependent(dependent).err()
        } else {
            self.push_foreign_dependent(dependent)
        };
        if let Some(dependent) = refused
            && dependent.hear_of(self, self.status.load())
        {
            dependent.queue();
        }
    }

    /// Returns whether the one before it is in the same pool, or hands it back if this task is done.
    #[inline]
    fn push_dependent(&self, dependent: Self) -> Result<bool, Self> {
        if self.status.is_done() {
            return Err(dependent);
        }
        let mut edges = self.shared.links.edges.lock();
        if self.status.is_done() {
            return Err(dependent);
        }
        // A promise that is kept for long must not collect dependents that ended without it.
        let _ended = edges.dependents.sift(|other| other.status.is_done());
        let last = edges.dependents.iter().next_back();
        let has_neighbour = last.is_some_and(|last| last.is_in(dependent.pool()));
        edges.dependents.push(dependent);
        drop(edges);
        Ok(has_neighbour)
    }

    /// The dependent's pool has to find it when it stops, so it lists this task. Once is enough for a
    /// run of dependents.
    fn push_foreign_dependent(&self, dependent: Self) -> Option<Self> {
        let own = dependent.clone();
        match self.push_dependent(dependent) {
            Err(dependent) => return Some(dependent),
            Ok(false) => own.pool().list_dormant(Outside(self.clone())),
            // `give_up` takes our lock after the pool's change: it found the edge, or we see that.
            Ok(true) if own.pool().is_shut_down() => own.pool().list_dormant(Outside(own.clone())),
            Ok(true) => {}
        }
        None
    }
}
