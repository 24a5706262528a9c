//! Sorting a few items, with no branch that depends on them.
//!
//! References to the items are sorted first, so that each item moves once, and after its last comparison.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr;

use super::sides::{Sides, copy};

/// The most items that are sorted in this way.
pub(super) const SMALL: usize = 32;
/// Up to so many items, every pair is compared. None of those comparisons waits for another.
const FEW: usize = 8;
/// Larger items are not copied to the stack.
const LARGEST_ITEM: usize = 256;

/// Sorts up to [`SMALL`] items, stably. If the order contradicts itself, they may stay as they are.
#[inline(never)]
pub(super) fn sort_sides<T>(mut sides: Sides<'_, T>, is_less: &impl Fn(&T, &T) -> bool) {
    let sort = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
        let (len, [first, _, ..]) = (items.len(), &*items) else { return false };
        let (sorted, scratch) = (&mut [first; SMALL][..len], &mut [first; SMALL][..len]);
        sort_references(items, sorted, scratch, is_less);
        let mut copied = 0_u64;
        for (&item, slot) in sorted.iter().zip(slots) {
            copy(item, slot);
            copied |=
                1 << ((ptr::from_ref(item).addr() - ptr::from_ref(first).addr()) / size_of::<T>());
        }
        copied + 1 == 1 << len
    };
    // SAFETY: the copies come after all comparisons, and `sort` has checked that each item has one.
    unsafe { sides.pass(sort) };
}

fn sort_references<'a, T>(
    items: &'a [T],
    sorted: &mut [&'a T],
    scratch: &mut [&'a T],
    is_less: &impl Fn(&T, &T) -> bool,
) {
    let (len, half) = (items.len(), items.len() / 2);
    if len <= FEW {
        let ranks = &mut [0; FEW][..len];
        for (index, item) in items.iter().enumerate().skip(1) {
            let mut rank = index;
            for (earlier, its_rank) in items[..index].iter().zip(&mut *ranks) {
                let passes = usize::from(is_less(item, earlier));
                *its_rank += passes;
                rank -= passes;
            }
            ranks[index] = rank;
        }
        return items.iter().zip(ranks).for_each(|(item, rank)| sorted[*rank] = item);
    }
    sort_references(&items[..half], &mut scratch[..half], &mut sorted[..half], is_less);
    sort_references(&items[half..], &mut scratch[half..], &mut sorted[half..], is_less);

    // The halves are merged from both ends. Neither end takes more than half, so it cannot run out of either.
    let (mut left, mut right, mut left_end, mut right_end) = (0, half, half, len);
    for step in 0..half {
        let is_right_first = is_less(scratch[right], scratch[left]);
        sorted[step] = select_unpredictable(is_right_first, scratch[right], scratch[left]);
        right += usize::from(is_right_first);
        left += usize::from(!is_right_first);

        let is_left_last = is_less(scratch[right_end - 1], scratch[left_end - 1]);
        sorted[len - 1 - step] =
            select_unpredictable(is_left_last, scratch[left_end - 1], scratch[right_end - 1]);
        left_end -= usize::from(is_left_last);
        right_end -= usize::from(!is_left_last);
    }
    if len % 2 == 1 {
        sorted[half] = scratch[select_unpredictable(left < left_end, left, right)];
    }
}

/// The same, with no buffer from the caller.
#[inline(never)]
pub(super) fn sort<T>(items: &mut [T], is_less: &impl Fn(&T, &T) -> bool) {
    if const { size_of::<T>() <= LARGEST_ITEM } {
        return sort_sides(
            Sides::new(items, &mut [const { MaybeUninit::uninit() }; SMALL]),
            is_less,
        );
    }
    for end in 1..items.len() {
        let place = items[..end].partition_point(|item| !is_less(&items[end], item));
        items[place..=end].rotate_right(1);
    }
}
