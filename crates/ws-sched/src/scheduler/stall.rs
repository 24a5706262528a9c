//! Knowing that no thread of the pool will come for its work, so that an outside one must.
//!
//! A wrong yes puts tasks on a caller that asked to be spared them, perhaps for its small stack.

use ws_sync::Parker;
use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use crate::Scheduler;

impl Scheduler {
    /// Whether there is work that will not run unless a thread from outside runs it.
    pub(crate) fn is_stalled(&self) -> bool {
        let has_no_hands = || {
            let counts = self.turns.load();
            counts.awake() + counts.sleepers() == 0
        };
        let look = || {
            // Pairs with the fence in `park_waiter`: we see whom it has called, or it sees our look.
            fence(Ordering::SeqCst);
            // Whoever gets up during the look shows in the counts, so those come last.
            self.waiters.are_all_asleep() && self.has_queued_work() && has_no_hands()
        };
        self.is_short_handed()
            && has_no_hands()
            && !self.crew.lock().is_starting_any()
            && self.turns.if_all_asleep(look) == Some(true)
    }

    /// Parks a listed waiter.
    pub(crate) fn park_waiter(&self, parker: &Parker) {
        // Pairs with the fence in `is_stalled`, whose look could otherwise miss both this waiter and
        // one that it has just called.
        fence(Ordering::SeqCst);
        self.turns.let_look_end();
        parker.lie_down();
        self.note_waiter_at_rest();
        parker.park(Deadline::NEVER);
    }

    /// Call when a waiter lies down, or leaves the list with no turn. It may be all that has kept
    /// the pool from being stalled.
    pub(crate) fn note_waiter_at_rest(&self) {
        // Pairs with the fences in `go_short_handed`, `fill_free_turns` and `WaitList::wait_for`.
        fence(Ordering::SeqCst);
        if self.is_short_handed() && self.turns.load().awake() == 0 {
            self.tell_that_all_sleep();
        }
    }
}
