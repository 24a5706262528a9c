//! Counters, and the snapshot that users see.

use std::fmt;
use std::time::Duration;

use ws_sync::clock;

use crate::{ForkMode, Priority, PriorityStats};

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
    /// Whether it is a worker with no task, which will choose its next by rank. Relaxed:
    /// `note_new_rival` has the fence.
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

    pub(crate) fn plus(self, other: Self) -> Self {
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

/// A pool's gauges and counters. Each is read at a slightly different moment.
///
/// `Display` prints a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// How many threads may run tasks at once.
    pub parallelism: usize,
    /// Worker threads that exist, spares included.
    pub threads: usize,
    /// How many of those are beyond the parallelism.
    pub spares: usize,
    /// Workers and guests that are running a task or looking for one.
    pub active: usize,
    /// Workers and guests that are in a declared or detected block, asleep in a join, or giving way to
    /// more urgent work.
    pub blocked: usize,
    /// Tasks forked inside the pool that have not started.
    pub queued_tasks: usize,
    /// Submissions from outside that have not started.
    pub queued_submissions: usize,
    /// Scheduled tasks that are not due yet.
    pub timers: usize,
    /// Worker threads ever started.
    pub threads_started: u64,
    /// Times the system or the spawn handler refused a thread.
    pub threads_refused: u64,
    /// Declared blocks for which no spare was left.
    pub saturations: u64,
    /// Process-wide barriers that this pool issued.
    pub barriers: u64,
    /// Whether joins are fenced, and why. It prints by itself, and is not in the table.
    pub fork_mode: ForkMode,
    /// One entry for each worker index that has been used, in order.
    pub workers: Vec<WorkerStats>,
    /// All outside callers together.
    pub guests: Counters,
    pub(crate) priorities: [PriorityStats; 3],
}

impl Stats {
    /// The depth of one priority's queue, and how long its tasks have waited.
    pub fn priority(&self, priority: Priority) -> PriorityStats {
        self.priorities[priority as usize]
    }

    /// The sum over workers and guests.
    pub fn total(&self) -> Counters {
        self.workers.iter().fold(self.guests, |sum, worker| sum.plus(worker.counters))
    }
}

impl fmt::Display for Stats {
    // Inlined only so that a program which never asks does not compile it.
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { parallelism, threads, spares, active, blocked, .. } = self;
        writeln!(
            f,
            "parallelism {parallelism}, threads {threads}, spares {spares}, active {active}, blocked {blocked}"
        )?;
        let Self { queued_tasks, queued_submissions, timers, .. } = self;
        let timers = if *timers == 0 { String::new() } else { format!(", timers {timers}") };
        writeln!(f, "queued: tasks {queued_tasks}, submissions {queued_submissions}{timers}")?;
        for priority in Priority::ALL.into_iter().rev() {
            let queue @ PriorityStats { queued, started, longest_wait, .. } =
                self.priority(priority);
            if started + queue.abandoned > 0 || queued > 0 && priority != Priority::Normal {
                let mean = queue.mean_wait();
                writeln!(
                    f,
                    "{priority} priority: queued {queued}, started {started}, mean wait {mean:.1?}, longest {longest_wait:.1?}, abandoned {}",
                    queue.abandoned
                )?;
            }
        }
        let Self { threads_started, threads_refused, saturations, barriers, .. } = self;
        writeln!(
            f,
            "threads started {threads_started}, refused {threads_refused}, saturations {saturations}, barriers {barriers}"
        )?;

        let row = |name: String, queued: String, c: Counters| {
            let counts =
                [c.tasks, c.steals, c.forced_steals, c.failed_probes, c.parks, c.fruitless_wakeups];
            let mut row = vec![name, queued];
            row.extend(counts.iter().map(u64::to_string));
            row.push(format!("{:.1?}", c.busy));
            row
        };
        let titles = [
            "worker",
            "queued",
            "tasks",
            "steals",
            "forced",
            "failed probes",
            "parks",
            "fruitless wake-ups",
            "busy",
        ];
        let mut rows = vec![titles.map(String::from).to_vec()];
        rows.extend(
            self.workers.iter().map(|w| row(w.index.to_string(), w.queued.to_string(), w.counters)),
        );
        rows.push(row("guests".into(), "-".into(), self.guests));
        rows.push(row("total".into(), self.queued_tasks.to_string(), self.total()));

        let widths: [usize; 9] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for row in &rows {
            writeln!(f)?;
            for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
                write!(f, "{}{cell:>width$}", if column == 0 { "" } else { "  " })?;
            }
        }
        Ok(())
    }
}
