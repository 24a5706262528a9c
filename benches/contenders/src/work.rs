//! Inputs, leaves and checksums, which the Java and C++ ports compute alike.

use std::hint::black_box;

/// A well-scrambled function of `x`.
#[inline]
pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    x ^ (x >> 32)
}

/// Computes for a time proportional to `steps`. Each step needs the last, so none can be skipped.
#[inline(never)]
pub fn spin(seed: u64, steps: usize) -> u64 {
    (0..steps).fold(black_box(seed), |x, _| mix(x))
}

/// `len` scrambled values, the same on every call.
pub(crate) fn scrambled(len: usize) -> Vec<u64> {
    (0..len as u64).map(mix).collect()
}

/// A digest that depends on every value and on their order.
pub(crate) fn checksum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |sum, x| sum.wrapping_mul(31).wrapping_add(x))
}
