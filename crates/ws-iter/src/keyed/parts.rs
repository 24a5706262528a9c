//! Dealing entries to *parts* by their hashes, so that a part's table fits the cache and needs no lock.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;

use super::{Absorb, Segments};
use crate::collect::as_random_state;
use crate::prelude::*;

/// A part's number is one byte.
const MOST_PARTS: usize = 256;
/// A part gets at least about so many entries.
const SMALLEST_PART: usize = 2048;
/// A table for fewer bytes stays in the cache, in whatever order it is filled.
const CACHED_TABLE: usize = 12 << 20;

/// One segment's entries.
struct Dealt<T> {
    parts: Vec<Vec<T>>,
    /// The part of each, which is all that it takes to restore their order.
    order: Vec<u8>,
}

impl<T> Dealt<T> {
    fn new<E>(
        segment: Vec<E>,
        parts: usize,
        part: impl Fn(&E) -> u8,
        wrap: impl Fn(E) -> T,
    ) -> Self {
        let (order, mut lens) = (Vec::from_iter(segment.iter().map(part)), [0; MOST_PARTS]);
        order.iter().for_each(|&part| lens[usize::from(part)] += 1);
        let mut parts = Vec::from_iter(lens[..parts].iter().map(|&len| Vec::with_capacity(len)));
        segment
            .into_iter()
            .zip(&order)
            .for_each(|(entry, &part)| parts[usize::from(part)].push(wrap(entry)));
        Dealt { parts, order }
    }
}

/// Combines the values of each of about so many `keys`, in order, and leaves the result where the key first came.
pub(super) fn combine<K: Eq + Hash + Send, V: Send>(
    segments: Segments<(K, V)>,
    keys: usize,
    op: &impl Absorb<V>,
) -> Segments<(K, V)> {
    let entries = segments.iter().map(Vec::len).sum::<usize>();
    let (parts, hasher) =
        ((entries / SMALLEST_PART).next_power_of_two().min(MOST_PARTS), RandomState::default());
    let part = |(key, _): &(K, V)| (hasher.hash_one(key) as usize & (parts - 1)) as u8;
    let deal = |segment| Dealt::new(segment, parts, part, |(key, value)| (key, Some(value)));
    let mut dealt: Vec<_> = segments.into_par_iter().map(deal).collect();

    let mut by_part = Vec::from_iter((0..parts).map(|_| Vec::with_capacity(dealt.len())));
    for segment in &mut dealt {
        by_part
            .iter_mut()
            .zip(&mut segment.parts)
            .for_each(|(part, entries)| part.push(&mut entries[..]));
    }
    by_part.into_par_iter().for_each(|part| {
        // A table that is at most half full seldom has to look twice.
        let mut firsts = HashMap::with_capacity_and_hasher(
            2 * keys.min(entries) / parts,
            RandomState::default(),
        );
        for (key, value) in part.into_iter().flatten() {
            match firsts.entry(&*key) {
                Entry::Vacant(entry) => _ = entry.insert(value),
                Entry::Occupied(mut entry) => {
                    value.take().into_iter().for_each(|it| op(entry.get_mut(), it))
                }
            }
        }
    });

    let restore = |Dealt { parts, order }: Dealt<(K, Option<V>)>| {
        let left = parts.iter().flatten().filter(|(_, value)| value.is_some()).count();
        let (mut firsts, mut parts) =
            (Vec::with_capacity(left), Vec::from_iter(parts.into_iter().map(Vec::into_iter)));
        if left > 0 {
            let entries = order.into_iter().filter_map(|part| parts[usize::from(part)].next());
            firsts.extend(entries.filter_map(|(key, value)| Some((key, value?))));
        }
        firsts
    };
    dealt.into_par_iter().map(restore).filter(|firsts| !firsts.is_empty()).collect()
}

/// Orders the entries so that one thread fills a large standard table a few pages at a time, where it would miss
/// the cache for each. Those with equal keys keep their order.
///
/// Such a table puts a key at the low bits of its hash. Should that change, this only takes time.
pub(crate) fn in_table_order<K: Hash + Send, V: Send, S>(
    segments: Segments<(K, V)>,
    hasher: &S,
) -> Segments<(K, V)> {
    let bytes = segments.iter().map(|entries| size_of_val(&entries[..])).sum::<usize>();
    // No other hasher is known to be `Sync`.
    let Some(hasher) = as_random_state(hasher).filter(|_| bytes >= CACHED_TABLE) else {
        return segments;
    };
    let part = |(key, _): &(K, V)| (hasher.hash_one(key) >> u8::BITS) as u8;
    let deal = |segment| Dealt::new(segment, MOST_PARTS, part, |entry| entry).parts.into_iter();
    let mut dealt: Vec<_> = segments.into_par_iter().map(deal).collect();
    let mut ordered = Vec::with_capacity(MOST_PARTS * dealt.len());
    (0..MOST_PARTS).for_each(|_| ordered.extend(dealt.iter_mut().filter_map(Iterator::next)));
    ordered
}
