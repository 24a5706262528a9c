//! Sorting by keys that are made once: sort the keys with their positions, then move the items.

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
    let keyed = items.par_iter_mut().enumerate();
    let mut keyed: Vec<_> = keyed.map(|(position, item)| (key(item), pack(position))).collect();
    // The positions break ties, which makes the result stable.
    unstable_by(&mut keyed, Ord::cmp);
    let origins: Vec<P> = keyed.into_par_iter().map(|(_, position)| position).collect();

    let mut sides = Sides::new(items);
    // SAFETY: `keyed` had each position once. A sort keeps that whatever the keys' order does, and
    // a key cannot reach the position beside it.
    unsafe { sides.rearrange(|position| unpack(origins[position])) };
    sides.bring_home();
}
