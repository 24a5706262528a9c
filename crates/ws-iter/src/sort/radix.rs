//! A stable sort by [ordinals](super::known::ordinal), which leaves to comparisons only what those do not settle.
//!
//! A long piece is split into buckets, in parallel. A bucket of `n` items that fits in the cache is sorted by only
//! the top `log2(n) + 5` bits of its ordinals. Few items share those bits, and each such group is then sorted by itself.
//!
//! A key may change between two looks. The order is then unspecified, and every step still ends.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::sides::Sides;
use super::stable::by_comparing;
use super::{IsLess, each, fork, prefetch_after, quick, sample, threads_for};

/// Comparisons are as quick for so many items.
const FEWEST: usize = 48;
/// A bucket aims at so many bytes, which leaves room for its buffer in the first cache.
const BUCKET_BYTES: usize = 16 << 10;
/// With more buckets, the lines that are being written no longer fit in that cache.
const BUCKETS: Range<usize> = 16..1024;
/// A thread takes at least so many items, which pays for its counts.
const SHORTEST_CHUNK: usize = 4096;
const SAMPLES: usize = 64;
/// Skewed keys lose only a few bits at each level, so there is a point at which to compare them instead.
const LEVELS: u32 = 10;

/// Gives an item its ordinal. It is passed by value, which lets a loop keep what it captures in registers.
pub(super) trait Ordinal<T>: Fn(&T) -> u64 + Sync + Copy {}

impl<T, F: Fn(&T) -> u64 + Sync + Copy> Ordinal<T> for F {}

pub(super) fn sort<T: Send>(
    sides: Sides<'_, T>,
    ordinal: impl Ordinal<T>,
    is_less: &impl IsLess<T>,
) {
    Radix { ordinal, is_less }.sort(sides, LEVELS);
}

/// Whether the keys are spread well enough for this to beat a quicksort.
pub(super) fn pays<T>(items: &[T], ordinal: impl Ordinal<T>) -> bool {
    is_leaf::<T>(items.len()) || Scale::of(items, ordinal).is_some()
}

/// For items that have been [split in place](split_in_place).
pub(super) fn sort_buckets<T: Send>(
    sides: Sides<'_, T>,
    lens: &[usize],
    ordinal: impl Ordinal<T>,
    is_less: &impl IsLess<T>,
) {
    Radix { ordinal, is_less }.sort_buckets(sides, lens, LEVELS - 1);
}

/// Moves the items into buckets on one thread, with no buffer and not stably. Returns the buckets' lengths, unless
/// the ordinals are of no use.
pub(super) fn split_in_place<T>(items: &mut [T], ordinal: impl Ordinal<T>) -> Option<Vec<usize>> {
    let scale = Scale::of(items, ordinal)?;
    let bucket = move |item: &T| scale.bucket(ordinal(item));
    let lens = count(items, scale.last + 1, move |item| [bucket(item)]);
    let room = |end: &mut usize, len: &usize| Some(std::mem::replace(end, *end + len)..*end);
    let rooms = &mut Vec::from_iter(lens.iter().scan(0, room))[..];
    let mut unfilled = Vec::from_iter(0..lens.len());
    // To follow the item that a swap brings would make each swap wait for the last. It is left for the next round.
    while !unfilled.is_empty() {
        for &unfilled in &unfilled {
            for index in rooms[unfilled].clone() {
                let place = rooms[bucket(&items[index])].next()?;
                items.swap(index, place);
                prefetch_after(&items[place]);
            }
        }
        unfilled.retain(|&bucket| !rooms[bucket].is_empty());
    }
    Some(lens)
}

fn bucket_len<T>() -> usize {
    (BUCKET_BYTES / size_of::<T>()).clamp(256, 2048)
}

fn is_leaf<T>(len: usize) -> bool {
    len <= 4 * bucket_len::<T>()
}

/// Spreads the ordinals that a sample shows evenly over the buckets. Outliers go to the first and the last.
#[derive(Clone, Copy)]
struct Scale {
    least: u64,
    shift: u32,
    last: usize,
}

impl Scale {
    /// There is none if a quarter of the items would share a bucket.
    fn of<T>(items: &[T], ordinal: impl Ordinal<T>) -> Option<Self> {
        let mut samples =
            Vec::from_iter(sample(items.len(), SAMPLES).map(|at| ordinal(&items[at])));
        quick::sort(&mut samples, None, quick::levels_for(SAMPLES), &u64::lt);
        let buckets = (items.len() / bucket_len::<T>()).clamp(BUCKETS.start, BUCKETS.end);
        // The outermost samples may be outliers. If they are not, the margin makes up for them.
        let (least, most) = (samples[1], samples[SAMPLES - 2]);
        let margin = (most - least) / 16;
        let (least, most) = (least.saturating_sub(margin), most.saturating_add(margin));
        let shift = u64::BITS - ((most - least) / buckets as u64).leading_zeros();
        let scale = Scale { least, shift, last: ((most - least) >> shift) as usize };
        let is_spread = |run: &[u64]| scale.bucket(run[0]) != scale.bucket(run[run.len() - 1]);
        samples.windows(SAMPLES / 4).all(is_spread).then_some(scale)
    }

    #[inline(always)]
    fn bucket(self, ordinal: u64) -> usize {
        let (bucket, last) = (ordinal.saturating_sub(self.least) >> self.shift, self.last as u64);
        select_unpredictable(bucket < last, bucket, last) as usize
    }
}

struct Radix<'a, K, L> {
    ordinal: K,
    is_less: &'a L,
}

impl<K, L> Radix<'_, K, L> {
    fn sort<T: Send>(&self, mut sides: Sides<'_, T>, levels: u32)
    where
        K: Ordinal<T>,
        L: IsLess<T>,
    {
        let len = sides.len();
        if len > FEWEST && levels > 0 {
            // Once all threads have buckets, one that fits the second cache is not worth another split.
            if is_leaf::<T>(if levels < LEVELS { len / 4 } else { len }) {
                if self.sort_leaf(&mut sides, levels - 1) {
                    return;
                }
            } else if let Some(lens) = self.split(&mut sides) {
                return self.sort_buckets(sides, &lens, levels - 1);
            }
        }
        by_comparing(sides, self.is_less);
    }

    /// Returns the buckets' lengths, unless the ordinals are of no use.
    fn split<T: Send>(&self, sides: &mut Sides<'_, T>) -> Option<Vec<usize>>
    where
        K: Ordinal<T>,
    {
        let (len, ordinal) = (sides.len(), self.ordinal);
        let scale = Scale::of(sides.items(), ordinal)?;
        let bucket = move |item: &T| scale.bucket(ordinal(item));

        let chunk_len =
            len.div_ceil((2 * threads_for(len) - 1).next_power_of_two()).max(SHORTEST_CHUNK);
        let mut jobs =
            Vec::from_iter(sides.items().chunks_mut(chunk_len).map(|it| (it, Vec::new())));
        each(&mut jobs, &|(chunk, counts)| {
            *counts = count(chunk, scale.last + 1, move |it| [bucket(it)])
        });
        let counts = Vec::from_iter(jobs.into_iter().map(|(_, counts)| counts));
        let total = |bucket| counts.iter().map(|counts| counts[bucket]).sum::<usize>();
        sides
            .distribute_chunks((chunk_len, &counts), bucket)
            .then(|| (0..=scale.last).map(total).collect())
    }

    fn sort_buckets<T: Send>(&self, mut sides: Sides<'_, T>, lens: &[usize], levels: u32)
    where
        K: Ordinal<T>,
        L: IsLess<T>,
    {
        let len = sides.len();
        if lens.len() == 1 || len <= FEWEST {
            return self.sort(sides, levels);
        }
        let (early, late) = lens.split_at(lens.len() / 2);
        let front = sides.split_front(early.iter().sum());
        fork(
            len,
            || self.sort_buckets(front, early, levels),
            || self.sort_buckets(sides, late, levels),
        );
    }

    /// Returns false if the ordinals are of no use.
    fn sort_leaf<T: Send>(&self, sides: &mut Sides<'_, T>, levels: u32) -> bool
    where
        K: Ordinal<T>,
        L: IsLess<T>,
    {
        let (len, ordinal) = (sides.len(), self.ordinal);
        let widen = |(least, most): (u64, u64), it: u64| (least.min(it), most.max(it));
        let (least, most) = sides.items().iter().map(ordinal).fold((u64::MAX, 0), widen);
        let Some(spread) = (most - least).checked_ilog2().map(|it| it + 1) else { return false };
        // A second pass all but ends the ties, and is worth it where items are cheap to move.
        let is_one_pass = spread <= len.ilog2() || size_of::<T>() > 64;
        let bits = spread.min(len.ilog2() + if is_one_pass { 2 } else { 5 });
        let shift = spread - bits;
        let prefix = move |item: &T| (ordinal(item).wrapping_sub(least) >> shift) as usize;

        let has_moved = if is_one_pass {
            let digit = move |item: &T| prefix(item) & ((1 << bits) - 1);
            let mut counts = count(sides.items(), 1 << bits, move |item| [digit(item)]);
            sides.distribute(&mut counts, digit)
        } else {
            let half = bits.div_ceil(2);
            let digit = move |item: &T, shift: u32| prefix(item) >> shift & ((1 << half) - 1);
            let both = move |item: &T| [digit(item, 0), (1 << half) + digit(item, half)];
            let mut counts = count(sides.items(), 2 << half, both);
            counts
                .chunks_mut(1 << half)
                .zip([0, half])
                .all(|(counts, shift)| sides.distribute(counts, move |item| digit(item, shift)))
        };

        let mut done = 0;
        while has_moved && let Some(ties) = self.next_disorder(&sides.items()[done..], prefix) {
            self.sort(sides.part(done + ties.start..done + ties.end), levels);
            done += ties.end;
        }
        has_moved
    }

    /// The first run of items with one prefix that is not in order.
    #[inline]
    fn next_disorder<T>(&self, items: &[T], prefix: impl Fn(&T) -> usize) -> Option<Range<usize>>
    where
        L: IsLess<T>,
    {
        let at = items.windows(2).position(|pair| (self.is_less)(&pair[1], &pair[0]))?;
        let shared = prefix(&items[at]);
        let is_tie = |item: &&T| prefix(item) == shared;
        let before = items[..at].iter().rev().take_while(is_tie).count();
        Some(at - before..at + 2 + items[at + 2..].iter().take_while(is_tie).count())
    }
}

/// How often each of so many `counters` is named for the items.
#[inline(never)]
fn count<T, const N: usize>(
    items: &[T],
    counters: usize,
    name: impl Fn(&T) -> [usize; N],
) -> Vec<usize> {
    let mut counts = vec![0; counters];
    for item in items {
        name(item).into_iter().for_each(|counter| counts[counter] += 1);
    }
    counts
}
