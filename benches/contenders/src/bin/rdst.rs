//! rdst, a radix sort that runs on rayon's global pool.

use ws_bench_contenders::fork::Sequential;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::sorts;

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    rayon::ThreadPoolBuilder::new().num_threads(request.threads).build_global()?;
    serve(sorts::of_numbers(request, &Sequential, rdst::RadixSort::radix_sort_unstable))
}
