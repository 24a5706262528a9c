//! Published libraries that use rayon, with and without the patch.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::comparison::{Comparison, Samples};
use crate::cargo::Cargo;

const SOURCES: &str = "benches/programs/published";

/// Runs the jobs whose names contain one of `filters`, or all. With no `pool_sizes`, each runtime chooses its own.
pub(super) fn measure(
    cargo: &Cargo,
    filters: &[String],
    pool_sizes: &[usize],
    rounds: usize,
) -> Result<Vec<Comparison>> {
    let original = build(cargo, false)?;
    let programs = [build(cargo, true)?, original];
    let run = |runtime: usize, job: Option<&str>, size: Option<usize>| {
        let mut command = Command::new(&programs[runtime]);
        command.args(job).current_dir(cargo.shell().current_dir()).env_remove("WS_POOL_THREADS");
        command.envs(size.map(|size| ("RAYON_NUM_THREADS", size.to_string())));
        anyhow::Ok(String::from_utf8(Samples::default().time(&mut command)?)?)
    };
    let jobs = run(0, None, None)?;
    let is_wanted = |job: &&str| filters.is_empty() || filters.iter().any(|it| job.contains(it));
    let mut comparisons = Vec::new();
    for size in pool_sizes.iter().copied().map(Some).chain(pool_sizes.is_empty().then_some(None)) {
        for job in jobs.lines().filter(is_wanted) {
            eprintln!("{job}");
            let expected = record(&run(1, Some(job), size)?, &mut Samples::default())?;
            let case = size.map_or(job.to_owned(), |size| format!("{job}, pool of {size}"));
            comparisons.push(Comparison::take(case, rounds, |runtime, samples| {
                let digest = record(&run(runtime, Some(job), size)?, samples)?;
                ensure!(digest == expected, "its result differs from rayon's first");
                Ok(())
            })?);
        }
    }
    ensure!(!comparisons.is_empty(), "no job matches {filters:?}. The jobs are:\n{jobs}");
    Ok(comparisons)
}

/// Adds a job's figures to `samples`, and returns the digest of its result.
fn record(report: &str, samples: &mut Samples) -> Result<String> {
    let mut words = report.split_whitespace();
    let digest = words.next().context("it printed nothing")?.to_owned();
    let figures =
        [(&mut samples.elapsed, 1.0), (&mut samples.processor, 1.0), (&mut samples.memory, 1024.0)];
    for ((values, unit), word) in figures.into_iter().zip(words) {
        values.push(word.parse::<f64>()? * unit);
    }
    Ok(digest)
}

/// The patched build comes second, and takes its versions from the first.
fn build(cargo: &Cargo, is_patched: bool) -> Result<PathBuf> {
    let (sh, root) = (cargo.shell(), cargo.scratch().join("published"));
    let name = if is_patched { "patched" } else { "original" };
    let (directory, sources) = (root.join(name), sh.current_dir().join(SOURCES));
    let mut manifest = sh.read_file(sources.join("manifest.toml"))?;
    manifest += &format!("[[bin]]\nname = '{name}'\npath = {}\n", json!(sources.join("main.rs")));
    if is_patched {
        manifest += "[patch.crates-io]\n";
        for package in ["rayon", "rayon-core"] {
            let path = json!(sh.current_dir().join("crates").join(package));
            manifest += &format!("{package}.path = {path}\n");
        }
        sh.write_file(
            directory.join("Cargo.lock"),
            sh.read_file(root.join("original/Cargo.lock"))?,
        )?;
    }
    sh.write_file(directory.join("Cargo.toml"), manifest)?;
    cargo.build_package(&directory, &root.join("target"), is_patched)
}
