//! First-in, first-out order on top of deques that are last-in, first-out.
//!
//! The task goes into a queue here, and the deque gets a ticket. Whoever runs a ticket takes the
//! oldest task of the worker that issued it.

use std::collections::VecDeque;

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;

/// One queue for each worker.
pub(crate) struct Fifo<T>(Box<[CachePadded<Mutex<VecDeque<T>>>]>);

/// The right to take one task from a worker's queue.
pub(crate) struct Ticket(usize);

impl<T> Fifo<T> {
    pub(crate) fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| CachePadded::new(Mutex::new(VecDeque::new()))).collect())
    }

    pub(crate) fn push(&self, worker: usize, task: T) -> Ticket {
        self.0[worker].lock().push_back(task);
        Ticket(worker)
    }

    pub(crate) fn redeem(&self, ticket: Ticket) -> T {
        self.0[ticket.0].lock().pop_front().expect("a queue has a task for each ticket")
    }
}
