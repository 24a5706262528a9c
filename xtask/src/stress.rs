//! `cargo xtask stress`: runs seeded random task graphs, in one process for each state of the barrier.

use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use xshell::{Shell, cmd};

const QUICK_TASKS: u64 = 60_000_000;

/// Each state of the barrier, and its tenths of the tasks.
const BARRIERS: &[(&str, u64)] = if cfg!(target_os = "linux") {
    &[("real", 8), ("refused", 1), ("withdrawn", 1)]
} else {
    &[("real", 10)]
};

/// Run random task graphs on random pools. Fails on a hang, a lost or repeated task, or a leak.
#[derive(clap::Args)]
pub(crate) struct Stress {
    /// How many tasks to run.
    #[arg(long, default_value_t = 1_000_000_000)]
    tasks: u64,
    /// Run only for a minute or two.
    #[arg(long, conflicts_with = "tasks")]
    quick: bool,
    /// Decides the graphs and the pools. The default is a new one each time.
    #[arg(long)]
    seed: Option<u64>,
    /// Run only with the process-wide barrier in this state.
    #[arg(long, value_parser = Vec::from_iter(BARRIERS.iter().map(|(name, _)| *name)))]
    barrier: Option<String>,
    /// Repeat this one round, to replay a failure.
    #[arg(long, requires = "seed")]
    round: Option<u64>,
}

impl Stress {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let tasks = if self.quick { QUICK_TASKS } else { self.tasks };
        let seed = self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000_000);
        let chosen = self.barrier.as_deref().map(|name| [(name, 10)]);
        cmd!(sh, "cargo build --profile stress -p ws-stress").run()?;
        for (barrier, tenths) in chosen.as_ref().map_or(BARRIERS, |chosen| chosen) {
            let numbers = [seed, tasks.div_ceil(10) * tenths].into_iter().chain(self.round);
            cmd!(sh, "cargo run --quiet --profile stress -p ws-stress -- {barrier}")
                .args(numbers.map(|number| number.to_string()))
                .quiet()
                .run()?;
        }
        Ok(())
    }
}
