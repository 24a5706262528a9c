//! A Cargo project outside the workspace, built with or without the patch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

const SCRATCH: &str = "target/compat";

/// Limits each program that Cargo runs, and not the build, whose length depends on the machine.
const RUNNER: &str = "target.'cfg(all())'.runner = ['timeout', '--foreground', '--verbose', '300']";

#[derive(Clone, Copy)]
pub(super) enum Patch {
    None,
    Core,
    Whole,
}

impl Patch {
    fn packages(self) -> &'static [&'static str] {
        &["rayon-core", "rayon"][..self as usize]
    }
}

/// A project's files, by relative path.
pub(super) struct Files(BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    pub(super) fn read(sh: &Shell, root: &Path) -> Result<Self> {
        let root = sh.current_dir().join(root);
        let mut files = BTreeMap::new();
        let mut pending = sh.read_dir(&root)?;
        while let Some(path) = pending.pop() {
            if path.is_file() {
                files.insert(path.strip_prefix(&root)?.to_owned(), sh.read_binary_file(&path)?);
            } else if !path.ends_with("target") {
                pending.extend(sh.read_dir(path)?);
            }
        }
        Ok(Self(files))
    }

    pub(super) fn get(&self, path: &str) -> Result<&str> {
        let bytes = self.0.get(Path::new(path)).with_context(|| format!("there is no {path}"))?;
        Ok(str::from_utf8(bytes)?)
    }

    pub(super) fn insert(&mut self, path: &str, text: String) {
        self.0.insert(path.into(), text.into());
    }

    pub(super) fn edit(
        &mut self,
        path: &str,
        change: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let text = change(self.get(path)?).with_context(|| format!("cannot edit {path}"))?;
        self.insert(path, text);
        Ok(())
    }

    /// Leaves an unchanged file alone, or Cargo would build it again.
    fn write(&self, sh: &Shell, root: &Path) -> Result<()> {
        for (path, bytes) in &self.0 {
            if sh.read_binary_file(root.join(path)).ok().as_ref() != Some(bytes) {
                sh.write_file(root.join(path), bytes)?;
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

/// The one package of this name that the project in `root` uses.
fn resolve(sh: &Shell, root: &Path, name: &str) -> Result<Package> {
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let metadata =
        cmd!(sh, "cargo metadata --format-version=1 --all-features --filter-platform={host}");
    let json = metadata.arg("--manifest-path").arg(root.join("Cargo.toml")).read()?;
    let mut packages = serde_json::from_str::<Metadata>(&json)?.packages;
    packages.retain(|package| package.name == name);
    ensure!(packages.len() == 1, "Cargo resolved {} packages named {name}", packages.len());
    Ok(packages.remove(0))
}

/// A crate as it was published.
pub(super) fn download(sh: &Shell, (name, version): (&str, &str)) -> Result<Files> {
    let root = Path::new(SCRATCH).join("download");
    let manifest = format!(
        "package = {{ name = 'download', edition = '2024' }}\n\
         dependencies.{name} = '={version}'\n\
         [workspace]\n"
    );
    sh.write_file(root.join("Cargo.toml"), manifest)?;
    sh.write_file(root.join("src/lib.rs"), "")?;
    let mut files = Files::read(sh, &resolve(sh, &root, name)?.manifest_path.with_file_name(""))?;
    // The lock file may hold a rayon that is older than the patch.
    files.0.remove(Path::new("Cargo.lock"));
    // Keeps Cargo from looking upwards for a workspace.
    files.edit("Cargo.toml", |manifest| Ok(format!("{manifest}\n[workspace]\n")))?;
    Ok(files)
}

pub(super) struct Project<'a> {
    sh: &'a Shell,
    name: &'a str,
    root: PathBuf,
}

impl<'a> Project<'a> {
    /// Writes the project, patched as a user would, and checks that Cargo uses the patch.
    pub(super) fn new(
        sh: &'a Shell,
        name: &'a str,
        mut files: Files,
        patch: Patch,
    ) -> Result<Self> {
        let crates = sh.current_dir().join("crates");
        let mut lines = String::from("[patch.crates-io]");
        for package in patch.packages() {
            lines +=
                &format!("\n{package}.path = {}", serde_json::to_string(&crates.join(package))?);
        }
        files.edit("Cargo.toml", |text| Ok(format!("{text}\n{lines}\n")))?;
        let root = sh.current_dir().join(SCRATCH).join(name);
        files.write(sh, &root)?;
        for package in patch.packages() {
            let found = resolve(sh, &root, package)?.manifest_path;
            ensure!(found.starts_with(&crates), "{name} uses {}, not the patch", found.display());
        }
        Ok(Self { sh, name, root })
    }

    fn cargo(&self, command: &str) -> Cmd<'a> {
        // One folder for all projects, so that they share the builds of their dependencies.
        let (manifest, target) = (self.root.join("Cargo.toml"), self.root.with_file_name("target"));
        cmd!(self.sh, "cargo {command} --manifest-path {manifest} --target-dir {target}")
            .args(["--config", RUNNER, "--config", "profile.dev.debug = 0"])
            .env("CARGO_INCREMENTAL", "0")
    }

    /// Runs the selected tests, of which `expected` must pass and none may fail. The count keeps a suite
    /// from passing by running less.
    pub(super) fn test(&self, selection: &[&str], expected: usize) -> Result<()> {
        let mut test =
            std::process::Command::from(self.cargo("test").arg("--no-fail-fast").args(selection));
        let output = test.stderr(std::process::Stdio::inherit()).output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        let (name, selection, passed) = (self.name, selection.join(" "), count_passed(&report));
        ensure!(output.status.success(), "{name} {selection} failed:\n{report}");
        ensure!(passed == expected, "{name} {selection}: {passed} passed, not {expected}");
        println!("{name} {selection}: all {passed} passed");
        Ok(())
    }

    /// What the project's program prints with a global pool of each of these sizes.
    pub(super) fn output(&self, threads: &[&str]) -> Result<String> {
        let run = |threads| self.cargo("run").env("RAYON_NUM_THREADS", threads).read();
        Ok(threads.iter().map(run).collect::<Result<Vec<_>, _>>()?.join("\n"))
    }
}

fn count_passed(report: &str) -> usize {
    let count =
        |line: &str| line.strip_prefix("test result: ok. ")?.split(' ').next()?.parse().ok();
    report.lines().filter_map::<usize, _>(count).sum()
}
