//! A whole run, from the command line to the outputs.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use xshell::{Shell, cmd};

use crate::cargo::Cargo;
use crate::contender::Contender;
use crate::measure::{Case, Effort, steps_per_milli};
use crate::options::Options;
use crate::report::{Measurement, Report, View};
use crate::rows::{self, Group, Row, Size};
use crate::{chart, foreign, os, service, table, whole};

/// Does what `options` ask. Fails, after printing the rest, if any contender failed.
pub fn run(options: &Options) -> Result<()> {
    // With `--programs`, the arguments name its jobs.
    let rows = if options.programs { Vec::new() } else { rows::select(&options.filters())? };
    if options.list {
        println!("{}", table::catalogue(&rows));
        return Ok(());
    }
    check(options, &rows)?;

    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let cargo = Cargo::new(&sh)?;
    if let Some(name) = &options.save_baseline {
        sh.create_dir(cargo.scratch())?;
        sh.copy_file(&cargo.build(&["ws-pool"])?[0].program, baseline(&cargo, name))?;
        println!("Saved. `--baseline {name}` compares a later build with this one.");
        return Ok(());
    }

    let cores = available_parallelism()?.get();
    let processor = os::processor().unwrap_or_else(|| "Unknown processor".to_owned());
    let rustc = cmd!(sh, "rustc --version").read()?;
    let machine = format!("{processor}, {cores} cores, {OS} on {ARCH}, {rustc}");
    if options.build || options.programs || options.start {
        return whole::run(options, &cargo, &machine);
    }
    if options.service {
        return service::run(options, &cargo, &machine, cores);
    }
    let mut report = Report {
        machine,
        contenders: ws_pools(options, &cargo)?,
        missing: BTreeMap::new(),
        measurements: Vec::new(),
    };
    let sequential = add_peers(options, &sh, &cargo, &mut report)?;
    report.measurements =
        measure(options, &rows, &options.threads(cores), &sequential, &report.contenders)?;
    publish(options, &report)
}

/// Refuses at once what would otherwise fail after minutes of measuring.
fn check(options: &Options, rows: &[Row]) -> Result<()> {
    if options.view() == View::Scaling {
        for row in rows {
            ensure!(
                matches!(row.group, Group::Streams | Group::Sorts),
                "--scaling takes stream rows, not `{}`",
                row.name
            );
        }
    }
    for file in options.json.iter().chain(&options.svg) {
        let opened = File::options().create(true).append(true).open(file);
        opened.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

fn baseline(cargo: &Cargo, name: &str) -> PathBuf {
    cargo.scratch().join(format!("baseline-{name}{EXE_SUFFIX}"))
}

/// ws-pool with its defaults, then its variants and kept builds.
fn ws_pools(options: &Options, cargo: &Cargo) -> Result<Vec<Contender>> {
    let mut kept = Vec::new();
    for name in &options.baseline {
        let program = baseline(cargo, name);
        ensure!(program.exists(), "no baseline `{name}`; `--save-baseline {name}` makes one");
        kept.push(Contender::new(&format!("@{name}"), program));
    }
    let default = cargo.build(&["ws-pool"])?;
    let variants = options.variants().into_iter().map(|set| default[0].with(set)).collect();
    let mut pools = [default, variants, kept].concat();
    if options.view() == View::Counters {
        pools.iter_mut().for_each(|pool| pool.settings.push("start-all".to_owned()));
    }
    Ok(pools)
}

/// Builds the wanted peers and enters them. Returns the sequential one, wanted or not.
fn add_peers(
    options: &Options,
    sh: &Shell,
    cargo: &Cargo,
    report: &mut Report,
) -> Result<Contender> {
    let peers = options.peers();
    let mut in_rust = vec!["sequential"];
    in_rust.extend(peers.iter().filter(|&&peer| match peer {
        "sequential" | "patched" | "java" | "tbb" | "openmp" | "ips4o" | "taskflow" => false,
        "forkunion" => foreign::has_compiler(sh),
        "forte" => options.builds_forte(),
        _ => true,
    }));
    let built = cargo.build(&in_rust)?;
    for peer in peers {
        let found = match peer {
            "patched" => Ok(cargo.build_patched()?),
            "java" => foreign::java(sh, &cargo.scratch())?,
            "tbb" => foreign::tbb(sh, &cargo.scratch())?,
            "openmp" | "ips4o" | "taskflow" => foreign::from_headers(sh, &cargo.scratch(), peer)?,
            _ => built.iter().find(|c| c.name == peer).cloned().ok_or(match peer {
                "forte" => "built only with --forte",
                _ => "no C++ compiler; CXX can name one",
            }),
        };
        match found {
            Ok(contender) => report.contenders.push(contender),
            Err(why) => _ = report.missing.insert(peer, why.to_owned()),
        }
    }
    Ok(built[0].clone())
}

fn measure(
    options: &Options,
    rows: &[Row],
    thread_counts: &[usize],
    sequential: &Contender,
    contenders: &[Contender],
) -> Result<Vec<Measurement>> {
    let scales: &[usize] = if options.view() == View::Scaling { &[1, 10] } else { &[1] };
    let steps_per_milli = steps_per_milli(sequential)?;
    let mut cases = Vec::new();
    for row in rows {
        let size = match row.size {
            Size::Fixed(size) => size,
            Size::Millis(millis) => millis * steps_per_milli,
        };
        for scale in scales {
            cases.push(Case::new(sequential, row, size * scale, 1)?);
        }
    }

    let total = cases.len() * thread_counts.len();
    let effort = if options.quick { Effort::QUICK } else { Effort::FULL }.shared_by(total);
    let effort = options.rounds.map_or(effort, |rounds| effort.with_rounds(rounds));

    // The bar has no thread of its own: it is drawn only between rows.
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {msg}")?;
    let progress = ProgressBar::new(total as u64).with_style(style);
    let mut measurements = Vec::new();
    for &threads in thread_counts {
        for &Case { row, size, expected, .. } in &cases {
            let number = measurements.len() + 1;
            let message = format!("[{number}/{total}] {}, {}", row.name, table::threads(threads));
            if progress.is_hidden() {
                eprintln!("{message}");
            }
            progress.set_message(message);
            let outcomes = Case { row, size, threads, expected }.measure(contenders, effort);
            measurements.push(Measurement { row: *row, size, threads, outcomes });
            progress.inc(1);
        }
    }
    progress.finish_and_clear();
    Ok(measurements)
}

fn publish(options: &Options, report: &Report) -> Result<()> {
    println!("{}", table::render(report, options.view()));
    if let Some(file) = &options.json {
        fs::write(file, serde_json::to_string_pretty(report)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let failures = report.failures();
    let chart = options.svg.as_ref().map_or(Ok(()), |file| {
        chart::draw(report, file).with_context(|| format!("cannot draw {}", file.display()))
    });
    ensure!(failures.is_empty(), "some contenders failed:\n{}", failures.join("\n"));
    chart
}
