//! The workloads written with parallel iterators.

use std::hint::black_box;

use crate::fork::Runtime;
use crate::protocol::{Request, Sampler};
use crate::timing::{back_to_back, in_a_row, on_copies, timed, total};
use crate::work::{checksum, mix, scrambled, spin};

/// The loops that are compared.
pub trait Streams: Runtime {
    /// The sum of `item` over `values`.
    fn sum(&self, values: &[u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy) -> u64;
    /// Replaces each value with `item` of it.
    fn map(&self, values: &mut [u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy);
    /// The values to `keep`, in order.
    fn filter(&self, values: &[u64], keep: impl Fn(u64) -> bool + Send + Sync + Copy) -> Vec<u64>;
}

/// Implements [`Streams`] from one source text, with whichever prelude is in scope.
#[macro_export]
macro_rules! impl_streams {
    ($runtime:ty) => {
        impl $crate::streams::Streams for $runtime {
            fn sum(&self, values: &[u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy) -> u64 {
                values.par_iter().map(|&x| item(x)).sum()
            }

            fn map(&self, values: &mut [u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy) {
                values.par_iter_mut().for_each(|x| *x = item(*x));
            }

            fn filter(
                &self,
                values: &[u64],
                keep: impl Fn(u64) -> bool + Send + Sync + Copy,
            ) -> Vec<u64> {
                values.par_iter().copied().filter(|&x| keep(x)).collect()
            }
        }
    };
}

/// Prepares the requested workload, if it is one of these.
pub fn sampler<'a, S: Streams>(request: &Request, runtime: &'a S) -> Option<Sampler<'a>> {
    let size = request.size;
    Some(match request.workload.as_str() {
        "sum" => back_to_back(runtime, scrambled(size), |_, xs| runtime.sum(xs, |x| x >> 32)),
        "sum-outside" => {
            let values = scrambled(size);
            Box::new(move |repetitions| {
                in_a_row(repetitions, || {
                    runtime.enter(|_| runtime.sum(black_box(&values), |x| x >> 32))
                })
            })
        }
        "map" => on_copies(runtime, scrambled(size), |_, xs| runtime.map(xs, mix), |x| *x),
        "filter" => {
            let values = scrambled(size);
            Box::new(move |repetitions| {
                runtime.enter(|_| {
                    total(repetitions, || {
                        let (kept, time) =
                            timed(|| runtime.filter(black_box(&values), |x| x % 3 == 0));
                        (checksum(kept), time)
                    })
                })
            })
        }
        "clustered" => {
            // The first hundredth of the items holds nearly all the work.
            let steps = (0..size).map(|i| if i < size / 100 { 5000 } else { 1 }).collect();
            back_to_back(runtime, steps, |_, steps: &Vec<u64>| {
                runtime.sum(steps, |steps| spin(steps, steps as usize) >> 32)
            })
        }
        _ => return None,
    })
}
