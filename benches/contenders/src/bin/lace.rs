//! Lace's Rust port, on the same generic recursions as the others. Its thread count includes the caller.

use lace_ws::Worker;
use ws_bench_contenders::fork::{Context, Cx, Fork, Runtime};
use ws_bench_contenders::fork_join;
use ws_bench_contenders::protocol::{Request, serve};

struct Lace {
    threads: usize,
}

impl<'a> Context<'a, '_> for Lace {
    type Value = &'a mut Worker;
}

/// A task of Lace's is a function and its arguments, which here are a closure's captures.
#[inline(always)]
fn call<R>(worker: &mut Worker, closure: impl FnOnce(&mut Worker) -> R) -> R {
    closure(worker)
}

impl Fork for Lace {
    type Inner = Self;

    #[inline(always)]
    fn join<A: Send, B: Send>(
        worker: Cx<Self>,
        a: impl FnOnce(Cx<Self>) -> A + Send,
        b: impl FnOnce(Cx<Self>) -> B + Send,
    ) -> (A, B) {
        worker.join(call, |it: &mut Worker| a(it), call, |it: &mut Worker| b(it))
    }

    #[inline(always)]
    fn lend<'a, 's>(worker: &'a mut Cx<'_, 's, Self>) -> Cx<'a, 's, Self> {
        worker
    }
}

impl Runtime for Lace {
    type Fork = Self;

    // Its threads never sleep, so none is kept between samples.
    fn enter<R: Send>(&self, work: impl FnOnce(Cx<Self>) -> R + Send) -> R {
        let mut lace = lace_ws::Lace::init(self.threads);
        (lace.run(|worker| work(worker)), lace.stop()).0
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    let lace = &Lace { threads: request.threads };
    // That workload would time the starting of its threads.
    serve(fork_join::sampler(request, lace).filter(|_| request.workload != "outside"))
}
