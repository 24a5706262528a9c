//! `cargo xtask release-check`: uses the published crates as their users will.

mod consumer;
mod patch;
pub(crate) mod toolchain;
pub(crate) mod workspace;

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use xshell::Shell;

use toolchain::Toolchain;
use workspace::Workspace;

/// The targets that are compiled but not run.
const TARGETS: [&str; 3] =
    ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "wasm32-unknown-unknown"];

/// Check that the published crates install, and build wherever they claim to.
///
/// A TOOLCHAIN is a name that rustup knows, or a folder that holds bin/cargo and bin/rustc.
#[derive(clap::Args)]
pub(crate) struct ReleaseCheck {
    /// The step to run. By default all run, even after one has failed.
    step: Option<Step>,
    /// The toolchain for `msrv`. By default it is rustup's for the stated minimum version.
    #[arg(long, value_name = "TOOLCHAIN")]
    msrv_toolchain: Option<String>,
    /// The toolchain for `targets`. By default it is the current one.
    #[arg(long, value_name = "TOOLCHAIN")]
    targets_toolchain: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    /// A new crate runs word_count against a git URL of the last commit.
    Git,
    /// A rayon program gets the README's patch, from the same URL.
    Patch,
    /// A new crate runs word_count against what `cargo package` builds.
    Package,
    /// The stated minimum Rust version builds and tests the published crates.
    Msrv,
    /// `cargo check` passes for Windows, macOS on Arm and wasm32.
    Targets,
}

impl ReleaseCheck {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let workspace = Workspace::read(sh)?;
        // Outside the checkout, so that none of its configuration applies.
        let outside = tempfile::tempdir()?;
        let mut summary = String::new();
        let mut passed = true;
        for step in Step::value_variants() {
            if self.step.is_some_and(|only| only != *step) {
                continue;
            }
            let start = Instant::now();
            let outcome = match step {
                Step::Git => consumer::from_git(sh, &workspace, outside.path()),
                Step::Patch => patch::from_readme(sh, outside.path()),
                Step::Package => consumer::from_packages(sh, &workspace, outside.path()),
                Step::Msrv => self.test_minimum_version(sh, &workspace),
                Step::Targets => self.check_targets(sh, &workspace),
            };
            passed &= outcome.is_ok();
            let verdict =
                outcome.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
            let name = step.to_possible_value().expect("no step is hidden");
            let seconds = start.elapsed().as_secs();
            summary += &format!("\n{:8} {seconds:>4} s  {verdict}", name.get_name());
        }
        println!("{summary}");
        ensure!(passed, "the release check failed");
        Ok(())
    }

    fn test_minimum_version(&self, sh: &Shell, workspace: &Workspace) -> Result<()> {
        let minimum = workspace.minimum_rust()?;
        let toolchain = match &self.msrv_toolchain {
            Some(name) => Toolchain::named(sh, name)?,
            None => Toolchain::of_version(sh, minimum).map_err(|error| {
                anyhow!(
                    "{error}: run `rustup toolchain install {minimum}`, or pass --msrv-toolchain"
                )
            })?,
        };
        toolchain.require_version(sh, minimum)?;
        let test = toolchain.cargo(sh, "test", "target/release-check/msrv")?;
        Ok(test.arg("--no-fail-fast").args(workspace.select_published()).run()?)
    }

    fn check_targets(&self, sh: &Shell, workspace: &Workspace) -> Result<()> {
        let toolchain = match &self.targets_toolchain {
            Some(name) => Toolchain::named(sh, name)?,
            None => Toolchain::current(sh)?,
        };
        let missing = TARGETS.into_iter().filter(|target| !toolchain.has_target(target));
        let missing = Vec::from_iter(missing).join(" ");
        ensure!(
            missing.is_empty(),
            "{toolchain} lacks a standard library: run `rustup target add {missing}`, or pass \
             --targets-toolchain"
        );
        Ok(toolchain
            .cargo(sh, "check", "target/release-check/targets")?
            // Code that only some platforms use is found here, or nowhere.
            .env("RUSTFLAGS", "-Dwarnings")
            .args(workspace.select_published())
            .args(TARGETS.map(|target| format!("--target={target}")))
            .run()?)
    }
}
