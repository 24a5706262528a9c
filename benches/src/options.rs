//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Parser};

use crate::contender::{BACKOFFS, DEQUES, INSTRUMENTS, PARKINGS, PEERS, VICTIMS, parts};
use crate::report::View;

/// Compares ws-pool with its peers, interleaved in one run, and prints a table of ratios.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask bench", group = ArgGroup::new("mode"))]
pub struct Options {
    /// Rows to run, by name, part of a name or group [default: all that suit the mode]
    #[arg(value_name = "ROW", value_delimiter = ',')]
    pub(crate) rows: Vec<String>,
    /// List the rows and stop
    #[arg(long)]
    pub(crate) list: bool,
    /// Take fewer and shorter samples of the same work
    #[arg(long)]
    pub(crate) quick: bool,
    /// Take exactly this many samples of each contender [default: what fits the time]
    #[arg(long, value_name = "N", value_parser = within(1, 10_000))]
    pub(crate) rounds: Option<usize>,
    /// Thread counts, one table each [default: the number of cores]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = within(1, 1024))]
    pub(crate) threads: Vec<usize>,
    /// Build and run only these beside ws-pool
    #[arg(long, value_name = "PEER,...", value_delimiter = ',')]
    #[arg(value_parser = ["ws-pool"].into_iter().chain(PEERS).collect::<Vec<_>>())]
    only: Vec<String>,
    /// Also build forte, ignoring the Rust version that it asks for
    #[arg(long)]
    forte: bool,

    /// Write every sample to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) json: Option<PathBuf>,
    /// Draw the timed rows to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(conflicts_with_all = ["counters", "scaling"])]
    pub(crate) svg: Option<PathBuf>,

    /// Add a column with this deque
    #[arg(long, value_name = "NAME", value_parser = DEQUES, help_heading = "Variants")]
    deque: Option<String>,
    /// ... and this victim policy
    #[arg(long, value_name = "NAME", value_parser = VICTIMS, help_heading = "Variants")]
    victim: Option<String>,
    /// ... and this backoff
    #[arg(long, value_name = "NAME", value_parser = BACKOFFS, help_heading = "Variants")]
    backoff: Option<String>,
    /// ... and this parking policy
    #[arg(long, value_name = "NAME", value_parser = PARKINGS, help_heading = "Variants")]
    parking: Option<String>,
    /// Keep this build of ws-pool under a name, and stop
    #[arg(long, value_name = "NAME", value_parser = file_name, help_heading = "Variants")]
    pub(crate) save_baseline: Option<String>,
    /// Add a column for each of these kept builds
    #[arg(long, value_name = "NAME,...", value_parser = file_name, help_heading = "Variants")]
    #[arg(value_delimiter = ',')]
    pub(crate) baseline: Vec<String>,

    /// Compare every built-in deque and policy with the default
    #[arg(long, group = "mode", help_heading = "Modes")]
    parts: bool,
    /// Compare each instrument, switched on, with the default
    #[arg(long, group = "mode", help_heading = "Modes")]
    instrumented: bool,
    /// Show probes, wake-ups and barriers per steal [threads: 8, 64 and 256]
    #[arg(long, group = "mode", conflicts_with_all = ["only", "forte"], help_heading = "Modes")]
    counters: bool,
    /// Show time and peak memory of the stream rows at their size and at ten times that
    #[arg(long, group = "mode", help_heading = "Modes")]
    scaling: bool,
    /// Compare build times and program sizes on ws-pool and on rayon
    #[arg(long, group = "mode", help_heading = "Modes")]
    #[arg(conflicts_with_all = FOR_ROWS, conflicts_with = "threads")]
    pub(crate) build: bool,
    /// Compare a short program on ws-pool and on rayon, from its start to its exit
    #[arg(long, group = "mode", conflicts_with_all = FOR_ROWS, help_heading = "Modes")]
    pub(crate) start: bool,
    /// Compare published libraries with and without the patch. ROW chooses among the jobs
    #[arg(long, group = "mode", conflicts_with_all = &FOR_ROWS[1..], help_heading = "Modes")]
    pub(crate) programs: bool,
    /// Compare the latency of urgent requests beside a batch, and what they cost the batch
    #[arg(long, group = "mode", conflicts_with_all = FOR_ROWS, help_heading = "Modes")]
    pub(crate) service: bool,
}

/// The options that mean nothing in a mode without rows.
const FOR_ROWS: [&str; 11] = [
    "rows",
    "list",
    "only",
    "forte",
    "svg",
    "deque",
    "victim",
    "backoff",
    "parking",
    "save_baseline",
    "baseline",
];

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn file_name(name: &str) -> Result<String, &'static str> {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    plain.then(|| name.to_owned()).ok_or("use letters, digits, `-` and `_`")
}

impl Options {
    pub(crate) fn view(&self) -> View {
        match (self.counters, self.scaling) {
            (true, _) => View::Counters,
            (_, true) => View::Scaling,
            _ => View::Ratios,
        }
    }

    pub(crate) fn filters(&self) -> Vec<&str> {
        let words = if !self.rows.is_empty() {
            return self.rows.iter().map(String::as_str).collect();
        } else if self.parts {
            "fib tree-small unbalanced merge-sort lopsided outside sparse forks execute-4 requests"
        } else if self.instrumented {
            "fib tree-small merge-sort outside idle forks execute-1 requests sum"
        } else if self.counters {
            "fib unbalanced merge-sort lopsided forks requests"
        } else if self.scaling {
            "streams sorts"
        } else {
            "fine coarse footprint tasks waiting loops streams sorts"
        };
        words.split(' ').collect()
    }

    pub(crate) fn threads(&self, cores: usize) -> Vec<usize> {
        match (&self.threads[..], self.counters) {
            ([], true) => vec![8, 64, 256],
            ([], false) => vec![cores],
            (chosen, _) => chosen.to_vec(),
        }
    }

    /// The peers to show.
    pub(crate) fn peers(&self) -> Vec<&'static str> {
        let wanted = |peer: &&str| match &self.only[..] {
            _ if *peer == "forte" && self.forte => true,
            [] if self.parts || self.instrumented || self.counters => false,
            [] if self.scaling => ["sequential", "rayon"].contains(peer),
            [] => true,
            only => only.iter().any(|name| name == peer),
        };
        PEERS.into_iter().filter(wanted).collect()
    }

    pub(crate) fn builds_forte(&self) -> bool {
        self.forte || self.only.iter().any(|name| name == "forte")
    }

    /// The settings of each extra column of ws-pool.
    pub(crate) fn variants(&self) -> Vec<Vec<String>> {
        let chosen = [
            ("deque", &self.deque),
            ("victim", &self.victim),
            ("backoff", &self.backoff),
            ("parking", &self.parking),
        ];
        let combination: Vec<_> = chosen
            .iter()
            .filter_map(|(part, name)| Some(format!("{part}={}", name.as_ref()?)))
            .collect();
        let parts = parts().filter(|_| self.parts);
        let instruments = INSTRUMENTS.iter().filter(|_| self.instrumented).map(|&s| s.to_owned());
        let mut variants: Vec<_> = parts.chain(instruments).map(|setting| vec![setting]).collect();
        if !combination.is_empty() && !variants.contains(&combination) {
            variants.insert(0, combination);
        }
        variants
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, clap::Error> {
        Options::try_parse_from(["bench"].into_iter().chain(line.split_whitespace()))
    }

    #[test]
    fn bad_arguments_are_named() {
        for (line, cause) in [
            ("--threads 2,0", "0 is not in 1..=1024"),
            ("--only rayno", "rayon"),
            ("--deque stack", "chase-lev"),
            ("--parts --scaling", "cannot be used with"),
            ("--build --threads 2", "cannot be used with"),
            ("--start fib", "cannot be used with"),
            ("--service --only rayon", "cannot be used with"),
            ("--baseline ../x", "use letters"),
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains(cause), "{line}: {message}");
        }
    }

    #[test]
    fn chosen_parts_make_one_column() {
        let options = parse("--parking never --deque locked --only tbb,rayon").unwrap();
        assert_eq!(options.variants(), [["deque=locked", "parking=never"]]);
        assert_eq!(options.peers(), ["rayon", "tbb"]);
    }

    #[test]
    fn every_mode_has_rows_and_the_plain_run_has_all() {
        let rows = |line| crate::rows::select(&parse(line).unwrap().filters()).unwrap().len();
        assert_eq!(rows(""), crate::rows::ROWS.len());
        for mode in ["--parts", "--instrumented", "--counters", "--scaling"] {
            assert!(rows(mode) > 0);
        }
    }
}
