//! rayon. A caller of `install` sleeps, so the pool has one worker for each thread.

#[path = "flows/on_rayon.rs"]
mod on_rayon;

use std::iter;

use rayon::prelude::*;
use ws_bench_contenders::fork::Runtime;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::readers::{self, Readers};
use ws_bench_contenders::tasks::{self, Executor};
use ws_bench_contenders::{
    adapters, flows, fork_join, impl_fork, impl_loops, impl_sorts, impl_streams, loops, sorts,
    streams,
};

struct Rayon(rayon::ThreadPool);

impl_fork!(Rayon, Self, rayon::join);
impl_streams!(Rayon);
impl_sorts!(Rayon);
impl_loops!(Global);

mod parallel {
    ws_bench_contenders::parallel_adapters!(rayon);

    /// rayon has no cancellation, so each item looks at a flag.
    fn cancellable_sum(items: impl ParallelIterator<Item = u64>) -> u64 {
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
        let flag = AtomicBool::new(false);
        let is_cancelled = std::hint::black_box(&flag);
        let checked = items.map(|item| (!is_cancelled.load(Relaxed)).then_some(item));
        checked.try_reduce(|| 0, |a, b| Some(a + b)).expect("nothing cancels it")
    }

    fn groups(xs: &[u64], key: impl Fn(&u64) -> u64 + Sync) -> HashMap<u64, Vec<u64>> {
        let entries = xs.par_iter().map(|x| (key(x), *x));
        fold_and_merge(entries, Vec::push, |group, mut later| group.append(&mut later))
    }

    fn counts(keys: impl ParallelIterator<Item = u64>) -> HashMap<u64, u64> {
        fold_and_merge(keys.map(|key| (key, 1)), |sum, x| *sum += x, |sum, x| *sum += x)
    }

    /// rayon has no keyed operations, so each stretch fills a map, and those are merged.
    fn fold_and_merge<V: Default + Send>(
        entries: impl ParallelIterator<Item = (u64, u64)>,
        add: impl Fn(&mut V, u64) + Sync,
        merge: impl Fn(&mut V, V) + Sync,
    ) -> HashMap<u64, V> {
        let maps = entries.fold(HashMap::new, |mut map, (key, x)| {
            add(map.entry(key).or_default(), x);
            map
        });
        let merged = maps.reduce_with(|mut map, later| {
            later.into_iter().for_each(|(key, value)| merge(map.entry(key).or_default(), value));
            map
        });
        merged.unwrap_or_default()
    }
}

impl Runtime for Rayon {
    type Fork = Self;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        self.0.install(|| work(()))
    }
}

impl Readers for Rayon {
    fn map_in_order(
        mut items: impl Iterator<Item = String>,
        window: usize,
        map: fn(String) -> String,
    ) -> impl Iterator<Item = String> {
        // rayon has no ordered map, so it maps a window at a time.
        let mapped = iter::from_fn(move || {
            let items = Vec::from_iter(items.by_ref().take(window));
            (!items.is_empty()).then(|| items.into_par_iter().map(map).collect::<Vec<_>>())
        });
        mapped.flatten()
    }

    fn sum<T: Send>(
        items: impl Iterator<Item = T> + Send,
        map: impl Fn(T) -> u64 + Send + Sync,
    ) -> u64 {
        items.par_bridge().map(map).sum()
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
    if request.workload == adapters::AXPY || loops::is_requested(request) {
        builder.build_global()?;
        let axpy = || adapters::axpy(request, parallel::axpy);
        return serve(Some(loops::sampler(request, Global).unwrap_or_else(axpy)));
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
            .or_else(|| sorts::sampler(request, rayon))
            .or_else(|| readers::sampler(request, rayon))
            .or_else(|| adapters::sampler(request, rayon, parallel::named))
            .or_else(|| tasks::detached(request, rayon))
            .or_else(|| tasks::callers(request, rayon))
            .or_else(|| flows::sampler(request, make, || Some(rayon.0.current_num_threads())))
            .or_else(|| tasks::scoped(request, fork_each)),
    )
}
