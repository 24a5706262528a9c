//! `cargo xtask compat`: runs other people's code on the `rayon-core` adapter, or on ws-pool's streams.
//!
//! Their sources are downloaded by Cargo and copied to `target/compat`, never into the repository.

mod project;
mod streams;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use project::{Core, Project, download};

const RAYON: (&str, &str) = ("rayon", "1.12.0");
const RAYON_CORE: (&str, &str) = ("rayon-core", "1.13.0");

/// The file and the name of each of rayon-core's tests that cannot hold here, and why.
const LEFT_OUT: [(&str, &str, &str); 3] = [
    ("src/thread_pool/test.rs", "workers_stop", "it reads a private field"),
    ("src/thread_pool/test.rs", "sleeper_stop", "it reads a private field"),
    ("tests/scoped_threadpool.rs", "missing_scoped_tls", "it asserts only that the caller is idle"),
];

/// Run rayon's own tests on the rayon-core adapter, or on ws-pool's streams. Needs the `timeout` program.
#[derive(clap::Args)]
pub(crate) struct Compat {
    /// What to run on the adapter [default: tests, or none with --streams]
    #[arg(value_enum, conflicts_with = "all")]
    suites: Vec<Suite>,
    /// Run rayon's tests of streams on ws-pool's own, with the paths changed.
    #[arg(long)]
    streams: bool,
    /// Run every suite, and --streams.
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// rayon's unit and integration tests
    Tests,
    /// rayon's doctests
    Doctests,
    /// rayon-core's tests and doctests, except two that use its internals
    Core,
    /// A program on blake3, ark-poly, oxipng, jwalk and ndarray, which must print the same on both cores
    Ecosystem,
}

impl Compat {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let suites = match &*self.suites {
            [] if self.all => clap::ValueEnum::value_variants(),
            [] if !self.streams => &[Suite::Tests],
            chosen => chosen,
        };
        // The counts keep a suite from passing by running less.
        suites.iter().try_for_each(|suite| match suite {
            Suite::Tests => rayon(sh)?.test("--tests", 332),
            Suite::Doctests => rayon(sh)?.test("--doc", 246),
            Suite::Core => {
                let project = rayon_core(sh)?;
                project.test("--tests", 107)?;
                project.test("--doc", 27)
            }
            Suite::Ecosystem => compare_ecosystem(sh),
        })?;
        if self.streams || self.all { streams::check(sh) } else { Ok(()) }
    }
}

fn rayon(sh: &Shell) -> Result<Project<'_>> {
    let mut files = download(sh, RAYON)?;
    // Keeps Cargo from looking upwards for a workspace.
    files.edit("Cargo.toml", |manifest| Ok(manifest + "\n[workspace]\n"))?;
    Project::new(sh, "rayon", files, Core::Adapter)
}

/// The published crate under another name, so that `rayon_core` in its tests means the adapter.
fn rayon_core(sh: &Shell) -> Result<Project<'_>> {
    let mut files = download(sh, RAYON_CORE)?;
    files.insert("Cargo.toml", sh.read_file("compat/core-suite/manifest.toml")?);
    files.insert("src/unit_tests.rs", sh.read_file("compat/core-suite/unit_tests.rs")?);
    for (file, test, reason) in LEFT_OUT {
        println!("{test} is left out: {reason}");
        files.edit(file, |source| {
            let (before, after) =
                source.split_once(&format!("fn {test}(")).context("the test is not there")?;
            Ok(format!("{before}#[cfg(false)] fn {test}({after}"))
        })?;
    }
    Project::new(sh, "rayon-core", files, Core::Adapter)
}

fn compare_ecosystem(sh: &Shell) -> Result<()> {
    let output = |name, core| {
        let files = project::Files::read(sh, "compat/ecosystem".as_ref())?;
        Project::new(sh, name, files, core)?.output(&["1", "2", "8"])
    };
    let original = output("ecosystem-original", Core::Original)?;
    let patched = output("ecosystem-patched", Core::Adapter)?;
    ensure!(patched == original, "the original printed\n{original}\nand the adapter\n{patched}");
    println!("{patched}\necosystem: the same on both cores");
    Ok(())
}
