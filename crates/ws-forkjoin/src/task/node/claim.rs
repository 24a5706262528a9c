//! Running, suspending and ending a task through its node.

use std::ptr;

use ws_sched::{AbortOnUnwind, Frame, Local};

use super::{Node, NodeRef, bit};
use crate::task::graph::Due;

/// The right and the duty to run or skip a task.
#[must_use]
pub(crate) struct Claim<'a> {
    node: &'a NodeRef,
    /// The state word before the claim.
    word: u32,
}

impl NodeRef {
    #[inline]
    pub(crate) fn claim_if_ready(&self) -> Option<Claim<'_>> {
        let claim =
            |word| (word & (bit::WAITING | bit::CLAIMED) == 0).then_some(word | bit::CLAIMED);
        self.status.update(claim).ok().map(|word| Claim { node: self, word })
    }

    /// Claims it whether or not it is ready.
    #[inline]
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        let word = self.status.set(bit::CLAIMED);
        (word & bit::CLAIMED == 0).then_some(Claim { node: self, word })
    }
}

impl Claim<'_> {
    /// Runs it in its pool, which is the current one. A joiner runs it as a part of its own task.
    ///
    /// One dependent that is due and `is_wanted` may be returned, in place of being queued.
    #[inline]
    pub(crate) fn run(
        self,
        local: &Local<'_>,
        is_joiner: bool,
        is_wanted: &dyn Fn(&Node) -> bool,
    ) -> Option<Due> {
        let node = self.node;
        let parent = if is_joiner { Frame::current() } else { ptr::null() };
        AbortOnUnwind::run(|| {
            let outcome = if self.word & bit::DOOMED != 0 {
                self.drop_closure()
            } else {
                // SAFETY: we are the claimer, an attachment implies a frame, and that outlives the call.
                let run = || unsafe { node.task().run(node, parent) };
                local.serve(node.request(), || local.as_task(run))
            };
            if outcome != 0 {
                return self.end(outcome, is_wanted);
            }
            self.suspend();
            None
        })
    }

    /// Ends it as cancelled.
    pub(crate) fn skip(self) {
        let outcome = self.drop_closure();
        self.end(outcome, &|_| false);
    }

    fn drop_closure(&self) -> u32 {
        // SAFETY: we are the claimer, and each caller ends the task next.
        unsafe { self.node.task().skip() }
    }

    /// Gives the claim back, unless the task has been cancelled meanwhile.
    fn suspend(self) {
        let unclaim = |word: u32| {
            let waiting = if word & bit::WOKEN == 0 { bit::WAITING } else { 0 };
            let word = word & !(bit::CLAIMED | bit::WOKEN) | bit::STARTED | waiting;
            (word & bit::CANCEL == 0).then_some(word)
        };
        match self.node.status.update(unclaim) {
            Ok(word) => self.node.announce_suspension(word & bit::WOKEN != 0),
            Err(_) => self.skip(),
        }
    }

    #[inline]
    pub(super) fn end(self, outcome: u32, is_wanted: &dyn Fn(&Node) -> bool) -> Option<Due> {
        let node = self.node;
        // Any other task's `QUEUED` share is its job's.
        let share = if self.word & bit::DEFERRED == 0 { 0 } else { bit::QUEUED };
        let word = node.status.end(outcome, share) | outcome;
        if (word - share) & (bit::HANDLE | bit::QUEUED) != 0 {
            return node.announce_end(word, is_wanted);
        }
        // A dependent does not wait in our hand for a destructor.
        let needs_disposal = node.task().needs_disposal(outcome);
        let successor = node.announce_end(word, &|next| !needs_disposal && is_wanted(next));
        if needs_disposal {
            // SAFETY: the bits are final, and both owners went before there was an outcome to take.
            unsafe { node.task().abandon(word) };
        }
        if share != 0 {
            // The reference of the two shares.
            drop(NodeRef(node.0));
        }
        successor
    }
}
