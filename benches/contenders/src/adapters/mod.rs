//! One workload for each family of stream adapters.
//!
//! [`parallel_adapters!`](crate::parallel_adapters) has the text that ws-pool and rayon share, and
//! [`plain`] has the loops that one would write without either.

mod answer;
pub mod items;
mod parallel;
pub mod plain;

use std::hint::black_box;
use std::time::Duration;

pub use answer::Answer;
use items::Node;

use crate::fork::Runtime;
use crate::protocol::{Request, Sample, Sampler};
use crate::timing::{in_a_row, timed, total};

/// The workload that calls the global pool from outside, where the others run inside a pool.
pub const AXPY: &str = "axpy";

/// What a workload made. It is digested and dropped once the clock has stopped.
pub type Output = Box<dyn Answer>;

/// A workload, by the input that it takes.
#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// Takes only the row's size.
    Size(fn(u64) -> Output),
    /// Reads scrambled numbers below 2³².
    Numbers(fn(&[u64]) -> Output),
    /// Changes a fresh copy of those.
    Consuming(fn(&mut Vec<u64>) -> Output),
    /// Reads lines of words, a few of which are not ASCII.
    Text(fn(&str) -> Output),
    /// Reads an uneven tree.
    Tree(fn(&Node) -> Output),
}

type Repetition = Box<dyn Fn() -> (Output, Duration) + Sync>;

impl Workload {
    fn prepare(self, size: usize) -> Repetition {
        match self {
            Self::Size(work) => Box::new(move || timed(|| work(black_box(size as u64)))),
            Self::Numbers(work) => {
                let numbers = items::numbers(size);
                Box::new(move || timed(|| work(black_box(&numbers))))
            }
            Self::Consuming(work) => {
                let numbers = items::numbers(size);
                Box::new(move || {
                    let mut copy = numbers.clone();
                    timed(|| work(black_box(&mut copy)))
                })
            }
            Self::Text(work) => {
                let text = items::text(size);
                Box::new(move || timed(|| work(black_box(&text))))
            }
            Self::Tree(work) => {
                let root = Node::tree(0, size as u64);
                Box::new(move || timed(|| work(black_box(&root))))
            }
        }
    }
}

/// glibc keeps freed memory only up to twice the largest block that it has unmapped, counting none
/// over 32 MiB. Without this, page faults would decide some rows, by the order of their frees.
fn warm_up_allocator() {
    drop(black_box(Vec::<u8>::with_capacity(31 << 20)));
}

/// Prepares the requested workload, if `named` knows it.
pub fn sampler<'a>(
    request: &Request,
    runtime: &'a impl Runtime,
    named: fn(&str) -> Option<Workload>,
) -> Option<Sampler<'a>> {
    let repetition = named(&request.workload)?.prepare(request.size);
    warm_up_allocator();
    Some(Box::new(move |repetitions| {
        runtime.enter(|_| {
            total(repetitions, || {
                let (output, time) = repetition();
                (output.digest(), time)
            })
        })
    }))
}

/// Calls `step`, which adds twice its second argument to its first, again and again on this thread.
pub fn axpy(request: &Request, step: fn(&mut [f64], &[f64])) -> Sampler<'static> {
    // Small whole numbers keep every sum exact.
    let x: Vec<_> = (0..request.size).map(|index| (index % 7) as f64).collect();
    let mut y = x.clone();
    Box::new(move |repetitions| {
        y.fill(0.0);
        let sample = in_a_row(repetitions, || {
            step(black_box(&mut y), &x);
            0
        });
        Sample { answer: y.iter().sum::<f64>() as u64, ..sample }
    })
}
