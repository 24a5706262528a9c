//! Counting the submissions of one priority in and out.
//!
//! A job is admitted before it is made, so a refusal can hand the closure back. Admission and
//! closing change one word, and a pool does not terminate until it has taken as many jobs as it
//! admitted, so no job slips in behind a shutdown.

use std::io;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicU64, Ordering};

const CLOSED: u64 = 1 << 63;

/// Why a pool did not take a task.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RejectReason {
    /// The pool has been shut down.
    #[error("the pool has been shut down")]
    ShutDown,
    /// The submission queue is at its capacity.
    #[error("the submission queue is full")]
    Full,
    /// The pool has no thread, and could not start one.
    #[error("the pool has no thread, and could not start one: {0}")]
    NoThread(io::Error),
    /// A periodic task was given a period of zero.
    #[error("the period must be longer than zero")]
    ZeroPeriod,
    /// A task was given a `max_threads` of zero.
    #[error("`max_threads` must be at least 1")]
    ZeroThreads,
    /// The task's timeout passed while it waited for room.
    #[error("it timed out waiting for room in the queue")]
    TimedOut,
}

#[derive(Default)]
pub(crate) struct Intake {
    /// A count, and the `CLOSED` bit.
    admitted: CachePadded<AtomicU64>,
    taken: CachePadded<AtomicU64>,
}

impl Intake {
    /// Reserves a place, which the caller must fill, and returns its number.
    #[inline]
    pub(crate) fn admit(&self, capacity: Option<usize>) -> Result<u64, RejectReason> {
        // Relaxed: this word's own order decides between admission and closing.
        let mut admitted = self.admitted.load(Ordering::Relaxed);
        loop {
            if admitted & CLOSED != 0 {
                return Err(RejectReason::ShutDown);
            }
            if capacity.is_some_and(|capacity| self.not_taken(admitted) >= capacity) {
                return Err(RejectReason::Full);
            }
            let (next, relaxed) = (admitted + 1, Ordering::Relaxed);
            match self.admitted.compare_exchange(admitted, next, relaxed, relaxed) {
                Ok(_) => return Ok(admitted),
                Err(newer) => admitted = newer,
            }
        }
    }

    /// As [`admit`](Self::admit), whether or not the queue is full or closed.
    #[inline]
    pub(crate) fn admit_regardless(&self) -> u64 {
        // Relaxed: only a count.
        self.admitted.fetch_add(1, Ordering::Relaxed) & !CLOSED
    }

    #[inline]
    pub(crate) fn count_taken(&self, jobs: usize) {
        // Relaxed: those who wait on the count are woken after a fence.
        self.taken.fetch_add(jobs as u64, Ordering::Relaxed);
    }

    /// Counts admitted jobs too, whether or not they have been pushed.
    pub(crate) fn len(&self) -> usize {
        self.not_taken(self.admitted.load(Ordering::Relaxed))
    }

    fn not_taken(&self, admitted: u64) -> usize {
        (admitted & !CLOSED).saturating_sub(self.taken.load(Ordering::Relaxed)) as usize
    }

    pub(crate) fn close(&self) {
        // Relaxed: this word's own order decides between admission and closing.
        self.admitted.fetch_or(CLOSED, Ordering::Relaxed);
    }
}
