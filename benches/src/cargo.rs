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
    /// Fails if rayon is not the original.
    pub(crate) fn new(sh: &'a Shell) -> Result<Self> {
        let program = env::var("CARGO").unwrap_or_else(|_| "cargo".to_owned());
        let metadata = Metadata::read(sh, &program, Some("--all-features"))?;
        ensure_real_rayon(&metadata.packages)?;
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

    /// Builds rayon's program again, on the patch.
    pub(crate) fn build_patched(&self) -> Result<Contender> {
        // Both builds must use the same versions.
        self.sh.copy_file("Cargo.lock", "compat/bench/Cargo.lock")?;
        let target = self.scratch().join("patched");
        let program = self.build_package("compat/bench".as_ref(), &target, true)?;
        Ok(Contender {
            version: Some("patched: rayon's program on ws-pool's patch".to_owned()),
            ..Contender::new("patched", program)
        })
    }

    /// Builds the one program of a package outside the workspace, and checks whose rayon it has.
    pub(crate) fn build_package(
        &self,
        root: &Path,
        target: &Path,
        is_patched: bool,
    ) -> Result<PathBuf> {
        let manifest = format!("--manifest-path={}", root.join("Cargo.toml").display());
        let packages = Metadata::read(self.sh, &self.program, Some(&manifest))?.packages;
        if is_patched { ensure_patch(&packages) } else { ensure_real_rayon(&packages) }?;
        let options = [manifest, format!("--target-dir={}", target.display())];
        let mut built = self.release_build(options, &root.display().to_string())?;
        built.pop().context("Cargo reported no program")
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

/// What the patch replaces.
const PATCHED: [&str; 2] = ["rayon", "rayon-core"];

/// With the patch, the table would compare ws-pool with itself. Its crates are always listed, as members of the
/// workspace, but the registry's only if they are used.
fn ensure_real_rayon(packages: &[Package]) -> Result<()> {
    for name in PATCHED {
        let copies = packages.iter().filter(|package| package.name == name);
        let mut sources = copies.filter_map(|copy| copy.source.as_deref());
        ensure!(
            sources.any(|source| source.starts_with("registry+") || source.starts_with("sparse+")),
            "{name} does not come from the registry: remove the [patch] that replaces it"
        );
    }
    Ok(())
}

/// If Cargo ignored the patch, the table would compare rayon with itself.
fn ensure_patch(packages: &[Package]) -> Result<()> {
    for name in PATCHED {
        let copies = packages.iter().filter(|package| package.name == name);
        ensure!(
            copies.map(|copy| copy.source.is_none()).eq([true]),
            "Cargo did not patch {name}: its version must suit the one in Cargo.lock"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REGISTRY: Option<&str> = Some("registry+file:///index");

    /// A rayon, a rayon-core and so on in turn, from these sources.
    fn packages(sources: &[Option<&str>]) -> Vec<Package> {
        let package = |(name, source): (&&str, &Option<&str>)| Package {
            name: (*name).to_owned(),
            version: "1.0.0".to_owned(),
            source: source.map(Into::into),
        };
        PATCHED.iter().cycle().zip(sources).map(package).collect()
    }

    #[test]
    fn the_patched_build_has_the_patch_and_nothing_of_the_original() {
        assert!(ensure_patch(&packages(&[None, None])).is_ok());
        assert!(ensure_patch(&packages(&[REGISTRY, None])).is_err());
        assert!(ensure_patch(&packages(&[None, None, None, REGISTRY])).is_err());
    }

    #[test]
    fn only_the_registry_supplies_the_original() {
        let accepts = |core| ensure_real_rayon(&packages(&[REGISTRY, core]));
        assert!(accepts(REGISTRY).is_ok());
        assert!(accepts(Some("git+file:///fork")).is_err());
        assert!(accepts(None).unwrap_err().to_string().contains("[patch]"));
        assert!(ensure_real_rayon(&[]).is_err());
    }
}
