//! spindle, which holds rayon's threads for a series of loops. Each thread gets one chunk.

use rayon::prelude::*;
use ws_bench_contenders::loops::{self, Loops};
use ws_bench_contenders::protocol::{Request, Sample, serve};

struct Spindle {
    threads: usize,
}

impl Loops for Spindle {
    fn for_each<T: Send>(&mut self, items: &mut [T], body: impl Fn(usize, &mut T) + Sync) {
        let len = items.len().div_ceil(self.threads);
        spindle::for_each(self.threads, items.par_chunks_mut(len).enumerate(), |(chunk, items)| {
            (chunk * len..).zip(items).for_each(|(index, item)| body(index, item));
        });
    }

    fn series(&mut self, loops: impl FnOnce(&mut Self) -> Sample + Send) -> Sample {
        spindle::with_lock(self.threads, || loops(self))
    }
}

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    rayon::ThreadPoolBuilder::new().num_threads(request.threads).build_global()?;
    serve(loops::sampler(request, Spindle { threads: request.threads }))
}
