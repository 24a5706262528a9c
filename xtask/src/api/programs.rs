//! Runs the release's examples and doctests on today's facade and adapter.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::Released;
use crate::scratch::Edit;

/// How long one test binary may run. Each takes a few seconds.
const LIMIT_IN_SECONDS: &str = "60";

/// Cuts the released workspace down to its examples, which can then name no inner crate. Each row
/// is a file, a text in it and its replacement. The paths lead out of `target/api/released`.
const REWIRING: [(&str, &str, &str); 6] = [
    ("Cargo.toml", "\nmembers = ", "\nmembers = ['examples', 'examples/custom-parts'] # "),
    ("Cargo.toml", "\nws-pool = ", "\nws-pool.path = '../../../crates/ws-pool' # "),
    ("examples/Cargo.toml", r#"["indicatif"]"#, "['indicatif', 'topology']"),
    (
        "examples/Cargo.toml",
        "[dev-dependencies]",
        "[dev-dependencies]\nrayon-core.path = '../../../../crates/rayon-core'",
    ),
    // The examples' tests use the test kit, but not its check of the barrier.
    ("crates/ws-testkit/Cargo.toml", "ws-sync.workspace = true", ""),
    ("crates/ws-testkit/src/barrier.rs", "ws_sync::barrier::register()", "true"),
];

pub(super) fn write_workspace(sh: &Shell, released: &Released) -> Result<()> {
    for (file, text, replacement) in REWIRING {
        released.edit(sh, Edit { file, text, replacement })?;
    }
    // With the same versions and target folder, dependencies are built already.
    sh.copy_file("Cargo.lock", &released.root)?;

    // The examples run the README and the guides as their doctests. The reference joins those.
    let _in_release = sh.push_dir(&released.root);
    let mut modules = String::new();
    for (index, file) in released.files.iter().enumerate().filter(|(_, file)| is_reference(file)) {
        let page = doc_comments(&sh.read_file(file)?);
        if page.contains("```") {
            sh.write_file(format!("{file}.md"), page)?;
            modules += &format!("#[doc = include_str!(\"../../{file}.md\")] mod _{index} {{}}\n");
        }
    }
    ensure!(!modules.is_empty(), "no example was found in the released reference");
    let library = sh.read_file("examples/src/lib.rs")?;
    let library = format!("{library}#[cfg(doctest)] mod reference {{\n{modules}}}\n");
    Ok(sh.write_file("examples/src/lib.rs", library)?)
}

/// Outside the test kit, each item that has an example is one that the facade or the adapter exports.
fn is_reference(file: &str) -> bool {
    let is_source = file.starts_with("crates/") && file.contains("/src/") && file.ends_with(".rs");
    is_source && !file.starts_with("crates/ws-testkit/")
}

/// A source's doc comments, each on its own line number, with the facade in place of inner crates.
fn doc_comments(source: &str) -> String {
    let lines = source.lines().map(|line| {
        let line = line.trim_start();
        let text = line.strip_prefix("///").or(line.strip_prefix("//!")).unwrap_or_default();
        let text = text.strip_prefix(' ').unwrap_or(text);
        // An inner crate cannot depend on the facade, so its examples hide a stand-in for it.
        let is_stand_in = text.starts_with("# mod ws_pool ") || text.ends_with(" as ws_pool;");
        if is_stand_in { "#" } else { text }
    });
    let page = Vec::from_iter(lines).join("\n");
    page.replace("ws_forkjoin::", "ws_pool::").replace("ws_deque::", "ws_pool::deque::")
}

/// Returns how many programs passed. An example's tests call what its `main` calls, on inputs that
/// suit an unoptimised build. Only custom-parts has a `main` that no test covers.
pub(super) fn run_examples(sh: &Shell, released: &Released) -> Result<usize> {
    let passed = test(sh, released, &["--examples", "--test", "swap"])?;
    ensure!(passed > 0, "no test was found in the released examples");
    // Cargo has built it for `swap`. `cargo run` would build the facade again, with no features.
    let program = target_folder(sh).join("debug/custom-parts");
    cmd!(sh, "timeout {LIMIT_IN_SECONDS} {program}").output()?;
    Ok(passed + 1)
}

/// Runs `cargo test` on these targets, and returns how many tests passed.
pub(super) fn test(sh: &Shell, released: &Released, targets: &[&str]) -> Result<usize> {
    let (manifest, folder) = (released.root.join("Cargo.toml"), target_folder(sh));
    // `timeout` also ends the processes that the binary has started, and each doctest is one.
    let runner = format!("target.'cfg(all())'.runner = 'timeout --verbose {LIMIT_IN_SECONDS}'");
    let output = cmd!(sh, "cargo test --manifest-path {manifest} --target-dir {folder}")
        .args(["--config", &runner, "--no-fail-fast", "-p", "ws-examples", "-p", "custom-parts"])
        .args(targets)
        // A test that runs alone is named before it starts, so the output names one that hangs.
        .env("RUST_TEST_THREADS", "1")
        .ignore_status()
        .output()?;
    let mut report = String::from_utf8_lossy(&output.stderr).into_owned();
    let mut passed = 0;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if line.ends_with("... ok") {
            passed += 1;
        } else if line.ends_with("... ") {
            report += &format!(
                "{line}DID NOT END: it aborted, or met the limit of {LIMIT_IN_SECONDS} s\n"
            );
        } else if !line.is_empty() {
            report += &format!("{line}\n");
        }
    }
    ensure!(output.status.success(), report);
    Ok(passed)
}

fn target_folder(sh: &Shell) -> PathBuf {
    sh.var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_example_keeps_its_line_and_its_mark_and_loses_its_stand_in() {
        let source = "use a::B;
            /// ```no_run
            /// # use ws_iter as ws_pool;
            /// # use ws_forkjoin::join;
            /// ```";
        assert_eq!(super::doc_comments(source), "\n```no_run\n#\n# use ws_pool::join;\n```");
    }
}
