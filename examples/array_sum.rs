//! The sum of an array, as a `RecursiveTask`.
//!
//! `values.par_iter().map(|&value| u64::from(value)).sum()` does the same in one line.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, value_parser};
use ws_examples::{compare, timed};
use ws_pool::RecursiveTask;

/// Add up the numbers from 1 to LEN, held in an array.
#[derive(Parser)]
struct Args {
    /// How many numbers, at most a billion. Each takes 4 bytes.
    #[arg(long, default_value_t = 50_000_000, value_parser = value_parser!(u32).range(..=1_000_000_000))]
    len: u32,
}

/// A leaf is a loop that vectorises. Forks are cheap, so the exact length hardly matters.
const LEAF_LEN: usize = 4096;

struct Sum<'a>(&'a [u32]);

impl RecursiveTask for Sum<'_> {
    type Output = u64;

    fn compute(self) -> u64 {
        if self.0.len() <= LEAF_LEN {
            return sum(self.0);
        }
        let (left, right) = self.0.split_at(self.0.len() / 2);
        let (left, right) = Sum(left).join_with(Sum(right));
        left + right
    }
}

fn sum(values: &[u32]) -> u64 {
    values.iter().map(|&value| u64::from(value)).sum()
}

fn run(args: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let values = Vec::from_iter(1..=args.len);
    let (total, timings) = compare(timed(|| sum(&values)), timed(|| Sum(&values).invoke()))?;
    Ok(writeln!(out, "the sum of {} numbers is {total}\n{timings}", args.len)?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use ws_examples::capture;

    #[test]
    fn agrees_with_the_formula() {
        for len in [0_u64, 1, 4096, 4097, 100_001] {
            let report = capture(super::run, &["--len", &len.to_string()]).unwrap();
            assert!(report.contains(&format!(" is {}\n", len * (len + 1) / 2)), "{report}");
        }
    }

    #[test]
    fn refuses_an_absurd_length() {
        assert!(capture(super::run, &["--len=99999999999"]).unwrap_err().contains("--len"));
    }
}
