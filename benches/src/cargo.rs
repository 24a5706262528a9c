//! Building the Rust contenders, and asking Cargo what they are made of.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::contender::{Contender, OPTIONAL_PEERS};

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

impl Metadata {
    fn read(sh: &Shell, cargo: &str, option: Option<&str>) -> Result<Self> {
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let list = cmd!(sh, "{cargo} metadata --format-version=1 --filter-platform={host}");
        Ok(serde_json::from_str(&list.args(option).read()?)?)
    }
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// `None` for a package on a local path.
    source: Option<String>,
}

#[derive(Deserialize)]
struct BuildMessage {
    executable: Option<PathBuf>,
}

pub(crate) struct Cargo<'a> {
    sh: &'a Shell,
    program: String,
    metadata: Metadata,
}

impl<'a> Cargo<'a> {
    /// Fails if rayon would not run on its own core.
    pub(crate) fn new(sh: &'a Shell) -> Result<Self> {
        let program = env::var("CARGO").unwrap_or_else(|_| "cargo".to_owned());
        let metadata = Metadata::read(sh, &program, Some("--all-features"))?;
        ensure_real_rayon_core(&metadata.packages)?;
        Ok(Self { sh, program, metadata })
    }

    /// Where the harness keeps what it makes.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.metadata.target_directory.join("ws-bench")
    }

    /// Its directory is the repository's root.
    pub(crate) fn shell(&self) -> &Shell {
        self.sh
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// Downloads what another package needs.
    pub(crate) fn fetch(&self, manifest: &Path) -> Result<()> {
        let option = format!("--manifest-path={}", manifest.display());
        Metadata::read(self.sh, &self.program, Some(&option)).map(drop)
    }

    /// Builds the named contenders for release. `ws-pool` or `service` must be alone.
    pub(crate) fn build(&self, names: &[&str]) -> Result<Vec<Contender>> {
        let bins = names.iter().map(|name| format!("--bin=contender-{name}"));
        let has_feature = |name: &&&str| **name == "ws-pool" || OPTIONAL_PEERS.contains(name);
        let features = names.iter().filter(has_feature).map(|name| format!("--features={name}"));
        let options = ["--package=ws-bench-contenders"]
            .into_iter()
            .chain((names != ["service"]).then_some("--no-default-features"))
            .chain(names.contains(&"forte").then_some("--ignore-rust-version"));
        let options = options.map(String::from).chain(features).chain(bins);
        let built = self.release_build(options, &names.join(", "))?;
        let contender = |name: &&str| {
            let stem = format!("contender-{name}");
            let path = built.iter().find(|path| path.file_stem() == Some(stem.as_ref()));
            let contender = Contender::new(name, path.context("Cargo reported no program")?);
            Ok(Contender { version: self.version(name), ..contender })
        };
        names.iter().map(contender).collect()
    }

    /// Builds rayon's program again, on this repository's `rayon-core`.
    pub(crate) fn build_patched(&self) -> Result<Contender> {
        const MANIFEST: &str = "--manifest-path=compat/bench/Cargo.toml";
        // Both builds must use the same rayon.
        self.sh.copy_file("Cargo.lock", "compat/bench/Cargo.lock")?;
        ensure_adapter(&Metadata::read(self.sh, &self.program, Some(MANIFEST))?.packages)?;
        let target = format!("--target-dir={}", self.scratch().join("patched").display());
        let program = self.release_build([MANIFEST.to_owned(), target], "patched")?.pop();
        Ok(Contender {
            version: Some("patched: that rayon on ws-pool's adapter".to_owned()),
            ..Contender::new("patched", program.context("Cargo reported no program")?)
        })
    }

    /// Returns the programs.
    fn release_build(
        &self,
        options: impl IntoIterator<Item = String>,
        what: &str,
    ) -> Result<Vec<PathBuf>> {
        let messages = self
            .command()
            .current_dir(self.sh.current_dir())
            .args(["build", "--release", "--message-format=json-render-diagnostics"])
            .args(options)
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(messages.status.success(), "cannot build {what}");
        let mut built = Vec::new();
        for message in serde_json::Deserializer::from_slice(&messages.stdout).into_iter() {
            let BuildMessage { executable } = message?;
            built.extend(executable);
        }
        Ok(built)
    }

    pub(crate) fn version(&self, name: &str) -> Option<String> {
        let name = match name {
            "lace" => "lace-ws",
            "voracious" => "voracious_radix_sort",
            name => name,
        };
        let package = self.metadata.packages.iter().find(|package| package.name == name)?;
        let version = format!("{name} {}", package.version);
        Some(match name {
            "rayon" => format!("{version} on the registry's {}", self.version("rayon-core")?),
            _ => version,
        })
    }
}

/// This repository has an adapter named `rayon-core`. If a patch put it under rayon, the table
/// would compare ws-pool with itself. The adapter is always listed, as a member of the workspace,
/// but the registry's core only if rayon uses it.
fn ensure_real_rayon_core(packages: &[Package]) -> Result<()> {
    let cores = packages.iter().filter(|package| package.name == "rayon-core");
    let mut sources = cores.filter_map(|core| core.source.as_deref());
    ensure!(
        sources.any(|source| source.starts_with("registry+") || source.starts_with("sparse+")),
        "rayon-core does not come from the registry: remove the [patch] that replaces it"
    );
    Ok(())
}

/// If Cargo ignored the patch, the table would compare rayon with itself.
fn ensure_adapter(packages: &[Package]) -> Result<()> {
    let cores = packages.iter().filter(|package| package.name == "rayon-core");
    ensure!(
        cores.map(|core| core.source.is_none()).eq([true]),
        "Cargo did not put the adapter under rayon: its version must suit the one in Cargo.lock"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patched_build_has_the_adapter_and_no_other_core() {
        let core = |source: Option<&str>| Package {
            name: "rayon-core".to_owned(),
            version: "1.13.0".to_owned(),
            source: source.map(Into::into),
        };
        let registry = Some("registry+file:///index");
        assert!(ensure_adapter(&[core(None)]).is_ok());
        assert!(ensure_adapter(&[core(registry)]).is_err());
        assert!(ensure_adapter(&[core(None), core(registry)]).is_err());
    }

    #[test]
    fn only_the_registry_supplies_rayon_core() {
        let accepts = |source: Option<&str>| {
            let (name, version) = ("rayon-core".to_owned(), "1.13.0".to_owned());
            ensure_real_rayon_core(&[Package { name, version, source: source.map(Into::into) }])
        };
        assert!(accepts(Some("registry+file:///index")).is_ok());
        assert!(accepts(Some("git+file:///fork")).is_err());
        assert!(accepts(None).unwrap_err().to_string().contains("[patch]"));
        assert!(ensure_real_rayon_core(&[]).is_err());
    }
}
