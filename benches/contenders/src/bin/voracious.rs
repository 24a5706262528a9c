//! voracious, a radix sort that builds a rayon pool for each call.

use voracious_radix_sort::RadixSort;
use ws_bench_contenders::fork::Sequential;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::sorts;

fn main() -> anyhow::Result<()> {
    let request = &Request::from_args()?;
    serve(sorts::of_numbers(request, &Sequential, |xs| match request.threads {
        1 => xs.voracious_sort(),
        threads => xs.voracious_mt_sort(threads),
    }))
}
