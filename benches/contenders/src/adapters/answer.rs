//! Reducing a workload's result to the number that is checked.

use std::collections::HashMap;

use crate::work::{checksum, mix};

/// A workload's result.
pub trait Answer {
    /// Depends on every part of it, and on their order where they have one.
    fn digest(&self) -> u64;
}

impl Answer for u64 {
    fn digest(&self) -> u64 {
        *self
    }
}

impl Answer for usize {
    fn digest(&self) -> u64 {
        *self as u64
    }
}

impl Answer for bool {
    fn digest(&self) -> u64 {
        u64::from(*self)
    }
}

impl Answer for String {
    fn digest(&self) -> u64 {
        checksum(self.bytes().map(u64::from))
    }
}

impl<const N: usize> Answer for [u32; N] {
    fn digest(&self) -> u64 {
        checksum(self.iter().copied().map(u64::from))
    }
}

impl Answer for Vec<u64> {
    fn digest(&self) -> u64 {
        checksum(self.iter().copied())
    }
}

impl<V: Answer> Answer for HashMap<u64, V> {
    fn digest(&self) -> u64 {
        of_entries(self.iter())
    }
}

/// It stands for a map.
impl Answer for Vec<(u64, u64)> {
    fn digest(&self) -> u64 {
        of_entries(self.iter().map(|(key, value)| (key, value)))
    }
}

fn of_entries<'a, V: Answer + 'a>(entries: impl Iterator<Item = (&'a u64, &'a V)>) -> u64 {
    entries.map(|(&key, value)| mix(mix(key) ^ value.digest())).fold(0, u64::wrapping_add)
}

impl<T: Answer> Answer for Option<T> {
    fn digest(&self) -> u64 {
        self.as_ref().map_or(0, |value| mix(value.digest()))
    }
}

impl<A: Answer, B: Answer> Answer for (A, B) {
    fn digest(&self) -> u64 {
        mix(self.0.digest()) ^ self.1.digest()
    }
}
