//! Interleaved samples of every server under every load.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::child::Child;
use crate::contender::Contender;
use crate::{os, table};

/// The ways to serve requests, in the table's order.
pub const SERVERS: [&str; 6] =
    ["ws-pool", "ws-pool-equal", "ws-pool-plain", "rayon", "rayon-two-pools", "tokio"];
/// The loads in which requests arrive beside a batch.
pub const BATCHES: [&str; 2] = ["stream", "recursion"];
/// The loads in which equal requests with deadlines arrive, at so many times the pool's capacity.
pub const OVERLOADS: [&str; 2] = ["overload-1.5", "overload-3"];

/// The loads that the batches are compared with. Only their medians count, so they run half as often.
const REFERENCES: [&str; 3] = ["idle", "stream-alone", "recursion-alone"];

/// How many samples are taken, and how long each is.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Samples of each server beside each batch.
    pub rounds: usize,
    /// Requests in a sample.
    pub requests: u32,
}

impl Effort {
    pub(super) const FULL: Self = Self { rounds: 11, requests: 46 };
    pub(super) const QUICK: Self = Self { rounds: 2, requests: 46 };
}

/// What one thread count gave.
#[derive(Debug, Serialize)]
pub struct Run {
    pub(super) threads: usize,
    /// By server, then load, then figure. Times are in seconds.
    pub(super) samples: BTreeMap<&'static str, BTreeMap<&'static str, Figures>>,
}

type Figures = BTreeMap<String, Vec<f64>>;

impl Run {
    /// Every value of a figure, whether it has one for a request or one for a sample.
    pub fn values(&self, server: &str, load: &str, figure: &str) -> &[f64] {
        let values = || self.samples.get(server)?.get(load)?.get(figure);
        values().map_or(&[], Vec::as_slice)
    }
}

/// Each server has a process for each load, which is paused except in its own turns.
pub fn run(
    program: &Contender,
    steps_per_milli: usize,
    threads: usize,
    effort: Effort,
) -> Result<Run> {
    let failure = |server, load| format!("{server} failed in `{load}` on {threads} threads");
    let mut entrants = Vec::new();
    for load in BATCHES.into_iter().chain(REFERENCES).chain(OVERLOADS) {
        for server in SERVERS {
            let contender = program.with(vec![server.to_owned()]);
            let child = Child::start(&contender, load, steps_per_milli, threads)
                .and_then(|child| child.context("it has no such load"))
                .with_context(|| failure(server, load))?;
            os::pause(&child.process)?;
            entrants.push((server, load, child));
        }
    }

    let mut run = Run { threads, samples: BTreeMap::new() };
    for round in 0..effort.rounds {
        eprintln!("[{}/{}] service, {}", round + 1, effort.rounds, table::threads(threads));
        for (server, load, child) in &mut entrants {
            if round % 2 == 1 && !BATCHES.contains(load) {
                continue;
            }
            os::resume(&child.process)?;
            let sample = child.run(effort.requests).with_context(|| failure(server, load))?;
            os::pause(&child.process)?;
            let figures = run.samples.entry(server).or_default().entry(load).or_default();
            for (name, value) in sample.figures {
                figures.entry(name).or_default().push(value);
            }
        }
        entrants.rotate_left(1);
    }
    Ok(run)
}
