//! The ways in which repetitions are timed.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::fork::{Cx, Fork, Runtime};
use crate::protocol::{Sample, Sampler};
use crate::work::checksum;

/// Runs `work` and reads the clock on either side.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    let value = black_box(work());
    (value, start.elapsed())
}

/// Sums repetitions that each return their answer and the time that counts.
pub(crate) fn total(repetitions: u32, mut once: impl FnMut() -> (u64, Duration)) -> Sample {
    let (answer, time) = (0..repetitions)
        .map(|_| once())
        .fold((0u64, Duration::ZERO), |sum, next| (sum.0.wrapping_add(next.0), sum.1 + next.1));
    sample(answer, time, repetitions)
}

/// Sums repetitions under one reading of the clock, so that they may be tiny.
pub(crate) fn in_a_row(repetitions: u32, mut once: impl FnMut() -> u64) -> Sample {
    let (answer, time) = timed(|| (0..repetitions).map(|_| once()).fold(0, u64::wrapping_add));
    sample(answer, time, repetitions)
}

fn sample(answer: u64, time: Duration, repetitions: u32) -> Sample {
    Sample { answer, figures: vec![("seconds", time.as_secs_f64() / f64::from(repetitions))] }
}

/// Enters the pool once and repeats `work` there.
pub(crate) fn back_to_back<'a, R: Runtime, I: Sync + 'a>(
    runtime: &'a R,
    input: I,
    work: impl Fn(Cx<R::Fork>, &I) -> u64 + Sync + 'a,
) -> Sampler<'a> {
    Box::new(move |repetitions| {
        runtime.enter(|mut cx| {
            in_a_row(repetitions, || work(R::Fork::lend(&mut cx), black_box(&input)))
        })
    })
}

/// Enters the pool once and repeats `work` on a fresh copy of `input`. Making the copy and
/// taking the `digest` of the result are not timed.
pub(crate) fn on_copies<'a, R: Runtime, T: Clone + Send + Sync + 'a>(
    runtime: &'a R,
    input: Vec<T>,
    mut work: impl FnMut(Cx<R::Fork>, &mut [T]) + Send + 'a,
    digest: fn(&T) -> u64,
) -> Sampler<'a> {
    let mut copy = input.clone();
    Box::new(move |repetitions| {
        runtime.enter(|mut cx| {
            total(repetitions, || {
                copy.clone_from_slice(&input);
                let ((), time) = timed(|| work(R::Fork::lend(&mut cx), black_box(&mut copy)));
                (checksum(copy.iter().map(digest)), time)
            })
        })
    })
}
