//! Small urgent requests that arrive while one long batch keeps every thread busy.
//!
//! The size is the number of steps in a millisecond. A sample has one request for each repetition,
//! and a batch that outlasts their arrival. No sequential program could keep up with a large pool's
//! batch, so each job's sum is checked here, against a short cut to it.

use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::fork::{Cx, Fork};
use crate::protocol::{Request, Sample, Sampler};
use crate::work::{mix, spin};

/// A request is a millisecond's work.
const LEAVES_PER_MILLI: u64 = 100;
const MEAN_GAP: Duration = Duration::from_millis(5);
/// How long the batch has to spread before the gap of the first request begins.
const HEAD_START: Duration = Duration::from_millis(5);
/// How long the batch goes on after the last request is due, at the least.
const TAIL: Duration = Duration::from_millis(15);
const WARM_UP_REQUESTS: u32 = 4;
/// Under overload, a request is a `MEAN_GAP` of the whole pool's work, and is of no use after this long.
const TIMEOUT: Duration = Duration::from_millis(30);

/// Leaves differ in only so many ways while they compute, which gives the short cut.
const SEEDS: u64 = 16;

/// How a job is cut up, where the runtime has a choice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A parallel loop over the leaves.
    Stream,
    /// Joins that halve them.
    Recursion,
}

/// A batch or a request, or a piece of one. Its result is the sum of its leaves.
#[derive(Clone, Debug)]
pub struct Job {
    /// Whether it is a request.
    pub is_urgent: bool,
    /// How to cut it up.
    pub shape: Shape,
    /// The numbers of its leaves.
    pub leaves: Range<u64>,
    /// When its result ceases to be of use.
    pub deadline: Option<Instant>,
    steps_per_leaf: usize,
    outcomes: Sender<Outcome>,
}

#[derive(Debug)]
struct Outcome {
    ran: Range<Instant>,
    sum: u64,
}

impl Job {
    /// Computes one leaf, in about 10 µs.
    pub fn leaf(&self, number: u64) -> u64 {
        finish_leaf(number, spin(number % SEEDS, self.steps_per_leaf))
    }

    /// Sums `leaves` by joins.
    pub fn halve<F: Fork>(&self, cx: Cx<F>, leaves: Range<u64>) -> u64 {
        let middle = leaves.start.midpoint(leaves.end);
        if middle == leaves.start {
            return self.leaf(middle);
        }
        let (left, right) = F::join(
            cx,
            |cx| self.halve::<F::Inner>(cx, leaves.start..middle),
            |cx| self.halve::<F::Inner>(cx, middle..leaves.end),
        );
        left + right
    }

    /// Equal pieces, each of which must be run.
    pub fn pieces(self, count: u64) -> impl Iterator<Item = Self> {
        let Range { start, end } = self.leaves;
        let count = count.min(end - start);
        let cut = move |piece| start + (end - start) * piece / count;
        (0..count).map(move |piece| Self { leaves: cut(piece)..cut(piece + 1), ..self.clone() })
    }

    /// Has `sum` compute the result, and records when it began and ended. On any server, a job that is too late
    /// does not begin.
    pub fn run(self, sum: impl FnOnce(&Self) -> u64) {
        let start = Instant::now();
        if self.deadline.is_some_and(|deadline| start > deadline) {
            return;
        }
        let sum = sum(&self);
        _ = self.outcomes.send(Outcome { ran: start..Instant::now(), sum });
    }
}

/// Narrow enough for any sum to fit.
fn finish_leaf(number: u64, spun: u64) -> u64 {
    mix(number ^ spun) >> 32
}

/// Serves the service workloads, if `request` names one. `submit` must not wait for the job.
pub fn sampler<'a>(request: &Request, submit: impl Fn(Job) + 'a) -> Option<Sampler<'a>> {
    let (batch, has_requests) = match request.workload.as_str() {
        "idle" => (None, true),
        "stream" => (Some(Shape::Stream), true),
        "stream-alone" => (Some(Shape::Stream), false),
        "recursion" => (Some(Shape::Recursion), true),
        "recursion-alone" => (Some(Shape::Recursion), false),
        other if other.starts_with("overload-") => (None, true),
        _ => return None,
    };
    let steps_per_leaf = request.size.div_ceil(LEAVES_PER_MILLI as usize);
    let threads = request.threads as u64;
    let mut load = Load { batch, has_requests, threads, steps_per_leaf, gaps_drawn: 0 };
    load.run(WARM_UP_REQUESTS, &submit);
    if let Some(factor) = request.workload.strip_prefix("overload-") {
        let factor = factor.parse().ok()?;
        return Some(Box::new(move |capacity| load.overload(capacity, factor, &submit)));
    }
    Some(Box::new(move |requests| load.run(requests, &submit)))
}

struct Load {
    batch: Option<Shape>,
    has_requests: bool,
    threads: u64,
    steps_per_leaf: usize,
    gaps_drawn: u64,
}

/// A job that has been submitted.
struct Sent {
    at: Instant,
    leaves: Range<u64>,
    outcomes: mpsc::Receiver<Outcome>,
}

impl Load {
    fn run(&mut self, requests: u32, submit: &impl Fn(Job)) -> Sample {
        let schedule = self.schedule(requests);
        let millis = (HEAD_START + MEAN_GAP * requests + TAIL).as_millis() as u64;
        let batch_leaves = millis * LEAVES_PER_MILLI * self.threads;
        let send = |is_urgent, shape, leaves| self.send((is_urgent, shape, leaves), None, submit);

        let began = Instant::now();
        let batch = self.batch.map(|shape| send(false, shape, 0..batch_leaves));
        let (mut sent, mut figures) = (Vec::new(), Vec::new());
        for (number, due) in (0..).zip(schedule).filter(|_| self.has_requests) {
            thread::sleep(due.saturating_sub(began.elapsed()));
            let first = number * LEAVES_PER_MILLI;
            let request = send(true, Shape::Recursion, first..first + LEAVES_PER_MILLI);
            figures.push(("lateness", (request.at - began).saturating_sub(due).as_secs_f64()));
            sent.push(request);
        }

        // Checking takes a processor, so it waits until every job has ended.
        let outcomes = Vec::from_iter(batch.iter().chain(&sent).map(Sent::wait));
        let mut answer = 0;
        for (job, outcome) in batch.iter().chain(&sent).zip(&outcomes) {
            assert_eq!(outcome.sum, self.expected(job), "wrong sum of leaves {:?}", job.leaves);
            answer += outcome.sum;
        }
        let (of_batch, of_requests) = outcomes.split_at(batch.iter().len());
        for (request, Outcome { ran, .. }) in sent.iter().zip(of_requests) {
            figures.push(("start", (ran.start - request.at).as_secs_f64()));
            figures.push(("latency", (ran.end - request.at).as_secs_f64()));
        }
        if let [Outcome { ran, .. }] = of_batch {
            let end = of_requests.iter().map(|outcome| outcome.ran.end).fold(ran.end, Ord::max);
            let missed = sent.iter().filter(|request| request.at > ran.end).count();
            figures.extend([
                ("seconds", (end - began).as_secs_f64()),
                ("batch_leaves", batch_leaves as f64),
                ("request_leaves", (sent.len() as u64 * LEAVES_PER_MILLI) as f64),
                ("after_batch", missed as f64),
            ]);
        }
        Sample { answer, figures }
    }

    fn send(
        &self,
        (is_urgent, shape, leaves): (bool, Shape, Range<u64>),
        timeout: Option<Duration>,
        submit: &impl Fn(Job),
    ) -> Sent {
        let ((sender, outcomes), steps_per_leaf, at) =
            (mpsc::channel(), self.steps_per_leaf, Instant::now());
        let deadline = timeout.map(|timeout| at + timeout);
        submit(Job {
            is_urgent,
            shape,
            leaves: leaves.clone(),
            deadline,
            steps_per_leaf,
            outcomes: sender,
        });
        Sent { at, leaves, outcomes }
    }

    /// Sends `factor` times as many equal requests as the pool has the `capacity` for, at a steady rate.
    fn overload(&self, capacity: u32, factor: f64, submit: &impl Fn(Job)) -> Sample {
        let (began, leaves) =
            (Instant::now(), MEAN_GAP.as_millis() as u64 * LEAVES_PER_MILLI * self.threads);
        let send = |number: u32| {
            thread::sleep((MEAN_GAP * number).div_f64(factor).saturating_sub(began.elapsed()));
            self.send((true, Shape::Recursion, 0..leaves), Some(TIMEOUT), submit)
        };
        let sent = Vec::from_iter((0..(f64::from(capacity) * factor) as u32).map(send));
        let outcomes = Vec::from_iter(sent.iter().map(Sent::try_wait));
        let whole = self.expected(&sent[0]);
        // A job that is in pieces can lose some of them, and then has another sum.
        let is_in_time = |(job, outcome): &(&Sent, Option<Outcome>)| {
            outcome.as_ref().is_some_and(|it| it.sum == whole && it.ran.end <= job.at + TIMEOUT)
        };
        let in_time = sent.iter().zip(outcomes).filter(is_in_time).count();
        // The requests that are queued at the end have until their deadline.
        let served = f64::from(capacity) + TIMEOUT.div_duration_f64(MEAN_GAP) - 1.0;
        Sample { answer: whole, figures: vec![("in_time", in_time as f64 / served)] }
    }

    /// When each request is due: somewhere in the last half of a gap of its own. So none keeps step
    /// with a scheduler's tick, and none waits for another unless that one is slow.
    fn schedule(&mut self, requests: u32) -> Vec<Duration> {
        let due = |request| {
            self.gaps_drawn += 1;
            let early = mix(self.gaps_drawn) as f64 / u64::MAX as f64 / 2.0;
            HEAD_START + MEAN_GAP.mul_f64(f64::from(request) - early)
        };
        (1..=requests).map(due).collect()
    }

    fn expected(&self, job: &Sent) -> u64 {
        let spun = Vec::from_iter((0..SEEDS).map(|seed| spin(seed, self.steps_per_leaf)));
        job.leaves.clone().map(|leaf| finish_leaf(leaf, spun[(leaf % SEEDS) as usize])).sum()
    }
}

impl Sent {
    fn wait(&self) -> Outcome {
        self.try_wait().expect("a job was dropped without running")
    }

    /// From the first piece's start to the last one's end.
    fn try_wait(&self) -> Option<Outcome> {
        let merge = |a: Outcome, b: Outcome| Outcome {
            ran: a.ran.start.min(b.ran.start)..a.ran.end.max(b.ran.end),
            sum: a.sum + b.sum,
        };
        self.outcomes.iter().reduce(merge)
    }
}
