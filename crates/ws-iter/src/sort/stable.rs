//! The stable sorts. Each thread sorts a few long runs, which are then merged.
//!
//! A run is sorted by a stable quicksort, which is quicker than merging unless there is order to make use of.

use super::known::{is_text, may_be_number, may_be_text};
use super::order::{Order, ordinals};
use super::presorted::{has_runs, is_tidy, sort_in_place};
use super::sides::Sides;
use super::small::{self, SMALL};
use super::{
    IsLess, MIN_LEAF, each, in_pool_for, merge, quick, radix, text, threads_for, unstable,
};

/// Enough to even out the threads; each doubling costs a pass over the items.
const RUNS_PER_THREAD: usize = 2;
/// A shorter piece is not worth looking at before it is sorted.
const PLAIN: usize = 64;
/// Merging beats a quicksort if the items mostly come in runs of this length.
const RUN_FOR_MERGING: usize = 12;
/// It beats a sort by known keys only from this length.
const RUN_BESIDE_KEYS: usize = 128;

pub(crate) fn sort<T: Send, O: Order<T>>(items: &mut [T], order: &O) {
    let (len, is_less) = (items.len(), &|a: &T, b: &T| order.is_less(a, b));
    if size_of::<T>() == 0 {
        return;
    }
    if len <= SMALL {
        return small::sort(items, is_less);
    }
    in_pool_for(len, || {
        if len >= MIN_LEAF && sort_in_place(items, is_less) {
            return;
        }
        let suits_keys = |items: &[T]| len > PLAIN && !has_runs(items, RUN_BESIDE_KEYS, is_less);
        if const { may_be_number::<O::Key>() }
            && let Some(ordinal) = ordinals(order)
            && suits_keys(items)
        {
            if const { O::IS_NATURAL } {
                // Equal numbers cannot be told apart, and this needs less memory.
                return unstable(items, order);
            }
            let mut buffer = Vec::with_capacity(len);
            return radix::sort(Sides::new(items, buffer.spare_capacity_mut()), ordinal, is_less);
        }
        if const { may_be_text::<O::Key>() }
            && is_text::<O::Key>()
            && suits_keys(items)
            && text::try_sort(items, order)
        {
            return;
        }
        by_comparing(Sides::new(items, Vec::with_capacity(len).spare_capacity_mut()), is_less);
    });
}

pub(super) fn by_comparing<T: Send>(mut sides: Sides<'_, T>, is_less: &impl IsLess<T>) {
    let (len, threads) = (sides.len(), threads_for(sides.len()));
    if threads == 1 {
        return adaptive(sides, is_less);
    }
    let run_len = len.div_ceil((RUNS_PER_THREAD * threads).min(len / MIN_LEAF).next_power_of_two());
    let mut rest = sides.part(0..len);
    let run = |start| Some(rest.split_front(run_len.min(len - start)));
    let mut runs = Vec::from_iter((0..len).step_by(run_len).map(run));
    each(&mut runs, &|run| run.take().into_iter().for_each(|run| adaptive(run, is_less)));
    drop((runs, rest));
    merge::merge_runs(sides, run_len, is_less);
}

/// Halves the items for as long as they have some order, and merges the halves where they overlap.
fn adaptive<T>(mut sides: Sides<'_, T>, is_less: &impl IsLess<T>) {
    let (len, items) = (sides.len(), sides.items());
    if len <= SMALL {
        return small::sort_sides(sides, is_less);
    }
    let descends = is_less(&items[1], &items[0]);
    let run =
        2 + items[1..].windows(2).take_while(|it| is_less(&it[1], &it[0]) == descends).count();
    if run >= len / 2 && descends {
        items[..run].reverse();
    }
    if run < len / 2 {
        if len <= PLAIN || !has_runs(items, RUN_FOR_MERGING, is_less) && !is_tidy(items, is_less) {
            return quicksort(sides, quick::levels_for(len), is_less);
        }
        adaptive(sides.part(0..len / 2), is_less);
    }
    let middle = run.max(len / 2);
    adaptive(sides.part(middle..len), is_less);
    merge::merge_halves(sides, middle, is_less);
}

fn quicksort<T>(mut sides: Sides<'_, T>, mut levels: u32, is_less: &impl IsLess<T>) {
    while let len = sides.len()
        && len > SMALL
    {
        if levels == 0 {
            quicksort(sides.part(0..len / 2), 0, is_less);
            quicksort(sides.part(len / 2..len), 0, is_less);
            return merge::merge_halves(sides, len / 2, is_less);
        }
        // This is mostly for a piece of equal items.
        if len > 4 * PLAIN && sides.items().is_sorted_by(|a, b| !is_less(b, a)) {
            return;
        }
        levels -= 1;
        let pivot = quick::choose_pivot(sides.items(), is_less);
        match sides.partition(pivot, false, |item, pivot| is_less(item, pivot)) {
            // The pivot is the least item, and has not moved. So its ties can be put aside.
            0 => {
                let ties = sides.partition(pivot, true, |item, pivot| !is_less(pivot, item));
                drop(sides.split_front(ties));
            }
            lows => quicksort(sides.split_front(lows), levels, is_less),
        }
    }
    small::sort_sides(sides, is_less);
}
