//! Sorting a few items with a network, which has no branch that depends on them.
//!
//! The network exchanges references, and the items move once at the end. So it suits items of any size, and
//! can settle ties by address, which makes it stable.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr;

use super::sides::{Sides, copy};

/// The most items that a network takes.
pub(super) const SMALL: usize = 16;
/// Larger items are not copied to the stack.
const LARGEST_ITEM: usize = 256;

/// The pairs of positions to put in order, one after another.
struct Network {
    pairs: [[u8; 2]; 63],
    len: usize,
}

/// For each number of items.
static NETWORKS: [Network; SMALL + 1] = {
    let mut networks = [const { Network::new(0) }; SMALL + 1];
    let mut items = 2;
    while items <= SMALL {
        networks[items] = Network::new(items);
        items += 1;
    }
    networks
};

impl Network {
    /// Batcher's odd-even merge sort, without the positions from `items` on.
    const fn new(items: usize) -> Self {
        let mut network = Network { pairs: [[0; 2]; 63], len: 0 };
        let mut run = 1;
        while run < items {
            let mut gap = run;
            while gap > 0 {
                let mut low = 0;
                while low + gap < items {
                    let is_one_merge = low / (2 * run) == (low + gap) / (2 * run);
                    if is_one_merge && (low & gap == 0) == (gap == run) {
                        network.pairs[network.len] = [low as u8, (low + gap) as u8];
                        network.len += 1;
                    }
                    low += 1;
                }
                gap /= 2;
            }
            run *= 2;
        }
        network
    }
}

/// Sorts up to [`SMALL`] items, stably.
#[inline(never)]
pub(super) fn sort_sides<T>(mut sides: Sides<'_, T>, is_less: &impl Fn(&T, &T) -> bool) {
    let sort = |items: &mut [T], slots: &mut [MaybeUninit<T>]| {
        let [first, _, ..] = &*items else { return false };
        let network = &NETWORKS[items.len()];
        let mut order: [&T; SMALL] = std::array::from_fn(|index| items.get(index).unwrap_or(first));
        for pair in &network.pairs[..network.len] {
            let [low, high] = pair.map(|position| usize::from(position) % SMALL);
            let (a, b) = (order[low], order[high]);
            let is_a_earlier = ptr::from_ref(a) < ptr::from_ref(b);
            let (earlier, later) = exchange_unless(is_a_earlier, a, b);
            (order[high], order[low]) = exchange_unless(is_less(later, earlier), earlier, later);
        }
        order.into_iter().zip(slots).for_each(|(item, slot)| copy(item, slot));
        true
    };
    // SAFETY: the network only exchanges the first `len` references, so each item is copied once, at the end.
    unsafe { sides.pass(sort) };
}

#[inline(always)]
fn exchange_unless<'a, T>(stays: bool, a: &'a T, b: &'a T) -> (&'a T, &'a T) {
    (select_unpredictable(stays, a, b), select_unpredictable(stays, b, a))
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

#[cfg(test)]
mod tests {
    /// A network that sorts all sequences of zeros and ones sorts any.
    #[test]
    fn every_network_sorts() {
        for (len, network) in super::NETWORKS.iter().enumerate() {
            for mut bits in 0..1_u32 << len {
                let sorted = (1 << len) - (1 << (len as u32 - bits.count_ones()));
                for &[low, high] in &network.pairs[..network.len] {
                    bits ^= (bits >> low & !bits >> high & 1) * (1 << low | 1 << high);
                }
                assert_eq!(bits, sorted);
            }
        }
    }
}
