//! Short loops, which `main` calls back to back. `openmp/contender.cpp` is a port.

use std::array;
use std::hint::black_box;

use crate::protocol::{Request, Sample, Sampler};
use crate::timing::in_a_row;

const COLUMNS: usize = 128;

type Row = [f64; COLUMNS];

/// A parallel loop over a slice.
pub trait Loops: Send {
    /// Calls `body` with each item and its index.
    fn for_each<T: Send>(&mut self, items: &mut [T], body: impl Fn(usize, &mut T) + Sync);

    /// Runs a sample's loops, under whatever the runtime sets up for a series of them.
    fn series(&mut self, loops: impl FnOnce(&mut Self) -> Sample + Send) -> Sample {
        loops(self)
    }
}

/// Implements [`Loops`] on the global pool, with whichever prelude is in scope.
#[macro_export]
macro_rules! impl_loops {
    ($name:ident) => {
        struct $name;

        impl $crate::loops::Loops for $name {
            fn for_each<T: Send>(&mut self, items: &mut [T], body: impl Fn(usize, &mut T) + Sync) {
                items.par_iter_mut().enumerate().for_each(|(index, item)| body(index, item));
            }
        }
    };
}

/// Whether the workload is one of these.
pub fn is_requested(request: &Request) -> bool {
    ["loop", "stencil"].contains(&request.workload.as_str())
}

/// Prepares the requested workload, if it is one of these.
pub fn sampler<'a>(request: &Request, mut runtime: impl Loops + 'a) -> Option<Sampler<'a>> {
    let size = request.size;
    Some(match request.workload.as_str() {
        "loop" => {
            let mut sums = vec![0_u64; size];
            Box::new(move |repetitions| {
                sums.fill(0);
                let add = |index, sum: &mut u64| *sum = sum.wrapping_add(xorshift(index as u64));
                let sample = runtime.series(|runtime| {
                    in_a_row(repetitions, || (runtime.for_each(black_box(&mut sums), add), 0).1)
                });
                Sample { answer: sums.iter().copied().fold(0, u64::wrapping_add), ..sample }
            })
        }
        "stencil" => {
            // Small whole numbers keep every sum exact.
            let row = |y: usize| array::from_fn(|x| ((x + y) % 7) as f64);
            let first = Vec::<Row>::from_iter((0..size + 4).map(row));
            let (mut second, mut third) = (first[2..].to_vec(), first[4..].to_vec());
            Box::new(move |repetitions| {
                third.fill([0.0; COLUMNS]);
                let sample = runtime.series(|runtime| {
                    in_a_row(repetitions, || {
                        runtime.for_each(&mut second, |y, row| relax(&first[y..], row, 0.0));
                        runtime.for_each(&mut third, |y, row| relax(&second[y..], row, 1.0));
                        0
                    })
                });
                let inner = third.iter().flat_map(|row| &row[1..COLUMNS - 1]);
                Sample { answer: inner.sum::<f64>() as u64, ..sample }
            })
        }
        _ => return None,
    })
}

/// It has no 64-bit product, which compilers vectorise well in one program and badly in the next.
#[inline]
fn xorshift(x: u64) -> u64 {
    let x = x ^ x << 13;
    let x = x ^ x >> 7;
    x ^ x << 17
}

/// Adds the five-point sums around the second of `rows` to `kept` times `out`.
#[inline]
fn relax(rows: &[Row], out: &mut Row, kept: f64) {
    let (above, row, below) = (&rows[0], &rows[1], &rows[2]);
    for x in 1..COLUMNS - 1 {
        out[x] = kept * out[x] + (above[x] + below[x]) + (row[x - 1] + row[x] + row[x + 1]);
    }
}
