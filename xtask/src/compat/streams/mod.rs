//! `cargo xtask compat --streams`: runs rayon's tests on ws-pool's own streams.

mod doctests;
mod report;
mod run;
mod suite;
mod test_files;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::RAYON;
use super::project::download;
use run::Package;

pub(super) fn check(sh: &Shell) -> Result<()> {
    let rayon = download(sh, RAYON)?;
    let [examples, compile_tests] = doctests::targets(&rayon)?;
    // The counts keep a suite from passing by running less. The first three are rayon's own.
    let targets = [
        (examples, 163),
        (compile_tests, 83),
        (test_files::integration(&rayon, &sh.read_file("compat/streams-suite/cuts.rs")?)?, 115),
        (test_files::unit(&rayon)?, 190),
    ];
    for (target, expected) in &targets {
        let (name, found) = (target.name, target.tests().count());
        ensure!(found == *expected, "{name}: found {found} tests, not {expected}");
    }
    let package = Package::new(sh)?;
    let mut verdicts = Vec::new();
    for (target, count) in targets {
        eprintln!("{}: building and running {count} tests", target.name);
        verdicts.extend(package.judge(target)?);
    }
    print!("{}", report::summary(&verdicts));
    report::check(&verdicts, &sh.read_file(report::PAGE)?)
}
