//! A rayon program outside the checkout, to which the README's patch is added.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::consumer::git_source;

const MANIFEST: &str =
    "[package]\nname = 'trial'\nedition = '2024'\n\n[workspace]\n\n[dependencies]
hashbrown = { version = '0.17', features = ['rayon'] }
rayon = '1.12'\n\n";

/// It prints a sum over a dependency's parallel iterator, and the crate that defines rayon's streams.
const PROGRAM: &str = r#"use rayon::prelude::*;

fn main() {
    let set: hashbrown::HashSet<u64> = (1..=1000).collect();
    let name = std::any::type_name_of_val(&set.par_iter().map(|n| n * 2));
    println!("{} {}", set.par_iter().sum::<u64>(), name.split("::").next().unwrap());
}"#;

pub(super) fn from_readme(sh: &Shell, outside: &Path) -> Result<()> {
    let readme = sh.read_file("README.md")?;
    let start = readme.find("[patch.crates-io]").context("the README has no patch")?;
    let (lines, _) = readme[start..].split_once("```").context("its code block does not end")?;
    let lines = lines.replace("<repository URL>", &git_source(sh)?.0);

    let _inside = sh.push_dir(sh.create_dir(outside.join("patch"))?);
    sh.write_file("src/main.rs", PROGRAM)?;
    // The first run leaves a lock file with the original, as a user's project has.
    for (patch, expected) in [("", "500500 rayon"), (&lines, "500500 ws_iter")] {
        sh.write_file("Cargo.toml", format!("{MANIFEST}{patch}"))?;
        let printed = cmd!(sh, "cargo run --target-dir ../target").read()?;
        ensure!(printed == expected, "it printed `{printed}`, not `{expected}`");
    }
    Ok(())
}
