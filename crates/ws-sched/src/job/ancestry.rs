//! A Bloom filter of tasks, with which a waiter passes over the deques that have nothing for it.

use std::array;

use ws_sync::atomic::{AtomicU64, Ordering};

/// With 20 tasks in a filter, one in 200 others seems to be in it too.
const WORDS: usize = if cfg!(loom) { 1 } else { 4 };

/// Each task sets one bit in each word.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct Ancestry([u64; WORDS]);

/// Derived, it would reload words that were just stored with wider loads, which stalls.
impl PartialEq for Ancestry {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (0..WORDS).fold(0, |differing, word| differing | self.0[word] ^ other.0[word]) == 0
    }
}

impl Ancestry {
    #[inline]
    pub(crate) fn of(address: usize) -> Self {
        // A model must take the same steps each time, wherever its tasks are in memory.
        let address = if cfg!(loom) { 0 } else { address as u64 };
        // Stacks lie a power of two apart, so every bit of the address must count.
        let mix = |word: u64| (word ^ word >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = mix(mix(address));
        Self(array::from_fn(|word| 1 << (hash >> (58 - 6 * word) & 63)))
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline]
    pub(crate) fn may_include(self, other: Self) -> bool {
        self.and(other) == self
    }
}

/// A ancestry that one thread at a time writes. Relaxed: the announcement that follows a change
/// shows it.
#[derive(Default)]
pub(crate) struct SharedAncestry([AtomicU64; WORDS]);

impl SharedAncestry {
    #[inline]
    pub(crate) fn get(&self) -> Ancestry {
        Ancestry(array::from_fn(|word| self.0[word].load(Ordering::Relaxed)))
    }

    #[inline]
    pub(crate) fn set(&self, ancestry: Ancestry) {
        self.0.iter().zip(ancestry.0).for_each(|(word, bits)| word.store(bits, Ordering::Relaxed));
    }

    #[inline]
    pub(crate) fn may_include(&self, other: &Ancestry) -> bool {
        self.0.iter().zip(other.0).all(|(word, bits)| word.load(Ordering::Relaxed) & bits == bits)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_has_its_members_and_few_others_from_stacks_a_power_of_two_apart() {
        let task = |stack: usize| Ancestry::of((stack << 23) + 0x7c0);
        let (ancestry, shared) =
            ((0..20).map(task).fold(task(0), Ancestry::and), SharedAncestry::default());
        shared.set(ancestry);
        assert!(
            (0..20).map(task).all(|task| ancestry.may_include(task) && shared.may_include(&task))
        );
        let mistaken = (20..500).filter(|&stack| shared.may_include(&task(stack))).count();
        assert!(mistaken < 10, "{mistaken} of 480");
    }
}
