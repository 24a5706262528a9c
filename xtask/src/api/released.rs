//! The released commit's files, as a user has them after following the changelog.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::{RELEASED_COMMIT, names, programs};
use crate::scratch::Edit;

const BREAKS: &str = "xtask/breaks.toml";
const CHANGELOG: &str = "CHANGELOG.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default, rename = "break")]
    breaks: Vec<Break>,
}

/// A row of [`BREAKS`], which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Break {
    heading: String,
    file: String,
    text: String,
    replacement: String,
}

pub(super) struct Released {
    pub(super) root: PathBuf,
    /// The commit's files, relative to `root`.
    pub(super) files: Vec<String>,
}

impl Released {
    /// Writes the files, and makes their programs use the workspace that the shell is in.
    pub(super) fn prepare(sh: &Shell) -> Result<Self> {
        let released = Self::check_out(sh)?;
        // Before the upgrades, so that one can replace an import.
        names::write_program(sh, &released.root)?;
        let table: Table = toml::from_str(&sh.read_file(BREAKS)?).context(BREAKS)?;
        for Break { heading, file, text, replacement } in &table.breaks {
            let changelog = sh.read_file(CHANGELOG)?;
            let mut headings = changelog.lines().filter(|line| line.starts_with('#'));
            ensure!(
                headings.any(|line| line.trim_start_matches('#').trim() == heading),
                "{BREAKS} names the heading {heading:?}, which {CHANGELOG} does not have"
            );
            released.edit(sh, Edit { file, text, replacement }).context(BREAKS)?;
        }
        programs::write_workspace(sh, &released)?;
        Ok(released)
    }

    fn check_out(sh: &Shell) -> Result<Self> {
        let root = sh.current_dir().join("target/api/released");
        sh.remove_path(&root)?;
        // With `--weaken` the shell is in a copy, which has no history.
        let _in_repository = sh.push_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        cmd!(sh, "git cat-file -e {RELEASED_COMMIT}").ignore_stderr().output().with_context(|| {
            format!(
                "the released commit, {RELEASED_COMMIT:.7}, is not here. This check needs a git \
                 clone with its history: if this one is shallow, run `git fetch --unshallow`"
            )
        })?;
        // An index of its own leaves the repository as it is, which `git worktree` would not.
        let index = tempfile::tempdir()?;
        let _own_index = sh.push_env("GIT_INDEX_FILE", index.path().join("index"));
        cmd!(sh, "git read-tree {RELEASED_COMMIT}").quiet().run()?;
        cmd!(sh, "git checkout-index --all --prefix={root}/").quiet().run()?;
        let files = cmd!(sh, "git ls-files").read()?.lines().map(String::from).collect();
        Ok(Self { root, files })
    }

    pub(super) fn edit(&self, sh: &Shell, edit: Edit<'_>) -> Result<()> {
        let _in_release = sh.push_dir(&self.root);
        Ok(sh.write_file(edit.file, edit.preview(sh)?)?)
    }
}
