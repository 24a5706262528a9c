//! How the harness talks to a contender.
//!
//! A contender is started as `PROGRAM WORKLOAD SIZE THREADS [SETTING...]`. It builds its pool and
//! input and prints `ready`, or prints `unsupported` and ends. Then, for each line holding a number
//! of repetitions, it prints a sample: `ANSWER seconds=TIME [NAME=VALUE...]`. A name may
//! come several times.

use std::{env, io};

use anyhow::{Context, Result, bail};

/// What the harness asks of this process.
#[derive(Debug)]
pub struct Request {
    /// The workload's name.
    pub workload: String,
    /// Its size, in the workload's own unit.
    pub size: usize,
    /// How many threads may run tasks at once.
    pub threads: usize,
    /// Words that only one contender understands.
    pub settings: Vec<String>,
}

impl Request {
    /// Reads the command line.
    pub fn from_args() -> Result<Self> {
        let args: Vec<String> = env::args().skip(1).collect();
        let [workload, size, threads, settings @ ..] = &args[..] else {
            bail!("expected WORKLOAD SIZE THREADS [SETTING...]; `cargo xtask bench` runs this");
        };
        Ok(Self {
            workload: workload.clone(),
            size: size.parse().context("SIZE")?,
            threads: threads.parse().context("THREADS")?,
            settings: settings.to_vec(),
        })
    }
}

/// The outcome of some repetitions of a workload.
#[derive(Debug)]
pub struct Sample {
    /// The wrapping sum of every repetition's answer.
    pub answer: u64,
    /// Named measurements. `seconds` is the mean time of a repetition.
    pub figures: Vec<(&'static str, f64)>,
}

/// Runs a prepared workload the given number of times.
pub type Sampler<'a> = Box<dyn FnMut(u32) -> Sample + 'a>;

/// Answers the harness until it closes standard input.
pub fn serve(sampler: Option<Sampler<'_>>) -> Result<()> {
    let Some(mut sampler) = sampler else {
        println!("unsupported");
        return Ok(());
    };
    println!("ready");
    for line in io::stdin().lines() {
        let Sample { answer, figures } = sampler(line?.parse().context("repetitions")?);
        let figures: Vec<_> = figures.iter().map(|(name, x)| format!("{name}={x}")).collect();
        println!("{answer} {}", figures.join(" "));
    }
    Ok(())
}
