//! First-in, first-out order on top of deques that are last-in, first-out.
//!
//! The task goes into a queue here, and the deque gets a ticket. Whoever runs a ticket takes the
//! oldest task of the thread that issued it.

use std::collections::VecDeque;

use crossbeam_utils::CachePadded;
use ws_sched::{Local, Scheduler};
use ws_sync::Mutex;

/// Threads spread over its queues.
pub(crate) struct Fifo<T>(Box<[CachePadded<Mutex<VecDeque<T>>>]>);

/// The right to take one task from a thread's queue.
pub(crate) struct Ticket(usize);

impl<T> Fifo<T> {
    pub(crate) fn new(pool: &Scheduler) -> Self {
        // One more, for a caller.
        Self(
            (0..=pool.turns.parallelism())
                .map(|_| CachePadded::new(Mutex::new(VecDeque::new())))
                .collect(),
        )
    }

    pub(crate) fn push(&self, pool: &Scheduler, task: T) -> Ticket {
        let seat = Local::with_attached_to(pool, |local| local.map_or(0, |it| it.seat_id().index));
        let queue = seat % self.0.len();
        self.0[queue].lock().push_back(task);
        Ticket(queue)
    }

    pub(crate) fn redeem(&self, ticket: Ticket) -> T {
        self.0[ticket.0].lock().pop_front().expect("a queue has a task for each ticket")
    }
}
