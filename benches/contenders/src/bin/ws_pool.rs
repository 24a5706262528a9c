//! ws-pool, through its facade. The caller of `invoke` takes one of the threads' turns.

#[path = "flows/on_ws_pool.rs"]
mod on_ws_pool;

use std::sync::{Arc, Barrier};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use ws_bench_contenders::fork::Runtime;
use ws_bench_contenders::protocol::{Request, Sampler, serve};
use ws_bench_contenders::readers::{self, Readers};
use ws_bench_contenders::tasks::{self, Executor};
use ws_bench_contenders::{
    adapters, flows, fork_join, impl_fork, impl_loops, impl_sorts, impl_streams, loops, sorts,
    streams,
};
use ws_pool::prelude::*;
use ws_pool::topology::{NearestFirst, Topology};
use ws_pool::{Pool, PoolBuilder, deque, policy};

struct WsPool(Pool);

impl_fork!(WsPool, Self, ws_pool::join);
impl_streams!(WsPool);
impl_sorts!(WsPool);
impl_loops!(Global);

mod parallel {
    ws_bench_contenders::parallel_adapters!(ws_pool);

    fn cancellable_sum(items: impl ParallelIterator<Item = u64>) -> u64 {
        items.cancellable().sum::<Result<_, _>>().expect("nothing cancels it")
    }

    fn groups(xs: &[u64], key: impl Fn(&u64) -> u64 + Sync) -> HashMap<u64, Vec<u64>> {
        xs.par_iter().copied().group_by_key(&key)
    }

    fn counts(keys: impl ParallelIterator<Item = u64>) -> Vec<(u64, u64)> {
        keys.map(|key| (key, 1)).reduce_by_key(|a, b| a + b).collect()
    }
}

impl Runtime for WsPool {
    type Fork = Self;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        self.0.invoke(|| work(()))
    }
}

impl Readers for WsPool {
    fn map_in_order(
        items: impl Iterator<Item = String>,
        window: usize,
        map: fn(String) -> String,
    ) -> impl Iterator<Item = String> {
        items.par_map_ordered(window, map)
    }

    fn pipeline(
        items: impl Iterator<Item = String> + Send,
        map: fn(String) -> String,
        write: impl FnMut(String) + Send,
    ) {
        items.par_bridge().map(map).for_each_ordered(write);
    }

    fn sum<T: Send>(
        items: impl Iterator<Item = T> + Send,
        map: impl Fn(T) -> u64 + Send + Sync,
    ) -> u64 {
        items.par_bridge().map(map).sum()
    }
}

impl Executor for WsPool {
    type Fork = Self;

    fn execute(&self, task: impl FnOnce(()) + Send + 'static) {
        self.0.execute(|| task(())).expect("the pool is running and has no capacity limit");
    }

    fn blocking(wait: impl FnOnce()) {
        ws_pool::blocking(wait);
    }
}

fn builder(request: &Request) -> Result<PoolBuilder> {
    let mut builder = Pool::builder().parallelism(request.threads);
    for setting in &request.settings {
        builder = match setting.as_str() {
            "deque=split" => builder.deque(deque::Split::new()),
            "deque=fenced" => builder.deque(deque::Split::fenced()),
            "deque=chase-lev" => builder.deque(deque::ChaseLev),
            "deque=crossbeam" => builder.deque(deque::Crossbeam),
            "deque=locked" => builder.deque(deque::Locked),
            "victim=random-stride" => builder.victim_policy(policy::RandomStride::default()),
            "victim=round-robin" => builder.victim_policy(policy::RoundRobin::default()),
            "victim=last-victim" => builder.victim_policy(policy::LastVictim::default()),
            "victim=nearest-first" => {
                builder.victim_policy(NearestFirst::new(&Topology::detect()?))
            }
            "backoff=spin" => builder.backoff(policy::Spin),
            "backoff=exponential" => builder.backoff(policy::Exponential),
            "backoff=none" => builder.backoff(policy::NoBackoff),
            "parking=adaptive" => builder.parking(policy::Adaptive),
            "parking=at-once" => builder.parking(policy::ParkAtOnce),
            "parking=spin-then-park" => builder.parking(policy::SpinThenPark::default()),
            "parking=never" => builder.parking(policy::NeverPark),
            "propagate-spans" => builder.propagate_spans(true),
            "record" => builder.record(&ws_pool::trace::Recorder::new()),
            "record-timeline" => builder.record(&ws_pool::trace::Recorder::timeline_only(1 << 16)),
            "detect-blocking" => builder.detect_blocking(Duration::from_millis(10)),
            "start-all" => builder,
            unknown => bail!("unknown setting `{unknown}`"),
        };
    }
    Ok(builder)
}

/// Workers start on demand, so a few cores would otherwise never see hundreds of them.
fn start_workers_if_asked(request: &Request, pool: &Pool) -> Result<()> {
    if !request.settings.iter().any(|setting| setting == "start-all") {
        return Ok(());
    }
    let everyone = Arc::new(Barrier::new(pool.parallelism() + 1));
    for _ in 0..pool.parallelism() {
        let everyone = Arc::clone(&everyone);
        pool.execute(move || _ = everyone.wait()).map_err(|refusal| anyhow!("{refusal}"))?;
    }
    everyone.wait();
    Ok(())
}

fn counters(pool: &Pool) -> [(&'static str, u64); 7] {
    let stats = pool.stats();
    let total = stats.total();
    [
        ("steals", total.steals),
        ("forced-steals", total.forced_steals),
        ("failed-probes", total.failed_probes),
        ("parks", total.parks),
        ("wakeups", total.wakeups),
        ("fruitless-wakeups", total.fruitless_wakeups),
        ("barriers", stats.barriers),
    ]
}

/// Adds to each sample what the pool counted in a mean repetition.
fn with_counters<'a>(pool: &'a Pool, mut sampler: Sampler<'a>) -> Sampler<'a> {
    Box::new(move |repetitions| {
        let before = counters(pool);
        let mut sample = sampler(repetitions);
        for ((name, after), (_, before)) in counters(pool).into_iter().zip(before) {
            sample.figures.push((name, (after - before) as f64 / f64::from(repetitions)));
        }
        sample.figures.push(("threads", pool.stats().threads as f64));
        sample
    })
}

fn main() -> Result<()> {
    let request = &Request::from_args()?;
    if request.workload == adapters::AXPY || loops::is_requested(request) {
        let pool = builder(request)?.build_global()?;
        start_workers_if_asked(request, pool)?;
        let axpy = || adapters::axpy(request, parallel::axpy);
        let sampler = loops::sampler(request, Global).unwrap_or_else(axpy);
        return serve(Some(with_counters(pool, sampler)));
    }
    let ws = &WsPool(builder(request)?.build()?);
    start_workers_if_asked(request, &ws.0)?;
    let fork_each = |slots: &mut [u64]| {
        ws.0.invoke(|| {
            ws_pool::scope(|scope| {
                for slot in slots {
                    scope.fork(|| tasks::fill(slot));
                }
            });
        });
    };
    let make = |form, plan| on_ws_pool::make(&ws.0, form, plan);
    let sampler = fork_join::sampler(request, ws)
        .or_else(|| streams::sampler(request, ws))
        .or_else(|| sorts::sampler(request, ws))
        .or_else(|| readers::sampler(request, ws))
        .or_else(|| adapters::sampler(request, ws, parallel::named))
        .or_else(|| tasks::detached(request, ws))
        .or_else(|| tasks::callers(request, ws))
        .or_else(|| flows::sampler(request, make, || Some(ws.0.stats().threads)))
        .or_else(|| tasks::scoped(request, fork_each));
    serve(sampler.map(|sampler| with_counters(&ws.0, sampler)))
}
