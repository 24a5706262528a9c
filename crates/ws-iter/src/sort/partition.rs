//! Moving the *low* items of a slice to its front, in place.
//!
//! Hoare's partition swaps the first high item with the last low one, and so on inwards. [`shared`] makes the very
//! same swaps on several threads, so ties end in one order on any pool.
//!
//! Unless its key is a number, those threads cannot share the pivot. Each then takes a chunk and two *stand-ins* of its own, which lie just
//! below and just above the pivot in a sample. These settle the side of all but a thin band of items, which one
//! thread then compares with the pivot itself.

use std::iter;
use std::ops::Range;

use ws_forkjoin::join;

use super::{IsLess, each, quick, sample, try_buffer};

const WORD: usize = u64::BITS as usize;
/// Roughly the comparisons that an item of the sample costs.
const SAMPLE_COST: usize = 4;
/// Stand-ins cost half as many comparisons again, which two threads do not make up for.
const FEWEST_STAND_INS: usize = 3;
/// The marks of a chunk of so many items take 8 MB.
const LONGEST_CHUNK: usize = 32 << 20;

/// Returns the number of low items. It is the quickest way for small items, but moves them all.
#[inline]
pub(super) fn lomuto<T>(items: &mut [T], is_low: impl Fn(&T) -> bool) -> usize {
    let mut lows = 0;
    for index in 0..items.len() {
        // Always swapping is quicker than a branch that cannot be predicted.
        let belongs = is_low(&items[index]);
        items.swap(lows, index);
        lows += usize::from(belongs);
    }
    lows
}

/// Returns the number of low items. It moves only those that it must, and marks them a word at a time.
pub(super) fn hoare<T>(items: &mut [T], is_low: impl Fn(&T) -> bool) -> usize {
    let mut unseen = 0..items.len();
    // The bits of `highs` count up from `left`, and those of `lows` down from `right`.
    let (mut highs, mut left, mut lows, mut right) = (0, 0, 0, 0);
    let swap = |items: &mut [T], highs: &mut u64, left, lows: &mut u64, right: usize| {
        each_pair(highs, lows, |high, low| items.swap(left + high, right - low));
    };
    while let block @ 1.. = unseen.len().min(WORD) {
        if highs == 0 {
            (left, unseen.start) = (unseen.start, unseen.start + block);
            highs = mark::<_, false>(&items[left..][..block], |item| !is_low(item));
        } else {
            (right, unseen.end) = (unseen.end - 1, unseen.end - block);
            lows = mark::<_, true>(&items[unseen.end..][..block], |item| is_low(item));
        }
        swap(items, &mut highs, left, &mut lows, right);
    }
    // The boundary lies in the one block that has marks left, whose other items are their partners.
    let (seam, extra_highs, extra_lows) =
        (unseen.start, highs.count_ones() as usize, lows.count_ones() as usize);
    if extra_highs > 0 {
        lows = (!highs << (WORD - (seam - left))).reverse_bits() & ones(extra_highs);
        right = seam - 1;
    } else if extra_lows > 0 {
        highs = (!lows << (WORD - (right + 1 - seam))).reverse_bits() & ones(extra_lows);
        left = seam;
    }
    swap(items, &mut highs, left, &mut lows, right);
    seam + extra_lows - extra_highs
}

/// A bit for each of 1 to 64 items, in the order in which they are read.
#[inline(always)]
fn mark<T, const IS_BACKWARD: bool>(items: &[T], test: impl Fn(&T) -> bool) -> u64 {
    let push = |bits: u64, item: &T| 2 * bits + u64::from(test(item));
    let read = |items: &[T]| match IS_BACKWARD {
        true => items.iter().rfold(0, push),
        false => items.iter().fold(0, push),
    };
    // A loop of a known length is unrolled.
    let bits = match items.as_chunks::<8>() {
        (eights, []) if IS_BACKWARD => eights.iter().rfold(0, |bits, it| bits << 8 | read(it)),
        (eights, []) => eights.iter().fold(0, |bits, it| bits << 8 | read(it)),
        _ => read(items),
    };
    bits.reverse_bits() >> (WORD - items.len())
}

/// Takes the lowest bits of both words, for as long as both have one.
#[inline(always)]
fn each_pair(a: &mut u64, b: &mut u64, mut visit: impl FnMut(usize, usize)) {
    while *a != 0 && *b != 0 {
        visit(take_bit(a), take_bit(b));
    }
}

/// The lowest `count` bits.
#[inline]
fn ones(count: usize) -> u64 {
    u64::MAX.unbounded_shr((WORD - count.min(WORD)) as u32)
}

#[inline(always)]
fn take_bit(bits: &mut u64) -> usize {
    let bit = bits.trailing_zeros();
    *bits &= *bits - 1;
    bit as usize
}

#[inline]
fn each_bit(mut bits: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || (bits != 0).then(|| take_bit(&mut bits)))
}

/// What is known of 64 items.
#[derive(Clone, Copy, Default)]
struct Marks {
    low: u64,
    unsure: u64,
}

/// Does what [`hoare`] would, in so many `chunks` at once.
pub(super) fn shared<T: Send>(
    items: &mut [T],
    chunks: usize,
    is_low: impl Fn(&T) -> bool + Sync + Copy,
) -> usize {
    let Some((mut marks, words)) = room_for_marks(items.len(), chunks) else {
        return hoare(items, is_low);
    };
    let mut jobs = Vec::from_iter(items.chunks_mut(words * WORD).zip(marks.chunks_mut(words)));
    each(&mut jobs, &|(chunk, marks)| {
        let low = |block| Marks { low: mark::<_, false>(block, is_low), unsure: 0 };
        chunk.chunks(WORD).zip(&mut **marks).for_each(|(block, marks)| *marks = low(block));
    });
    follow(&marks, items, chunks)
}

/// The marks for `len` items, and how many are for each chunk, unless one thread is to do without them.
#[inline]
fn room_for_marks(len: usize, chunks: usize) -> Option<(Vec<Marks>, usize)> {
    let mut marks =
        (chunks > 1 && len / chunks <= LONGEST_CHUNK).then(|| try_buffer(len.div_ceil(WORD)))??;
    marks.resize(len.div_ceil(WORD), Marks::default());
    Some((marks, len.div_ceil(WORD * chunks)))
}

/// Makes the swaps that the marks call for, and returns the number of low items.
fn follow<T: Send>(marks: &[Marks], items: &mut [T], chunks: usize) -> usize {
    let lows = marks.iter().map(|marks| marks.low.count_ones() as usize).sum();
    let (front, back) = items.split_at_mut(lows);
    exchange((front, 0), (back, lows), marks, chunks);
    lows
}

/// As [`shared`], where only the calling thread may use `is_low`. That must agree with `is_less`.
pub(super) fn shared_by_stand_ins<T: Send>(
    items: &mut [T],
    chunks: usize,
    is_low: impl Fn(&T) -> bool,
    is_less: &impl IsLess<T>,
) -> usize {
    let room = (chunks >= FEWEST_STAND_INS).then(|| room_for_marks(items.len(), chunks));
    let Some((mut marks, chunk_words)) = room.flatten() else { return hoare(items, is_low) };

    // The stand-ins are moved to the head of the slice for a while, so that they can be lent.
    let head = (2 * chunks).next_multiple_of(WORD);
    let origins = stand_ins(items, head, chunks, &is_low, &|&a, &b| is_less(&items[a], &items[b]));
    let moves = || origins.iter().flatten().enumerate();
    moves().for_each(|(seat, &origin)| items.swap(seat, origin));
    let (seats, rest) = items.split_at_mut(head);
    let (below, above) = seats[..moves().count()].split_at_mut(origins[0].len());
    let (mut below, mut above) = (below.iter_mut(), above.iter_mut());
    let jobs =
        rest.chunks_mut(chunk_words * WORD).zip(marks[head / WORD..].chunks_mut(chunk_words));
    let mut jobs = Vec::from_iter(jobs.map(|job| (job, below.next(), above.next())));
    each(&mut jobs, &|((chunk, marks), below, above)| {
        for (block, marks) in chunk.chunks(WORD).zip(&mut **marks) {
            *marks = classify(block, below.as_deref(), above.as_deref(), is_less);
        }
    });
    marks[..head / WORD].fill(Marks { low: 0, unsure: u64::MAX });
    for (seat, &origin) in moves() {
        items.swap(seat, origin);
        marks[origin / WORD].unsure |= 1 << (origin % WORD);
    }

    for (block, marks) in items.chunks(WORD).zip(&mut marks) {
        marks.low &= !marks.unsure;
        each_bit(marks.unsure).for_each(|bit| marks.low |= u64::from(is_low(&block[bit])) << bit);
    }
    follow(&marks, items, chunks)
}

/// The positions, from `start` on, of up to `count` low items and as many high ones that are near the pivot.
fn stand_ins<T>(
    items: &[T],
    start: usize,
    count: usize,
    is_low: &impl Fn(&T) -> bool,
    is_less: &dyn Fn(&usize, &usize) -> bool,
) -> [Vec<usize>; 2] {
    // The band has about `len * count / samples` items, and is as sequential as the sample is.
    let samples = (items.len() / SAMPLE_COST).saturating_mul(count).isqrt();
    let positions = sample(items.len() - start, samples).map(|position| start + position);
    let (mut lows, mut highs): (Vec<_>, Vec<_>) = positions.partition(|&at| is_low(&items[at]));
    if lows.len() > count {
        let surplus = lows.len() - count;
        quick::select(&mut lows, surplus, &is_less);
        lows.drain(..surplus);
    }
    if highs.len() > count {
        quick::select(&mut highs, count, &is_less);
        highs.truncate(count);
    }
    [lows, highs]
}

/// What equals a stand-in goes where the stand-in goes, so ties do not widen the band.
#[inline]
fn classify<T>(
    block: &[T],
    below: Option<&T>,
    above: Option<&T>,
    is_less: &impl IsLess<T>,
) -> Marks {
    let not_high =
        above.map_or(ones(block.len()), |it| mark::<_, false>(block, |item| is_less(item, it)));
    let low = below.map_or(0, |below| {
        each_bit(not_high).fold(0, |low, bit| low | u64::from(!is_less(below, &block[bit])) << bit)
    });
    Marks { low, unsure: not_high & !low }
}

/// Swaps the high items of `front` with the low items of `back`, of which there are as many. Each part comes
/// with the position of its first item.
fn exchange<T: Send>(
    (front, front_at): (&mut [T], usize),
    (back, back_at): (&mut [T], usize),
    marks: &[Marks],
    jobs: usize,
) {
    let highs = |len| words(marks, front_at..front_at + len, u64::MAX);
    let lows = words(marks, back_at..back_at + back.len(), 0).rev();
    let backwards = |(at, bits): (usize, u64)| {
        each_bit(bits.reverse_bits()).map(move |bit| at + WORD - 1 - bit)
    };
    if jobs == 1 {
        let (mut highs, mut lows) =
            (highs(front.len()), lows.map(|(at, bits)| (at + WORD - 1, bits.reverse_bits())));
        let (mut high, mut low) = ((0, 0), (0, 0));
        loop {
            let (used, next) =
                if high.1 == 0 { (&mut high, highs.next()) } else { (&mut low, lows.next()) };
            let Some(next) = next else { return };
            *used = next;
            let (left, right) = (high.0.wrapping_sub(front_at), low.0.wrapping_sub(back_at));
            each_pair(&mut high.1, &mut low.1, |high, low| {
                std::mem::swap(&mut front[left.wrapping_add(high)], &mut back[right - low]);
            });
        }
    }
    // The first half of the front needs so many items from the end of the back.
    let middle = front.len() / 2;
    let mut wanted = highs(middle).map(|(_, bits)| bits.count_ones() as usize).sum::<usize>();
    let mut rest = lows.skip_while(|(_, bits)| {
        wanted.checked_sub(bits.count_ones() as usize).map(|left| wanted = left).is_some()
    });
    let cut = rest.next().and_then(|word| backwards(word).nth(wanted)).map_or(back_at, |at| at + 1);
    let ((outer, inner), (inner_back, outer_back)) =
        (front.split_at_mut(middle), back.split_at_mut(cut - back_at));
    join(
        || exchange((outer, front_at), (outer_back, cut), marks, jobs / 2),
        || exchange((inner, front_at + middle), (inner_back, back_at), marks, jobs.div_ceil(2)),
    );
}

/// The low marks within `range`, inverted by `flip`, with the position that each word begins at.
#[inline]
fn words(
    marks: &[Marks],
    range: Range<usize>,
    flip: u64,
) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    (range.start / WORD..range.end.div_ceil(WORD)).map(move |word| {
        let at = word * WORD;
        (
            at,
            (marks[word].low ^ flip) & ones(range.end - at) & !ones(range.start.saturating_sub(at)),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pairs of a key and a position, so that any other swap shows.
    #[test]
    fn every_way_makes_the_swaps_of_the_textbook() {
        for (len, values) in [0, 1, 63, 64, 65, 130, 5000, 9001]
            .into_iter()
            .flat_map(|len| [1, 2, 7, 999].map(|it| (len, it)))
        {
            let input = Vec::from_iter((0..len).map(|at: usize| (at * at / 7 % values, at)));
            for pivot in [0, 1, values / 2, values] {
                let is_low = |item: &(usize, usize)| item.0 < pivot;
                let (mut expected, lows) =
                    (input.clone(), input.iter().filter(|it| is_low(it)).count());
                let highs = (0..lows).filter(|&at| !is_low(&input[at]));
                let partners = (lows..len).rev().filter(|&at| is_low(&input[at]));
                highs.zip(partners).for_each(|(high, low)| expected.swap(high, low));
                for chunks in if len < 5000 { 1..2 } else { 1..6 } {
                    let (mut first, mut second) = (input.clone(), input.clone());
                    let is_less = |a: &(usize, _), b: &(usize, _)| a.0 < b.0;
                    assert_eq!(shared(&mut first, chunks, is_low), lows);
                    assert_eq!(shared_by_stand_ins(&mut second, chunks, is_low, &is_less), lows);
                    assert!(
                        first == expected && second == expected,
                        "{len} of {values} in {chunks}"
                    );
                }
            }
        }
    }
}
