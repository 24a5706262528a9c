//! chili. Its thread count includes the caller, and leaves out its heartbeat thread.

use std::num::NonZero;

use chili::{Config, Scope, ThreadPool};
use ws_bench_contenders::fork::{Context, Cx, Fork, Runtime};
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::{fork_join, tasks};

struct Chili(ThreadPool);

impl<'a, 's> Context<'a, 's> for Chili {
    type Value = &'a mut Scope<'s>;
}

impl Fork for Chili {
    type Inner = Self;

    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: Cx<Self>,
        a: impl FnOnce(Cx<Self>) -> A + Send,
        b: impl FnOnce(Cx<Self>) -> B + Send,
    ) -> (A, B) {
        scope.join(a, b)
    }

    #[inline(always)]
    fn lend<'a, 's>(scope: &'a mut Cx<'_, 's, Self>) -> Cx<'a, 's, Self> {
        scope
    }
}

impl Runtime for Chili {
    type Fork = Self;

    // The heartbeat ticks while any scope lives, so none is kept between calls.
    fn enter<R: Send>(&self, work: impl FnOnce(Cx<Self>) -> R + Send) -> R {
        work(&mut self.0.scope())
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    let config = Config { thread_count: NonZero::new(request.threads), ..Config::default() };
    let chili = &Chili(ThreadPool::with_config(config));
    serve(fork_join::sampler(request, chili).or_else(|| tasks::callers(request, chili)))
}
