//! The command line.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Parser, value_parser};

use super::measurement::Case;
use super::rows;

/// Compare ws-pool with rayon on many simulated cores, in virtual time
#[derive(Parser)]
pub(crate) struct Scale {
    /// Rows to run, by name or part of a name [default: all]
    #[arg(value_name = "ROW", value_delimiter = ',')]
    rows: Vec<String>,
    /// List the rows and stop
    #[arg(long)]
    pub(super) list: bool,
    /// Core counts, one table each [default: 8,64,128; with --svg, the powers of two up to 128]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u64).range(1..=256))]
    cores: Vec<u64>,
    #[command(flatten)]
    pub(super) settings: Settings,
    /// Draw speed-up against cores to this file
    #[arg(long, value_name = "FILE", value_parser = new_file)]
    pub(super) svg: Option<PathBuf>,
    /// Print one table for all the core counts, with only efficiency and processor time
    #[arg(long, conflicts_with_all = ["list", "service", "check"])]
    pub(super) summary: bool,
    /// Show the latency of urgent requests beside a batch, and what they cost it [cores: 64]
    #[arg(long, conflicts_with_all = ["rows", "list", "svg", "check"])]
    pub(super) service: bool,
    /// Run a few rows and the service on ws-pool, and fail if one is worse than its floor
    #[arg(long, conflicts_with_all = ["rows", "list", "cores", "svg"])]
    pub(super) check: bool,
}

/// How the simulated computer differs from the usual one.
#[derive(Clone, Copy, Debug, Args)]
pub(super) struct Settings {
    /// Multiply every cost by this: 0.5 halves them, and 2 doubles them
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = factor)]
    #[arg(allow_negative_numbers = true)]
    pub(super) costs: f64,
    /// Have the kernel refuse the process-wide barrier
    #[arg(long)]
    pub(super) no_barrier: bool,
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.costs {
            1.0 => write!(f, "the usual costs")?,
            factor => write!(f, "{factor} times the usual costs")?,
        }
        f.write_str(if self.no_barrier { " and the barrier refused" } else { "" })
    }
}

fn factor(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|factor| (0.1..=10.0).contains(factor));
    factor.ok_or("expected a number from 0.1 to 10")
}

/// Refuses now what would otherwise fail after minutes of simulation.
fn new_file(text: &str) -> Result<PathBuf, &'static str> {
    let file = Path::new(".").join(text);
    match file.parent() {
        _ if file.is_dir() => Err("that is a folder"),
        Some(folder) if folder.is_dir() => Ok(text.into()),
        _ => Err("its folder does not exist"),
    }
}

impl Scale {
    /// In ascending order.
    pub(super) fn cores(&self) -> Vec<u64> {
        let mut cores = match (&self.cores[..], &self.svg) {
            ([], _) if self.service => vec![64],
            ([], None) => vec![8, 64, 128],
            ([], Some(_)) => (0..8).map(|doublings| 1 << doublings).collect(),
            (chosen, _) => chosen.to_vec(),
        };
        cores.sort_unstable();
        cores.dedup();
        cores
    }

    /// Ordered by cores, and then by row.
    pub(super) fn cases(&self) -> Result<Vec<Case>> {
        let rows = rows::select(&self.rows)?;
        Ok(self
            .cores()
            .iter()
            .flat_map(|&cores| rows.iter().map(move |&row| Case { row, cores }))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases(line: &str) -> Result<Vec<(&'static str, u64)>> {
        let options = Scale::try_parse_from(["scale"].into_iter().chain(line.split_whitespace()))?;
        Ok(options.cases()?.iter().map(|case| (case.row, case.cores)).collect())
    }

    #[test]
    fn bad_arguments_are_named() {
        for (line, cause) in [
            ("--cores 8,0", "0 is not in 1..=256"),
            ("--costs -1", "from 0.1 to 10"),
            ("--costs NaN", "from 0.1 to 10"),
            ("--svg no/such/folder.svg", "does not exist"),
            ("--svg .", "is a folder"),
            ("--check sort", "cannot be used with"),
            ("--service --svg s.svg", "cannot be used with"),
            ("sort srot", "no row is called \"srot\""),
        ] {
            let message = cases(line).unwrap_err().to_string();
            assert!(message.contains(cause), "{line}: {message}");
        }
    }

    #[test]
    fn each_case_is_run_once_in_order() {
        let expected = [("burst-200us", 2), ("burst-2ms", 2), ("burst-200us", 9), ("burst-2ms", 9)];
        assert_eq!(cases("burst-2ms burst --cores 9,2,9").unwrap(), expected);
    }
}
