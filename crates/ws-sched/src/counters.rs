//! What each thread has done.

use std::time::Duration;

use ws_sync::clock;

/// A count that only the seat's occupant changes. It orders nothing, so models leave it out.
#[derive(Default)]
pub(crate) struct Count(std::sync::atomic::AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(std::sync::atomic::Ordering::Relaxed)
    }

    #[inline]
    fn set(&self, value: u64) {
        self.0.store(value, std::sync::atomic::Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    /// For a count that any thread changes.
    pub(crate) fn add_shared(&self) {
        self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    }
}

/// Time spent in stretches, in one word so that a reader sees the stretch under way too.
///
/// The low bit says that it is running. The rest is the total, less the start time if so.
#[derive(Default)]
pub(crate) struct Stopwatch(Count);

impl Stopwatch {
    #[inline]
    pub(crate) fn start(&self) {
        self.0.set(self.0.get().wrapping_sub(clock::nanos() << 1) | 1);
    }

    #[inline]
    pub(crate) fn stop(&self) {
        self.0.set(self.0.get().wrapping_add(clock::nanos() << 1) & !1);
    }

    pub(crate) fn is_running(&self) -> bool {
        self.0.get() & 1 == 1
    }

    fn read(&self) -> Duration {
        let word = self.0.get();
        let doubled = if word & 1 == 1 { word.wrapping_add(clock::nanos() << 1) } else { word };
        Duration::from_nanos((doubled as i64 >> 1).max(0) as u64)
    }
}

#[derive(Default)]
pub(crate) struct LiveCounters {
    pub(crate) tasks: Count,
    pub(crate) steals: Count,
    pub(crate) forced_steals: Count,
    pub(crate) failed_probes: Count,
    pub(crate) parks: Count,
    pub(crate) wakeups: Count,
    pub(crate) fruitless_wakeups: Count,
    pub(crate) busy: Stopwatch,
    /// Whether it is a worker with no task. Relaxed: the arbiter's fences order it.
    pub(crate) is_seeking: std::sync::atomic::AtomicBool,
}

impl LiveCounters {
    pub(crate) fn read(&self) -> Counters {
        Counters {
            tasks: self.tasks.get(),
            steals: self.steals.get(),
            forced_steals: self.forced_steals.get(),
            failed_probes: self.failed_probes.get(),
            parks: self.parks.get(),
            wakeups: self.wakeups.get(),
            fruitless_wakeups: self.fruitless_wakeups.get(),
            busy: self.busy.read(),
        }
    }
}

/// What one or more threads have done since the pool was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Tasks taken from any queue. An unstolen `join` is not one.
    pub tasks: u64,
    /// Tasks taken from another thread's deque. One steal may bring many.
    pub steals: u64,
    /// Steals that took a process-wide barrier, because the owner did not answer.
    pub forced_steals: u64,
    /// Looks at another thread that gave no task.
    pub failed_probes: u64,
    /// Sleeps, for want of work or in a join.
    pub parks: u64,
    /// Times a worker was woken to look for work.
    pub wakeups: u64,
    /// Wake-ups after which it found none.
    pub fruitless_wakeups: u64,
    /// Time in tasks, without declared blocks and waits.
    pub busy: Duration,
}

impl Counters {
    /// What has been added since an `earlier` reading.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub, Duration::saturating_sub)
    }

    #[doc(hidden)]
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::wrapping_add, Duration::saturating_add)
    }

    fn combine(
        self,
        other: Self,
        counts: fn(u64, u64) -> u64,
        times: fn(Duration, Duration) -> Duration,
    ) -> Self {
        Self {
            tasks: counts(self.tasks, other.tasks),
            steals: counts(self.steals, other.steals),
            forced_steals: counts(self.forced_steals, other.forced_steals),
            failed_probes: counts(self.failed_probes, other.failed_probes),
            parks: counts(self.parks, other.parks),
            wakeups: counts(self.wakeups, other.wakeups),
            fruitless_wakeups: counts(self.fruitless_wakeups, other.fruitless_wakeups),
            busy: times(self.busy, other.busy),
        }
    }
}

/// The threads that have had one worker index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerStats {
    /// The worker index.
    pub index: usize,
    /// Tasks in its deques.
    pub queued: usize,
    /// What they have done.
    pub counters: Counters,
}
