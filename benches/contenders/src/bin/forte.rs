//! forte. A caller joins the pool as a worker, and a pool holds at most 32.

use forte::{ThreadPool, Worker};
use ws_bench_contenders::fork::{Context, Cx, Fork, Runtime};
use ws_bench_contenders::fork_join;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::tasks::{self, Executor};

static POOL: ThreadPool = ThreadPool::new();

struct Forte;

impl<'a> Context<'a, '_> for Forte {
    type Value = &'a Worker;
}

impl Fork for Forte {
    type Inner = Self;

    #[inline(always)]
    fn join<A: Send, B: Send>(
        worker: Cx<Self>,
        a: impl FnOnce(Cx<Self>) -> A + Send,
        b: impl FnOnce(Cx<Self>) -> B + Send,
    ) -> (A, B) {
        worker.join(a, b)
    }

    #[inline(always)]
    fn lend<'a, 's>(worker: &'a mut Cx<'_, 's, Self>) -> Cx<'a, 's, Self> {
        worker
    }
}

impl Runtime for Forte {
    type Fork = Self;

    fn enter<R: Send>(&self, work: impl FnOnce(Cx<Self>) -> R + Send) -> R {
        POOL.with_worker(work)
    }
}

impl Executor for Forte {
    type Fork = Self;

    fn execute(&self, task: impl FnOnce(Cx<Self>) + Send + 'static) {
        POOL.spawn(|worker: &Worker| task(worker));
    }
}

fn fork_each(slots: &mut [u64]) {
    POOL.scope(|scope| {
        for slot in slots {
            scope.spawn(|_: &Worker| tasks::fill(slot));
        }
    });
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    if request.threads > 32 {
        return serve(None);
    }
    if let Some(sampler) = tasks::detached(request, &Forte) {
        POOL.resize_to(request.threads);
        return serve(Some(sampler));
    }
    POOL.resize_to(request.threads - 1);
    serve(
        fork_join::sampler(request, &Forte)
            .or_else(|| tasks::callers(request, &Forte))
            .or_else(|| tasks::scoped(request, fork_each)),
    )
}
