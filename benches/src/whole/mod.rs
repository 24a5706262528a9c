//! Measurements of whole programs: building one, and running one to its end.

mod build;
mod comparison;
mod package;
mod published;
mod start;

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cargo::Cargo;
use crate::options::Options;

/// Does what `--build`, `--programs` or `--start` asks.
pub(crate) fn run(options: &Options, cargo: &Cargo, machine: &str) -> Result<()> {
    let rounds = |quick, full| options.rounds.unwrap_or(if options.quick { quick } else { full });
    let comparisons = if options.build {
        build::measure(cargo, rounds(1, 3))?
    } else if options.programs {
        published::measure(cargo, &options.rows, &options.threads, rounds(3, 11))?
    } else {
        start::measure(cargo, &options.threads, rounds(50, 400))?
    };
    let versions = package::RUNTIMES.map(|name| cargo.version(name).unwrap_or_default());
    println!("{machine}.\n{}.\n\n{}", versions.join(", "), comparison::render(&comparisons));
    if let Some(file) = &options.json {
        let report = json!({"machine": machine, "versions": versions, "comparisons": comparisons});
        fs::write(file, serde_json::to_string_pretty(&report)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
