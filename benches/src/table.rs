//! A report as Markdown that also lines up in a terminal.

use comfy_table::presets::ASCII_MARKDOWN;
use comfy_table::{CellAlignment, Table};

use crate::contender::is_rival;
use crate::report::{Measurement, Outcome, Report, View};
use crate::rows::{Figure, Group, Row};
use crate::stats;

const ABSENT: &str = "–";

pub(crate) fn render(report: &Report, view: View) -> String {
    let versions: Vec<_> = report.contenders.iter().filter_map(|c| c.version.as_deref()).collect();
    let mut paragraphs = vec![format!("{}.\n{}.", report.machine, versions.join(", "))];
    for measurements in report.by_threads() {
        paragraphs.push(format!("### {}", threads(measurements[0].threads)));
        match view {
            View::Ratios => {
                paragraphs.push(ratios(report, measurements));
                paragraphs.extend(mean(report, measurements, Group::Fine, "fine-grained"));
                paragraphs.extend(mean(report, measurements, Group::Streams, "stream"));
                paragraphs.extend(mean(report, measurements, Group::Sorts, "sort"));
                paragraphs.extend(gain_from_patch(report, measurements));
            }
            View::Counters => paragraphs.push(counters(report, measurements)),
            View::Scaling => paragraphs.push(scaling(report, measurements)),
        }
    }
    paragraphs.push(legend(view).to_owned());
    paragraphs.extend(report.missing.iter().map(|(peer, why)| format!("Missing: {peer}: {why}.")));
    paragraphs.join("\n\n")
}

pub(crate) fn threads(count: usize) -> String {
    format!("{count} thread{}", if count == 1 { "" } else { "s" })
}

fn legend(view: View) -> &'static str {
    match view {
        View::Ratios => {
            "Each ratio is that column's median over ws-pool's: above 1, ws-pool is ahead. Half of \
             a column's\nsamples lie within its ±. The best peer is the best parallel one. A dash \
             is an unsupported row.\nBytes for a waiting task and workers are amounts, not ratios."
        }
        View::Counters => "Steals are per repetition, and the counts after them are per steal.",
        View::Scaling => "Memory is the process's peak, with the input and any copy of it.",
    }
}

/// A table whose first `labels` columns are text and the rest numbers.
pub(crate) fn markdown(header: Vec<&str>, labels: usize, lines: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(ASCII_MARKDOWN).set_header(header).add_rows(lines);
    for column in table.column_iter_mut().skip(labels) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.to_string()
}

pub(crate) fn catalogue(rows: &[Row]) -> String {
    let line = |row: &Row| [row.name, row.group.name(), row.title].map(String::from).to_vec();
    markdown(vec!["Row", "Group", "Work"], 3, rows.iter().map(line).collect())
}

fn ratios(report: &Report, measurements: &[Measurement]) -> String {
    let names = || report.contenders.iter().map(|contender| contender.name.as_str());
    let has_rivals = names().any(is_rival);
    let mut lines = Vec::new();
    for Measurement { row, outcomes, .. } in measurements {
        let ours = &outcomes[0];
        for (index, &figure) in row.figures.iter().enumerate() {
            let title = match (index, figure) {
                (1.., Figure::P99) => "p99 latency",
                (1.., Figure::PeakMemory) => "peak memory",
                (1.., Figure::TaskBytes) => "a waiting task",
                (1.., Figure::Workers) => "workers started",
                _ => row.title,
            };
            let mut line = vec![row.name.to_owned(), title.to_owned()];
            line.push(cell(ours, figure, amount(ours, figure)));
            for other in &outcomes[1..] {
                let ratio = other.ratio(ours, figure).filter(|_| !figure.is_absolute());
                let ratio = ratio.map(three_digits);
                line.push(cell(other, figure, ratio.or_else(|| amount(other, figure))));
            }
            let best = names()
                .zip(outcomes)
                .filter(|(name, _)| is_rival(name) && !figure.is_absolute())
                .filter_map(|(name, other)| Some((name, other.ratio(ours, figure)?)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(name, ratio)| format!("{name} {}", three_digits(ratio)));
            line.extend(has_rivals.then(|| best.unwrap_or_else(|| ABSENT.to_owned())));
            lines.push(line);
        }
    }
    let header =
        ["Row", "Work"].into_iter().chain(names()).chain(has_rivals.then_some("Best peer"));
    markdown(header.collect(), 2, lines)
}

fn mean(report: &Report, measurements: &[Measurement], group: Group, kind: &str) -> Option<String> {
    let rayon = report.column("rayon")?;
    let ratios: Vec<_> = measurements
        .iter()
        .filter(|measurement| measurement.row.group == group)
        .map(|Measurement { outcomes, .. }| outcomes[rayon].ratio(&outcomes[0], Figure::Time))
        .collect::<Option<_>>()?;
    let (mean, rows) = (three_digits(stats::geometric_mean(&ratios)?), ratios.len());
    Some(format!("Geometric mean against rayon over the {kind} rows ({rows}): {mean}."))
}

/// The one rayon program on its own core and on the adapter.
fn gain_from_patch(report: &Report, measurements: &[Measurement]) -> Option<String> {
    let (rayon, patched) = (report.column("rayon")?, report.column("patched")?);
    let line = |Measurement { row, outcomes, .. }: &Measurement| {
        let (figure, both) = (row.figures[0], [&outcomes[rayon], &outcomes[patched]]);
        let gain = three_digits(both[0].ratio(both[1], figure)?);
        let [before, after] = both.map(|outcome| cell(outcome, figure, amount(outcome, figure)));
        Some(vec![row.name.to_owned(), before, after, gain])
    };
    let header = vec!["Row", "rayon", "patched", "Gain from the patch"];
    Some(markdown(header, 1, measurements.iter().filter_map(line).collect()))
}

fn counters(report: &Report, measurements: &[Measurement]) -> String {
    let keys = ["forced-steals", "failed-probes", "wakeups", "fruitless-wakeups", "barriers"];
    let mut lines = Vec::new();
    for Measurement { row, outcomes, .. } in measurements {
        for (contender, outcome) in report.contenders.iter().zip(outcomes) {
            let total = |key| outcome.samples(key).iter().fold(0.0, |sum, count| sum + count);
            let quotient = |a: f64, b: f64| {
                if b > 0.0 { three_digits(a / b) } else { ABSENT.to_owned() }
            };
            let steals = total("steals");
            let mut line = vec![row.name.to_owned(), contender.name.clone()];
            line.push(cell(outcome, Figure::Time, amount(outcome, Figure::Time)));
            let workers = stats::median(outcome.samples("threads"));
            line.push(workers.map_or(ABSENT.to_owned(), |workers| format!("{workers:.0}")));
            line.push(quotient(steals, outcome.samples("steals").len() as f64));
            line.extend(keys.map(|key| quotient(total(key), steals)));
            lines.push(line);
        }
    }
    let counts = ["Forced", "Failed probes", "Wake-ups", "Fruitless", "Barriers"];
    markdown([&["Row", "Pool", "Time", "Workers", "Steals"][..], &counts].concat(), 2, lines)
}

/// `measurements` holds each row twice: at its size, then at ten times that.
fn scaling(report: &Report, measurements: &[Measurement]) -> String {
    let mut lines = Vec::new();
    for [small, large] in measurements.as_chunks().0 {
        for (column, contender) in report.contenders.iter().enumerate() {
            let mut line = vec![small.row.name.to_owned(), contender.name.clone()];
            let (small, large) = (&small.outcomes[column], &large.outcomes[column]);
            for figure in [Figure::Time, Figure::PeakMemory] {
                line.extend([small, large].map(|at| cell(at, figure, amount(at, figure))));
                line.push(large.ratio(small, figure).map_or(ABSENT.to_owned(), three_digits));
            }
            lines.push(line);
        }
    }
    let header = vec!["Row", "Contender", "Time", "At 10×", "Growth", "Memory", "At 10×", "Growth"];
    markdown(header, 2, lines)
}

/// `value` with the spread of its samples, or why there is none.
fn cell(outcome: &Outcome, figure: Figure, value: Option<String>) -> String {
    let counts = outcome.median(figure).is_some_and(|median| median > figure.floor());
    match (outcome, value, stats::spread(outcome.samples(figure.key()))) {
        (Outcome::Failed(_), ..) => "FAILED".to_owned(),
        (_, None, _) => ABSENT.to_owned(),
        (_, Some(value), Some(spread)) if counts && !figure.is_absolute() => {
            format!("{value} ±{:.0}%", spread * 100.0)
        }
        (_, Some(value), _) => value,
    }
}

/// The median, with its unit.
fn amount(outcome: &Outcome, figure: Figure) -> Option<String> {
    Some(with_unit(outcome.median(figure)?, figure))
}

pub(crate) fn with_unit(value: f64, figure: Figure) -> String {
    let (scale, unit) = match (figure, value) {
        (Figure::Allocations, _) => (1.0, ""),
        (Figure::Workers, _) => return format!("{value:.0}"),
        (Figure::TaskBytes, _) => (1.0, " B"),
        (Figure::PeakMemory, _) => (1e-6, " MB"),
        (_, 1.0..) => (1.0, " s"),
        (Figure::IdleCpu, _) | (_, 1e-3..) => (1e3, " ms"),
        (_, 1e-6..) => (1e6, " µs"),
        _ => (1e9, " ns"),
    };
    three_digits(value * scale) + unit
}

pub(crate) fn three_digits(value: f64) -> String {
    let decimals = match value {
        99.95.. => 0,
        9.995.. => 1,
        0.0995.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender;

    fn samples(key: &str, values: &[f64]) -> Outcome {
        Outcome::Samples([(key.to_owned(), values.to_vec())].into())
    }

    fn seconds(values: &[f64]) -> Outcome {
        samples("seconds", values)
    }

    /// The rendered report, without its padding.
    fn text<const N: usize>(
        view: View,
        names: [&str; N],
        rows: Vec<(&str, [Outcome; N])>,
    ) -> String {
        let measurement = |(name, outcomes): (&str, [Outcome; N])| Measurement {
            row: crate::rows::select(&[name]).unwrap()[0],
            size: 1,
            threads: 2,
            outcomes: outcomes.into(),
        };
        let report = Report {
            machine: "a machine".to_owned(),
            contenders: names.map(|name| Contender::new(name, name)).into(),
            missing: [("java", "no JDK".to_owned())].into(),
            measurements: rows.into_iter().map(measurement).collect(),
        };
        render(&report, view).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn assert_shows(text: &str, part: &str) {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }

    #[test]
    fn ratios_show_wins_losses_gaps_and_failures() {
        let failed = Outcome::Failed("crashed".to_owned());
        let ours = seconds(&[0.009, 0.010, 0.011]);
        let text = text(
            View::Ratios,
            ["ws-pool", "sequential", "rayon", "chili"],
            vec![
                ("fib", [ours, seconds(&[0.001]), seconds(&[0.080]), seconds(&[0.005])]),
                ("queens", [seconds(&[2e-6]), Outcome::Unsupported, seconds(&[4e-6]), failed]),
                ("matmul", [1.0, 1.0, 100.0, 1.0].map(|time| seconds(&[time]))),
                ("zip", [1.0, 1.0, 0.5, 1.0].map(|time| seconds(&[time]))),
                ("chain", [1.0, 1.0, 18.0, 1.0].map(|time| seconds(&[time]))),
            ],
        );
        assert_shows(&text, "| 10.0 ms ±10% | 0.10 | 8.00 | 0.50 | chili 0.50 |");
        assert_shows(&text, "| 2.00 µs | – | 2.00 | FAILED | rayon 2.00 |");
        assert_shows(&text, "fine-grained rows (2): 4.00.");
        assert_shows(&text, "stream rows (2): 3.00.");
        assert_shows(&text, "Missing: java: no JDK.");
    }

    #[test]
    fn patched_rayon_is_compared_with_rayon_and_is_no_peer() {
        let times = [0.1, 0.6, 0.2].map(|time| seconds(&[time]));
        let text = text(View::Ratios, ["ws-pool", "rayon", "patched"], vec![("fib", times)]);
        assert_shows(&text, "| 100 ms | 6.00 | 2.00 | rayon 6.00 |");
        assert_shows(&text, "| fib | 600 ms | 200 ms | 3.00 |");
    }

    #[test]
    fn idle_pools_compare_as_equal() {
        let idle = [0.0, 2e-5, 0.05].map(|cpu| samples("idle-cpu", &[cpu]));
        let text = text(View::Ratios, ["ws-pool", "rayon", "java"], vec![("idle", idle)]);
        assert_shows(&text, "| 0.000 ms | 1.00 | 500 | rayon 1.00 |");
    }

    #[test]
    fn counters_are_totals_over_total_steals() {
        let figures = [("steals", vec![2.0, 6.0]), ("barriers", vec![4.0, 0.0])];
        let outcome = Outcome::Samples(figures.map(|(key, values)| (key.into(), values)).into());
        let text = text(View::Counters, ["ws-pool"], vec![("fib", [outcome])]);
        assert_shows(&text, "| 4.00 | 0.000 | 0.000 | 0.000 | 0.000 | 0.50 |");
    }

    #[test]
    fn scaling_pairs_the_two_sizes() {
        let rows = vec![("sum", [seconds(&[0.2])]), ("sum", [seconds(&[2.4])])];
        assert_shows(&text(View::Scaling, ["ws-pool"], rows), "| 200 ms | 2.40 s | 12.0 | – |");
    }
}
