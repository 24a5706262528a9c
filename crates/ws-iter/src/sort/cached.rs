//! Sorting by keys that are made once: sort the keys with their positions, then move the items.

use std::mem::needs_drop;

use super::sides::Sides;
use super::unstable_by;
use crate::prelude::*;

pub(super) fn sort<T: Send, K: Ord + Send>(items: &mut [T], key: &(impl Fn(&T) -> K + Sync)) {
    let is_narrow_smaller = size_of::<(K, u32)>() < size_of::<(K, usize)>();
    if is_narrow_smaller && u32::try_from(items.len()).is_ok() {
        sort_with(items, key, |position| position as u32, |position| position as usize);
    } else {
        sort_with(items, key, |position| position, |position| position);
    }
}

/// `unpack` must undo `pack`, for every position in `items`.
fn sort_with<T: Send, K: Ord + Send, P: Copy + Ord + Send + Sync>(
    items: &mut [T],
    key: &(impl Fn(&T) -> K + Sync),
    pack: impl Fn(usize) -> P + Send + Sync,
    unpack: impl Fn(P) -> usize + Sync,
) {
    let keys = items.par_iter_mut().map(|item| key(item));
    let origins = if const { needs_drop::<K>() } {
        // Keys that stay where they were made are freed in that order. In any other, the threads
        // contend in the allocator for as long as the sort takes.
        let mut keys: Vec<K> = keys.collect();
        let origins = sorted_positions(keys.par_iter_mut(), pack);
        keys.into_par_iter().for_each(drop);
        origins
    } else {
        sorted_positions(keys, pack)
    };

    let mut sides = Sides::new(items);
    // SAFETY: there was a key for each item, and `sorted_positions` returns each position once.
    unsafe { sides.rearrange(|position| unpack(origins[position])) };
    sides.bring_home();
}

/// The keys' positions, in the order of the keys. Each comes once whatever that order does: a sort
/// loses no item, and a key cannot reach the position beside it.
fn sorted_positions<K: Ord + Send, P: Ord + Send>(
    keys: impl IndexedParallelIterator<Item = K>,
    pack: impl Fn(usize) -> P + Send + Sync,
) -> Vec<P> {
    let mut keyed: Vec<_> = keys.enumerate().map(|(position, key)| (key, pack(position))).collect();
    // The positions break ties, which makes the result stable.
    unstable_by(&mut keyed, Ord::cmp);
    keyed.into_par_iter().map(|(_, position)| position).collect()
}
