//! `--service`: the latency of urgent requests beside a batch, and what they cost the batch.

pub mod measure;
mod table;

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cargo::Cargo;
use crate::measure::steps_per_milli;
use crate::options::Options;
use measure::Effort;

pub(crate) fn run(options: &Options, cargo: &Cargo, machine: &str, cores: usize) -> Result<()> {
    let program = cargo.build(&["service"])?.remove(0);
    let steps_per_milli = steps_per_milli(&cargo.build(&["sequential"])?[0])?;
    let effort = if options.quick { Effort::QUICK } else { Effort::FULL };
    let effort = Effort { rounds: options.rounds.unwrap_or(effort.rounds), ..effort };

    let versions =
        ["ws-pool", "rayon", "tokio"].map(|name| cargo.version(name).unwrap_or_default());
    println!("{machine}.\n{}.", versions.join(", "));
    let mut runs = Vec::new();
    for threads in options.threads(cores) {
        let run = measure::run(&program, steps_per_milli, threads, effort)?;
        println!("\n{}", table::render(&run));
        runs.push(run);
    }
    println!("\n{}", table::LEGEND);
    if let Some(file) = &options.json {
        let report = json!({"machine": machine, "versions": versions, "runs": runs});
        fs::write(file, serde_json::to_string_pretty(&report)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
