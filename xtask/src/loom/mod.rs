//! `cargo xtask loom`: checks the production code's protocols with loom.

mod weaken;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

/// Run the loom models in crates/*/tests/loom_*.rs.
#[derive(clap::Args)]
pub(crate) struct Loom {
    /// Part of a file's name (loom_split), or else of a model's.
    filter: Option<String>,
    /// Apply each change in xtask/weakenings.toml to a copy of the code, and require that its
    /// model fails. The filter may also name a protocol.
    #[arg(long)]
    weaken: bool,
}

/// loom uses these only to read its log filter, and they take long to optimise.
const UNOPTIMISED: [&str; 3] = ["regex-automata", "regex-syntax", "tracing-subscriber"];

impl Loom {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let filter = self.filter.as_deref().unwrap_or_default();
        if self.weaken {
            return weaken::run(sh, filter);
        }
        let (named, others): (Vec<_>, Vec<_>) =
            Suite::find_all(sh)?.into_iter().partition(|suite| suite.target.contains(filter));
        let (suites, model_filter) = if named.is_empty() { (others, filter) } else { (named, "") };

        let listed = cargo_test(sh, &suites).args(["--", "--list", model_filter]).read()?;
        let has_model = listed.lines().any(|line| line.ends_with(": test"));
        ensure!(has_model, "no file or model in crates/*/tests/loom_*.rs matches {filter:?}");
        Ok(cargo_test(sh, &suites).args(["--", model_filter]).run()?)
    }
}

/// One file of models.
struct Suite {
    package: String,
    target: String,
}

impl Suite {
    fn find_all(sh: &Shell) -> Result<Vec<Self>> {
        let mut suites = Vec::new();
        for folder in sh.read_dir("crates")? {
            if !folder.join("tests").is_dir() {
                continue;
            }
            let package = folder.file_name().unwrap_or_default().to_string_lossy();
            for file in sh.read_dir(folder.join("tests"))? {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                if let Some(target) = name.strip_suffix(".rs").filter(|t| t.starts_with("loom_")) {
                    suites.push(Self { package: package.to_string(), target: target.into() });
                }
            }
        }
        Ok(suites)
    }
}

/// One command for all, since packages that are built apart differ in features, and so would each
/// compile the scheduler again.
fn cargo_test<'sh>(sh: &'sh Shell, suites: &[Suite]) -> Cmd<'sh> {
    let selection = suites.iter().flat_map(|suite| ["-p", &suite.package, "--test", &suite.target]);
    cmd!(sh, "cargo test --release --target-dir target/loom {selection...}")
        .args(
            UNOPTIMISED.map(|name| format!("--config=profile.release.package.{name}.opt-level=0")),
        )
        .env("RUSTFLAGS", "--cfg loom")
}
