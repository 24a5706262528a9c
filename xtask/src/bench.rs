//! `cargo xtask bench`: hands its arguments to the harness in `benches/`.

use std::ffi::OsString;
use std::process;

use anyhow::Result;
use xshell::{Shell, cmd};

/// Compare ws-pool with its peers in one table of ratios
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Bench {
    /// Passed on; see `cargo xtask bench --help`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Bench {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let (manifest, args) = (sh.current_dir().join("benches/Cargo.toml"), self.args);
        // The harness times nothing itself, so a debug build serves.
        let harness = cmd!(sh, "cargo run --quiet --manifest-path {manifest} -- {args...}");
        // Output files are named relative to where the user is. The harness explains its own errors.
        let status = process::Command::from(harness).current_dir(".").status()?;
        process::exit(status.code().unwrap_or(1))
    }
}
