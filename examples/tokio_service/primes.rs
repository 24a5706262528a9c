//! The work. A stream stops by itself when its request is cancelled or late.

use ws_pool::prelude::*;

pub(crate) fn is_prime(n: &u32) -> bool {
    *n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

pub(crate) fn count_below(limit: u32) -> usize {
    (0..limit).into_par_iter().filter(is_prime).count()
}

pub(crate) fn smallest_factor(n: u64) -> u64 {
    (2..n.isqrt() + 1).into_par_iter().find_first(|&divisor| n.is_multiple_of(divisor)).unwrap_or(n)
}
