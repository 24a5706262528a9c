//! Reading a pool's gauges and counters.

use super::Scheduler;
use crate::counters::{Counters, WorkerStats};
use crate::fork_mode::ForkMode;

/// The scheduler's part of the facade's `Stats`, which documents the fields.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Snapshot {
    pub threads: usize,
    pub active: usize,
    pub blocked: usize,
    pub queued_tasks: usize,
    pub queued_submissions: usize,
    pub threads_started: u64,
    pub threads_refused: u64,
    pub barriers: u64,
    pub fork_mode: ForkMode,
    pub workers: Vec<WorkerStats>,
    pub guests: Counters,
}

impl Snapshot {
    /// Each figure is read at a slightly different moment.
    // Inlined only so that a program which never asks does not compile it.
    #[inline]
    pub fn of(pool: &Scheduler) -> Self {
        let (mut workers, mut guests) = (Vec::new(), Counters::default());
        for seat in pool.queues.seats.iter() {
            let counters = seat.counters.read();
            match seat.id.worker {
                Some(index) => workers.push(WorkerStats { index, queued: seat.queued(), counters }),
                None => guests = guests.plus(counters),
            }
        }
        workers.sort_unstable_by_key(|worker| worker.index);
        Self {
            threads: pool.threads.count(),
            active: pool.turns.load().awake(),
            blocked: pool.turns.suspended(),
            queued_tasks: pool.queues.queued_tasks(),
            queued_submissions: pool.queues.submissions.len(),
            threads_started: pool.threads.started.get(),
            threads_refused: pool.threads.refused.get(),
            barriers: pool.barriers.get(),
            fork_mode: ForkMode::of(&pool.config),
            workers,
            guests,
        }
    }
}
