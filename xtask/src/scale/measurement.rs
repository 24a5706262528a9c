//! The figures that come of a row's samples.

use anyhow::{Result, ensure};
use ws_sim_model::Ledger;
use ws_sim_model::protocol::Sample;

/// Runs that start a pool's threads and grow its queues. They are checked, but not measured.
const WARM_UPS: usize = 2;
pub(super) const RUNS: usize = WARM_UPS + 5;

/// The excess from which an efficiency is marked as flattered.
const NOTABLE_EXCESS: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) row: &'static str,
    pub(super) cores: u64,
}

/// One case on both runtimes.
pub(super) struct Comparison {
    pub(super) case: Case,
    pub(super) rayon: Measurement,
    pub(super) ours: Measurement,
}

/// The run that took the median time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    pub(super) sample: Sample,
    cores: f64,
}

impl Measurement {
    /// Fails unless every run had the `expected` leaves, and had them before it ended.
    pub(super) fn new(mut samples: Vec<Sample>, expected: Ledger, cores: u64) -> Result<Self> {
        ensure!(samples.len() == RUNS, "it reported {} runs of {RUNS}", samples.len());
        samples.iter().try_for_each(|sample| check_leaves(sample, expected))?;
        let measured = &mut samples[WARM_UPS..];
        measured.sort_by_key(|sample| sample.elapsed);
        Ok(Self { sample: measured[measured.len() / 2], cores: cores as f64 })
    }

    /// The leaves' time on one core, over the time taken.
    pub(super) fn speed_up(&self) -> f64 {
        self.sample.ledger.work as f64 / self.sample.elapsed as f64
    }

    /// The speed-up that no scheduler could beat on these cores.
    pub(super) fn ideal_speed_up(&self) -> f64 {
        self.cores.min(self.sample.ledger.work as f64 / self.sample.span as f64)
    }

    pub(super) fn efficiency(&self) -> f64 {
        self.speed_up() / self.ideal_speed_up()
    }

    pub(super) fn mean_running(&self) -> f64 {
        self.sample.busy as f64 / self.sample.elapsed as f64
    }

    /// The processor time for which there was no core, as a share of what the cores could give.
    pub(super) fn excess(&self) -> f64 {
        self.sample.excess as f64 / (self.cores * self.sample.elapsed as f64)
    }

    pub(super) fn is_flattered(&self) -> bool {
        self.excess() >= NOTABLE_EXCESS
    }
}

pub(super) fn check_leaves(sample: &Sample, expected: Ledger) -> Result<()> {
    let (ran, due) = (sample.ledger.leaves, expected.leaves);
    ensure!(ran == due, "{ran} leaves ran where there are {due}");
    ensure!(sample.ledger == expected, "some leaves ran twice, and others not at all");
    ensure!(sample.leaves_in_time == ran, "it returned before all its leaves had ended");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEDGER: Ledger = Ledger { leaves: 4, work: 400, checksum: 7 };

    fn samples(span: u64) -> Vec<Sample> {
        let sample = Sample { span, leaves_in_time: 4, ledger: LEDGER, ..Sample::default() };
        [9_000, 9_000, 500, 125, 250, 110, 900].map(|elapsed| Sample { elapsed, ..sample }).to_vec()
    }

    #[test]
    fn efficiency_is_the_tighter_bound_over_the_median_time() {
        let efficiency = |span| Measurement::new(samples(span), LEDGER, 4).unwrap().efficiency();
        assert_eq!([0, 50, 200].map(efficiency), [0.4, 0.4, 0.8]);
    }

    #[test]
    fn a_wrong_run_is_refused_even_while_warming_up() {
        let error = |spoil: fn(&mut Sample)| {
            let mut samples = samples(0);
            spoil(&mut samples[0]);
            Measurement::new(samples, LEDGER, 4).unwrap_err().to_string()
        };
        assert!(error(|sample| sample.ledger.leaves = 5).contains("5 leaves ran"));
        assert!(error(|sample| sample.ledger.checksum = 8).contains("twice"));
        assert!(error(|sample| sample.leaves_in_time = 3).contains("returned before"));
    }
}
