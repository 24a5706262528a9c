//! Ending a detached task that is not running: for its handle, its deadline or its pool.

use ws_sched::{Dormant, Scheduler};

use super::errands::{Cause, Errand, sweep};
use crate::task::{Node, NodeRef, bit};

impl NodeRef {
    /// Returns whether the task ends, or has ended, as cancelled. It runs none of users' destructors.
    pub(crate) fn cancel(&self) -> bool {
        // Races nest to any depth, so their entrants are cancelled in a loop.
        let mut entrants = Vec::new();
        let is_cancelled = self.cancel_alone(&mut entrants);
        while let Some(entrant) = entrants.pop() {
            entrant.cancel_alone(&mut entrants);
        }
        is_cancelled
    }

    fn cancel_alone(&self, entrants: &mut Vec<Self>) -> bool {
        let word = match self.status.request_cancel() {
            Ok(word) => word,
            Err(is_cancelled) => return is_cancelled,
        };
        if word & bit::NEEDS_ANY != 0 {
            self.with_edges(|edges| entrants.extend(edges.prerequisites.iter().cloned()));
        }
        if word & bit::CLAIMED == 0 {
            self.withdraw(word, Cause::Cancel);
        }
        true
    }

    /// Cancels a request's first task for its deadline, unless it has started or been cancelled.
    pub(crate) fn time_out(&self) {
        // With no spare to be had, the timer thread drops the closure itself. Otherwise the timeout would be
        // reported only once a worker is free.
        if let Some(word) = self.status.time_out()
            && !self.withdraw(word, Cause::Deadline)
        {
            self.skip();
        }
    }

    /// For whoever has set `WITHDRAWN` in this word. It frees the task's place at once, and has its
    /// closure dropped. Returns false if that must wait for a busy worker.
    fn withdraw(&self, word: u32, cause: Cause) -> bool {
        if word & bit::FIRST != 0 {
            self.request().inspect(|request| self.pool().withdraw(request));
        } else if word & bit::WAITING == 0 {
            self.status.drop_spent_tokens(self.id(), self.pool());
        }
        if self.disarm() {
            self.tell_joiners();
            return sweep(self.pool(), cause, Errand::Run(self.clone()));
        }
        self.skip();
        true
    }

    /// Ends it as cancelled, here and now, unless somebody has claimed it. Returns whether it did.
    pub(super) fn skip(&self) -> bool {
        self.claim().map(|claim| claim.skip()).is_some()
    }

    /// Has it skipped by whoever runs it next, without waiting for anything.
    pub(super) fn doom(&self) {
        self.status.raise(bit::DOOMED);
        if self.rouse() {
            self.clone().queue();
        }
    }

    /// For a pool that stops. A call that is under way goes on, and may still give its value.
    pub(super) fn give_up(&self) {
        if !self.skip() {
            self.doom();
        }
    }

    /// Call when a future has lost its handle or its last waker. With both gone it can never run again.
    pub(crate) fn end_if_forgotten(&self) {
        if self.status.load() & (bit::UNWAKEABLE | bit::HANDLE | bit::DONE) == bit::UNWAKEABLE {
            self.doom();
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
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Whether its pool ends it as it stops, or as it runs out of work for good if `is_final`.
    fn ends_with(&self, pool: &Scheduler, is_final: bool) -> bool {
        let word = self.status.load();
        if word & bit::PROMISED == 0 {
            return is_final || pool.is_cancelled() && word & bit::FORKED == 0;
        }
        // A promise needs no thread, so only `shutdown_now` concerns it. That spares one which is part
        // of the work of a running task.
        let is_spared = self
            .shared
            .token
            .as_ref()
            .is_some_and(|token| token.is_shielded() || !is_final && token.has_running_code());
        pool.is_cancelled() && !is_spared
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
        let mut reached = vec![self.0.clone()];
        self.0.with_edges(|edges| reached.extend(edges.dependents.iter().cloned()));
        reached.retain(|node| node.is_in(pool) && node.ends_with(pool, is_final));
        reached.iter().for_each(NodeRef::give_up);
    }
}
