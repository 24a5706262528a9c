//! The part of `--check` that keeps urgent requests fast, and the batch beside them too.

use anyhow::{Result, ensure};

use super::run::Runs;
use super::{NOTABLE_OVERLAP, cases};
use crate::scale::simulate::Simulator;
use crate::scale::table::markdown;

const CORES: u64 = 64;
/// The p99 beside a batch, over the median on an idle pool.
const MOST_SLOWDOWN: f64 = 3.0;
/// That of all leaves, over that of the batch alone with no priorities.
const LEAST_THROUGHPUT: f64 = 0.95;

pub(in crate::scale) fn check(simulator: &Simulator) -> Result<()> {
    let cases = cases(CORES, &["ws-pool"]);
    let runs = Runs::take(simulator, &cases)?;
    let (mut lines, mut failed) = (Vec::new(), Vec::new());
    for case in cases {
        let figures = runs.figures(case);
        let throughput = figures.throughput_over_plain;
        let slowdown = figures.slowdown();
        // Otherwise a scheduler could pass by never pausing the batch. A small request cannot show
        // that, since waking the threads takes more processor time than its work does.
        let pauses_batch = !case.size.grows_with_cores || figures.overlap < NOTABLE_OVERLAP;
        let passed = slowdown < MOST_SLOWDOWN && throughput >= LEAST_THROUGHPUT && pauses_batch;
        let name = format!("{} beside a {}", case.size.name, case.batch);
        failed.extend((!passed).then(|| name.clone()));
        lines.push(vec![
            name,
            format!("{slowdown:.2}"),
            format!("{throughput:.3}"),
            format!("{:.0}%", 100.0 * figures.overlap),
            if passed { "ok" } else { "FAILED" }.into(),
        ]);
    }
    let header: [&str; 5] = [
        &format!("Requests on {CORES} simulated cores"),
        &format!("p99 / idle p50, under {MOST_SLOWDOWN}"),
        &format!("Throughput, from {LEAST_THROUGHPUT}"),
        &format!("Overlap, under {:.0}% for 1 ms a core", 100.0 * NOTABLE_OVERLAP),
        "Verdict",
    ];
    println!("\n{}", markdown(&header, 1, lines.into_iter()));
    ensure!(failed.is_empty(), "outside the limits in {}: {}", file!(), failed.join(", "));
    Ok(())
}
