//! A stable sort by [keys that are strings](super::known::bytes).
//!
//! A comparison of two strings follows two pointers. So this copies a few bytes of each to an entry, and sorts the
//! entries as numbers. Only those that tie go back to their strings, for the next few bytes.

use std::mem::MaybeUninit;

use ws_sync::prefetch;

use super::cached::rearrange;
use super::known::bytes;
use super::order::Order;
use super::sides::Sides;
use super::stable::by_comparing;
use super::{each, fork, is_one_leaf, piece_len, quick, radix, try_buffer};

/// The bytes in a chunk. Its last byte says how many of them the string has, or that it goes on.
const CHUNK: usize = 7;
const GOES_ON: u8 = CHUNK as u8 + 1;
/// The most bytes of a common prefix that are skipped at once.
const LONGEST_SKIP: usize = 4096;

pub(super) struct Entry<'a, T> {
    chunk: u64,
    pub(super) item: &'a mut T,
}

/// The most memory that is in use at once.
pub(super) const fn bytes_per_item<T>() -> usize {
    let (sorting, moving) = (2 * size_of::<Entry<'_, T>>(), size_of::<usize>() + size_of::<T>());
    if sorting > moving { sorting } else { moving }
}

/// Returns false, with the items as they were, if there is no memory for it.
pub(super) fn try_sort<T: Send>(items: &mut [T], order: &impl Order<T>) -> bool {
    rearrange(items, |entries| try_sort_entries(entries, order))
}

impl<'a, T> Entry<'a, T> {
    pub(super) fn new(item: &'a mut T) -> Self {
        Entry { chunk: 0, item }
    }
}

pub(super) fn try_sort_entries<T: Send>(
    entries: &mut [Entry<'_, T>],
    order: &impl Order<T>,
) -> bool {
    let Some(mut buffer) = try_buffer(entries.len()) else { return false };
    let rounds = quick::levels_for(entries.len());
    sort(entries, buffer.spare_capacity_mut(), (0, rounds), order);
    true
}

/// For entries whose first `depth` bytes are the same. A chunk may tell few of them apart, so after so many
/// `rounds` the strings are compared instead.
fn sort<'a, T: Send>(
    entries: &mut [Entry<'a, T>],
    buffer: &mut [MaybeUninit<Entry<'a, T>>],
    (depth, rounds): (usize, u32),
    order: &impl Order<T>,
) {
    if entries.len() <= 2 || rounds == 0 {
        let is_less = |a: &Entry<'_, T>, b: &Entry<'_, T>| order.is_less(a.item, b.item);
        return by_comparing(Sides::new(entries, buffer), &is_less);
    }
    let depth = load(entries, depth, order) + CHUNK;
    let is_less = |a: &Entry<'_, T>, b: &Entry<'_, T>| a.chunk < b.chunk;
    radix::sort(Sides::new(entries, buffer), |entry: &Entry<'_, T>| entry.chunk, &is_less);
    sort_ties(entries, buffer, (depth, rounds - 1), order);
}

/// Sorts each group of entries with one chunk by what follows it.
fn sort_ties<'a, T: Send>(
    entries: &mut [Entry<'a, T>],
    buffer: &mut [MaybeUninit<Entry<'a, T>>],
    progress: (usize, u32),
    order: &impl Order<T>,
) {
    let len = entries.len();
    if !is_one_leaf(len) {
        let chunk = entries[len / 2].chunk;
        let start = entries.partition_point(|entry| entry.chunk < chunk);
        let cut =
            if start > 0 { start } else { entries.partition_point(|entry| entry.chunk == chunk) };
        if cut < len {
            let (entries, buffer) = (entries.split_at_mut(cut), buffer.split_at_mut(cut));
            let front = || sort_ties(entries.0, buffer.0, progress, order);
            fork(len, front, || sort_ties(entries.1, buffer.1, progress, order));
            return;
        }
    }
    for ties in entries.chunk_by_mut(|a, b| a.chunk == b.chunk) {
        if ties.len() > 1 && ties[0].chunk as u8 == GOES_ON {
            sort(ties, buffer, progress, order);
        }
    }
}

/// Gives each entry its chunk, and returns the depth that it was taken from.
fn load<T: Send>(entries: &mut [Entry<'_, T>], mut depth: usize, order: &impl Order<T>) -> usize {
    let (len, piece) = (entries.len(), piece_len(entries.len()));
    let shared = |a: &Entry<'_, T>, prefix: &[u8]| {
        order.with_key(a.item, |key| common(tail(key, depth), prefix))
    };
    // A long prefix that a few of the strings share is likely to be common to all, and is then skipped in one pass.
    let prefix = order.with_key(entries[0].item, |key| {
        let first = tail(key, depth);
        let guess = shared(&entries[len - 1], first).min(shared(&entries[len / 2], first));
        first[..if guess < CHUNK { 0 } else { guess.min(LONGEST_SKIP) }].to_vec()
    });
    if !prefix.is_empty() {
        let mut jobs = Vec::from_iter(entries.chunks_mut(piece).map(|it| (it, prefix.len())));
        each(&mut jobs, &|(entries, len)| {
            visit(entries, depth, order, |_, text| *len = common(text, &prefix[..*len]));
        });
        depth += jobs.iter().map(|job| job.1).min().unwrap_or(0);
    }
    let fill = |entries: &mut &mut [Entry<'_, T>]| {
        visit(entries, depth, order, |to, text| *to = chunk(text))
    };
    match len <= piece {
        true => fill(&mut &mut *entries),
        false => each(&mut Vec::from_iter(entries.chunks_mut(piece)), &fill),
    }
    depth
}

/// Shows `look` each entry's chunk, and its string from `depth` on.
#[inline]
fn visit<T, O: Order<T>>(
    entries: &mut [Entry<'_, T>],
    depth: usize,
    order: &O,
    mut look: impl FnMut(&mut u64, &[u8]),
) {
    /// About as many cache misses as a processor can have under way.
    const AHEAD: usize = 12;
    for index in 0..entries.len() {
        if let Some(entry) = entries.get(index + 2 * AHEAD) {
            prefetch(std::ptr::from_ref::<T>(entry.item).addr(), 1, false);
        }
        // Any other key may be costly to make.
        if O::IS_NATURAL
            && let Some(entry) = entries.get(index + AHEAD)
        {
            prefetch(order.with_key(entry.item, |key| tail(key, depth).as_ptr().addr()), 1, false);
        }
        let Entry { chunk, item } = &mut entries[index];
        order.with_key(item, |key| look(chunk, tail(key, depth)));
    }
}

#[inline(always)]
fn tail<K>(key: &K, depth: usize) -> &[u8] {
    bytes(key).get(depth..).unwrap_or_default()
}

/// The length of the prefix that both have.
#[inline]
fn common(text: &[u8], prefix: &[u8]) -> usize {
    match text.starts_with(prefix) {
        true => prefix.len(),
        false => text.iter().zip(prefix).take_while(|(a, b)| a == b).count(),
    }
}

/// A number that is ordered as the text is, as far as its first bytes show.
#[inline(always)]
fn chunk(text: &[u8]) -> u64 {
    let len = text.len();
    let word = |at: usize| {
        u64::from(text[at..].first_chunk().map_or(0, |it| u32::from_be_bytes(*it))) << (32 - 8 * at)
    };
    let byte = |at: usize| u64::from(text[at]) << (56 - 8 * at);
    // Loads that may overlap spare a loop whose length cannot be predicted.
    let bytes = match len {
        0 => 0,
        1..4 => byte(0) | byte(len / 2) | byte(len - 1),
        _ => word(0) | word(len.min(CHUNK) - 4),
    };
    bytes | len.min(GOES_ON.into()) as u64
}
