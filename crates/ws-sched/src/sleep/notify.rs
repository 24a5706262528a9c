//! Sending a thread to each marked queue.
//!
//! While any thread or turn is idle, each marked queue has a thread on its way. Whoever marks a queue
//! notifies one, and a notified thread that leaves jobs behind notifies the next. Whoever becomes idle
//! or frees a turn looks at the marks. Each side has a `SeqCst` fence between its own change and its
//! look at the other's.

use ws_sync::atomic::{Ordering, fence};

use super::Sleep;
use crate::queues::{QueueId, Unmarking};
use crate::threads::Hire;

/// Starting a thread holds the starter up for ten times as long as waking one.
const MOST_STARTS_AT_ONCE: usize = 3;

impl Sleep {
    /// Call after adding a job. Returns true if a thread is coming that was not before.
    #[inline]
    pub(crate) fn notify_push(&self, queue: QueueId) -> bool {
        if self.queues.mark(queue) {
            return self.notify_new_mark(queue);
        }
        if self.needs_waiters() {
            self.notify_again(queue);
        }
        false
    }

    pub(crate) fn notify_new_mark(&self, queue: QueueId) -> bool {
        // Pairs with the fences in `on_turn_freed`, `notify_all_marked` and `Search::spin`.
        fence(Ordering::SeqCst);
        if self.reserved_for(queue) != 0 {
            // Only its request's threads may come, and only one that is parked in a join needs telling.
            self.notify_waiters(queue);
            return false;
        }
        self.notify(queue, 1)
    }

    /// Nobody has come for the queue's earlier jobs, but this one may suit a waiter.
    #[cold]
    fn notify_again(&self, queue: QueueId) {
        match queue.seat() {
            Some(_) => self.notify_waiters(queue),
            // Rare enough to be worth another try for a thread.
            None => _ = self.notify(queue, 1),
        }
    }

    /// Unmarks the queue if it is empty. Returns false if it has jobs that still need a notification.
    #[inline]
    pub fn try_unmark(&self, queue: QueueId) -> bool {
        let outcome = self.queues.unmark_if_empty(queue);
        if outcome == Unmarking::Remarked {
            self.notify_new_mark(queue);
        }
        outcome != Unmarking::HasJobs
    }

    /// Sends a thread to a queue that is marked, unless it turns out empty.
    pub fn notify_unless_empty(&self, queue: QueueId) {
        if !self.try_unmark(queue) {
            self.notify(queue, 1);
        }
    }

    /// Sends a thread to a marked queue, and returns false if none can go. If that takes a wake-up,
    /// which is slow, it wakes up to `width` at once.
    pub fn notify(&self, queue: QueueId, width: usize) -> bool {
        let is_served = self.idle.has_searcher()
            || self.reserved_for(queue) != 0
            || self.idle.notify_spinner(queue)
            || self.turns.free() > 0 && self.wake_workers(queue, width)
            || self.arbiter().is_some_and(|arbiter| arbiter.find_turn(self, queue, width));
        if !is_served && self.has_waiter_with_turn() {
            self.notify_waiters(queue);
        }
        is_served
    }

    /// Wakes or starts up to `width` workers for the free turns. Returns whether any is coming.
    #[cold]
    pub fn wake_workers(&self, queue: QueueId, width: usize) -> bool {
        let (mut woken, mut starts) = (0, 0);
        while woken + starts < width && starts < MOST_STARTS_AT_ONCE {
            let count =
                self.turns.reserve_wakeups(width - woken - starts, self.turns.parallelism());
            (0..count).for_each(|_| self.unpark(self.idle.take_parked(), queue));
            woken += count;
            if count > 0 {
                continue;
            }
            if self.turns.free() == 0 {
                break;
            }
            match self.hire(queue) {
                Hire::WakeParked => {}
                Hire::Start(index) if self.start_worker(index) => starts += 1,
                // The refusal has notified the waiters.
                Hire::Start(_) => break,
                Hire::Unneeded => return true,
                Hire::Impossible if woken + starts > 0 => break,
                Hire::Impossible => {
                    self.run_out_of_threads();
                    self.ensure_stall_monitor();
                    break;
                }
            }
        }
        woken + starts > 0
    }

    /// For a worker that has been counted as awake.
    pub(super) fn unpark(&self, seat: usize, queue: QueueId) {
        self.idle.mailbox(seat).deliver(queue);
        self.queues.seat(seat).parker.unpark();
    }

    pub(super) fn start_worker(&self, index: usize) -> bool {
        self.forget_shortage();
        self.threads.start(index).is_ok()
    }

    fn hire(&self, queue: QueueId) -> Hire {
        // A user's deque is not asked under the crew's lock.
        let is_deque = queue.seat().is_some();
        if is_deque && self.try_unmark(queue) {
            return Hire::Unneeded;
        }
        // The thread whose turn is free may have taken the very job, and blocked in it.
        let hire = self.threads.hire(|| !is_deque && self.queues.is_empty(queue));
        hire.unwrap_or_else(
            || if self.try_unmark(queue) { Hire::Unneeded } else { Hire::WakeParked },
        )
    }

    /// Call after freeing a turn. It goes to the line, then to a preempted thread, and then to new work.
    pub fn on_turn_freed(&self) {
        // Pairs with the fences in `notify_new_mark`, `notify_all_marked` and `WaitList::wait_until`.
        fence(Ordering::SeqCst);
        let mut counts = self.turns.load();
        if counts.has_line() {
            self.line.advance();
            counts = self.turns.load();
        }
        let mut are_turns_spoken_for = false;
        if let Some(arbiter) = self.arbiter_of_preempted() {
            are_turns_spoken_for = arbiter.give_out_turns(self);
            counts = self.turns.load();
        }
        if counts.free_turns(self.turns.parallelism()) > 0
            && !are_turns_spoken_for
            && !self.idle.has_searcher()
        {
            self.notify_each_mark();
        }
        if counts.awake() == 0 {
            self.on_none_awake();
        }
    }

    /// Call after ceasing to be the searcher, for whom all notifications were left out.
    pub(crate) fn notify_all_marked(&self) {
        // Pairs with the fence in `notify_new_mark`.
        fence(Ordering::SeqCst);
        self.notify_each_mark();
    }

    fn notify_each_mark(&self) {
        let is_unserved = |queue| !self.try_unmark(queue) && !self.notify(queue, 1);
        let Some(unserved) = self.queues.find_marked(is_unserved) else { return };
        // Where no thread can be had for one queue, one may still have to make way for a better.
        let best = self.arbiter().and_then(|arbiter| arbiter.best_queue(self));
        if let Some(best) = best.filter(|&best| best != unserved) {
            self.notify(best, 1);
        }
        if self.has_waiter_with_turn() {
            self.notify_waiters_of_all(0);
        }
    }

    /// The address of the request that keeps this deque to its own threads, or zero.
    #[inline]
    pub(crate) fn reserved_for(&self, queue: QueueId) -> usize {
        let seat = queue.seat().filter(|_| self.has_requests());
        seat.map_or(0, |seat| self.queues.seat(seat).reserved_for())
    }

    /// Whether any queue that an idle thread may take from is marked.
    #[inline]
    pub(crate) fn has_open_mark(&self) -> bool {
        self.queues.has_marked()
            && (!self.has_requests()
                || self.queues.find_marked(|queue| self.reserved_for(queue) == 0).is_some())
    }
}
