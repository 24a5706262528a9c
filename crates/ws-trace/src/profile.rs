//! A run in numbers.

use std::fmt;
use std::time::Duration;

use crate::graph::{SIZE_CLASSES, Tally};

const CORE_COUNTS: [usize; 6] = [4, 8, 16, 32, 64, 128];

/// How much work a run did, and how much of it could overlap. `Display` prints a report that ends
/// in advice.
///
/// Work leaves out scheduling, the cost of recording and, on Linux and macOS, time off the CPU.
/// So it hardly depends on the pool's parallelism, or on the machine's load.
///
/// The cost of recording is known to within tens of nanoseconds a task. Code that splits only on
/// demand, with `should_split` or `surplus`, shows the splits that it made in this run. Streams
/// show all that they could have made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The cores that the advice is for.
    pub cores: usize,
    /// The tasks that ended. Each half of a join is one.
    pub tasks: u64,
    /// The time that all tasks computed for: what one core would need.
    pub work: Duration,
    /// The longest chain of work that forks and joins put in sequence: what any number of cores
    /// would need.
    pub span: Duration,
    /// The part of the span before forks and after joins. The rest is in tasks that fork nothing.
    pub serial: Duration,
    /// The time that tasks slept without telling the pool. Only Linux can tell: elsewhere it is 0.
    pub undeclared_blocks: Duration,
    /// The time in declared blocks.
    pub declared_blocks: Duration,
    /// The tasks by their own work, without their children's, smallest first.
    pub sizes: Vec<SizeClass>,
}

/// The tasks whose sizes share a power of ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SizeClass {
    /// Each did less work than this. The last class has no limit.
    pub below: Option<Duration>,
    /// How many there are.
    pub tasks: u64,
    /// Their work together.
    pub work: Duration,
}

impl Profile {
    pub(crate) fn new(tally: &Tally, cores: usize) -> Self {
        let nanos = Duration::from_nanos;
        let sizes = (0..).zip(tally.sizes).map(|(class, (tasks, work))| SizeClass {
            below: (class + 1 < SIZE_CLASSES as u32).then(|| nanos(100 * 10_u64.pow(class))),
            tasks,
            work: nanos(work),
        });
        Self {
            cores,
            tasks: tally.sizes.iter().map(|(tasks, _)| tasks).sum(),
            work: nanos(tally.work),
            span: nanos(tally.longest.length),
            serial: nanos(tally.longest.length.saturating_sub(tally.longest.in_leaves)),
            undeclared_blocks: nanos(tally.undeclared_blocks),
            declared_blocks: nanos(tally.declared_blocks),
            sizes: sizes.collect(),
        }
    }

    /// Work divided by span: the most cores that the run could keep busy on average.
    pub fn parallelism(&self) -> f64 {
        if self.span.is_zero() { 1.0 } else { self.work.div_duration_f64(self.span).max(1.0) }
    }

    /// The most that `cores` could speed the work up. Scheduling, memory and locks make it less.
    pub fn speedup_bound(&self, cores: usize) -> f64 {
        self.parallelism().min(cores as f64)
    }

    pub(crate) fn work_per_task(&self) -> Duration {
        self.work.div_f64(self.tasks.max(1) as f64)
    }

    fn write_sizes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<11}{:>11}{:>15}", "task size", "tasks", "share of work")?;
        for class in self.sizes.iter().filter(|class| class.tasks > 0) {
            let size = class.below.map_or("longer".into(), |limit| format!("< {limit:?}"));
            writeln!(f, "{size:<11}{:>11}{:>14.0}%", class.tasks, percent(class.work, self.work))?;
        }
        Ok(())
    }

    fn write_bounds(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<22}", "cores")?;
        CORE_COUNTS.iter().try_for_each(|cores| write!(f, "{cores:>7}"))?;
        write!(f, "\n{:<22}", "speed-up (upper bound)")?;
        CORE_COUNTS.iter().try_for_each(|&cores| write!(f, "{:>7.1}", self.speedup_bound(cores)))
    }
}

pub(crate) fn percent(part: Duration, whole: Duration) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.div_duration_f64(whole) }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tasks, work, span, serial, undeclared_blocks, declared_blocks, .. } = self;
        writeln!(f, "work         {work:.1?} in {tasks} tasks")?;
        writeln!(f, "span         {span:.1?}, of which {serial:.1?} around forks and joins")?;
        writeln!(f, "parallelism  {:.1}", self.parallelism())?;
        writeln!(
            f,
            "blocked      {undeclared_blocks:.1?} undeclared, {declared_blocks:.1?} declared\n"
        )?;
        self.write_sizes(f)?;
        writeln!(f)?;
        self.write_bounds(f)?;
        write!(f, "\n\n{}: {}", self.diagnosis(), self.advice())
    }
}
