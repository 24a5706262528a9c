//! Building the Rust contenders, and asking Cargo what they are made of.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::contender::Contender;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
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
    pub(crate) fn new(sh: &'a Shell, forte: bool) -> Result<Self> {
        let program = env::var("CARGO").unwrap_or_else(|_| "cargo".to_owned());
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let features = forte.then_some("--features=ws-bench-contenders/forte");
        let json = cmd!(
            sh,
            "{program} metadata --format-version=1 --filter-platform={host} {features...}"
        )
        .read()?;
        let metadata: Metadata = serde_json::from_str(&json)?;
        ensure_real_rayon_core(&metadata.packages)?;
        Ok(Self { sh, program, metadata })
    }

    /// Where the harness keeps what it makes.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.metadata.target_directory.join("ws-bench")
    }

    /// Builds the named contenders for release. ws-pool must be alone, or absent.
    pub(crate) fn build(&self, names: &[&str]) -> Result<Vec<Contender>> {
        let bins = names.iter().map(|name| format!("--bin=contender-{name}"));
        let features: &[_] = match names {
            ["ws-pool"] => &[],
            _ if names.contains(&"forte") => {
                &["--no-default-features", "--features=forte", "--ignore-rust-version"]
            }
            _ => &["--no-default-features"],
        };
        let messages = Command::new(&self.program)
            .current_dir(self.sh.current_dir())
            .args(["build", "--release", "--package=ws-bench-contenders"])
            .arg("--message-format=json-render-diagnostics")
            .args(bins)
            .args(features)
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(messages.status.success(), "cannot build {}", names.join(", "));
        let mut built = Vec::new();
        for message in serde_json::Deserializer::from_slice(&messages.stdout).into_iter() {
            let BuildMessage { executable } = message?;
            built.extend(executable);
        }
        let contender = |name: &&str| {
            let stem = format!("contender-{name}");
            let path = built.iter().find(|path| path.file_stem() == Some(stem.as_ref()));
            let contender = Contender::new(name, path.context("Cargo reported no program")?);
            Ok(Contender { version: self.version(name), ..contender })
        };
        names.iter().map(contender).collect()
    }

    fn version(&self, name: &str) -> Option<String> {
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

#[cfg(test)]
mod tests {
    use super::*;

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
