//! A new crate outside the checkout, which builds word_count as a user's own program.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::workspace::{FACADE, Workspace};

/// The checkout's URL, and its last commit.
pub(super) fn git_source(sh: &Shell) -> Result<(String, String)> {
    let commit = cmd!(sh, "git rev-parse HEAD").read().context("this is not a git checkout")?;
    if !cmd!(sh, "git status --porcelain").read()?.is_empty() {
        eprintln!("note: uncommitted changes to the library are not part of this step");
    }
    Ok((format!("file://{}", sh.current_dir().display()), commit))
}

pub(super) fn from_git(sh: &Shell, workspace: &Workspace, outside: &Path) -> Result<()> {
    let (url, commit) = git_source(sh)?;
    let manifest = format!("{FACADE} = {{ git = {url:?}, rev = {commit:?} }}\n\n[workspace]\n");
    run_word_count(sh, workspace, &outside.join("git"), &manifest)
}

/// Needs cargo 1.90, the first that packages crates whose dependencies are not yet published.
pub(super) fn from_packages(sh: &Shell, workspace: &Workspace, outside: &Path) -> Result<()> {
    let root = outside.join("package");
    let unpacked = sh.create_dir(root.join("packages"))?;
    // Cargo's own verification is left out, since the new crate builds the same files.
    cmd!(sh, "cargo package --no-verify --allow-dirty --target-dir {outside}/archives")
        .args(workspace.select_published())
        .run()?;

    let mut manifest = format!("{FACADE} = {:?}\n", workspace.package(FACADE)?.version);
    manifest += "\n[workspace]\nmembers = [\"packages/*\"]\n\n[patch.crates-io]\n";
    for package in workspace.published() {
        let stem = format!("{}-{}", package.name, package.version);
        cmd!(sh, "tar -xzf {outside}/archives/package/{stem}.crate -C {unpacked}").quiet().run()?;
        for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
            let packaged = sh.read_file(unpacked.join(&stem).join(file)).ok();
            ensure!(packaged == Some(sh.read_file(file)?), "{stem} lacks the workspace's {file}");
        }
        manifest += &format!("{}.path = \"packages/{stem}\"\n", package.name);
    }
    run_word_count(sh, workspace, &root, &manifest)?;

    // What docs.rs does. It also reaches the crates and features that word_count does not use.
    let _inside = sh.push_dir(&root);
    Ok(cmd!(sh, "cargo doc --no-deps --all-features --target-dir ../target")
        .args(workspace.select_published())
        .run()?)
}

/// `manifest_end` continues the table of dependencies, and says where the facade comes from.
fn run_word_count(
    sh: &Shell,
    workspace: &Workspace,
    root: &Path,
    manifest_end: &str,
) -> Result<()> {
    let mut manifest = "[package]\nname = \"word-count\"\nedition = \"2024\"\n\n\
                        [lib]\nname = \"ws_examples\"\n\n[dependencies]\n"
        .to_owned();
    for dependency in &workspace.package("ws-examples")?.dependencies {
        let (name, version, features) = (&dependency.name, &dependency.req, &dependency.features);
        if dependency.kind.is_none() && name != FACADE {
            manifest += &format!("{name} = {{ version = {version:?}, features = {features:?} }}\n");
        }
    }
    sh.write_file(root.join("Cargo.toml"), manifest + manifest_end)?;
    let sources = sh.create_dir(root.join("src"))?;
    for file in sh.read_dir("examples/word_count")?.into_iter().chain(sh.read_dir("examples/src")?)
    {
        sh.copy_file(file, &sources)?;
    }

    let _inside = sh.push_dir(root);
    // One file is large enough to be split.
    sh.write_file("text/large.txt", "fork join fork\n".repeat(50_000))?;
    sh.write_file("text/nested/small.txt", "Steal, join!")?;
    let report = cmd!(sh, "cargo run --target-dir ../target -- text").read()?;
    println!("{report}");
    let expected = ["100000", "fork", "50001", "join", "1", "steal"];
    ensure!(report.split_whitespace().take(6).eq(expected), "the counts are not {expected:?}");
    Ok(())
}
