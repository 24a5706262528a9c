//! A Cargo project outside the workspace, built on one `rayon-core` or the other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

pub(super) const SCRATCH: &str = "target/compat";

/// Limits each program that Cargo runs, and not the build, whose length depends on the machine.
const RUNNER: &str = "target.'cfg(all())'.runner = ['timeout', '--foreground', '--verbose', '300']";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Core {
    Original,
    Adapter,
}

/// A project's text files, by relative path.
pub(super) struct Files(BTreeMap<PathBuf, String>);

impl Files {
    pub(super) fn read(sh: &Shell, root: &Path) -> Result<Self> {
        let root = sh.current_dir().join(root);
        let mut files = BTreeMap::new();
        let mut pending = sh.read_dir(&root)?;
        while let Some(path) = pending.pop() {
            if path.is_file() {
                files.insert(path.strip_prefix(&root)?.to_owned(), sh.read_file(&path)?);
            } else if !path.ends_with("target") {
                pending.extend(sh.read_dir(path)?);
            }
        }
        Ok(Self(files))
    }

    pub(super) fn get(&self, path: &str) -> Result<&str> {
        Ok(self.0.get(Path::new(path)).with_context(|| format!("there is no {path}"))?)
    }

    /// The Rust files under `folder`, by paths with forward slashes.
    pub(super) fn sources(&self, folder: &str) -> impl Iterator<Item = (String, &str)> {
        let is_source = move |path: &Path| {
            path.starts_with(folder) && path.extension().is_some_and(|ending| ending == "rs")
        };
        let sources = self.0.iter().filter(move |(path, _)| is_source(path));
        sources.map(|(path, text)| (path.to_string_lossy().replace('\\', "/"), text.as_str()))
    }

    pub(super) fn insert(&mut self, path: &str, text: String) {
        self.0.insert(path.into(), text);
    }

    pub(super) fn edit(
        &mut self,
        path: &str,
        change: impl FnOnce(String) -> Result<String>,
    ) -> Result<()> {
        let text = self.0.remove(Path::new(path)).context("there is no such file").and_then(change);
        self.insert(path, text.with_context(|| format!("cannot edit {path}"))?);
        Ok(())
    }

    fn write(&self, sh: &Shell, root: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(path, text)| write_if_changed(sh, &root.join(path), text))
    }
}

/// Leaves an unchanged file alone, or Cargo would build it again.
pub(super) fn write_if_changed(sh: &Shell, path: &Path, text: &str) -> Result<()> {
    if sh.read_file(path).ok().as_deref() != Some(text) {
        sh.write_file(path, text)?;
    }
    Ok(())
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    /// `None` for a package on a local path.
    source: Option<String>,
}

/// The one package of this name that the project in `root` uses.
fn resolve(sh: &Shell, root: &Path, name: &str) -> Result<Package> {
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let metadata = cmd!(sh, "cargo metadata --format-version=1 --filter-platform={host}");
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
    Files::read(sh, &resolve(sh, &root, name)?.manifest_path.with_file_name(""))
}

pub(super) struct Project<'a> {
    sh: &'a Shell,
    name: &'a str,
    root: PathBuf,
}

impl<'a> Project<'a> {
    /// Writes the project, patched as a user would, and checks which core Cargo gives it.
    pub(super) fn new(sh: &'a Shell, name: &'a str, mut files: Files, core: Core) -> Result<Self> {
        let adapter = sh.current_dir().join("crates/rayon-core");
        if core == Core::Adapter {
            let line = format!("rayon-core = {{ path = {} }}", serde_json::to_string(&adapter)?);
            files.edit("Cargo.toml", |text| Ok(format!("{text}\n[patch.crates-io]\n{line}\n")))?;
        }
        let root = sh.current_dir().join(SCRATCH).join(name);
        files.write(sh, &root)?;

        let Package { manifest_path, source, .. } = resolve(sh, &root, "rayon-core")?;
        let (is_expected, expected) = match core {
            Core::Adapter => (manifest_path.starts_with(adapter), "the adapter"),
            Core::Original => (source.is_some_and(|id| !id.starts_with("git+")), "the original"),
        };
        let found = manifest_path.display();
        ensure!(is_expected, "{name} should use {expected}, but Cargo resolved {found}");
        println!("{name}: rayon-core is {expected}");
        Ok(Self { sh, name, root })
    }

    fn cargo(&self, command: &str) -> Cmd<'a> {
        let (manifest, target) = (self.root.join("Cargo.toml"), self.root.join("target"));
        cmd!(self.sh, "cargo {command} --manifest-path {manifest} --target-dir {target}")
            .args(["--config", RUNNER, "--config", "profile.dev.debug = 0"])
            .env("CARGO_INCREMENTAL", "0")
    }

    /// Runs the selected tests, of which `expected` must pass and none may fail.
    pub(super) fn test(&self, selection: &str, expected: usize) -> Result<()> {
        let mut test =
            std::process::Command::from(self.cargo("test").args([selection, "--no-fail-fast"]));
        let output = test.stderr(std::process::Stdio::inherit()).output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        let (name, passed) = (self.name, count_passed(&report));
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
