//! A long search with a progress bar, which is one call in the chain.
//!
//! It needs the `indicatif` feature of `ws-pool`.

use std::cmp::Reverse;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, value_parser};
use ws_examples::{compare, timed};
use ws_pool::prelude::*;

/// Find the number up to LIMIT that takes the most Collatz steps to reach 1.
#[derive(Parser)]
struct Args {
    /// The greatest number to try, at most a billion.
    #[arg(default_value_t = 10_000_000, value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    limit: u32,
}

/// The steps, and the number itself so that the least of equals wins.
fn score(start: u32) -> (u32, Reverse<u32>) {
    // From no start up to a billion does it pass 2^61.
    let (mut number, mut steps) = (u64::from(start), 0);
    while number > 1 {
        number = if number % 2 == 0 { number / 2 } else { 3 * number + 1 };
        steps += 1;
    }
    (steps, Reverse(start))
}

fn run(Args { limit }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let parallel = timed(|| (1..=limit).into_par_iter().map(score).progress().max());
    let (best, timings) = compare(timed(|| (1..=limit).map(score).max()), parallel)?;
    let (steps, Reverse(start)) = best.expect("the limit is at least 1");
    Ok(writeln!(out, "{start} takes {steps} steps\n{timings}")?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use indicatif::ProgressBar;
    use ws_examples::capture;
    use ws_pool::prelude::*;

    #[test]
    fn finds_the_known_records() {
        for (limit, record) in
            [("1", "1 takes 0 "), ("30", "27 takes 111 "), ("9999", "6171 takes 261 ")]
        {
            assert!(capture(super::run, &[limit]).unwrap().starts_with(record));
        }
        assert!(capture(super::run, &["0"]).unwrap_err().contains("LIMIT"));
    }

    #[test]
    fn a_bar_counts_each_item_that_passes_it() {
        let bars = [ProgressBar::hidden(), ProgressBar::hidden()];
        let all = (0..100_000).into_par_iter().progress_with(bars[0].clone()).enumerate();
        all.filter(|(index, _)| index % 4 == 0).progress_with(bars[1].clone()).for_each(drop);
        assert_eq!(bars.map(|bar| bar.position()), [100_000, 25_000]);
    }

    #[test]
    fn a_bar_moves_with_each_slow_item_of_a_long_block() {
        let bar = ProgressBar::hidden();
        let slow = |_: &u64| std::thread::sleep(std::time::Duration::from_millis(1));
        let items = (0..5).into_par_iter().with_min_len(5).inspect(slow).progress_with(bar.clone());
        items.for_each(|index| assert_eq!(bar.position(), index + 1));
    }
}
