//! The tests of crates that extend rayon's traits.

use anyhow::Result;
use xshell::Shell;

use super::project::{Patch, Project, download};

/// Each crate, the arguments that select its tests of rayon, and how many those are.
const DEPENDENTS: [((&str, &str), &str, usize); 9] = [
    (("hashbrown", "0.17.2"), "--features rayon --lib --test rayon -- par", 55),
    (("indexmap", "2.15.0"), "--features rayon --lib -- rayon", 11),
    (("ndarray", "0.17.2"), "--features rayon,approx --doc -- par", 11),
    (("image", "0.25.10"), "--no-default-features --features rayon --lib -- buffer_par", 4),
    (("indicatif", "0.18.6"), "--features rayon --lib -- rayon", 1),
    (("p3-maybe-rayon", "0.9.0-rc.2"), "--features parallel", 15),
    (("rayon-scan", "0.1.1"), "--tests", 2),
    (("im", "15.1.0"), "--features rayon --lib -- rayon", 2),
    (("ark-poly", "0.6.0"), "--features parallel --lib", 115),
];

/// Its tests need this, but its published manifest leaves it out.
const ARK_POLY_NEEDS: &str = "[dev-dependencies.ark-test-curves]
version = '0.6'
features = ['bls12_381_curve', 'bn384_small_two_adicity_curve']";

pub(super) fn test(sh: &Shell) -> Result<()> {
    DEPENDENTS.into_iter().try_for_each(|(package, arguments, count)| {
        let mut files = download(sh, package)?;
        if package.0 == "ark-poly" {
            files.edit("Cargo.toml", |manifest| Ok(format!("{manifest}\n{ARK_POLY_NEEDS}")))?;
        }
        let project = Project::new(sh, package.0, files, Patch::Whole)?;
        project.test(&Vec::from_iter(arguments.split(' ')), count)
    })
}
