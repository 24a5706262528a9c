//! The catalogue of rows. The workloads themselves are in the `contenders` package.

use serde::Serialize;

use Figure::{Allocations, Cpu, IdleCpu, P99, PeakMemory, TaskBytes, Time, Workers};
use Group::{Coarse, Fine, Footprint, Loops, Sorts, Streams, Tasks, Waiting};

/// A quantity that a row reports. Less is better in each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// Seconds for one repetition.
    Time,
    /// The 99th percentile of a request's latency, in seconds.
    P99,
    /// Allocations for each fork.
    Allocations,
    /// CPU seconds for each second with nothing to do.
    IdleCpu,
    /// CPU seconds for one repetition, the pause before it included.
    Cpu,
    /// The most bytes that the process has had resident.
    PeakMemory,
    /// Bytes for each task, while all of them wait.
    TaskBytes,
    /// Threads that the pool has started.
    Workers,
}

impl Figure {
    /// Its name in a sample and in the JSON output.
    pub fn key(self) -> &'static str {
        match self {
            Self::Time => "seconds",
            Self::P99 => "p99",
            Self::Allocations => "allocations",
            Self::IdleCpu => "idle-cpu",
            Self::Cpu => "cpu",
            Self::PeakMemory => "peak-bytes",
            Self::TaskBytes => "task-bytes",
            Self::Workers => "workers",
        }
    }

    /// Whether each column shows its own amount, since a ratio would say less.
    pub(crate) fn is_absolute(self) -> bool {
        matches!(self, Self::TaskBytes | Self::Workers)
    }

    /// Values below this count as equal, so that a ratio of two near-zeros is not noise.
    pub(crate) fn floor(self) -> f64 {
        match self {
            Self::IdleCpu => 1e-4,
            Self::Allocations => 0.01,
            _ => f64::MIN_POSITIVE,
        }
    }
}

/// A family of rows, which the filter also accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Group {
    Fine,
    Coarse,
    Footprint,
    Tasks,
    Waiting,
    Loops,
    Streams,
    Sorts,
}

impl Group {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fine => "fine",
            Self::Coarse => "coarse",
            Self::Footprint => "footprint",
            Self::Tasks => "tasks",
            Self::Waiting => "waiting",
            Self::Loops => "loops",
            Self::Streams => "streams",
            Self::Sorts => "sorts",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Size {
    Fixed(usize),
    /// As many steps of the spinning leaf as take this long on this machine.
    Millis(usize),
}

/// A workload at a size, and what is reported of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Row {
    /// What the filter matches.
    pub name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) group: Group,
    /// The name by which the contenders know the work.
    pub workload: &'static str,
    #[serde(skip)]
    pub(crate) size: Size,
    /// A size at which a debug build takes a moment.
    #[serde(skip)]
    pub test_size: usize,
    /// One line of the table each.
    #[serde(skip)]
    pub figures: &'static [Figure],
}

impl Row {
    const fn new(group: Group, name: &'static str, title: &'static str) -> Self {
        let (size, figures) = (Size::Fixed(0), &[Time]);
        Self { name, title, group, workload: name, size, test_size: 0, figures }
    }

    const fn sized(self, size: usize, test_size: usize) -> Self {
        Self { size: Size::Fixed(size), test_size, ..self }
    }

    const fn waiting(name: &'static str, title: &'static str) -> Self {
        Self::new(Waiting, name, title).showing(&[Time, TaskBytes, Workers])
    }

    const fn lasting(self, millis: usize) -> Self {
        Self { size: Size::Millis(millis), test_size: 100, ..self }
    }

    const fn of(self, workload: &'static str) -> Self {
        Self { workload, ..self }
    }

    const fn showing(self, figures: &'static [Figure]) -> Self {
        Self { figures, ..self }
    }

    /// The sequential contender skips the sleeps, to give its answer without a long wait.
    pub(crate) fn times_sequential_code(&self) -> bool {
        self.workload != "blocking"
    }
}

/// Every row, in the table's order.
#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    Row::new(Fine, "fib", "fib(32), no cutoff").sized(32, 12),
    Row::new(Fine, "tree-small", "sum of 1,023 nodes").of("tree-pre-order").sized(10, 3),
    Row::new(Fine, "tree-pre-order", "sum of 4M nodes").sized(22, 7),
    Row::new(Fine, "tree-post-order", "sum of 4M nodes").sized(22, 7),
    Row::new(Fine, "queens", "12 queens, no cutoff").sized(12, 6),
    Row::new(Fine, "unbalanced", "search of a random tree").sized(2000, 20),
    Row::new(Fine, "skynet", "1M leaves, ten to a node").sized(1_000_000, 1000),
    Row::new(Coarse, "matmul", "512 × 512, by quadrants").sized(512, 64),
    Row::new(Coarse, "merge-sort", "1M u64").sized(1 << 20, 1001),
    Row::new(Coarse, "two-leaves", "one join, 5 ms each").lasting(5),
    Row::new(Coarse, "lopsided", "nest of 10, 5 and 5 ms").lasting(5),
    Row::new(Footprint, "outside", "tiny job, sleeping pool").sized(5, 5),
    Row::new(Footprint, "idle", "CPU per idle second").of("fib").sized(25, 12).showing(&[IdleCpu]),
    Row::new(Footprint, "sparse", "CPU per job, 2 ms apart").of("outside").sized(15, 8).showing(&[Cpu]),
    Row::new(Footprint, "memory", "peak during fib(30)").of("fib").sized(30, 12).showing(&[PeakMemory]),
    Row::new(Tasks, "forks", "1M in one scope").sized(1_000_000, 500).showing(&[Time, PeakMemory]),
    Row::new(Tasks, "fork-allocations", "per scope fork").sized(1_000_000, 500).showing(&[Allocations]),
    Row::new(Tasks, "execute-1", "200,000 tasks, 1 sender").sized(200_000, 501),
    Row::new(Tasks, "execute-4", "200,000 tasks, 4 senders").sized(200_000, 501),
    Row::new(Tasks, "requests", "500 mixed, 16 queued").sized(500, 20).showing(&[Time, P99]),
    Row::new(Tasks, "callers", "500 mixed, 16 callers").sized(500, 20).showing(&[Time, P99]),
    Row::new(Tasks, "blocking", "200 × (10 ms wait + 1 ms)").lasting(1),
    Row::waiting("then-chain", "1M continuations").sized(1_000_000, 200),
    Row::waiting("after-fan", "1M after one, one after all").sized(1_000_000, 200),
    Row::waiting("after-wavefront", "1,000 × 1,000").sized(1000, 15),
    Row::waiting("after-random", "1M, each after 1 to 3").sized(1_000_000, 200),
    Row::waiting("graph-chain", "1M nodes").sized(1_000_000, 200),
    Row::waiting("graph-fan", "1M after one, one after all").sized(1_000_000, 200),
    Row::waiting("graph-wavefront", "1,000 × 1,000").sized(1000, 15),
    Row::waiting("graph-random", "1M, each after 1 to 3").sized(1_000_000, 200),
    Row::new(Waiting, "rerun-wavefront", "the same graph again").sized(1000, 15),
    Row::new(Waiting, "rerun-random", "the same graph again").sized(1_000_000, 200),
    Row::new(Loops, "loop-small", "10,000 numbers hashed").of("loop").sized(10_000, 101),
    Row::new(Loops, "loop-medium", "30,000").of("loop").sized(30_000, 102),
    Row::new(Loops, "loop-large", "90,000").of("loop").sized(90_000, 103),
    Row::new(Loops, "stencil-small", "two phases over 80 rows of 128").of("stencil").sized(80, 5),
    Row::new(Loops, "stencil-medium", "200 rows").of("stencil").sized(200, 6),
    Row::new(Loops, "stencil-large", "600 rows").of("stencil").sized(600, 7),
    Row::new(Streams, "sum-small", "1,000 items, inside the pool").of("sum").sized(1000, 10),
    Row::new(Streams, "sum-outside", "1,000 items, from outside").sized(1000, 10),
    Row::new(Streams, "sum", "4M items").sized(4_000_000, 5001),
    Row::new(Streams, "map", "4M items in place").sized(4_000_000, 5001),
    Row::new(Streams, "filter", "4M items, collected").sized(4_000_000, 5001),
    Row::new(Streams, "filter-rare", "the same, keeping 0.1%").sized(4_000_000, 5001),
    Row::new(Streams, "axpy", "10,000 items, again and again from outside").sized(10_000, 101),
    Row::new(Streams, "zip", "1M pairs, enumerated").sized(2_000_000, 2001),
    Row::new(Streams, "chain", "2M items in two slices").sized(2_000_000, 2001),
    Row::new(Streams, "rev-step", "rev, skip, step_by and take of 3M").sized(3_000_000, 2001),
    Row::new(Streams, "chunks", "chunks and fold_chunks of 1M").sized(1_000_000, 2001),
    Row::new(Streams, "interleave", "and intersperse, 1M each, collected").sized(1_000_000, 2001),
    Row::new(Streams, "windows", "and exact chunks of 1M").sized(1_000_000, 2001),
    Row::new(Streams, "slice-split", "split and chunk_by of 500,000").sized(500_000, 2001),
    Row::new(Streams, "chars", "of 200,000 words").sized(200_000, 501),
    Row::new(Streams, "words", "and lines, of 200,000 words").sized(200_000, 501),
    Row::new(Streams, "flat-option", "flat_map over 500,000 options").sized(500_000, 2001),
    Row::new(Streams, "flat-vec", "flat_map over 50,000 vectors of 8").sized(50_000, 501),
    Row::new(Streams, "flat-nested", "flat_map over 2,000 streams, 2M items").sized(2000, 60),
    Row::new(Streams, "flat-iter", "flat_map_iter over 200,000 short ranges").sized(200_000, 501),
    Row::new(Streams, "fold-large", "4,000 items into 8 kB, by value").sized(4000, 501),
    Row::new(Streams, "reduce", "and min and max_by_key, of 1M").sized(1_000_000, 2001),
    Row::new(Streams, "try", "three try_ forms and a Result of 300,000").sized(300_000, 2001),
    Row::new(Streams, "find-any", "and all, in 1M").sized(1_000_000, 2001),
    Row::new(Streams, "find-first", "the match is 1% into 100M").sized(1_000_000, 501),
    Row::new(Streams, "find-blocks", "the same, by_exponential_blocks").sized(1_000_000, 501),
    Row::new(Streams, "find-last", "and position_first, in 500,000").sized(500_000, 2001),
    Row::new(Streams, "take-any", "and while_some, of 1M").sized(1_000_000, 2001),
    Row::new(Streams, "small-items", "500,000 of 10 ns, summed").sized(500_000, 2001),
    Row::new(Streams, "cancellable", "the same, asking after each").sized(500_000, 2001),
    Row::new(Streams, "map-init", "and map_with, 100,000 numbers printed").sized(100_000, 501),
    Row::new(Streams, "collect", "2M mapped items to a Vec").sized(2_000_000, 2001),
    Row::new(Streams, "unzip", "1M pairs to two Vecs").sized(1_000_000, 2001),
    Row::new(Streams, "partition", "300,000 items to two Vecs").sized(300_000, 2001),
    Row::new(Streams, "collect-map", "100,000 pairs to a HashMap").sized(100_000, 501),
    Row::new(Streams, "collect-repeats", "2M pairs of 500,000 keys").sized(2_000_000, 501),
    Row::new(Streams, "group", "2M items under 500,000 keys").sized(2_000_000, 501),
    Row::new(Streams, "count", "the same, counted").sized(2_000_000, 501),
    Row::new(Streams, "collect-string", "the chars of 200,000 words").sized(200_000, 501),
    Row::new(Streams, "drain-extend", "par_drain into par_extend, 2M").sized(2_000_000, 2001),
    Row::new(Streams, "walk-tree", "100,000 nodes, uneven").sized(100_000, 501),
    Row::new(Streams, "split", "2M items, by halves").sized(2_000_000, 5001),
    Row::new(Streams, "ordered-lines", "500,000 lines rewritten, one by one").sized(500_000, 301),
    Row::new(Streams, "ordered-blocks", "the same, 256 to an item").sized(500_000, 601),
    Row::new(Streams, "pipeline-0", "200,000 lines read, hashed and written").sized(200_000, 301),
    Row::new(Streams, "pipeline-100", "100,000 lines, of 100 more steps").sized(100_000, 301),
    Row::new(Streams, "pipeline-700", "20,000 lines, of 700 more steps").sized(20_000, 301),
    Row::new(Streams, "bridge-lines", "200,000 lines parsed").sized(200_000, 301),
    Row::new(Streams, "bridge", "100,000 numbers, 100 steps each").sized(100_000, 301),
    Row::new(Streams, "clustered", "100,000 items, first 1% heavy").sized(100_000, 300),
    Row::new(Sorts, "sort", "4M u64, stable").sized(4_000_000, 5001),
    Row::new(Sorts, "sort-unstable", "4M u64").sized(4_000_000, 5001),
    Row::new(Sorts, "sort-unstable-small", "20,000 u64").of("sort-unstable").sized(20_000, 1001),
    Row::new(Sorts, "sort-unstable-large", "20M u64").of("sort-unstable").sized(20_000_000, 1001),
    Row::new(Sorts, "sort-sorted", "1M u64, in order").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-sorted", "1M u64, in order").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-reversed", "1M u64, in reverse order").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-reversed", "1M u64, in reverse order").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-few", "1M u64, of 8 values").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-few", "1M u64, of 8 values").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-skewed", "1M u64, of random widths").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-skewed", "1M u64, of random widths").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-appended", "1M u64, in order but for the last 1%").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-appended", "1M u64, in order but for the last 1%").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-strays", "1M u64, in order but for 0.1%").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-strays", "1M u64, in order but for 0.1%").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-floats", "1M f64, by a comparator").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-unstable-floats", "1M f64, by a comparator").sized(1_000_000, 5001),
    Row::new(Sorts, "sort-pairs", "2M of 16 bytes, by a key").sized(2_000_000, 5001),
    Row::new(Sorts, "sort-unstable-pairs", "2M of 16 bytes, by a key").sized(2_000_000, 5001),
    Row::new(Sorts, "sort-records", "500,000 of 104 bytes, by a key").sized(500_000, 5001),
    Row::new(Sorts, "sort-unstable-records", "500,000 of 104 bytes, by a key").sized(500_000, 5001),
    Row::new(Sorts, "sort-words", "500,000 strings").sized(500_000, 5001),
    Row::new(Sorts, "sort-unstable-words", "500,000 strings").sized(500_000, 5001),
    Row::new(Sorts, "sort-urls", "500,000, with long prefixes").sized(500_000, 5001),
    Row::new(Sorts, "sort-unstable-urls", "500,000, with long prefixes").sized(500_000, 5001),
    Row::new(Sorts, "sort-cached", "200,000 u64, by a String").sized(200_000, 5001),
];

/// The rows that any of `filters` names: by group, by name, or else by part of a name.
pub(crate) fn select(filters: &[impl AsRef<str>]) -> anyhow::Result<Vec<Row>> {
    let mut chosen = Vec::new();
    for filter in filters.iter().map(AsRef::as_ref) {
        let exact = |row: &&Row| row.name == filter || row.group.name() == filter;
        let mut matches: Vec<_> = ROWS.iter().filter(exact).collect();
        if matches.is_empty() {
            matches.extend(ROWS.iter().filter(|row| row.name.contains(filter)));
        }
        anyhow::ensure!(!matches.is_empty(), "no row matches `{filter}`; `--list` shows the rows");
        chosen.extend(matches.iter().map(|row| row.name));
    }
    Ok(ROWS.iter().filter(|row| chosen.contains(&row.name)).copied().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(filters: &[&str]) -> Vec<&'static str> {
        select(filters).unwrap().iter().map(|row| row.name).collect()
    }

    #[test]
    fn a_whole_name_wins_over_a_part() {
        assert_eq!(names(&["sort"]), ["sort"]);
        assert_eq!(names(&["execute"]), ["execute-1", "execute-4"]);
    }

    #[test]
    fn rows_come_once_and_in_order() {
        assert_eq!(
            names(&["memory", "footprint", "fib"]),
            ["fib", "outside", "idle", "sparse", "memory"]
        );
    }

    #[test]
    fn a_filter_that_matches_nothing_is_named() {
        assert!(select(&["fib", "fob"]).unwrap_err().to_string().contains("`fob`"));
    }
}
