//! `--check`: the simulated efficiencies that ws-pool must keep.

use anyhow::{Result, ensure};

use super::measurement::Case;
use super::simulate::Simulator;
use super::table;

/// A row, its cores, and the least efficiency that passes.
type Floor = (&'static str, u64, f64);

const FLOORS: &[Floor] = &[
    ("phases-50us", 8, 0.85),
    ("phases-50us", 64, 0.75),
    ("phases-500us", 8, 0.87),
    ("recursion-10ms", 8, 0.97),
    ("fine-50ns", 8, 0.70),
    ("burst-200us", 64, 0.60),
    ("loop-1ms", 64, 0.78),
    ("nested-uneven", 64, 0.83),
    ("handles", 64, 0.85),
    ("execute-flood", 64, 0.85),
    ("graph-wavefront", 64, 0.80),
    ("burst-2ms", 128, 0.92),
    ("scope-flood", 128, 0.80),
];

pub(super) fn check(simulator: &Simulator) -> Result<()> {
    let jobs: Vec<_> =
        FLOORS.iter().map(|&(row, cores, _)| ("ws-pool", Case { row, cores })).collect();
    let (mut lines, mut failed) = (Vec::new(), Vec::new());
    for (&(row, cores, floor), measurement) in FLOORS.iter().zip(simulator.measure_all(&jobs)?) {
        // Otherwise a scheduler could pass by running more threads than there are cores.
        let efficiency = measurement.efficiency() / (1.0 + measurement.excess());
        let passed = efficiency >= floor;
        failed.extend((!passed).then(|| format!("{row} on {cores} cores")));
        let verdict = if passed { "ok" } else { "FAILED" };
        lines.push(vec![
            row.into(),
            cores.to_string(),
            format!("{efficiency:.3}"),
            format!("{floor:.3}"),
            verdict.into(),
        ]);
    }
    let header = ["Row", "Cores", "Simulated efficiency", "Floor", "Verdict"];
    println!("{}", table::markdown(&header, 1, lines.into_iter()));
    ensure!(failed.is_empty(), "below the floor in {}: {}", file!(), failed.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::FLOORS;
    use crate::scale::rows::ROWS;

    #[test]
    fn every_floor_names_a_row() {
        for (row, ..) in FLOORS {
            assert!(ROWS.iter().any(|(name, _)| name == row), "{row}");
        }
    }
}
