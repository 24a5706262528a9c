//! Measuring one row: warm-up, interleaved rounds and the check of every answer.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::child::{Child, Sample};
use crate::contender::Contender;
use crate::os;
use crate::report::Outcome;
use crate::rows::{Figure, Row};

/// How long a row is measured.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// A sample repeats the workload until it lasts about this long.
    sample: Duration,
    /// Rounds go on until this is spent, within their limits.
    budget: Duration,
    least_rounds: usize,
    most_rounds: usize,
}

impl Effort {
    pub(crate) const FULL: Self = Self::new(15, 2000, 3, 45);
    pub(crate) const QUICK: Self = Self::new(4, 250, 2, 15);
    /// One sample of one repetition.
    pub const LEAST: Self = Self::new(0, 0, 1, 1);

    const fn new(sample_ms: u64, budget_ms: u64, least_rounds: usize, most_rounds: usize) -> Self {
        let (sample, budget) = (Duration::from_millis(sample_ms), Duration::from_millis(budget_ms));
        Self { sample, budget, least_rounds, most_rounds }
    }

    /// The effort for each of so many cases: a long run spends less on each.
    pub(crate) fn shared_by(self, cases: usize) -> Self {
        Self { budget: self.budget.min(Duration::from_secs(80) / cases as u32), ..self }
    }

    pub(crate) fn with_rounds(self, rounds: usize) -> Self {
        Self { least_rounds: rounds, most_rounds: rounds, ..self }
    }
}

/// A row at a size and thread count, with the answer that it must give.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The row.
    pub row: &'a Row,
    /// The workload's size.
    pub size: usize,
    /// How many threads may run tasks at once.
    pub threads: usize,
    /// The answer of one repetition.
    pub expected: u64,
}

impl<'a> Case<'a> {
    /// Asks `sequential` for the answer.
    pub fn new(sequential: &Contender, row: &'a Row, size: usize, threads: usize) -> Result<Self> {
        let expected = start_sequential(sequential, row.workload, size)?.run(1)?.answer;
        Ok(Self { row, size, threads, expected })
    }

    /// One outcome for each contender. Only one of them runs at any moment, and each round starts
    /// one place further along. A contender that fails drops out, and the rest go on.
    pub fn measure(self, contenders: &[Contender], effort: Effort) -> Vec<Outcome> {
        let mut entrants: Vec<_> =
            contenders.iter().map(|contender| Entrant::prepare(self, contender, effort)).collect();
        let start = Instant::now();
        for round in 0..effort.most_rounds {
            if round >= effort.least_rounds && start.elapsed() >= effort.budget {
                break;
            }
            for turn in 0..entrants.len() {
                let slot = &mut entrants[(round + turn) % contenders.len()];
                if let Ok(Some(entrant)) = slot
                    && let Err(error) = entrant.take_turn(effort)
                {
                    *slot = Err(error);
                }
            }
        }
        let outcome = |entrant: Result<Option<Entrant>>| match entrant {
            Ok(Some(entrant)) => Outcome::Samples(entrant.samples),
            Ok(None) => Outcome::Unsupported,
            Err(error) => Outcome::Failed(format!("{error:#}")),
        };
        entrants.into_iter().map(outcome).collect()
    }
}

fn start_sequential(sequential: &Contender, workload: &str, size: usize) -> Result<Child> {
    Child::start(sequential, workload, size, 1)?
        .with_context(|| format!("`{workload}` has no sequential form"))
}

/// How many steps of the spinning leaf this machine takes in a millisecond, at its best.
pub(crate) fn steps_per_milli(sequential: &Contender) -> Result<usize> {
    const STEPS: usize = 200_000;
    let mut child = start_sequential(sequential, "two-leaves", STEPS / 2)?;
    let mut best = f64::INFINITY;
    for _ in 0..20 {
        best = best.min(BTreeMap::from_iter(child.run(1)?.figures)[Figure::Time.key()]);
    }
    Ok((STEPS as f64 / (best * 1000.0)) as usize)
}

/// A contender during a row. Its process is paused except in its own turns.
struct Entrant<'a> {
    case: Case<'a>,
    child: Child,
    repetitions: u32,
    samples: BTreeMap<String, Vec<f64>>,
}

impl<'a> Entrant<'a> {
    fn prepare(case: Case<'a>, contender: &Contender, effort: Effort) -> Result<Option<Self>> {
        if contender.name == "sequential" && !case.row.times_sequential_code() {
            return Ok(None);
        }
        let Some(child) = Child::start(contender, case.row.workload, case.size, case.threads)?
        else {
            return Ok(None);
        };
        let mut entrant = Self { case, child, repetitions: 1, samples: BTreeMap::new() };
        entrant.warm_up(contender.warm_up, effort.sample)?;
        os::pause(&entrant.child.process)?;
        Ok(Some(entrant))
    }

    /// Runs for at least `warm_up`, and finds how many repetitions fill a sample.
    fn warm_up(&mut self, warm_up: Duration, sample: Duration) -> Result<()> {
        let start = Instant::now();
        for attempt in 0.. {
            let began = Instant::now();
            self.run(self.repetitions)?;
            let fill = began.elapsed().div_duration_f64(sample);
            self.repetitions = (f64::from(self.repetitions) / fill).ceil().max(1.0) as u32;
            // The first run also starts threads and touches memory, so it must be far over.
            if fill >= if attempt == 0 { 10.0 } else { 0.5 } && start.elapsed() >= warm_up {
                break;
            }
        }
        Ok(())
    }

    fn run(&mut self, repetitions: u32) -> Result<Sample> {
        let sample = self.child.run(repetitions)?;
        let expected = self.case.expected.wrapping_mul(repetitions.into());
        ensure!(sample.answer == expected, "wrong answer: {}, not {expected}", sample.answer);
        Ok(sample)
    }

    fn take_turn(&mut self, effort: Effort) -> Result<()> {
        os::resume(&self.child.process)?;
        let figures = match self.case.row.figures {
            [Figure::IdleCpu] => self.idle_cpu(effort.sample * 8)?,
            [Figure::Cpu] => self.busy_cpu()?,
            _ => self.run(self.repetitions)?.figures,
        };
        os::pause(&self.child.process)?;
        let peak = os::peak_bytes(&self.child.process);
        for (name, value) in figures.into_iter().chain(named(Figure::PeakMemory, peak)) {
            self.samples.entry(name).or_default().push(value);
        }
        Ok(())
    }

    /// CPU per second over `window`, once the pool has had time to wind down after some work.
    fn idle_cpu(&mut self, window: Duration) -> Result<Vec<(String, f64)>> {
        self.run(1)?;
        thread::sleep(Duration::from_millis(10));
        let (before, start) = (os::cpu_time(&self.child.process), Instant::now());
        thread::sleep(window);
        let share = self.cpu_since(before).map(|cpu| cpu / start.elapsed().as_secs_f64());
        Ok(named(Figure::IdleCpu, share))
    }

    /// CPU per repetition, with the winding down after each.
    fn busy_cpu(&mut self) -> Result<Vec<(String, f64)>> {
        // Resuming wakes every thread, and the clock lags for one that is running.
        const SETTLE: Duration = Duration::from_millis(2);
        thread::sleep(SETTLE);
        let before = os::cpu_time(&self.child.process);
        self.run(self.repetitions)?;
        thread::sleep(SETTLE);
        let each = self.cpu_since(before).map(|cpu| cpu / f64::from(self.repetitions));
        Ok(named(Figure::Cpu, each))
    }

    fn cpu_since(&self, before: Option<Duration>) -> Option<f64> {
        Some((os::cpu_time(&self.child.process)? - before?).as_secs_f64())
    }
}

/// The figure, if this system can measure it.
fn named(figure: Figure, value: Option<f64>) -> Vec<(String, f64)> {
    value.map(|value| (figure.key().to_owned(), value)).into_iter().collect()
}
