//! Ending a detached task that is not running: for its handle, its deadline or its pool.

use super::errands::{Cause, Errand, dispose};
use crate::task::{NodeRef, bit};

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
        self.status.leave_queue(false);
        // A request's first job is not in the scheduler's own queues.
        if word & (bit::FIRST | bit::WAITING) == 0 {
            self.status.drop_spent_jobs(self.pool());
        }
        if self.disarm() {
            self.tell_joiners();
            return dispose(self.pool(), cause, Errand::Run(self.clone()));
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
}
