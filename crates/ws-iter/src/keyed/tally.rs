//! What one thread makes of a stretch of entries.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::mem;

use foldhash::quality::{FixedState, RandomState};

use super::{Absorb, Segments, parts};
use crate::driver::{Grouping, Place, Sink};

/// The keys that fill a table of 1,024 slots, and the most that a table gets, which still fits the second cache.
const FIRST_TABLE: usize = 896;
const LARGEST_TABLE: usize = 16 * FIRST_TABLE;
/// If keys have seldom repeated in a table, this multiple of its size then goes past it.
const BYPASS: usize = 32;
const SEGMENT: usize = 1 << 15;
/// One key in so many is counted, to estimate the number of all.
const SAMPLING: usize = 64;
/// The segments are combined once they have so many entries for each key, which bounds their memory.
const MOST_REPEATS: usize = 8;

pub(super) struct Tally<K, V> {
    /// The earlier entries, in which keys may repeat.
    segments: Segments<(K, V)>,
    in_segments: usize,
    /// The number of entries that was left when the segments were last combined.
    combined: usize,
    /// Some of their keys' hashes. The seed is fixed, since they decide how values are grouped.
    sample: HashSet<u64, RandomState>,
    /// The entries after the segments, which have gone past the table.
    open: Vec<(K, V)>,
    /// How many more entries are to go past the table.
    bypass: usize,
    /// The last entries, each with its position among them. A value is missing only while it is being combined.
    table: HashMap<K, (u32, Option<V>), RandomState>,
    repeats: usize,
    /// The number of keys at which the table is next judged.
    limit: usize,
}

impl<K, V> Default for Tally<K, V> {
    fn default() -> Self {
        let (segments, open, sample, table) = Default::default();
        Tally {
            segments,
            in_segments: 0,
            combined: 0,
            sample,
            open,
            bypass: 0,
            table,
            repeats: 0,
            limit: FIRST_TABLE,
        }
    }
}

impl<K: Eq + Hash + Send, V: Send> Tally<K, V> {
    #[inline(always)]
    fn add(&mut self, (key, value): (K, V), op: &impl Absorb<V>) {
        if self.bypass > 0 {
            if self.open.is_empty() {
                self.open.reserve_exact(self.bypass.min(SEGMENT));
            }
            self.bypass -= 1;
            self.open.push((key, value));
            if self.open.len() == SEGMENT || self.bypass == 0 {
                self.seal(op);
            }
            return;
        }
        let position = self.table.len();
        match self.table.entry(key) {
            Entry::Occupied(entry) => {
                op(&mut entry.into_mut().1, value);
                self.repeats += 1;
            }
            Entry::Vacant(entry) => {
                entry.insert((position as u32, Some(value)));
                if position + 1 == self.limit {
                    self.judge_table(op);
                }
            }
        }
    }

    /// The table may grow if it has seen as many repeats as random keys would give that fit the largest.
    #[cold]
    fn judge_table(&mut self, op: &impl Absorb<V>) {
        let is_of_use = self.repeats >= self.limit * self.limit / (2 * LARGEST_TABLE);
        if !is_of_use || self.limit == LARGEST_TABLE {
            self.seal(op);
        }
        if !is_of_use {
            self.bypass = BYPASS * self.limit;
        }
        self.limit = LARGEST_TABLE.min(4 * self.limit);
    }

    /// The entries that follow the segments, which are all in the table or all outside it.
    fn take_rest(&mut self) -> Vec<(K, V)> {
        if self.table.is_empty() {
            return mem::take(&mut self.open);
        }
        let mut entries = Vec::from_iter((0..self.table.len()).map(|_| None));
        for (key, (position, value)) in self.table.drain() {
            entries[position as usize] = value.map(|value| (key, value));
        }
        self.repeats = 0;
        entries.into_iter().flatten().collect()
    }

    /// Makes a segment of the entries that follow the segments.
    #[cold]
    fn seal(&mut self, op: &impl Absorb<V>) {
        let entries = self.take_rest();
        let hashes = entries.iter().map(|(key, _)| FixedState::default().hash_one(key));
        self.sample.extend(hashes.filter(|hash| hash % SAMPLING as u64 == 0));
        self.in_segments += entries.len();
        self.segments.push(entries);
        // An estimate that is far too low must not have the same entries combined again and again.
        if self.in_segments > (MOST_REPEATS * self.keys().max(SEGMENT)).max(2 * self.combined) {
            self.combine(op);
        }
    }

    /// About how many different keys the segments have.
    fn keys(&self) -> usize {
        SAMPLING * self.sample.len()
    }

    fn combine(&mut self, op: &impl Absorb<V>) {
        let keys = self.keys();
        self.segments = parts::combine(mem::take(&mut self.segments), keys, op);
        self.in_segments = self.segments.iter().map(Vec::len).sum();
        self.combined = self.in_segments;
    }

    /// Each key once, where it first came.
    pub(super) fn into_distinct(self, op: &impl Absorb<V>) -> Segments<(K, V)> {
        self.finish(op, |_, _| true)
    }

    /// The same, unless so few keys repeat that one thread would insert them all as quickly.
    pub(super) fn into_thinned(self, op: &impl Absorb<V>) -> Segments<(K, V)> {
        self.finish(op, |keys, entries| keys < entries / 2)
    }

    fn finish(mut self, op: &impl Absorb<V>, pays: fn(usize, usize) -> bool) -> Segments<(K, V)> {
        if self.segments.is_empty() {
            return vec![self.take_rest()];
        }
        self.seal(op);
        if self.in_segments > self.combined && pays(self.keys(), self.in_segments) {
            self.combine(op);
        }
        self.segments
    }
}

/// Combines the values of equal keys with this operator.
pub(super) struct Tallying<'a, F>(pub(super) &'a F);

impl<K: Eq + Hash + Send, V: Send, F: Absorb<V>> Sink<(K, V)> for Tallying<'_, F> {
    type Acc = Tally<K, V>;

    #[inline(always)]
    fn grouping() -> Grouping {
        Grouping::LargeFolds
    }

    #[inline]
    fn feed(&self, tally: &mut Tally<K, V>, entries: impl Iterator<Item = (K, V)>, _: Place<'_>) {
        entries.for_each(|entry| tally.add(entry, self.0));
    }

    fn merge(&self, left: &mut Tally<K, V>, right: &mut Tally<K, V>) {
        if left.segments.is_empty() && left.table.is_empty() {
            return mem::swap(left, right);
        }
        if right.segments.is_empty() {
            return right.take_rest().into_iter().for_each(|entry| left.add(entry, self.0));
        }
        left.seal(self.0);
        right.seal(self.0);
        left.segments.append(&mut right.segments);
        left.in_segments += right.in_segments;
        if left.sample.len() < right.sample.len() {
            mem::swap(&mut left.sample, &mut right.sample);
        }
        left.sample.extend(right.sample.drain());
    }
}
