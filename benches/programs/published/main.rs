//! What `cargo xtask bench --programs` runs: published libraries that use rayon, as their docs show.
//!
//! With no argument it lists the jobs. With a job's name it makes the input, does the work, and prints a digest of
//! the result, the work's elapsed and processor seconds, and the process's peak memory in kilobytes, if known.

mod input;
mod jobs;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;
use std::{env, fs};

use cpu_time::ProcessTime;

/// Times `work`, and reports on it with a digest of what `view` shows of its result.
fn measure<R, V: Hash>(work: impl FnOnce() -> R, view: impl FnOnce(R) -> V) {
    let (start, used) = (Instant::now(), ProcessTime::now());
    let result = work();
    let [elapsed, used] = [start.elapsed(), used.elapsed()].map(|time| time.as_secs_f64());
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    let mut digest = DefaultHasher::new();
    view(result).hash(&mut digest);
    println!("{:016x} {elapsed} {used} {}", digest.finish(), peak.unwrap_or_default());
}

fn main() {
    match env::args().nth(1) {
        None => jobs::ALL.iter().for_each(|(name, _)| println!("{name}")),
        Some(name) => jobs::ALL.iter().find(|job| job.0 == name).expect("a job's name").1(),
    }
}
