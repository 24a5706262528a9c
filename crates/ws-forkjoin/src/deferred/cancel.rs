//! How a cancellation reaches a task that is not running, and so cannot ask.

use ws_sched::{Dormant, Scheduler};

use crate::task::{Node, NodeRef, bit};

impl NodeRef {
    /// Returns whether the task ends, or has ended, as cancelled.
    pub(crate) fn cancel(&self) -> bool {
        let (was_ready, is_cancelled) = (self.is_ready(), self.status.request_cancel());
        if is_cancelled && let Some(claim) = self.claim() {
            claim.skip();
            if was_ready {
                self.status.drop_spent_tokens(self.pool());
            }
        }
        is_cancelled
    }

    /// Has it skipped by whoever runs it next, without waiting for anything.
    pub(super) fn doom(&self) {
        self.status.raise(bit::DOOMED);
        if self.rouse() {
            self.clone().queue();
        }
    }

    /// Has an ancestor's cancellation end it at once, rather than when it is next ready. That has a
    /// price, so it is kept for futures, and for tasks that somebody is about to sleep on.
    pub(crate) fn heed_ancestors(&self) {
        // Where panics abort, no task is skipped for an ancestor.
        if cfg!(panic = "unwind")
            && let Some(token) = &self.shared.token
            && self.status.load() & (bit::IN_TOKENS | bit::PROMISED | bit::DONE) == 0
            && self.status.raise(bit::IN_TOKENS) & bit::IN_TOKENS == 0
        {
            token.list_dormant(Descendant(self.clone()));
        }
    }

    /// For a task that waits for something outside its pool.
    pub(super) fn heed_pool(&self) {
        self.status.raise(bit::IN_POOL);
        self.list_in(self.pool());
    }

    /// Has `pool` find its own tasks among this one and its dependents, when it stops.
    pub(super) fn list_in(&self, pool: &Scheduler) {
        pool.list_dormant(self.address(), Outside(self.clone()));
    }
}

impl Node {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// For a task that has ended with this word.
    #[cold]
    pub(super) fn leave_lists(&self, word: u32) {
        if word & bit::IN_POOL != 0 {
            self.pool().note_dormant_over(self.address());
        }
        if let Some(token) = self.shared.token.as_ref().filter(|_| word & bit::IN_TOKENS != 0) {
            token.note_dormant_over();
        }
    }
}

#[derive(Clone)]
struct Descendant(NodeRef);

impl Dormant for Descendant {
    fn is_over(&self) -> bool {
        self.0.status.is_done()
    }

    fn wake(&self) {
        self.0.doom();
    }

    fn give_up(&self, pool: &Scheduler, _: bool) {
        if pool.is_cancelled() {
            self.wake();
        }
    }
}

/// A task that a pool cannot see through by itself: a promise, a future, or another pool's.
struct Outside(NodeRef);

impl Dormant for Outside {
    fn is_over(&self) -> bool {
        self.0.status.is_done()
    }

    fn wake(&self) {
        self.0.wake();
    }

    fn give_up(&self, pool: &Scheduler, is_final: bool) {
        let is_reached = |node: &NodeRef| {
            let word = node.status.load();
            // A promise needs no thread, so only a cancellation concerns it.
            let is_ended = is_final && word & bit::PROMISED == 0;
            node.is_in(pool) && (is_ended || pool.is_cancelled() && word & bit::SHIELDED == 0)
        };
        let reached = self.0.with_edges(|edges| {
            let all = std::iter::once(&self.0).chain(edges.dependents.iter());
            Vec::from_iter(all.filter(|node| is_reached(node)).cloned())
        });
        reached.into_iter().for_each(|node| _ = node.cancel());
    }
}
