//! What the examples share that is not about fork/join: exit codes, timing and text files.
#![forbid(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// An example's logic: it takes its arguments and writes its report.
pub type Example<Args> = fn(Args, &mut (dyn Write + Send)) -> Result<()>;

/// Runs an example on the command line's arguments, and prints any error with its causes.
pub fn main<Args: Parser>(example: Example<Args>) -> ExitCode {
    exit_code(example(Args::parse(), &mut io::stdout()))
}

fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` has seen enough.
    if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// Runs an example on `args`, and returns its report or its error's text. For tests.
pub fn capture<Args: Parser>(example: Example<Args>, args: &[&str]) -> Result<String, String> {
    let args = Args::try_parse_from(["example"].iter().chain(args)).map_err(|e| e.to_string())?;
    let mut report = Vec::new();
    example(args, &mut report).map_err(|error| format!("{error:#}"))?;
    Ok(String::from_utf8(report).expect("reports are text"))
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn note(line: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Calls `work`, and returns its result and how long it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

/// The times of two runs that gave the same answer. It prints as two lines.
#[derive(Debug)]
pub struct Timings {
    sequential: Duration,
    parallel: Duration,
}

/// Compares two [`timed`] runs, and returns their answer. It fails if they disagree.
pub fn compare<T: PartialEq>(
    (expected, sequential): (T, Duration),
    (answer, parallel): (T, Duration),
) -> Result<(T, Timings)> {
    ensure!(answer == expected, "the parallel and sequential answers differ");
    Ok((answer, Timings { sequential, parallel }))
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sequential, parallel } = *self;
        let speedup = sequential.div_duration_f64(parallel);
        let threads = ws_pool::current_parallelism();
        writeln!(f, "sequential {sequential:>9.1?}")?;
        write!(f, "parallel   {parallel:>9.1?}  ")?;
        write!(f, "{speedup:.2}x at parallelism {threads}, with the same answer")
    }
}

/// Opens a file to be read as UTF-8, which the caller must still validate. A byte order mark
/// decides its encoding, else `encoding` does, else its bytes pass unchanged.
pub fn open_text(
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> io::Result<impl Read + use<>> {
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(encoding.is_none())
        .build(File::open(path)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_answers_are_an_error() {
        assert!(compare(timed(|| 1), timed(|| 2)).is_err());
        assert_eq!(compare(timed(|| 1), timed(|| 1)).unwrap().0, 1);
    }

    #[test]
    fn a_closed_pipe_is_no_failure() {
        let code = |kind| exit_code(Err(io::Error::from(kind).into()));
        assert_eq!(code(io::ErrorKind::BrokenPipe), ExitCode::SUCCESS);
        assert_eq!(code(io::ErrorKind::StorageFull), ExitCode::FAILURE);
    }
}

/// The code in the README and the guides is tested here.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/pool.md")]
    mod pool {}
    #[doc = include_str!("../../docs/cancellation.md")]
    mod cancellation {}
    #[doc = include_str!("../../docs/platforms.md")]
    mod platforms {}
    #[doc = include_str!("../../docs/services.md")]
    mod services {}
    #[doc = include_str!("../../docs/streams.md")]
    mod streams {}
    #[doc = include_str!("../../docs/tuning.md")]
    mod tuning {}
    #[doc = include_str!("../../docs/waiting.md")]
    mod waiting {}
}
