//! A program from `benches/programs` as a user's package, outside this workspace and its profiles.

use std::collections::BTreeSet;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::cargo::Cargo;

pub(super) const RUNTIMES: [&str; 2] = ["ws-pool", "rayon"];

pub(super) struct Package<'a> {
    cargo: &'a Cargo<'a>,
    program: &'static str,
    directory: PathBuf,
}

impl<'a> Package<'a> {
    /// One for each of [`RUNTIMES`], with its dependencies downloaded.
    pub(super) fn pair(cargo: &'a Cargo, program: &'static str) -> Result<[Self; 2]> {
        let facade = json!(cargo.shell().current_dir().join("crates/ws-pool"));
        let ours = Self::new(cargo, program, RUNTIMES[0], &format!("path = {facade}"))?;
        let theirs = Self::new(cargo, program, RUNTIMES[1], "version = \"1\"")?;
        Ok([ours, theirs])
    }

    fn new(cargo: &'a Cargo, program: &'static str, runtime: &str, source: &str) -> Result<Self> {
        let (sh, directory) = (cargo.shell(), cargo.scratch().join(format!("{program}-{runtime}")));
        let manifest = format!(
            "[package]\nname = \"{program}\"\nedition = \"2024\"\n\n\
             [dependencies]\nruntime = {{ package = \"{runtime}\", {source} }}\n\n[workspace]\n"
        );
        sh.write_file(directory.join("Cargo.toml"), manifest)?;
        // The same versions as in the other benchmarks.
        sh.copy_file("Cargo.lock", directory.join("Cargo.lock"))?;
        let package = Self { cargo, program, directory };
        package.write_source()?;
        cargo.fetch(&package.directory.join("Cargo.toml"))?;
        Ok(package)
    }

    /// The next build then compiles the program again, but not its dependencies.
    pub(super) fn write_source(&self) -> Result<()> {
        let main = self.cargo.shell().read_file(format!("benches/programs/{}.rs", self.program))?;
        Ok(self.cargo.shell().write_file(self.directory.join("src/main.rs"), main)?)
    }

    fn target(&self) -> PathBuf {
        self.directory.join("target")
    }

    pub(super) fn clean(&self) -> Result<()> {
        Ok(self.cargo.shell().remove_path(self.target())?)
    }

    /// The command that builds it in `profile`, which is `debug` or `release`.
    pub(super) fn build(&self, profile: &str) -> Command {
        let mut command = self.cargo.command();
        command.current_dir(&self.directory).args(["build", "--offline", "--quiet"]);
        command.arg("--message-format=json-render-diagnostics");
        command.args((profile == "release").then_some("--release"));
        command.env("CARGO_PROFILE_RELEASE_STRIP", "true");
        // No cache may help.
        command.env("CARGO_TARGET_DIR", self.target()).env("CARGO_BUILD_BUILD_DIR", self.target());
        command.env("RUSTC_WRAPPER", "");
        // Cargo would treat ws-pool's crates, which are on a path, unlike those from a registry.
        command.env("CARGO_INCREMENTAL", "0");
        command
    }

    pub(super) fn executable(&self, profile: &str) -> PathBuf {
        self.target().join(Path::new(profile).join(format!("{}{EXE_SUFFIX}", self.program)))
    }
}

/// The programs print the sum of 1 to 1,000.
pub(super) fn check_answer(printed: &[u8]) -> Result<()> {
    let (printed, expected) = (String::from_utf8_lossy(printed), (1..=1000).sum::<u64>());
    ensure!(printed.trim() == expected.to_string(), "printed {printed:?}, not {expected}");
    Ok(())
}

/// How many packages a build compiled beside the program, by Cargo's messages. Fails unless it
/// compiled them all afresh.
pub(super) fn count_dependencies(messages: &[u8]) -> Result<usize> {
    #[derive(Deserialize)]
    struct Message {
        package_id: Option<String>,
        fresh: Option<bool>,
    }

    let mut packages = BTreeSet::new();
    for message in serde_json::Deserializer::from_slice(messages).into_iter() {
        let Message { package_id, fresh } = message?;
        ensure!(fresh != Some(true), "the build was not cold");
        packages.extend(package_id);
    }
    Ok(packages.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_or_missing_answer_fails() {
        assert!(check_answer(b"500500\n").is_ok());
        assert!(check_answer(b"499500\n").is_err() && check_answer(b"").is_err());
    }

    #[test]
    fn a_build_script_is_no_crate_and_a_warm_build_fails() {
        let cold = br#"{"package_id": "a", "fresh": false} {"package_id": "a"}
            {"package_id": "program", "fresh": false} {"success": true}"#;
        assert_eq!(count_dependencies(cold).unwrap(), 1);
        assert!(count_dependencies(br#"{"package_id": "a", "fresh": true}"#).is_err());
    }
}
