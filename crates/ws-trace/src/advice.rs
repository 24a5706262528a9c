//! From a profile's numbers to what to do about them.

use std::fmt;
use std::time::Duration;

use crate::Profile;
use crate::profile::percent;

/// Below this mean size, forking is a large part of a run. Unoptimised forks cost more.
const SMALLEST_TASK: Duration =
    Duration::from_nanos(if cfg!(debug_assertions) { 1000 } else { 250 });
/// Work stealing takes about `work / cores + span`. With this much parallelism for each core, the
/// span adds at most a quarter.
const SLACK: f64 = 4.0;
/// The percentage of tasks' time from which blocking is the thing to mend.
const MOST_BLOCKED: f64 = 25.0;

/// What most holds a run back. The first that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Diagnosis {
    /// No task was recorded.
    Empty,
    /// Tasks spent a quarter of their time or more blocked.
    Blocked,
    /// Tasks averaged under 250 ns, or 1 µs in a debug build.
    TooFine,
    /// The parallelism is under four for each core, and most of the span is in tasks that fork
    /// nothing.
    TooCoarse,
    /// The parallelism is as low, but most of the span is before forks and after joins.
    SerialPart,
    /// None of these.
    Fine,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Empty => "Empty",
            Self::Blocked => "Blocked",
            Self::TooFine => "Too fine",
            Self::TooCoarse => "Too coarse",
            Self::SerialPart => "Limited by a serial part",
            Self::Fine => "Fine",
        })
    }
}

impl Profile {
    /// What most holds the run back, on [`cores`](Self::cores) cores.
    pub fn diagnosis(&self) -> Diagnosis {
        if self.tasks == 0 {
            Diagnosis::Empty
        } else if self.percent_blocked() >= MOST_BLOCKED {
            Diagnosis::Blocked
        } else if self.work_per_task() < SMALLEST_TASK {
            Diagnosis::TooFine
        } else if self.cores <= 1 || self.parallelism() >= SLACK * self.cores as f64 {
            Diagnosis::Fine
        } else if self.serial * 2 > self.span {
            Diagnosis::SerialPart
        } else {
            Diagnosis::TooCoarse
        }
    }

    fn percent_blocked(&self) -> f64 {
        let blocked = self.undeclared_blocks + self.declared_blocks;
        percent(blocked, blocked + self.work)
    }

    /// A finding, and on a second line what to do.
    pub(crate) fn advice(&self) -> String {
        let (cores, size, blocked) = (self.cores, self.work_per_task(), self.percent_blocked());
        let (parallelism, wanted) = (self.parallelism(), SLACK * cores as f64);
        let shortfall =
            format!("the parallelism is {parallelism:.1}, and {cores} cores want {wanted}");
        match self.diagnosis() {
            Diagnosis::Empty => "no task ended.\nIs the job running in the recorded pool?".into(),
            Diagnosis::Blocked if self.undeclared_blocks > self.declared_blocks => format!(
                "tasks slept for {blocked:.0}% of their time, mostly without telling the pool.\n\
                 Wrap I/O in `blocking`. If they wait for a lock, share less."
            ),
            Diagnosis::Blocked => format!(
                "tasks waited for {blocked:.0}% of their time, mostly in declared blocks.\n\
                 Spare threads cover those, but more cores will not shorten them."
            ),
            Diagnosis::TooFine => format!(
                "tasks average {size:.0?}, so forking is a large part of the run.\n\
                 Stop splitting sooner, at a few microseconds of work."
            ),
            Diagnosis::TooCoarse => format!("{shortfall}.\nSplit the largest tasks further."),
            Diagnosis::SerialPart => format!(
                "{shortfall}.\n\
                 Smaller tasks will not help: shorten or split the code before forks and after joins."
            ),
            Diagnosis::Fine => {
                format!("tasks average {size:.1?}, and the parallelism is {parallelism:.1}.")
            }
        }
    }
}
