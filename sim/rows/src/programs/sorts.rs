//! Rows that run the runtimes' own sorts on real items.

use std::cmp::Ordering;
use std::sync::OnceLock;

use crate::machine::{begin, step};
use crate::runtime::{Rayon, Sequential, WsPool};

const ITEMS_PER_CORE: u64 = 16_384;

/// Takes about as long as comparing two short strings.
fn compare(a: &u64, b: &u64) -> Ordering {
    step(20);
    a.cmp(b)
}

/// Takes about as long as making a short string.
fn key(item: &u64) -> u64 {
    step(100);
    *item
}

pub(crate) trait Sorts {
    fn stable(items: &mut [u64]);
    fn unstable(items: &mut [u64]);
    fn cached(items: &mut [u64]);
}

macro_rules! impl_sorts {
    ($runtime:ty, $library:ident) => {
        const _: () = {
            use $library::prelude::*;

            impl Sorts for $runtime {
                fn stable(items: &mut [u64]) {
                    items.par_sort_by(compare);
                }

                fn unstable(items: &mut [u64]) {
                    items.par_sort_unstable_by(compare);
                }

                fn cached(items: &mut [u64]) {
                    items.par_sort_by_cached_key(key);
                }
            }
        };
    };
}

impl_sorts!(WsPool, ws_pool);
impl_sorts!(Rayon, rayon);

impl Sorts for Sequential {
    fn stable(items: &mut [u64]) {
        items.sort_by(compare);
    }

    fn unstable(items: &mut [u64]) {
        items.sort_unstable_by(compare);
    }

    fn cached(items: &mut [u64]) {
        items.sort_by_cached_key(key);
    }
}

/// The item at an index.
type Pattern = fn(u64) -> u64;

pub(super) const RANDOM: Pattern = |index| {
    let mixed = (index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ (mixed >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32
};
pub(super) const SORTED: Pattern = |index| index;
pub(super) const REVERSED: Pattern = |index| !index;
pub(super) const FEW_KEYS: Pattern = |index| RANDOM(index) % 8;

/// A process runs one row, on one number of cores.
pub(super) fn run(sort: fn(&mut [u64]), pattern: Pattern, cores: u64) -> u64 {
    static ITEMS: OnceLock<[Vec<u64>; 2]> = OnceLock::new();
    let [input, expected] = ITEMS.get_or_init(|| {
        let input = Vec::from_iter((0..cores * ITEMS_PER_CORE).map(pattern));
        let mut sorted = input.clone();
        sorted.sort_unstable();
        [input, sorted]
    });
    let mut items = input.clone();
    begin();
    sort(&mut items);
    // The C library compares them, in no simulated time.
    assert!(items == *expected, "the items are not sorted");
    0
}
