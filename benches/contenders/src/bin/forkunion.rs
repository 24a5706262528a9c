//! ForkUnion, with a static slice for each thread. Its thread count includes the caller.

use forkunion::{ThreadPool, Topology};
use ws_bench_contenders::loops::{self, Loops};
use ws_bench_contenders::protocol::{Request, Sample, serve};

struct ForkUnion {
    threads: usize,
    /// Its threads spin while it lives, so none is kept between samples.
    pool: Option<ThreadPool>,
}

impl Loops for ForkUnion {
    fn for_each<T: Send>(&mut self, items: &mut [T], body: impl Fn(usize, &mut T) + Sync) {
        let first = items.as_ptr().addr();
        self.pool.as_mut().expect("loops run in a series").for_slices_mut(items, |_, slice| {
            let start = (slice.as_ptr().addr() - first) / size_of::<T>();
            (start..).zip(slice).for_each(|(index, item)| body(index, item));
        });
    }

    fn series(&mut self, loops: impl FnOnce(&mut Self) -> Sample + Send) -> Sample {
        let topology = Topology::new().expect("ForkUnion cannot read the topology");
        self.pool.insert(forkunion::spawn(&topology, self.threads)).for_threads(&|_, _| ());
        (loops(self), self.pool = None).0
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    serve(loops::sampler(request, ForkUnion { threads: request.threads, pool: None }))
}
