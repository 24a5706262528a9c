//! What `cargo xtask bench --build` compiles by itself: fifty streams, of ten common kinds.
//!
//! `runtime` is ws-pool or rayon, renamed in the manifest.

use runtime::prelude::*;

/// Each expansion has closures of its own, and so streams of its own.
macro_rules! ten_streams {
    ($($k:literal)*) => {[$(
        |numbers: &[u64]| -> [u64; 10] {[
            numbers.par_iter().map(|n| n ^ $k).sum::<u64>(),
            numbers.par_iter().filter(|&n| n % $k == 0).count() as u64,
            numbers.par_iter().map(|n| n + $k).collect::<Vec<_>>().len() as u64,
            numbers.par_iter().filter_map(|n| n.checked_sub($k)).collect::<Vec<_>>().len() as u64,
            numbers.par_iter().zip(numbers).map(|(a, b)| (a * b + $k) as f64).sum::<f64>() as u64,
            numbers.par_iter().enumerate().map(|(i, n)| i as u64 ^ n).reduce(|| $k, u64::max),
            numbers.par_chunks($k).fold(|| 0, |sum, chunk| sum + chunk[0]).sum::<u64>(),
            numbers.par_iter().flat_map(|&n| 0..n % $k).max().unwrap_or(0),
            numbers.par_iter().any(|&n| n == $k).into(),
            { let mut copy = numbers.to_vec(); copy.par_iter_mut().for_each(|n| *n += $k); copy[0] },
        ]}
    ),*]};
}

fn main() {
    let numbers: Vec<u64> = std::hint::black_box((1..=1000).collect());
    for streams in ten_streams!(2 3 5 7 11) {
        std::hint::black_box(streams(&numbers));
    }
    println!("{}", numbers.iter().sum::<u64>());
}
