//! Partitioning in place, by several threads, of items that no two of them may look at.
//!
//! The threads cannot share the pivot. So each takes a chunk and two *stand-ins* of its own, which
//! lie just below and just above the pivot in a sorted sample. These settle the side of all but a
//! thin band of items, which one thread then compares with the pivot itself. At last the items
//! that are in the wrong part of the slice change places.

use std::cmp::Ordering;

use super::MIN_LEAF;
use crate::prelude::*;

/// The pivot is the median of at least this many items.
const FEWEST_SAMPLES: usize = 63;
/// Roughly the comparisons that an item of the sample costs.
const SAMPLE_COST: usize = 6;
/// Stand-ins cost half as many comparisons again, and a pass of swaps.
const FEWEST_CHUNKS: usize = 3;
/// Its multiples are spread evenly over the `u32`s.
const GOLDEN_RATIO: u32 = 0x9E37_79B9;

/// The side for the items that equal the pivot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ties {
    Low,
    High,
}

/// Moves about half of the items to the front, none greater than any other, and returns how many.
/// `default` settles the ties if the sample gives no reason to choose.
pub(super) fn partition<T: Send>(
    items: &mut [T],
    threads: usize,
    default: Ties,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> usize {
    let chunks = threads.min(items.len() / MIN_LEAF);
    let chunks = if chunks < FEWEST_CHUNKS { 0 } else { chunks };
    let ties = choose_pivots(items, chunks, compare).unwrap_or(default);
    let is_low = |item: &T, pivot: &T, ties| match ties {
        Ties::Low => compare(pivot, item).is_ge(),
        Ties::High => compare(item, pivot).is_lt(),
    };
    // A closure for each side, so that the choice is made outside the loop.
    let move_low = |items: &mut [T], pivot: &T, ties| match ties {
        Ties::Low => move_to_front(items, |item| is_low(item, pivot, Ties::Low)),
        Ties::High => move_to_front(items, |item| is_low(item, pivot, Ties::High)),
    };

    let (pivots, rest) = items.split_at_mut(2 * chunks + 1);
    if chunks == 0 {
        let low = move_low(rest, &pivots[0], ties);
        items.swap(0, low);
        return low + usize::from(ties == Ties::Low);
    }

    // What equals a stand-in goes where the stand-in goes, so ties do not widen the band.
    let side = |item| if is_low(item, &pivots[chunks], ties) { Ties::Low } else { Ties::High };
    let sides = Vec::from_iter(pivots.iter().map(side));
    let (below, others) = pivots.split_at_mut(chunks);
    let (pivot, above) = others.split_at_mut(1);
    let below = below.iter_mut().zip(&sides);
    let above = above.iter_mut().zip(&sides[chunks + 1..]);
    let chunk_len = rest.len().div_ceil(chunks);
    let jobs = Vec::from_iter(rest.chunks_mut(chunk_len).zip(below.zip(above)));
    let sift = |(chunk, (below, above)): Job<'_, T>| {
        let not_high = move_low(chunk, above.0, *above.1);
        (move_low(&mut chunk[..not_high], below.0, *below.1), not_high)
    };
    let bands: Vec<_> = jobs.into_par_iter().map(sift).collect();

    let mut parts = Vec::from_iter(rest.chunks_mut(chunk_len).zip(bands).map(|(chunk, band)| {
        let low = band.0 + move_low(&mut chunk[band.0..band.1], &pivot[0], ties);
        (chunk, low)
    }));
    parts.insert(0, (pivots, sides.iter().take_while(|&&side| side == Ties::Low).count()));
    exchange(parts)
}

/// A chunk, and its stand-ins below and above the pivot, each with its side.
type Job<'a, T> = (&'a mut [T], ((&'a mut T, &'a Ties), (&'a mut T, &'a Ties)));

/// Begins `items` with the pivot between `chunks` stand-ins on either side, in order. Returns the
/// side for the ties that splits the sample more evenly.
fn choose_pivots<T>(
    items: &mut [T],
    chunks: usize,
    compare: &impl Fn(&T, &T) -> Ordering,
) -> Option<Ties> {
    // The band has about `len * chunks / count` items, and is as sequential as the sample is.
    let count = (items.len() / SAMPLE_COST).saturating_mul(chunks).isqrt().max(FEWEST_SAMPLES);
    let stride = items.len() / count;
    // Each from its own place in its stretch, since a fixed one may be in step with the items.
    let place = |index: usize| (index as u32).wrapping_mul(GOLDEN_RATIO) as usize >> 8;
    (0..count).for_each(|index| items.swap(index, index * stride + place(index) % stride));

    let (sample, first, pivots) = (&mut items[..count], count / 2 - chunks, 2 * chunks + 1);
    sample.select_nth_unstable_by(first, compare);
    if chunks > 0 {
        sample[first..].select_nth_unstable_by(pivots, compare);
        sample[first..][..pivots].sort_unstable_by(compare);
    }
    let (lower, upper) = sample.split_at(count / 2);
    let less = lower.iter().filter(|item| compare(item, &upper[0]).is_lt()).count();
    let greater = upper[1..].iter().filter(|item| compare(&upper[0], item).is_lt()).count();
    (0..pivots).for_each(|index| sample.swap(index, first + index));
    (less != greater).then_some(if less < greater { Ties::Low } else { Ties::High })
}

/// Takes adjacent parts that each begin with so many low items, and brings all those to the front.
fn exchange<T: Send>(parts: Vec<(&mut [T], usize)>) -> usize {
    let total = parts.iter().map(|(_, low)| low).sum::<usize>();
    let (mut early_highs, mut late_lows, mut start) = (Vec::new(), Vec::new(), 0);
    for (part, low) in parts {
        let in_front = total.saturating_sub(start).min(part.len());
        start += part.len();
        if low < in_front {
            early_highs.push(&mut part[low..in_front]);
        } else if in_front < low {
            late_lows.push(&mut part[in_front..low]);
        }
    }
    let mut swaps = Vec::new();
    while let (Some(highs), Some(lows)) = (early_highs.pop(), late_lows.pop()) {
        let len = highs.len().min(lows.len());
        let (highs, lows) = (highs.split_at_mut(len), lows.split_at_mut(len));
        swaps.push((highs.0, lows.0));
        early_highs.extend(Some(highs.1).filter(|rest| !rest.is_empty()));
        late_lows.extend(Some(lows.1).filter(|rest| !rest.is_empty()));
    }
    swaps.into_par_iter().for_each(|(highs, lows)| highs.swap_with_slice(lows));
    total
}

/// Returns how many items satisfy `predicate`.
fn move_to_front<T>(items: &mut [T], predicate: impl Fn(&T) -> bool) -> usize {
    let mut front = 0;
    for index in 0..items.len() {
        // Always swapping is quicker than a branch that cannot be predicted.
        let belongs = predicate(&items[index]);
        items.swap(front, index);
        front += usize::from(belongs);
    }
    front
}
