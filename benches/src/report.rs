//! Everything that a run found. Serialised, this is the JSON output.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::contender::Contender;
use crate::rows::{Figure, Row};
use crate::stats;

/// Which table a run is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Ratios,
    Counters,
    Scaling,
}

/// How one contender did in one row.
#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// For each figure, its value in every round.
    Samples(BTreeMap<String, Vec<f64>>),
    /// The contender has no form of this row.
    Unsupported,
    /// It gave a wrong answer, crashed or hung.
    Failed(String),
}

impl Outcome {
    /// The values of the figure or counter called `key`, if it was measured.
    pub fn samples(&self, key: &str) -> &[f64] {
        match self {
            Self::Samples(figures) => figures.get(key).map_or(&[], Vec::as_slice),
            _ => &[],
        }
    }

    pub(crate) fn median(&self, figure: Figure) -> Option<f64> {
        stats::median(self.samples(figure.key()))
    }

    /// This median over that of `base`.
    pub(crate) fn ratio(&self, base: &Self, figure: Figure) -> Option<f64> {
        Some(self.median(figure)?.max(figure.floor()) / base.median(figure)?.max(figure.floor()))
    }
}

/// One row at one size and thread count.
#[derive(Debug, Serialize)]
pub(crate) struct Measurement {
    pub(crate) row: Row,
    pub(crate) size: usize,
    pub(crate) threads: usize,
    /// In the order of [`Report::contenders`].
    pub(crate) outcomes: Vec<Outcome>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub(crate) machine: String,
    /// The first is ws-pool with its defaults, which the ratios are taken against.
    pub(crate) contenders: Vec<Contender>,
    /// Why each absent peer is absent.
    pub(crate) missing: BTreeMap<&'static str, String>,
    pub(crate) measurements: Vec<Measurement>,
}

impl Report {
    pub(crate) fn column(&self, name: &str) -> Option<usize> {
        self.contenders.iter().position(|contender| contender.name == name)
    }

    pub(crate) fn by_threads(&self) -> impl Iterator<Item = &[Measurement]> {
        self.measurements.chunk_by(|a, b| a.threads == b.threads)
    }

    pub(crate) fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        for Measurement { row, threads, outcomes, .. } in &self.measurements {
            for (Contender { name, .. }, outcome) in self.contenders.iter().zip(outcomes) {
                if let Outcome::Failed(why) = outcome {
                    failures.push(format!("{name} in {} on {threads} threads: {why}", row.name));
                }
            }
        }
        failures
    }
}
