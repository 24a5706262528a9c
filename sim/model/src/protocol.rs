//! What the harness, the rows and the machine say to each other.

use std::fmt;
use std::str::FromStr;

use crate::Ledger;

/// The environment variable with the factor for [`Costs::scaled`](crate::Costs::scaled).
pub const COSTS: &str = "WS_SIM_COSTS";
/// The environment variable that, if set, makes the kernel refuse `membarrier`.
pub const NO_BARRIER: &str = "WS_SIM_NO_BARRIER";

/// The time of each leaf of a service's batch and requests.
pub const SERVICE_LEAF: u64 = 10_000;

/// System calls that only the machine has. They take integers, and Linux refuses them.
pub mod call {
    /// Returns 0, to show that the machine is there.
    pub const PRESENT: i64 = 0x10_0000;
    /// `(leaf, time)`: computes, and enters the leaf in the ledger.
    pub const LEAF: i64 = PRESENT + 1;
    /// Starts a run.
    pub const BEGIN: i64 = PRESENT + 2;
    /// Sleeps until the next run starts.
    pub const AWAIT_BEGIN: i64 = PRESENT + 3;
    /// `(count)`: sleeps until this run has had so many leaves.
    pub const AWAIT_LEAVES: i64 = PRESENT + 4;
    /// `(span)`: ends a run.
    pub const END: i64 = PRESENT + 5;
    /// `(cores)`: prints the last run's [`Sample`](super::Sample) as a line.
    pub const REPORT: i64 = PRESENT + 6;
    /// `(_, time)`: computes, and enters nothing in the ledger.
    pub const OVERHEAD: i64 = PRESENT + 7;
    /// `(_, time)`: the same, but as after a basic block, no other thread runs before it returns.
    pub const STEP: i64 = PRESENT + 8;
}

/// One run of a row. Unless a field says otherwise, it counts until the pool is asleep again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// From the run's start to its end.
    pub elapsed: u64,
    /// A time that the row's dependencies rule out beating on these cores, or 0.
    pub span: u64,
    /// Processor time.
    pub processor: u64,
    /// The part of that which fell before the run's end.
    pub busy: u64,
    /// The part of `busy` for which there was no core.
    pub excess: u64,
    /// The most threads that ran at once, before the run's end.
    pub peak: u64,
    /// Threads started since the program began.
    pub threads: u64,
    /// Sleepers that another thread woke.
    pub wakes: u64,
    /// Process-wide barriers.
    pub barriers: u64,
    /// Cache lines moved between cores.
    pub transfers: u64,
    /// Leaves that ended before the run did.
    pub leaves_in_time: u64,
    /// All leaves.
    pub ledger: Ledger,
}

impl Sample {
    fn fields(&mut self) -> [&mut u64; 14] {
        [
            &mut self.elapsed,
            &mut self.span,
            &mut self.processor,
            &mut self.busy,
            &mut self.excess,
            &mut self.peak,
            &mut self.threads,
            &mut self.wakes,
            &mut self.barriers,
            &mut self.transfers,
            &mut self.leaves_in_time,
            &mut self.ledger.leaves,
            &mut self.ledger.work,
            &mut self.ledger.checksum,
        ]
    }
}

/// Plain numbers, since building serde for release would take longer than a short simulation.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&{ *self }.fields().map(|field| field.to_string()).join(" "))
    }
}

impl FromStr for Sample {
    type Err = std::num::ParseIntError;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let (mut sample, mut words) = (Self::default(), line.split(' '));
        for field in sample.fields() {
            *field = words.next().unwrap_or_default().parse()?;
        }
        Ok(sample)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_survives_printing_and_a_cut_line_is_refused() {
        let mut sample = Sample::default();
        sample.fields().into_iter().zip(1..).for_each(|(field, value)| *field = value);
        assert_eq!(sample.to_string().parse(), Ok(sample));
        assert!("1 2 3".parse::<Sample>().is_err());
    }
}
