//! Rows of streams that search, nest, keep scratch state or gather.

use super::{MICROS, scatter};
use crate::adapters::Adapters;
use crate::machine::{leaf, overhead};

/// The match is 1% into the source. Only the items up to it are work that had to be done.
pub(super) fn early_match<R: Adapters>(cores: u64, in_blocks: bool) -> u64 {
    let wanted = cores * 400;
    let matches = |number| {
        if number <= wanted {
            leaf(number, 5 * MICROS)
        } else {
            overhead(5 * MICROS)
        }
        number == wanted
    };
    let find = if in_blocks { R::find_in_blocks } else { R::find_first };
    let found = find(wanted * 100, matches);
    assert_eq!(found, Some(wanted));
    0
}

/// Four inner streams a core, of up to 2,000 items and mostly short.
pub(super) fn flat_map<R: Adapters>(cores: u64) -> u64 {
    let inner = |outer| outer * 2_000..outer * 2_000 + (scatter(outer).powi(4) * 2_000.0) as u64;
    R::flat_map(cores * 4, inner, |number| leaf(number, MICROS));
    0
}

/// Every core needs the scratch state once.
pub(super) fn scratch<R: Adapters>(cores: u64) -> u64 {
    const INIT: u64 = 50 * MICROS;
    const ITEMS_PER_CORE: u64 = 1_000;
    R::for_each_init(cores * ITEMS_PER_CORE, || overhead(INIT), |number| leaf(number, MICROS));
    INIT + ITEMS_PER_CORE * MICROS
}

pub(super) fn filter_and_collect<R: Adapters>(cores: u64) -> u64 {
    let count = cores * 2_000;
    let kept = R::filter_and_collect(count, |number| {
        leaf(number, 500);
        number % 4 == 0
    });
    // Looking at every item here would be a long sequential step.
    assert_eq!((kept.len() as u64, kept.last()), (count / 4, Some(&(count - 4))));
    0
}
