//! Sorting a few items by counting, for each, those that come before it.
//!
//! That takes more comparisons than an insertion sort, but none waits for another or decides a branch, and each
//! item moves once.

use std::mem::MaybeUninit;

use super::sides::{Sides, copy};

/// The most items that are sorted in this way.
pub(super) const SMALL: usize = 16;
/// Larger items are not copied to the stack.
const LARGEST_ITEM: usize = 256;

/// Sorts up to [`SMALL`] items, stably. If the order contradicts itself, they stay as they are.
#[inline(never)]
pub(super) fn sort_sides<T>(mut sides: Sides<'_, T>, is_less: &impl Fn(&T, &T) -> bool) {
    let sort = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
        let ranks = &mut [0_u32; SMALL][..items.len()];
        for (index, item) in items.iter().enumerate().skip(1) {
            let mut rank = 0;
            for (earlier, its_rank) in items[..index].iter().zip(&mut *ranks) {
                let passes = u32::from(is_less(item, earlier));
                *its_rank += passes;
                rank += 1 - passes;
            }
            ranks[index] = rank;
        }
        let mut filled = 0_u32;
        for (item, &rank) in items.iter().zip(&*ranks) {
            copy(item, &mut slots[rank as usize]);
            filled |= 1 << rank;
        }
        filled + 1 == 1 << items.len()
    };
    // SAFETY: each item is copied once, after all comparisons, and `sort` has checked that every slot has one.
    unsafe { sides.pass(sort) };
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
