//! How long requests have waited to start.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The queue of one priority.
///
/// The times cover what was submitted through `Pool::task`, from that call to its start. To time
/// other tasks would slow them down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PriorityStats {
    /// Submissions that have not started. Those that were given no priority count as normal.
    pub queued: usize,
    /// Submissions through `Pool::task` that have started.
    pub started: u64,
    /// Those that were cancelled or timed out in the queue.
    pub abandoned: u64,
    /// How long those that started had waited, all together.
    pub total_wait: Duration,
    /// The longest that one waited, whether it then started or was abandoned.
    pub longest_wait: Duration,
}

impl PriorityStats {
    /// How long those that started had waited on average, or zero if none has.
    pub fn mean_wait(&self) -> Duration {
        self.total_wait.div_f64(self.started.max(1) as f64)
    }
}

/// Relaxed: they order nothing, so models leave them out.
#[derive(Default)]
pub(crate) struct Waits {
    started: AtomicU64,
    abandoned: AtomicU64,
    /// In nanoseconds a deep queue would overflow it within weeks.
    total_micros: AtomicU64,
    longest_micros: AtomicU64,
}

impl Waits {
    pub(crate) fn record(&self, wait: Duration, has_started: bool) {
        let micros = wait.as_nanos().div_ceil(1000) as u64;
        if has_started {
            self.started.fetch_add(1, Relaxed);
            self.total_micros.fetch_add(micros, Relaxed);
        } else {
            self.abandoned.fetch_add(1, Relaxed);
        }
        self.longest_micros.fetch_max(micros, Relaxed);
    }

    pub(crate) fn read(&self, queued: usize) -> PriorityStats {
        PriorityStats {
            queued,
            started: self.started.load(Relaxed),
            abandoned: self.abandoned.load(Relaxed),
            total_wait: Duration::from_micros(self.total_micros.load(Relaxed)),
            longest_wait: Duration::from_micros(self.longest_micros.load(Relaxed)),
        }
    }
}
