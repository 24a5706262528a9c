//! Static partitioning: one equal share for each of the standard library's scoped threads.

use std::thread;

use ws_bench_contenders::fork::{Runtime, Sequential};
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::streams::{self, Streams};
use ws_bench_contenders::{fork_join, impl_fork};

fn on_two_threads<A, B: Send>(a: impl FnOnce() -> A, b: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let b = scope.spawn(b);
        (a(), b.join().expect("a share panicked"))
    })
}

/// Forks onto new threads until there are `THREADS`. The depth is a type, so that below it the
/// recursion is the sequential code itself, with no test at each call.
struct Halving<const THREADS: usize>;

macro_rules! halving {
    ($($threads:literal => $inner:ty),*) => {$(
        impl_fork!(Halving<$threads>, $inner, on_two_threads);

        impl Runtime for Halving<$threads> {
            type Fork = Self;

            fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
                work(())
            }
        }
    )*};
}

halving!(2 => Sequential, 4 => Halving<2>, 8 => Halving<4>, 16 => Halving<8>);

/// Cuts a slice into one chunk for each thread.
struct Chunking {
    threads: usize,
}

impl Chunking {
    fn share(&self, values: &[u64]) -> usize {
        values.len().div_ceil(self.threads)
    }
}

/// The results of `work` on each chunk, in order. The caller takes the first.
fn each<C: Send, R: Send>(
    mut chunks: impl Iterator<Item = C>,
    work: impl Fn(C) -> R + Send + Copy,
) -> Vec<R> {
    thread::scope(|scope| {
        let first = chunks.next();
        let rest: Vec<_> = chunks.map(|chunk| scope.spawn(move || work(chunk))).collect();
        let rest = rest.into_iter().map(|share| share.join().expect("a share panicked"));
        first.map(work).into_iter().chain(rest).collect()
    })
}

impl Runtime for Chunking {
    type Fork = Sequential;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        work(())
    }
}

impl Streams for Chunking {
    fn sum(&self, values: &[u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy) -> u64 {
        let chunks = values.chunks(self.share(values));
        each(chunks, |chunk| chunk.iter().map(|&x| item(x)).sum::<u64>()).iter().sum()
    }

    fn map(&self, values: &mut [u64], item: impl Fn(u64) -> u64 + Send + Sync + Copy) {
        let share = self.share(values);
        each(values.chunks_mut(share), |chunk| chunk.iter_mut().for_each(|x| *x = item(*x)));
    }

    fn filter(&self, values: &[u64], keep: impl Fn(u64) -> bool + Send + Sync + Copy) -> Vec<u64> {
        let chunks = values.chunks(self.share(values));
        each(chunks, |chunk| chunk.iter().copied().filter(|&x| keep(x)).collect::<Vec<_>>())
            .concat()
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    let chunking = &Chunking { threads: request.threads };
    let recursion = match request.threads {
        // One share is the sequential contender.
        1 => return serve(None),
        2 => fork_join::sampler(request, &Halving::<2>),
        4 => fork_join::sampler(request, &Halving::<4>),
        8 => fork_join::sampler(request, &Halving::<8>),
        16 => fork_join::sampler(request, &Halving::<16>),
        _ => None,
    };
    serve(recursion.or_else(|| streams::sampler(request, chunking)))
}
