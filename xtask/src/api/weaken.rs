//! `cargo xtask api --weaken`: shows that each step notices when a promise is broken.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use xshell::Shell;

use super::{Released, Step};
use crate::scratch::{Edit, copy_workspace};

const TABLE: &str = "xtask/breakages.toml";
const SCRATCH: &str = "target/api/weaken";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    breakage: Vec<Breakage>,
}

/// A row of [`TABLE`], which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Breakage {
    what: String,
    file: String,
    text: String,
    replacement: String,
    step: Step,
    symptom: String,
}

pub(super) fn run(sh: &Shell, steps: &[Step]) -> Result<()> {
    let table: Table = toml::from_str(&sh.read_file(TABLE)?).context(TABLE)?;
    copy_workspace(sh, SCRATCH)?;
    let _in_copy = sh.push_dir(SCRATCH);
    // Where no broken build can pass for the real one, whatever the user has configured.
    let _apart = sh.push_env("CARGO_TARGET_DIR", sh.current_dir().join("target"));
    let released = Released::prepare(sh)?;
    for &step in steps {
        let rows = Vec::from_iter(table.breakage.iter().filter(|row| row.step == step));
        ensure!(!rows.is_empty(), "{TABLE} has no row for {step:?}");
        step.check(sh, &released).with_context(|| format!("{step:?} fails unweakened"))?;
        for Breakage { what, file, text, replacement, symptom, .. } in rows {
            let edit = Edit { file, text, replacement };
            let Err(error) = edit.during(sh, || step.check(sh, &released)).context(TABLE)? else {
                bail!("{step:?} still passes when {what}");
            };
            // Or else an edit that does not compile would count as caught.
            let report = format!("{error:#}");
            ensure!(report.contains(symptom), "{report}\nWhen {what}, that must say {symptom:?}");
            println!("{step:?}: caught that {what}");
        }
    }
    Ok(())
}
