//! One job, written in several ways, and what the profile says of each. See docs/tuning.md.
//!
//! The job makes a checksum of records, each of which takes some nanoseconds to hash.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use ws_pool::trace::{Recorder, Recording};
use ws_pool::{Pool, blocking, join};

/// Profile one job in several versions, and print the advice for each.
#[derive(Parser)]
struct Args {
    /// The versions to run.
    #[arg(value_enum, default_values = ["too-fine", "too-coarse", "blocking", "tuned"])]
    versions: Vec<Version>,
    /// The pool's parallelism, and the cores that the advice is for.
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u16).range(1..=1024))]
    cores: u16,
    /// Write each version's timeline to DIR/VERSION.json, for ui.perfetto.dev.
    #[arg(long, value_name = "DIR")]
    json: Option<PathBuf>,
    /// Write each version's timeline to DIR/VERSION.svg.
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Version {
    /// A task for each record.
    TooFine,
    /// Two tasks in all.
    TooCoarse,
    /// Half of the records are done before the first fork.
    Serial,
    /// Some tasks wait for a slow disk, and do not tell the pool.
    Blocking,
    /// The same waits, inside `blocking`.
    Declared,
    /// A task for each 1,024 records.
    Tuned,
}

const RECORDS: u64 = 1 << 18;
const GOOD_LEAF: u64 = 1024;
/// A leaf that starts a page of this many records must first read it.
const PAGE: u64 = RECORDS / 8;

fn hash(records: Range<u64>) -> u64 {
    let mix = |x: u64, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    records.fold(0, |sum, record| sum ^ (0..16).fold(std::hint::black_box(record), mix))
}

fn checksum(records: Range<u64>, leaf: u64, read_page: fn()) -> u64 {
    let Range { start, end } = records;
    if end - start <= leaf {
        if start.is_multiple_of(PAGE) {
            read_page();
        }
        return hash(records);
    }
    let middle = start.midpoint(end);
    let (left, right) = join(
        || checksum(start..middle, leaf, read_page),
        || checksum(middle..end, leaf, read_page),
    );
    left ^ right
}

fn from_memory() {}

fn from_disk() {
    thread::sleep(Duration::from_millis(4));
}

impl Version {
    fn job(self) -> u64 {
        let (all, half) = (0..RECORDS, RECORDS / 2);
        match self {
            Self::TooFine => checksum(all, 1, from_memory),
            Self::TooCoarse => checksum(all, half, from_memory),
            Self::Serial => hash(0..half) ^ checksum(half..RECORDS, GOOD_LEAF, from_memory),
            Self::Blocking => checksum(all, GOOD_LEAF, from_disk),
            Self::Declared => checksum(all, GOOD_LEAF, || blocking(from_disk)),
            Self::Tuned => checksum(all, GOOD_LEAF, from_memory),
        }
    }

    fn record(self, cores: usize) -> Result<Recording> {
        let recorder = Recorder::new();
        let pool = Pool::builder().parallelism(cores).record(&recorder).build()?;
        let answer = pool.invoke(|| self.job());
        let recording = recorder.take();
        ensure!(answer == hash(0..RECORDS), "the checksum is wrong");
        Ok(recording)
    }
}

fn save(path: &Path, write: impl FnOnce(File) -> std::io::Result<()>) -> Result<()> {
    let saved = path.parent().map_or(Ok(()), fs::create_dir_all);
    saved
        .and_then(|()| write(File::create(path)?))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn run(args: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let cores = args.cores.into();
    for version in args.versions {
        let value = version.to_possible_value().expect("no version is hidden");
        let (name, recording) = (value.get_name(), version.record(cores)?);
        writeln!(out, "== {name} ==\n{}\n", recording.profile(cores))?;
        if let Some(dir) = &args.json {
            save(&dir.join(format!("{name}.json")), |file| recording.write_chrome_trace(file))?;
        }
        if let Some(dir) = &args.svg {
            save(&dir.join(format!("{name}.svg")), |file| recording.write_svg(file))?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use ws_examples::capture;

    /// These diagnoses follow from the job's shape, however fast the build is.
    #[test]
    #[cfg(target_os = "linux")]
    fn tells_a_coarse_grain_from_a_serial_part() {
        let expected = [("too-coarse", "\nToo coarse:"), ("serial", "\nLimited by a serial part:")];
        for (version, diagnosis) in expected {
            let report = capture(super::run, &[version]).unwrap();
            assert!(report.contains(diagnosis), "{report}");
        }
    }

    #[test]
    fn writes_timelines_or_says_why_not() {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("new");
        let out = out.to_str().unwrap();
        capture(super::run, &["declared", "--json", out, "--svg", out]).unwrap();
        let json = std::fs::read_to_string(format!("{out}/declared.json")).unwrap();
        assert_eq!(json.matches("\"blocked\"").count(), 8);

        let not_a_dir = format!("{out}/declared.svg");
        let error = capture(super::run, &["tuned", "--svg", &not_a_dir]).unwrap_err();
        assert!(error.starts_with(&format!("cannot write {not_a_dir}")), "{error}");
    }
}
