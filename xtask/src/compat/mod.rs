//! `cargo xtask compat`: runs other people's code on the patch.
//!
//! Their sources are downloaded by Cargo and copied to `target/compat`, never into the repository.

mod dependents;
mod project;
mod rayon;

use anyhow::{Result, ensure};
use xshell::Shell;

use project::{Files, Patch, Project};

/// Run rayon's own tests, and those of crates that use it, on the patch. Needs the `timeout` program.
#[derive(clap::Args)]
pub(crate) struct Compat {
    /// What to run [default: all but dependents]
    #[arg(value_enum, conflicts_with = "all")]
    suites: Vec<Suite>,
    /// Run every suite.
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// rayon's unit and integration tests
    Tests,
    /// rayon's doctests
    Doctests,
    /// rayon-core's tests and doctests, and rayon's tests with only rayon-core patched
    Core,
    /// A program on blake3, ark-poly, oxipng, jwalk and ndarray, which must print the same without the patch
    Ecosystem,
    /// The tests of hashbrown, indexmap, ndarray, image and other crates that extend rayon
    Dependents,
}

impl Compat {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let suites = match &*self.suites {
            [] if self.all => clap::ValueEnum::value_variants(),
            [] => &[Suite::Tests, Suite::Doctests, Suite::Core, Suite::Ecosystem],
            chosen => chosen,
        };
        suites.iter().try_for_each(|suite| match suite {
            Suite::Tests => rayon::on_patch(sh)?.test(&["--tests"], 304),
            Suite::Doctests => rayon::on_patch(sh)?.test(&["--doc"], 246),
            Suite::Core => rayon::test_core(sh),
            Suite::Ecosystem => compare_ecosystem(sh),
            Suite::Dependents => dependents::test(sh),
        })
    }
}

fn compare_ecosystem(sh: &Shell) -> Result<()> {
    let output = |name, patch| {
        let files = Files::read(sh, "compat/ecosystem".as_ref())?;
        Project::new(sh, name, files, patch)?.output(&["1", "2", "8"])
    };
    let original = output("ecosystem-original", Patch::None)?;
    let patched = output("ecosystem-patched", Patch::Whole)?;
    ensure!(patched == original, "the original printed\n{original}\nand the patch\n{patched}");
    println!("{patched}\necosystem: the same with and without the patch");
    Ok(())
}
