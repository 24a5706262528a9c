//! The loads that a case needs, running them, and the figures that come of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use ws_sim_model::Ledger;
use ws_sim_model::protocol::{SERVICE_LEAF, Sample};

use crate::scale::measurement::check_leaves;
use crate::scale::simulate::{Simulator, in_parallel};

const MILLI: u64 = 1_000_000;
/// The requests arrive over this time.
const WINDOW: u64 = 200 * MILLI;
/// A core's share of the batch, which outlasts them.
const BATCH: u64 = 220 * MILLI;

pub(super) const BATCHES: [&str; 2] = ["stream", "recursion"];
pub(super) const SIZES: [Size; 2] = [
    Size { name: "1 ms", grows_with_cores: false, requests: 100 },
    Size { name: "1 ms a core", grows_with_cores: true, requests: 20 },
];

/// The work of a request, and how many arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    pub(super) name: &'static str,
    pub(super) grows_with_cores: bool,
    requests: u64,
}

/// Requests beside a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) server: &'static str,
    pub(super) batch: &'static str,
    pub(super) size: Size,
    pub(super) cores: u64,
}

/// What one process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    server: &'static str,
    batch: Option<&'static str>,
    size: Option<Size>,
    cores: u64,
}

struct Run {
    sample: Sample,
    /// From each submit to the request's start, in ascending order.
    starts: Vec<u64>,
    /// The same to its end.
    ends: Vec<u64>,
}

pub(super) struct Runs(BTreeMap<Load, Run>);

/// Times are in nanoseconds.
pub(super) struct Figures {
    pub(super) idle_p50: u64,
    pub(super) p50: u64,
    pub(super) p99: u64,
    pub(super) start_p99: u64,
    pub(super) throughput: f64,
    pub(super) throughput_over_plain: f64,
    /// The processor time for which there was no core, over the requests' work.
    pub(super) overlap: f64,
    pub(super) peak: u64,
    pub(super) threads: u64,
}

impl Figures {
    pub(super) fn slowdown(&self) -> f64 {
        self.p99 as f64 / self.idle_p50 as f64
    }
}

impl Case {
    /// The case itself, its requests alone, its batch alone, and that on plain ws-pool.
    fn loads(self) -> [Load; 4] {
        let Self { server, batch, size, cores } = self;
        let both = Load { server, batch: Some(batch), size: Some(size), cores };
        let alone = Load { size: None, ..both };
        [both, Load { batch: None, ..both }, alone, Load { server: "ws-pool-plain", ..alone }]
    }
}

impl Runs {
    pub(super) fn take(simulator: &Simulator, cases: &[Case]) -> Result<Self> {
        let loads = BTreeSet::from_iter(cases.iter().flat_map(|case| case.loads()));
        let loads = Vec::from_iter(loads);
        let runs = in_parallel(&loads, |load| load.run(simulator).context(format!("{load:?}")))?;
        Ok(Self(loads.into_iter().zip(runs).collect()))
    }

    pub(super) fn figures(&self, case: Case) -> Figures {
        let [both, idle, alone, plain] = case.loads().map(|load| &self.0[&load]);
        let speed = |Run { sample, .. }: &Run| {
            sample.ledger.work as f64 / (case.cores * sample.elapsed + sample.excess) as f64
        };
        Figures {
            idle_p50: percentile(&idle.ends, 50),
            p50: percentile(&both.ends, 50),
            p99: percentile(&both.ends, 99),
            start_p99: percentile(&both.starts, 99),
            throughput: speed(both) / speed(alone),
            throughput_over_plain: speed(both) / speed(plain),
            overlap: both.sample.excess as f64 / idle.sample.ledger.work as f64,
            peak: both.sample.peak,
            threads: both.sample.threads,
        }
    }
}

fn percentile(ascending: &[u64], percent: usize) -> u64 {
    ascending[(ascending.len() * percent).div_ceil(100) - 1]
}

impl Load {
    fn run(self, simulator: &Simulator) -> Result<Run> {
        let batch_leaves = self.batch.map_or(0, |_| self.cores * BATCH / SERVICE_LEAF);
        let requests = self.size.map_or(0, |size| size.requests);
        let width =
            if self.size.is_some_and(|size| size.grows_with_cores) { self.cores } else { 1 };
        let request_leaves = width * MILLI / SERVICE_LEAF;
        let numbers =
            [self.cores, batch_leaves, requests, request_leaves, WINDOW / requests.max(1)];
        let words = ["service", self.server, self.batch.unwrap_or("none")].map(String::from);
        let output = simulator.output(words.into_iter().chain(numbers.map(|n| n.to_string())))?;
        Run::parse(&output, requests as usize, batch_leaves + requests * request_leaves)
    }
}

impl Run {
    /// Reads the last run that was printed, which must have had each of `leaves` once, in time.
    fn parse(output: &str, requests: usize, leaves: u64) -> Result<Self> {
        let mut lines = output.lines().rev();
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for line in lines.by_ref().take(requests) {
            let (start, end) = line.split_once(' ').context("a request has no times")?;
            starts.push(start.parse()?);
            ends.push(end.parse()?);
        }
        starts.sort_unstable();
        ends.sort_unstable();
        let sample = lines.next().context("it printed no sample")?.parse()?;
        let mut expected = Ledger::default();
        (0..leaves).for_each(|leaf| expected.record(leaf, SERVICE_LEAF));
        check_leaves(&sample, expected)?;
        Ok(Self { sample, starts, ends })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throughput_credits_the_requests_and_is_charged_for_extra_cores() {
        let run = |work, elapsed, excess, ends: &[u64]| {
            let ledger = Ledger { work, ..Ledger::default() };
            let sample = Sample { elapsed, excess, ledger, ..Sample::default() };
            Run { sample, starts: ends.to_vec(), ends: ends.to_vec() }
        };
        let case = Case { server: "rayon", batch: "stream", size: SIZES[0], cores: 2 };
        let runs = [
            run(120, 70, 10, &[2, 9]),
            run(20, 50, 0, &[3, 4]),
            run(100, 50, 0, &[]),
            run(100, 100, 0, &[]),
        ];
        let figures = Runs(case.loads().into_iter().zip(runs).collect()).figures(case);
        assert_eq!((figures.throughput, figures.throughput_over_plain), (0.8, 1.6));
        assert_eq!((figures.slowdown(), figures.overlap), (3.0, 0.5));
    }
}
