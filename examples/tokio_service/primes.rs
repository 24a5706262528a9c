//! The work. A `cancellable` stream stops with an error when its request is cancelled or late.

use ws_pool::Cancelled;
use ws_pool::prelude::*;

pub(crate) fn is_prime(n: &u32) -> bool {
    *n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

pub(crate) fn count_below(limit: u32) -> Result<usize, Cancelled> {
    (0..limit).into_par_iter().map(|n| usize::from(is_prime(&n))).cancellable().sum()
}

pub(crate) fn smallest_factor(n: u64) -> Result<u64, Cancelled> {
    let divisors = (2..n.isqrt() + 1).into_par_iter().filter(|&divisor| n.is_multiple_of(divisor));
    divisors.cancellable().find_first(|_| true).unwrap_or(Ok(n))
}
