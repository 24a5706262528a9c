//! An ordered map that is cheap to compile.
//!
//! Each kind of `BTreeMap` adds some 7,000 lines of LLVM IR to every user's build.

use std::collections::VecDeque;

/// A change takes time in proportion to its distance from the nearer end. So this suits maps that
/// have an entry for each thread, and keys that come nearly in order.
pub(crate) struct SortedMap<K, V>(VecDeque<(K, V)>);

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<K: Ord + Copy, V> SortedMap<K, V> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many keys are less.
    fn rank(&self, key: K) -> usize {
        let is_last = self.0.back().is_none_or(|entry| entry.0 < key);
        if is_last { self.0.len() } else { self.0.partition_point(|entry| entry.0 < key) }
    }

    fn has_at(&self, rank: usize, key: K) -> bool {
        self.0.get(rank).is_some_and(|entry| entry.0 == key)
    }

    /// The least key that is not less.
    pub(crate) fn key_from(&self, key: K) -> Option<K> {
        self.0.get(self.rank(key)).map(|entry| entry.0)
    }

    /// Returns whether the key is new. If not, the map stays as it was.
    pub(crate) fn insert(&mut self, key: K, value: V) -> bool {
        let rank = self.rank(key);
        let is_new = !self.has_at(rank, key);
        if is_new {
            self.0.insert(rank, (key, value));
        }
        is_new
    }

    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let rank = self.rank(key);
        self.0.get_mut(rank).filter(|entry| entry.0 == key).map(|entry| &mut entry.1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.0.iter()
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        let rank = self.rank(key);
        if self.has_at(rank, key) { self.0.remove(rank).map(|entry| entry.1) } else { None }
    }

    pub(crate) fn pop_first(&mut self) -> Option<(K, V)> {
        self.0.pop_front()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_the_standard_map() {
        let (mut ours, mut standard) = (SortedMap::default(), BTreeMap::new());
        for step in 0..2000_u32 {
            let key = step.wrapping_mul(0x9e37_79b9) >> 26;
            match step % 7 {
                0 => assert_eq!(ours.pop_first(), standard.pop_first()),
                1 | 2 => assert_eq!(ours.remove(key), standard.remove(&key)),
                _ => {
                    assert_eq!(ours.insert(key, step), !standard.contains_key(&key));
                    standard.entry(key).or_insert(step);
                }
            }
            assert_eq!(ours.key_from(key), standard.range(key..).next().map(|(&key, _)| key));
            assert!(
                ours.0.iter().map(|entry| &entry.1).eq(standard.values())
                    && ours.len() == standard.len()
            );
        }
    }
}
