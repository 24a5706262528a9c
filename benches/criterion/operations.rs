//! What single operations cost. `cargo xtask bench` compares whole workloads with peers.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use ws_pool::Pool;
use ws_pool::prelude::*;

fn pool(parallelism: usize) -> Pool {
    Pool::builder().parallelism(parallelism).build().expect("the settings are valid")
}

/// With one turn, which the caller holds, nothing is stolen.
fn unstolen(criterion: &mut Criterion) {
    let pool = pool(1);
    criterion.bench_function("unstolen/join", |bencher| {
        pool.invoke(|| bencher.iter(|| ws_pool::join(|| black_box(1), || black_box(2))));
    });
    criterion.bench_function("unstolen/fork and join", |bencher| {
        pool.invoke(|| bencher.iter(|| ws_pool::fork(|| black_box(1)).join()));
    });
    criterion.bench_function("unstolen/scope of one fork", |bencher| {
        pool.invoke(|| bencher.iter(|| ws_pool::scope(|scope| scope.fork(|| black_box(1)).join())));
    });
}

fn from_outside(criterion: &mut Criterion) {
    let pool = pool(2);
    criterion.bench_function("outside/invoke", |bencher| {
        bencher.iter(|| pool.invoke(|| black_box(1)));
    });
    criterion.bench_function("outside/submit and join", |bencher| {
        bencher.iter(|| pool.submit(|| black_box(1)).expect("the pool is running").join());
    });
}

fn sums(criterion: &mut Criterion) {
    let pool = pool(2);
    let mut group = criterion.benchmark_group("sum");
    for len in [10, 1000, 100_000] {
        let values: Vec<u64> = (0..len).collect();
        group.throughput(Throughput::Elements(len)).bench_function(len.to_string(), |bencher| {
            pool.invoke(|| bencher.iter(|| black_box(&values).par_iter().copied().sum::<u64>()));
        });
    }
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    unstolen(&mut criterion);
    from_outside(&mut criterion);
    sums(&mut criterion);
    criterion.final_summary();
}
