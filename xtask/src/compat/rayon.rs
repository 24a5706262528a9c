//! The tests of rayon and of rayon-core.
//!
//! Each published crate is built under another name, so that its own name in its tests means the patch.

use anyhow::{Context, Result};
use xshell::Shell;

use super::project::{Files, Patch, Project, download};

const RAYON: (&str, &str) = ("rayon", "1.12.0");
const RAYON_CORE: (&str, &str) = ("rayon-core", "1.13.0");

/// The file and the name of a test that cannot hold here, and why.
type LeftOut = (&'static str, &'static str, &'static str);

const PRIVATE: &str = "it names a private item";
const CUTS: &str = "it counts rayon's own cuts";

const RAYON_LEFT_OUT: [LeftOut; 5] = [
    ("src/range.rs", "check_range_split_at_overflow", PRIVATE),
    ("src/range.rs", "test_i128_len_doesnt_overflow", PRIVATE),
    ("src/iter/test.rs", "count_repeat_n_clones", CUTS),
    ("src/iter/test.rs", "fold_is_full", CUTS),
    ("tests/iter_panic.rs", "iter_panic_fuse", "it counts the parts that still run after a panic"),
];

const CORE_LEFT_OUT: [LeftOut; 3] = [
    ("src/thread_pool/test.rs", "workers_stop", PRIVATE),
    ("src/thread_pool/test.rs", "sleeper_stop", PRIVATE),
    ("tests/scoped_threadpool.rs", "missing_scoped_tls", "it asserts only that the caller is idle"),
];

/// The files of rayon's code that end with tests of its interface, and the line on which those begin.
const TAILS: [(&str, &str); 4] = [
    ("src/range.rs", "#[test]"),
    ("src/range_inclusive.rs", "#[test]"),
    ("src/iter/fold_chunks.rs", "#[cfg(test)]"),
    ("src/iter/fold_chunks_with.rs", "#[cfg(test)]"),
];

pub(super) fn on_patch(sh: &Shell) -> Result<Project<'_>> {
    let mut files = renamed(sh, RAYON, "compat/rayon-suite", &RAYON_LEFT_OUT)?;
    for (file, start) in TAILS {
        let source = files.get(file)?;
        let tail = source[source.find(start).context("its tests have moved")?..].to_owned();
        files.insert(&format!("{file}.tail"), tail);
    }
    Project::new(sh, "rayon", files, Patch::Whole)
}

pub(super) fn test_core(sh: &Shell) -> Result<()> {
    let files = renamed(sh, RAYON_CORE, "compat/core-suite", &CORE_LEFT_OUT)?;
    let project = Project::new(sh, "rayon-core", files, Patch::Core)?;
    project.test(&["--tests"], 107)?;
    project.test(&["--doc"], 27)?;
    Project::new(sh, "rayon-on-core", download(sh, RAYON)?, Patch::Core)?.test(&["--tests"], 332)
}

fn renamed(sh: &Shell, package: (&str, &str), suite: &str, left_out: &[LeftOut]) -> Result<Files> {
    let mut files = download(sh, package)?;
    files.insert("Cargo.toml", sh.read_file(format!("{suite}/manifest.toml"))?);
    files.insert("src/unit_tests.rs", sh.read_file(format!("{suite}/unit_tests.rs"))?);
    for (file, test, reason) in left_out {
        println!("{test} is left out: {reason}");
        files.edit(file, |source| {
            let (before, after) =
                source.split_once(&format!("fn {test}(")).context("the test is not there")?;
            Ok(format!("{before}#[cfg(false)] fn {test}({after}"))
        })?;
    }
    Ok(files)
}
