//! `cargo xtask scale`: builds the simulator in `sim/`, runs each row in a process of its own,
//! checks its leaves and reports. See `sim/README.md`.

mod cargo;
mod chart;
mod floors;
mod measurement;
mod options;
mod rows;
mod service;
mod simulate;
mod table;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

pub(crate) use options::Scale;

impl Scale {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        if self.list {
            println!("{}", table::catalogue());
            return Ok(());
        }
        ensure!(
            cfg!(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")),
            "the simulator runs only on x86-64 Linux with glibc; \
             `cargo xtask bench` measures this machine"
        );
        let cases = self.cases()?;
        let simulator = simulate::Simulator::new(cargo::build(sh)?, self.settings);
        if self.check {
            return floors::check(&simulator).and(service::check(&simulator));
        }
        if self.service {
            return service::compare(&simulator, &self.cores(), self.settings);
        }
        let comparisons = simulator.compare(&cases)?;
        let render = if self.summary { table::summary } else { table::render };
        println!("{}", render(&comparisons, self.settings));
        if let Some(file) = &self.svg {
            chart::draw(&comparisons, self.settings, file)
                .with_context(|| format!("cannot draw {}", file.display()))?;
        }
        Ok(())
    }
}
