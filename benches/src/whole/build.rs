//! The cold build of a small program, and the compilation of many streams.

use std::process::Command;

use anyhow::Result;

use super::comparison::{Comparison, Samples};
use super::package::{Package, RUNTIMES, check_answer, count_dependencies};
use crate::cargo::Cargo;

const PROFILES: [&str; 2] = ["debug", "release"];

pub(super) fn measure(cargo: &Cargo, rounds: usize) -> Result<Vec<Comparison>> {
    let (small, streams) = (Package::pair(cargo, "small")?, Package::pair(cargo, "streams")?);
    let cold = |profile: &str| {
        Comparison::take(format!("cold {profile} build"), rounds, |runtime, samples| {
            eprintln!("cold {profile} build on {}", RUNTIMES[runtime]);
            let package = &small[runtime];
            package.clean()?;
            let messages = samples.time(&mut package.build(profile))?;
            samples.crates.push(count_dependencies(&messages)? as f64);
            let size = package.executable(profile).metadata()?.len() as f64;
            samples.size.extend((profile == "release").then_some(size));
            check(package, profile)
        })
    };
    let warm = |profile: &str| {
        for package in &streams {
            Samples::default().time(&mut package.build(profile))?;
        }
        Comparison::take(format!("50 streams, {profile}"), rounds, |runtime, samples| {
            eprintln!("50 streams in {profile} on {}", RUNTIMES[runtime]);
            let package = &streams[runtime];
            package.write_source()?;
            samples.time(&mut package.build(profile))?;
            check(package, profile)
        })
    };
    PROFILES.into_iter().map(cold).chain(PROFILES.into_iter().map(warm)).collect()
}

fn check(package: &Package, profile: &str) -> Result<()> {
    check_answer(&Samples::default().time(&mut Command::new(package.executable(profile)))?)
}
