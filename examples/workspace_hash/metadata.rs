//! What `cargo metadata` says of a workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Workspace {
    pub(crate) packages: Vec<Package>,
    pub(crate) workspace_root: PathBuf,
    pub(crate) target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    /// `dev`, `build` or none.
    kind: Option<String>,
    path: Option<PathBuf>,
}

impl Workspace {
    /// Needs no network, and writes nothing.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["metadata", "--format-version=1", "--no-deps", "--color=never"]);
        match fs::metadata(path).with_context(|| format!("cannot open {path:?}"))?.is_dir() {
            true => cargo.current_dir(path),
            false => cargo.arg("--manifest-path").arg(path),
        };
        let output = cargo.output().context("cannot start cargo")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.trim().trim_start_matches("error: ");
        ensure!(output.status.success(), "cargo cannot read {path:?}: {complaint}");
        serde_json::from_slice(&output.stdout)
            .context("cargo metadata printed something unexpected")
    }

    /// The path dependencies that are not members.
    pub(crate) fn outside_dependencies(&self) -> BTreeSet<&Path> {
        let all = self.packages.iter().flat_map(Package::path_dependencies).map(|(_, path)| path);
        &all.collect() - &BTreeSet::from_iter(self.packages.iter().map(Package::folder))
    }
}

impl Package {
    pub(crate) fn folder(&self) -> &Path {
        self.manifest_path.parent().expect("Cargo gives absolute paths")
    }

    /// Whether each is only for tests, and its folder.
    pub(crate) fn path_dependencies(&self) -> impl Iterator<Item = (bool, &Path)> {
        self.dependencies
            .iter()
            .filter_map(|it| Some((it.kind.as_deref() == Some("dev"), it.path.as_deref()?)))
    }
}
