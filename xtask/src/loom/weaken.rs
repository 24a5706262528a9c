//! `cargo xtask loom --weaken`: shows that the models notice when a protocol is made wrong.

use std::collections::HashSet;
use std::process::Output;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use xshell::Shell;

use super::{Suite, cargo_test};
use crate::scratch::{Edit, copy_workspace};

const TABLE: &str = "xtask/weakenings.toml";
/// The copy builds into a target folder of its own, where no mutant can pass for the real code.
const SCRATCH: &str = "target/weaken";
/// Each row compiles the code again, and most fail within a few schedules. So only loom is optimised.
const QUICK_TO_BUILD: [&str; 2] =
    ["--config=profile.release.opt-level=0", "--config=profile.release.package.'*'.opt-level=3"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    weakening: Vec<Weakening>,
}

/// A row of [`TABLE`], which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Weakening {
    protocol: String,
    file: String,
    text: String,
    replacement: String,
    package: String,
    target: String,
    model: String,
}

pub(super) fn run(sh: &Shell, filter: &str) -> Result<()> {
    let table: Table = toml::from_str(&sh.read_file(TABLE)?).context(TABLE)?;
    let rows = Vec::from_iter(table.weakening.iter().filter(|row| row.matches(filter)));
    ensure!(!rows.is_empty(), "no protocol, file of models or model in {TABLE} matches {filter:?}");

    copy_workspace(sh, SCRATCH)?;
    let _in_copy = sh.push_dir(SCRATCH);
    // Finds stale rows before anything is built.
    for row in &rows {
        row.edit().preview(sh).context(TABLE)?;
    }
    eprintln!("Checking that the models pass on the unchanged code");
    let mut passed = HashSet::new();
    for row in rows.iter().filter(|row| passed.insert((&row.target, &row.model))) {
        row.require_pass(sh).with_context(|| row.to_string())?;
    }
    let mut uncaught = 0;
    for row in &rows {
        match row.require_failure(sh) {
            Ok(symptom) => println!("caught  {row}\n        {}: {symptom}", row.model),
            Err(error) => {
                println!("ERROR   {row}\n        {error:#}");
                uncaught += 1;
            }
        }
    }
    ensure!(uncaught == 0, "{uncaught} of {} weakenings were not caught", rows.len());
    println!("All {} weakenings were caught.", rows.len());
    Ok(())
}

impl Weakening {
    fn matches(&self, filter: &str) -> bool {
        [&self.protocol, &self.target, &self.model].iter().any(|name| name.contains(filter))
    }

    fn edit(&self) -> Edit<'_> {
        Edit { file: &self.file, text: &self.text, replacement: &self.replacement }
    }

    fn require_pass(&self, sh: &Shell) -> Result<()> {
        let output = self.run_model(sh)?;
        ensure!(output.status.success(), "{} fails unweakened: {}", self.model, symptom(&output));
        let ran = String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed");
        ensure!(ran, "{} has no model named {}", self.target, self.model);
        Ok(())
    }

    /// Returns how the model failed.
    fn require_failure(&self, sh: &Shell) -> Result<String> {
        match self.edit().during(sh, || self.run_model(sh))?? {
            output if output.status.success() => bail!("{} still passes", self.model),
            output if has_overflowed(&output) => bail!("{} overflowed its stack", self.model),
            output => Ok(symptom(&output)),
        }
    }

    /// A failing model is an `Ok` here. Code that does not compile is not.
    fn run_model(&self, sh: &Shell) -> Result<Output> {
        let suite = [Suite { package: self.package.clone(), target: self.target.clone() }];
        let cargo_test = || cargo_test(sh, &suite).args(QUICK_TO_BUILD).quiet().ignore_status();
        let built = cargo_test().args(["--quiet", "--no-run"]).output()?;
        let errors = String::from_utf8_lossy(&built.stderr);
        ensure!(built.status.success(), "it does not compile:\n{errors}");
        Ok(cargo_test().args(["--", "--exact", "--nocapture", &self.model]).output()?)
    }
}

impl std::fmt::Display for Weakening {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.protocol, self.file)
    }
}

/// The first line of the first panic message.
fn symptom(output: &Output) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    let message = errors.lines().skip_while(|line| !line.contains("panicked at")).nth(1);
    message.unwrap_or("it crashed").to_owned()
}

/// That shows nothing about the protocol.
fn has_overflowed(output: &Output) -> bool {
    String::from_utf8_lossy(&output.stderr).contains("has overflowed its stack")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_weakening_still_applies() -> Result<()> {
        let sh = Shell::new()?;
        sh.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        let table: Table = toml::from_str(&sh.read_file(TABLE)?)?;
        table.weakening.iter().try_for_each(|row| row.edit().preview(&sh).map(drop))
    }
}
