//! Ending a stall in which workers are blocked, perhaps on a task that is still queued.
//!
//! A blocked thread cannot time out, so the check needs a thread of its own. That exists only while a pool with the
//! default `max_spares` has used them all. A stall of joins is found by the last worker to park, in `stall.rs`, so
//! that a pool with a set limit gets no further thread until it has stalled.

use std::sync::Arc;
use std::time::Duration;

use ws_sync::clock::Deadline;

use super::{STALL_TIMEOUT, Sleep};
use crate::seat::Seat;

/// How often a stalled pool gets another worker. Slow I/O cannot be told from a deadlock, so this is slower than for joins.
const GROWTH_PERIOD: Duration = Duration::from_millis(20);

impl Sleep {
    /// Call after finding that no thread may start for a queued job.
    #[cold]
    pub(super) fn ensure_stall_monitor(&self) {
        if self.config.max_spares.is_none() && self.threads.count() >= self.threads.limit() {
            let mut has_monitor = self.has_stall_monitor.lock();
            // If the system refuses, the next job that finds no thread asks again.
            *has_monitor = *has_monitor || self.threads.start_stall_monitor().is_ok();
        }
    }

    /// Adds workers once no task has started for a while although a turn is free, until one of those changes.
    #[cold]
    pub(crate) fn monitor_stall(&self) {
        let count_started = || self.queues.seats.iter().map(Seat::tasks_started).sum::<u64>();
        let (parker, mut period, mut expected) = (Arc::default(), STALL_TIMEOUT, count_started());
        loop {
            // A pool that has become quiescent must not wait for this thread to terminate.
            let deadline = Deadline::after(period);
            self.on_quiescence.wait_until(&parker, deadline, &mut || !self.queues.has_jobs());

            // A job may be queued just as the monitor decides to end. Its sender takes this lock afterwards, so either
            // this look sees the job, or the sender sees that the monitor has gone and starts another.
            let mut has_monitor = self.has_stall_monitor.lock();
            *has_monitor = self.queues.has_jobs() && self.turns.load().parked() == 0;
            if !*has_monitor {
                return;
            }
            drop(has_monitor);

            let started = count_started();
            if started > expected {
                (period, expected) = (STALL_TIMEOUT, started);
            } else if deadline.has_passed()
                && self.turns.free() > 0
                && self.start_worker_beyond_limit()
            {
                // The task that the new worker starts is no sign that the others have moved.
                (period, expected) = (GROWTH_PERIOD, expected + 1);
            } else {
                period = (2 * period).min(STALL_TIMEOUT);
            }
        }
    }
}
