//! Timing a command on each runtime in turn, and the table of the results.

use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::package::RUNTIMES;
use crate::rows::Figure;
use crate::table::{markdown, three_digits, with_unit};
use crate::{os, stats};

/// One runtime's value in every round. The times are in seconds, and the sizes in bytes.
#[derive(Default, Serialize)]
pub(super) struct Samples {
    pub(super) elapsed: Vec<f64>,
    pub(super) processor: Vec<f64>,
    pub(super) memory: Vec<f64>,
    pub(super) size: Vec<f64>,
    pub(super) crates: Vec<f64>,
}

impl Samples {
    /// Runs `command` to its end, which must be a success, and returns what it printed.
    pub(super) fn time(&mut self, command: &mut Command) -> Result<Vec<u8>> {
        let (used, start) = (os::cpu_time_of_ended_children(), Instant::now());
        let output = command.output();
        self.elapsed.push(start.elapsed().as_secs_f64());
        let used = os::cpu_time_of_ended_children().zip(used).map(|(now, before)| now - before);
        self.processor.extend(used.map(|used| used.as_secs_f64()));

        let Output { status, stdout, stderr } =
            output.with_context(|| format!("cannot run {command:?}"))?;
        ensure!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
        Ok(stdout)
    }
}

#[derive(Serialize)]
pub(super) struct Comparison {
    case: String,
    /// In the order of [`RUNTIMES`].
    samples: [Samples; 2],
}

impl Comparison {
    /// Has `sample` measure each runtime, by its index, once in a round. They take turns to go first.
    pub(super) fn take(
        case: String,
        rounds: usize,
        mut sample: impl FnMut(usize, &mut Samples) -> Result<()>,
    ) -> Result<Self> {
        let mut samples = <[Samples; 2]>::default();
        for round in 0..rounds {
            for runtime in [round % 2, 1 - round % 2] {
                sample(runtime, &mut samples[runtime])
                    .with_context(|| format!("{} failed in `{case}`", RUNTIMES[runtime]))?;
            }
        }
        Ok(Self { case, samples })
    }
}

pub(super) fn render(comparisons: &[Comparison]) -> String {
    let time = |seconds| with_unit(seconds, Figure::Time);
    let bytes = |count| with_unit(count, Figure::PeakMemory);
    let mut lines = Vec::new();
    for Comparison { case, samples: [ours, theirs] } in comparisons {
        lines.extend(line(case, "elapsed time", [&ours.elapsed, &theirs.elapsed], time));
        lines.extend(line(case, "processor time", [&ours.processor, &theirs.processor], time));
        lines.extend(line(case, "peak memory", [&ours.memory, &theirs.memory], bytes));
        lines.extend(line(case, "stripped size", [&ours.size, &theirs.size], bytes));
        lines.extend(line(case, "crates", [&ours.crates, &theirs.crates], |n| n.to_string()));
    }
    let header = vec!["Case", "Figure", RUNTIMES[0], RUNTIMES[1], "Ratio"];
    format!(
        "{}\n\nEach ratio is rayon's median over ws-pool's: above 1, ws-pool is ahead. Half of the \
         samples lie\nwithin the ±.",
        markdown(header, 2, lines)
    )
}

/// `None` if the figure was not measured.
fn line(
    case: &str,
    figure: &str,
    [ours, theirs]: [&[f64]; 2],
    show: impl Fn(f64) -> String,
) -> Option<Vec<String>> {
    let cell = |values| {
        let spread = stats::spread(values).filter(|&spread| spread > 0.0);
        let spread = spread.map(|spread| format!(" ±{:.0}%", spread * 100.0));
        Some(show(stats::median(values)?) + &spread.unwrap_or_default())
    };
    let ratio = three_digits(stats::median(theirs)? / stats::median(ours)?);
    Some(vec![case.to_owned(), figure.to_owned(), cell(ours)?, cell(theirs)?, ratio])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtimes_alternate_and_the_table_has_what_was_measured() {
        let mut order = Vec::new();
        let comparison = Comparison::take("debug".to_owned(), 3, |runtime, samples| {
            order.push(runtime);
            samples.processor.push([8.0, 2.0][runtime]);
            samples.crates.push([20.0, 5.0][runtime]);
            Ok(())
        });
        assert_eq!(order, [0, 1, 1, 0, 0, 1]);
        let text = render(&[comparison.unwrap()]).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains("| debug | processor time | 8.00 s | 2.00 s | 0.25 |"), "{text}");
        assert!(text.contains("| crates | 20 | 5 | 0.25 |") && !text.contains("elapsed"), "{text}");
    }
}
