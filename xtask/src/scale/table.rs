//! Comparisons as Markdown that also lines up in a terminal.

use std::iter;

use comfy_table::presets::ASCII_MARKDOWN;
use comfy_table::{CellAlignment, Table};

use super::measurement::{Comparison, Measurement};
use super::options::Settings;
use super::rows::ROWS;

const HEADER: [&str; 11] = [
    "Row",
    "Runtime",
    "Efficiency",
    "CPU µs",
    "Threads",
    "Running",
    "Peak",
    "Excess",
    "Wake-ups",
    "Barriers",
    "Transfers",
];

const LEGEND: &str = "\
Efficiency is the ideal time over the simulated time. Running and Peak are the mean and the most
threads awake at once. Every thread gets a core, so Excess is the processor time taken beyond the
stated cores, as a share of theirs. A * marks an efficiency that this flatters.";

pub(super) fn render(comparisons: &[Comparison], settings: Settings) -> String {
    let mut paragraphs = vec![format!("Simulated, with {settings}.")];
    for group in comparisons.chunk_by(|a, b| a.case.cores == b.case.cores) {
        let cores = group[0].case.cores;
        paragraphs.push(format!("### {cores} simulated core{}", if cores == 1 { "" } else { "s" }));
        let lines = group.iter().flat_map(|Comparison { case, rayon, ours }| {
            [line(case.row, "rayon", rayon), line(case.row, "ws-pool", ours)]
        });
        paragraphs.push(markdown(&HEADER, 2, lines));
        paragraphs.push(means(group));
    }
    paragraphs.push(LEGEND.to_owned());
    paragraphs.join("\n\n")
}

/// A line for each row, with both efficiencies and the ratio of processor times on each core count.
pub(super) fn summary(comparisons: &[Comparison], settings: Settings) -> String {
    let groups = Vec::from_iter(comparisons.chunk_by(|a, b| a.case.cores == b.case.cores));
    let counts = || groups.iter().map(|group| group[0].case.cores);
    let header = Vec::from_iter(
        iter::once("Row".to_owned())
            .chain(counts().map(|cores| format!("{cores} cores")))
            .chain(counts().map(|cores| format!("CPU, {cores}"))),
    );
    let efficiency = |measurement: &Measurement| {
        let mark = if measurement.is_flattered() { r"\*" } else { "" };
        format!("{mark}{:.2}", measurement.efficiency())
    };
    let lines = groups[0].iter().enumerate().map(|(index, first)| {
        let row = || groups.iter().map(|group| &group[index]);
        let processor =
            |c: &Comparison| c.ours.sample.processor as f64 / c.rayon.sample.processor as f64;
        iter::once(format!("`{}`", first.case.row))
            .chain(row().map(|c| format!("{} / {}", efficiency(&c.ours), efficiency(&c.rayon))))
            .chain(row().map(|c| format!("{:.2}", processor(c))))
            .collect()
    });
    let table = markdown(&Vec::from_iter(header.iter().map(String::as_str)), 1, lines);
    let means =
        groups.iter().map(|group| format!("On {} cores. {}", group[0].case.cores, means(group)));
    format!("Simulated, with {settings}.\n\n{table}\n\n{}", Vec::from_iter(means).join("\n\n"))
}

pub(super) fn catalogue() -> String {
    markdown(&["Row", "Work"], 2, ROWS.iter().map(|&(name, work)| vec![name.into(), work.into()]))
}

/// A table whose first `labels` columns are text and the rest numbers.
pub(super) fn markdown(
    header: &[&str],
    labels: usize,
    lines: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(ASCII_MARKDOWN).set_header(header).add_rows(lines);
    for column in table.column_iter_mut().skip(labels) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.to_string()
}

fn line(row: &str, runtime: &str, measurement: &Measurement) -> Vec<String> {
    let (sample, mark) = (measurement.sample, if measurement.is_flattered() { "*" } else { "" });
    vec![
        row.to_owned(),
        runtime.to_owned(),
        format!("{mark}{:.3}", measurement.efficiency()),
        (sample.processor / 1_000).to_string(),
        sample.threads.to_string(),
        format!("{:.1}", measurement.mean_running()),
        sample.peak.to_string(),
        format!("{:.0}%", 100.0 * measurement.excess()),
        sample.wakes.to_string(),
        sample.barriers.to_string(),
        sample.transfers.to_string(),
    ]
}

fn means(group: &[Comparison]) -> String {
    let describe = |rows: &[&Comparison]| {
        let mean = |figure: fn(&Measurement) -> f64| {
            let logs: f64 =
                rows.iter().map(|row| (figure(&row.ours) / figure(&row.rayon)).ln()).sum();
            (logs / rows.len() as f64).exp()
        };
        let (efficiency, processor) =
            (mean(Measurement::efficiency), mean(|m| m.sample.processor as f64));
        format!("({}): efficiency {efficiency:.3}, processor time {processor:.3}.", rows.len())
    };
    let all = Vec::from_iter(group);
    let fair = Vec::from_iter(
        group.iter().filter(|row| !row.ours.is_flattered() && !row.rayon.is_flattered()),
    );
    let mut text =
        format!("Geometric mean of ws-pool over rayon, in these rows {}", describe(&all));
    if (1..all.len()).contains(&fair.len()) {
        text += &format!("\nIn those without a * {}", describe(&fair));
    }
    text
}
