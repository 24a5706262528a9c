//! `cargo xtask api`: checks that a program that follows the released docs keeps working.

mod commands;
mod names;
mod programs;
mod released;
mod weaken;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::Deserialize;
use xshell::Shell;

use released::Released;

/// The last release. Each release moves it, and empties xtask/breaks.toml.
const RELEASED_COMMIT: &str = "a72c12ae9801e992db04365a4c3fddaa4b2162a4";

/// Check that the programs in the last release's docs still work.
#[derive(clap::Args)]
pub(crate) struct Api {
    /// The step to run. By default all run, even after one has failed.
    step: Option<Step>,
    /// Apply each change in xtask/breakages.toml to a copy of the code, and require that its step
    /// fails.
    #[arg(long)]
    weaken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Step {
    /// Each released name can be imported.
    Names,
    /// The Rust in the released README, guides and reference passes.
    Docs,
    /// The released examples pass their tests.
    Examples,
    /// The xtask commands and flags in the released README and guides exist.
    Commands,
}

impl Api {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let steps = self.step.as_ref().map_or(Step::value_variants(), std::slice::from_ref);
        if self.weaken {
            return weaken::run(sh, steps);
        }
        let released = Released::prepare(sh)?;
        let mut failed = Vec::new();
        for &step in steps {
            let start = Instant::now();
            match step.check(sh, &released) {
                Ok(count) => println!("{step:?}: {count} passed in {:.0?}", start.elapsed()),
                Err(error) => {
                    println!("{step:?}: FAILED\n{error:#}");
                    failed.push(step);
                }
            }
        }
        ensure!(
            failed.is_empty(),
            "{failed:?} of the release, {RELEASED_COMMIT:.7}, failed. If the break is meant, give \
             its upgrade in CHANGELOG.md and xtask/breaks.toml"
        );
        Ok(())
    }
}

impl Step {
    /// Checks the workspace that the shell is in, and returns how many things passed.
    fn check(self, sh: &Shell, released: &Released) -> Result<usize> {
        let count = match self {
            Self::Names => {
                programs::test(sh, released, &["--test", "names"])?;
                sh.read_file(released.root.join(names::PROGRAM))?.matches("use ").count()
            }
            Self::Docs => programs::test(sh, released, &["--doc"])?,
            Self::Examples => programs::run_examples(sh, released)?,
            Self::Commands => commands::check(sh, released)?,
        };
        ensure!(count > 0, "nothing was found to check");
        Ok(count)
    }
}
