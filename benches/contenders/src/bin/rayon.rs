//! rayon. A caller of `install` sleeps, so the pool has one worker for each thread.

#[path = "flows/on_rayon.rs"]
mod on_rayon;

use rayon::prelude::*;
use ws_bench_contenders::fork::Runtime;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::tasks::{self, Executor};
use ws_bench_contenders::{adapters, flows, fork_join, impl_fork, impl_streams, streams};

struct Rayon(rayon::ThreadPool);

impl_fork!(Rayon, Self, rayon::join);
impl_streams!(Rayon);

mod parallel {
    ws_bench_contenders::parallel_adapters!(rayon);
}

impl Runtime for Rayon {
    type Fork = Self;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        self.0.install(|| work(()))
    }
}

impl Executor for Rayon {
    type Fork = Self;

    fn execute(&self, task: impl FnOnce(()) + Send + 'static) {
        self.0.spawn(|| task(()));
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    let builder = rayon::ThreadPoolBuilder::new().num_threads(request.threads);
    if request.workload == adapters::AXPY {
        builder.build_global()?;
        return serve(Some(adapters::axpy(request, parallel::axpy)));
    }
    let rayon = &Rayon(builder.build()?);
    let fork_each = |slots: &mut [u64]| {
        rayon.0.scope(|scope| {
            for slot in slots {
                scope.spawn(|_| tasks::fill(slot));
            }
        });
    };
    let make = |_, plan| on_rayon::make(&rayon.0, plan);
    serve(
        fork_join::sampler(request, rayon)
            .or_else(|| streams::sampler(request, rayon))
            .or_else(|| adapters::sampler(request, rayon, parallel::named))
            .or_else(|| tasks::detached(request, rayon))
            .or_else(|| tasks::callers(request, rayon))
            .or_else(|| flows::sampler(request, make, || Some(rayon.0.current_num_threads())))
            .or_else(|| tasks::scoped(request, fork_each)),
    )
}
