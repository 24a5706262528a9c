//! The gauges and counters of all the parts, as one table.

use std::fmt;

use ws_sched::{Scheduler, Snapshot};

use crate::{Counters, ForkMode, Priority, PriorityStats, WorkerStats};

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
    /// Workers and guests that are in a declared or detected block, asleep in a join, waiting for a turn,
    /// or giving way to more urgent work.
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
    priorities: Vec<PriorityStats>,
}

impl Stats {
    // Inlined only so that a program which never asks does not compile it.
    #[inline]
    pub(crate) fn of(pool: &Scheduler) -> Self {
        let (now, parallelism) = (Snapshot::of(pool), pool.turns.parallelism());
        let (priorities, unstarted) = ws_request::priority_stats(pool, now.queued_submissions);
        Self {
            parallelism,
            threads: now.threads,
            spares: now.threads.saturating_sub(parallelism),
            active: now.active,
            blocked: now.blocked,
            queued_tasks: now.queued_tasks.saturating_sub(unstarted),
            queued_submissions: priorities.iter().map(|it| it.queued).sum(),
            timers: ws_timer::timers(pool),
            threads_started: now.threads_started,
            threads_refused: now.threads_refused,
            saturations: ws_blocking::saturations(pool),
            barriers: now.barriers,
            fork_mode: now.fork_mode,
            workers: now.workers,
            guests: now.guests,
            priorities,
        }
    }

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
        for priority in Priority::ALL.iter().copied().rev() {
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
