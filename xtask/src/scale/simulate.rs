//! Runs the rows' program, in a new process for each case and runtime.

use std::ffi::OsStr;
use std::num::NonZero;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use ws_sim_model::MAX_THREADS;
use ws_sim_model::protocol::{self, Sample};

use super::cargo::Built;
use super::measurement::{Case, Comparison, Measurement, RUNS};
use super::options::Settings;

pub(super) struct Simulator {
    built: Built,
    settings: Settings,
}

impl Simulator {
    pub(super) fn new(built: Built, settings: Settings) -> Self {
        fix_addresses();
        Self { built, settings }
    }

    pub(super) fn compare(&self, cases: &[Case]) -> Result<Vec<Comparison>> {
        let jobs: Vec<_> =
            cases.iter().flat_map(|&case| [("rayon", case), ("ws-pool", case)]).collect();
        let measurements = self.measure_all(&jobs)?;
        let pairs = cases.iter().zip(measurements.chunks(2));
        Ok(pairs.map(|(&case, pair)| Comparison { case, rayon: pair[0], ours: pair[1] }).collect())
    }

    /// Measures each runtime on its case.
    pub(super) fn measure_all(&self, jobs: &[(&str, Case)]) -> Result<Vec<Measurement>> {
        in_parallel(jobs, |&(runtime, case)| {
            let what = || format!("{} on {runtime} with {} cores", case.row, case.cores);
            self.measure(runtime, case).with_context(what)
        })
    }

    fn measure(&self, runtime: &str, case: Case) -> Result<Measurement> {
        let expected = self.run("sequential", case, 1)?.pop().context("it reported nothing")?;
        let samples = self.run(runtime, case, RUNS)?;
        let mut measurement = Measurement::new(samples, expected.ledger, case.cores)?;
        // Each runtime sorts in its own way, so a sort has no leaves to count.
        if expected.ledger.leaves == 0 {
            measurement.sample.ledger.work = expected.elapsed;
        }
        Ok(measurement)
    }

    fn run(&self, runtime: &str, case: Case, runs: usize) -> Result<Vec<Sample>> {
        let output =
            self.output([runtime, case.row, &case.cores.to_string(), &runs.to_string()])?;
        let samples = output.lines().map(str::parse).collect::<Result<_, _>>();
        samples.context("it printed something that is no sample")
    }

    /// What the program prints, given these arguments.
    pub(super) fn output(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        let output = Command::new(&self.built.program)
            .args(args)
            .env_clear()
            .env("LD_LIBRARY_PATH", &self.built.libraries)
            // Otherwise the real cores would decide which threads share a heap, and so cache lines.
            .env("MALLOC_ARENA_MAX", MAX_THREADS.to_string())
            .env(protocol::COSTS, self.settings.costs.to_string())
            .envs(self.settings.no_barrier.then_some((protocol::NO_BARRIER, "1")))
            .output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{} ({})", complaint.trim(), output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Does the jobs until one fails. Time is virtual, so they can share the real cores.
pub(super) fn in_parallel<J: Sync, T: Send + Sync>(
    jobs: &[J],
    run: impl Fn(&J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results: Vec<_> = jobs.iter().map(|_| OnceLock::new()).collect();
    let (next, progress) = (AtomicUsize::new(0), ProgressBar::new(jobs.len() as u64));
    let work = || {
        // Relaxed: it only deals out indices.
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(job) = jobs.get(index)
        {
            if results[index].get_or_init(|| run(job)).is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
            progress.inc(1);
        }
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    progress.finish_and_clear();
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Makes runs repeat even if a runtime hashes addresses. Some containers refuse, which is harmless
/// otherwise: the model sees only where in its cache line an address falls.
fn fix_addresses() {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::personality::{self, Persona};
        _ = personality::get().and_then(|old| personality::set(old | Persona::ADDR_NO_RANDOMIZE));
    }
}
