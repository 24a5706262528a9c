//! How a cancellation reaches a task that is not running, and so cannot ask.

use std::sync::Arc;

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

    /// Cancels it for its deadline, unless it has ended or been cancelled.
    pub(crate) fn time_out(&self) {
        let unless_over =
            |word| (word & (bit::DONE | bit::CANCEL) == 0).then_some(word | bit::TIMED_OUT);
        if self.status.steer(unless_over).is_ok() {
            self.cancel();
        }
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

    /// As [`heed_ancestors`](Self::heed_ancestors), for all that it waits for too. Each task is
    /// passed once, however many wait.
    pub(crate) fn heed_all_ancestors(&self) {
        self.heed_ancestors();
        let (mut next, mut to_pass) = (Some(self.clone()), Vec::new());
        while let Some(node) = next {
            // A future does this itself, for each handle that it polls.
            if node.status.load() & (bit::HEEDED | bit::RESUMABLE) == 0 {
                let known = to_pass.len();
                node.with_edges(|edges| {
                    to_pass
                        .extend(edges.prerequisites.iter().filter(|it| it.is_waiting()).cloned());
                });
                let strangers = to_pass[known..].iter().filter(|it| it.has_other_ancestors(&node));
                strangers.for_each(Self::heed_ancestors);
                node.status.raise(bit::HEEDED);
            }
            next = to_pass.pop();
        }
    }

    /// For a task that waits for something outside its pool. Has that find it when it stops.
    pub(super) fn heed_pool(&self) {
        if self.status.raise(bit::IN_POOL) & bit::IN_POOL == 0 {
            self.pool().list_dormant(self.address(), Outside(self.clone()));
        }
    }
}

impl Node {
    #[inline]
    pub(super) fn is_waiting(&self) -> bool {
        self.status.load() & (bit::WAITING | bit::CLAIMED) == bit::WAITING
    }

    /// Whether an ancestor could cancel it and spare this dependent.
    #[inline]
    pub(super) fn has_other_ancestors(&self, dependent: &Self) -> bool {
        let theirs = dependent.shared.token.as_ref();
        self.shared.token.as_ref().is_some_and(|own| !theirs.is_some_and(|it| Arc::ptr_eq(own, it)))
    }

    pub(super) fn address(&self) -> usize {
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

struct Descendant(NodeRef);

impl Dormant for Descendant {
    fn is_over(&self) -> bool {
        self.0.status.is_done()
    }

    fn wake(&self) {
        self.0.doom();
    }

    /// Only tokens list it, and they only wake it.
    fn give_up(&self, _: &Scheduler, _: bool) {
        self.wake();
    }
}

/// A task that a pool cannot see through by itself: a promise, a future, or a dependent of another
/// pool's task.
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
