//! Sorting what stands for the items, and then moving each item once.

use std::mem::needs_drop;
use std::ptr;

use ws_forkjoin::in_current_pool;

use super::known::{is_text, may_be_text};
use super::order::{Natural, Order};
use super::sides::Sides;
use super::text::{Entry, try_sort_entries};
use super::{stable, try_buffer};
use crate::prelude::*;

/// Sorts stably by keys that are made once.
pub(crate) fn sort<T: Send, K: Ord + Send>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    // Even a few keys may be worth making in parallel.
    if items.len() < 2 || size_of::<T>() == 0 {
        return;
    }
    in_current_pool(|| {
        let keys = items.par_iter_mut().map(|item| key(item));
        let origins = if const { needs_drop::<K>() } {
            // Keys that stay where they were made are freed in that order. In any other, the threads
            // contend in the allocator for as long as the sort takes.
            let mut keys: Vec<K> = keys.collect();
            let mut by_text = None;
            if const { may_be_text::<K>() } && is_text::<K>() {
                by_text = origins(&mut keys, |entries| try_sort_entries(entries, &Natural));
            }
            let origins = by_text.unwrap_or_else(|| sorted_positions(keys.par_iter_mut()));
            keys.into_par_iter().for_each(drop);
            origins
        } else {
            sorted_positions(keys)
        };
        let mut buffer = Vec::with_capacity(items.len());
        // SAFETY: there was a key for each item, and the position of each key comes once.
        unsafe { move_from(items, &origins, &mut buffer) };
    });
}

/// The keys' positions, in the order of the keys. Each comes once whatever that order does: a sort
/// loses no item, and a key cannot reach the position beside it.
fn sorted_positions<K: Ord + Send>(keys: impl IndexedParallelIterator<Item = K>) -> Vec<usize> {
    let mut keyed: Vec<_> = keys.enumerate().collect();
    stable(&mut keyed, &BySecond);
    keyed.into_par_iter().map(|(position, _)| position).collect()
}

struct BySecond;

impl<K: Ord> Order<(usize, K)> for BySecond {
    type Key = K;

    #[inline]
    fn is_less(&self, a: &(usize, K), b: &(usize, K)) -> bool {
        a.1.lt(&b.1)
    }

    #[inline]
    fn with_key<R>(&self, item: &(usize, K), look: impl FnOnce(&K) -> R) -> R {
        look(&item.1)
    }
}

/// Puts the items in the order that `sort` gives their entries. Returns false, with the items as they were, if
/// `sort` does or there is no memory for it.
pub(super) fn rearrange<T: Send>(
    items: &mut [T],
    sort: impl FnOnce(&mut [Entry<'_, T>]) -> bool,
) -> bool {
    let Some(origins) = origins(items, sort) else { return false };
    let Some(mut buffer) = try_buffer(items.len()) else { return false };
    // SAFETY: `origins` has the position of each item once.
    unsafe { move_from(items, &origins, &mut buffer) };
    true
}

/// The position of each item, in the order that `sort` gives their entries. Each comes once: an entry has the
/// only reference to its item, and `sort` can come by no others that live as long.
fn origins<T: Send>(
    items: &mut [T],
    sort: impl FnOnce(&mut [Entry<'_, T>]) -> bool,
) -> Option<Vec<usize>> {
    let (first, mut entries) = (items.as_ptr().addr(), try_buffer(items.len())?);
    entries.par_extend(items.par_iter_mut().map(Entry::new));
    let mut origins = sort(&mut entries).then(|| try_buffer(entries.len()))??;
    let position =
        |entry: Entry<'_, T>| (ptr::from_mut(entry.item).addr() - first) / size_of::<T>();
    origins.par_extend(entries.into_par_iter().map(position));
    Some(origins)
}

/// # Safety
/// `origins` must have the position of each item once.
unsafe fn move_from<T: Send>(items: &mut [T], origins: &[usize], buffer: &mut Vec<T>) {
    let mut sides = Sides::new(items, buffer.spare_capacity_mut());
    // SAFETY: the caller promises a permutation.
    unsafe { sides.rearrange(|position| origins[position]) };
    sides.bring_home();
}
