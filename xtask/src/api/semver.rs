//! Runs cargo-semver-checks on the released crates' documented items.

use std::env::consts::EXE_EXTENSION;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use super::Check;

/// It must know the format of the toolchain's rustdoc JSON, so a new Rust may need a new one.
const TOOL_VERSION: &str = "0.51.0";

/// The tool does not follow a re-export into another crate, so the facade's items are checked where
/// they are defined. Those crates document what the facade exports, and hide the rest.
const CRATES: [&str; 8] = [
    "ws-pool",
    "ws-deque",
    "rayon-core",
    "ws-blocking",
    "ws-forkjoin",
    "ws-iter",
    "ws-sched",
    "ws-trace",
];

/// The released forms of these were sealed, and implemented only for `str` and slices, from which no
/// trait object can be made. So no program can have had one.
const NEVER_OBJECTS: [&str; 3] = ["ParallelSlice", "ParallelSliceMut", "ParallelString"];

pub(super) fn check(check: &Check<'_>) -> Result<()> {
    let Check { sh, released, .. } = *check;
    let tool = install(check)?;
    let old = document(check, &released.root, released.repository.join("target/api/old"))?;
    let new = document(check, &sh.current_dir(), sh.current_dir().join("target/api/new"))?;
    let mut failures = Vec::new();
    for name in CRATES {
        let file = format!("{}.json", name.replace('-', "_"));
        // Stated, so that no version number can excuse a breaking change.
        let compare = cmd!(sh, "{tool} semver-checks --release-type minor")
            .arg("--baseline-rustdoc")
            .arg(old.join(&file))
            .arg("--current-rustdoc")
            .arg(new.join(&file));
        let output = compare.ignore_status().output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        if !(output.status.success() || breaks_no_program(&report)) {
            failures.push(format!("{name}:\n{report}{}", String::from_utf8_lossy(&output.stderr)));
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Whether the report's only failure is that [`NEVER_OBJECTS`] cannot be trait objects.
fn breaks_no_program(report: &str) -> bool {
    let lints = Vec::from_iter(report.lines().filter(|line| line.starts_with("--- failure ")));
    let mut items = report.lines().skip_while(|line| *line != "Failed in:").skip(1);
    let is_excused = |item: &str| {
        item.split_whitespace().nth(1).is_none_or(|name| NEVER_OBJECTS.contains(&name))
    };
    matches!(lints[..], [only] if only.contains("trait_no_longer_dyn_compatible"))
        && items.all(is_excused)
}

fn install(check: &Check<'_>) -> Result<PathBuf> {
    let Check { sh, released, .. } = *check;
    let root = released.repository.join(format!("target/tools/cargo-semver-checks-{TOOL_VERSION}"));
    let tool = root.join("bin/cargo-semver-checks").with_extension(EXE_EXTENSION);
    if !tool.is_file() {
        // Optimising, which its manifest asks for even here, takes far longer than it ever runs.
        cmd!(sh, "cargo install cargo-semver-checks@{TOOL_VERSION} --locked --debug --root {root}")
            .args(["--config", "profile.dev.package.'*'.opt-level = 0"])
            .args(["--config", "profile.dev.debug = false"])
            .run()?;
    }
    Ok(tool)
}

/// Returns the folder of JSON files. The tool could make them, but with one build for each crate.
fn document(check: &Check<'_>, workspace: &Path, target: PathBuf) -> Result<PathBuf> {
    const FLAGS: &str = "-Zunstable-options --output-format=json --cap-lints=allow \
                         --document-private-items --document-hidden-items";
    let sh = check.sh;
    let _in_workspace = sh.push_dir(workspace);
    let doc = cmd!(sh, "cargo doc --lib --no-deps --all-features --target-dir {target}")
        .args(CRATES.map(|name| format!("--package={name}")))
        // JSON output is unstable, and this is how the tool itself gets it from a stable Rust.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", FLAGS);
    check.run(doc)?;
    Ok(target.join("doc"))
}

#[cfg(test)]
mod tests {
    use super::breaks_no_program;

    #[test]
    fn only_the_listed_traits_may_stop_being_objects() {
        let report = |lint, name| {
            format!("--- failure {lint}: x ---\n\nFailed in:\n  trait {name} in file\n")
        };
        let excused = report("trait_no_longer_dyn_compatible", "ParallelString");
        assert!(breaks_no_program(&excused));
        assert!(!breaks_no_program(&report("trait_no_longer_dyn_compatible", "Backoff")));
        assert!(!breaks_no_program(&(excused + &report("trait_missing", "ParallelString"))));
        assert!(!breaks_no_program(""));
    }
}
