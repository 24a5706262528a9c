//! `--service`: the simulated latency of urgent requests beside a batch, and what they cost it.

mod floors;
mod run;

use anyhow::Result;

use super::options::Settings;
use super::simulate::Simulator;
use super::table::markdown;
pub(super) use floors::check;
use run::{BATCHES, Case, Runs, SIZES};

const SERVERS: [&str; 5] =
    ["ws-pool", "ws-pool-equal", "ws-pool-plain", "rayon", "rayon-two-pools"];

const HEADER: [&str; 13] = [
    "Request",
    "Batch",
    "Server",
    "Idle p50",
    "p50",
    "p99",
    "Start, p99",
    "p99 / idle p50",
    "Throughput",
    "Over plain",
    "Overlap",
    "Peak",
    "Threads",
];

const LEGEND: &str = "\
Times are in µs from the submit. Throughput is that of all leaves, over that of the batch alone on the
same server, and then on plain ws-pool. Every thread gets a core, so Overlap is the processor time taken
beyond the stated cores, over the requests' work. Both throughputs are charged for it, but latency
cannot be: a * marks a latency that it flatters.";

/// From this overlap on, a request has had cores that it would have had to share.
const NOTABLE_OVERLAP: f64 = 0.25;

fn cases(cores: u64, servers: &[&'static str]) -> Vec<Case> {
    let mut cases = Vec::new();
    for size in SIZES {
        for batch in BATCHES {
            cases.extend(servers.iter().map(|&server| Case { server, batch, size, cores }));
        }
    }
    cases
}

pub(super) fn compare(simulator: &Simulator, cores: &[u64], settings: Settings) -> Result<()> {
    println!("Simulated, with {settings}.");
    for &cores in cores {
        let cases = cases(cores, &SERVERS);
        let runs = Runs::take(simulator, &cases)?;
        let lines = cases.iter().map(|&case| line(case, &runs));
        println!("\n### Simulated cores: {cores}\n\n{}", markdown(&HEADER, 3, lines));
    }
    println!("\n{LEGEND}");
    Ok(())
}

fn line(case: Case, runs: &Runs) -> Vec<String> {
    let figures = runs.figures(case);
    let mark = if figures.overlap >= NOTABLE_OVERLAP { "*" } else { "" };
    let micros = |nanos: u64| (nanos / 1_000).to_string();
    vec![
        case.size.name.to_owned(),
        case.batch.to_owned(),
        case.server.to_owned(),
        micros(figures.idle_p50),
        format!("{mark}{}", micros(figures.p50)),
        format!("{mark}{}", micros(figures.p99)),
        micros(figures.start_p99),
        format!("{mark}{:.2}", figures.slowdown()),
        format!("{:.3}", figures.throughput),
        format!("{:.3}", figures.throughput_over_plain),
        format!("{:.0}%", 100.0 * figures.overlap),
        figures.peak.to_string(),
        figures.threads.to_string(),
    ]
}
