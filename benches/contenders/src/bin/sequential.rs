//! Plain sequential code, whose answers every other contender must match.

use std::slice;

use ws_bench_contenders::adapters::{self, plain};
use ws_bench_contenders::fork::{Runtime, Sequential};
use ws_bench_contenders::loops::{self, Loops};
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::readers::{self, Readers};
use ws_bench_contenders::tasks::{self, Executor};
use ws_bench_contenders::{flows, fork_join, impl_sorts, impl_streams, sorts, streams};

struct Inline;

impl Runtime for Inline {
    type Fork = Sequential;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        work(())
    }
}

impl Readers for Inline {
    fn map_in_order(
        items: impl Iterator<Item = String>,
        _window: usize,
        map: fn(String) -> String,
    ) -> impl Iterator<Item = String> {
        items.map(map)
    }

    fn sum<T: Send>(
        items: impl Iterator<Item = T> + Send,
        map: impl Fn(T) -> u64 + Send + Sync,
    ) -> u64 {
        items.map(map).sum()
    }
}

impl Executor for Inline {
    type Fork = Sequential;

    fn execute(&self, task: impl FnOnce(()) + Send + 'static) {
        task(());
    }

    // Sleeping adds nothing to the answer, and the harness shows no sequential time for such rows.
    fn blocking(_wait: impl FnOnce()) {}
}

/// The standard library's methods under their parallel names.
trait Prelude {
    fn par_iter(&self) -> slice::Iter<'_, u64>;
    fn par_iter_mut(&mut self) -> slice::IterMut<'_, u64>;
}

impl Prelude for [u64] {
    fn par_iter(&self) -> slice::Iter<'_, u64> {
        self.iter()
    }

    fn par_iter_mut(&mut self) -> slice::IterMut<'_, u64> {
        self.iter_mut()
    }
}

impl_streams!(Inline);
impl_sorts!(Inline: sort sort_unstable sort_by sort_unstable_by sort_by_key sort_unstable_by_key sort_by_cached_key);

impl Loops for Inline {
    fn for_each<T: Send>(&mut self, items: &mut [T], body: impl Fn(usize, &mut T) + Sync) {
        items.iter_mut().enumerate().for_each(|(index, item)| body(index, item));
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    if request.workload == adapters::AXPY {
        return serve(Some(adapters::axpy(request, plain::axpy)));
    }
    let in_order = |_, plan: &'static flows::Plan| -> flows::Run<'_> {
        Box::new(|| (0..plan.tasks()).for_each(|task| plan.compute(task)))
    };
    serve(
        fork_join::sampler(request, &Inline)
            .or_else(|| loops::sampler(request, Inline))
            .or_else(|| streams::sampler(request, &Inline))
            .or_else(|| sorts::sampler(request, &Inline))
            .or_else(|| readers::sampler(request, &Inline))
            .or_else(|| adapters::sampler(request, &Inline, plain::named))
            .or_else(|| tasks::detached(request, &Inline))
            .or_else(|| tasks::callers(request, &Inline))
            .or_else(|| flows::sampler(request, in_order, || None))
            .or_else(|| tasks::scoped(request, |slots| slots.iter_mut().for_each(tasks::fill))),
    )
}
