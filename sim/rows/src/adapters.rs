//! The streams that the programs ask of a runtime, beyond a plain loop.

use std::ops::Range;

use crate::runtime::{Rayon, Sequential, Task, WsPool};

/// Each stream is over the numbers below `count`.
pub(crate) trait Adapters {
    fn find_first(count: u64, matches: impl Fn(u64) -> bool + Send + Sync) -> Option<u64>;

    /// The same search, after `by_exponential_blocks`.
    fn find_in_blocks(count: u64, matches: impl Fn(u64) -> bool + Send + Sync) -> Option<u64>;

    /// Runs `task` on each item of the stream that `inner` gives for each number.
    fn flat_map(count: u64, inner: fn(u64) -> Range<u64>, task: impl Task);

    fn for_each_init(count: u64, init: fn(), task: impl Task);

    fn filter_and_collect(count: u64, keep: impl Fn(u64) -> bool + Send + Sync) -> Vec<u64>;
}

macro_rules! impl_adapters {
    ($runtime:ty, $library:ident) => {
        const _: () = {
            use $library::prelude::*;

            impl Adapters for $runtime {
                fn find_first(
                    count: u64,
                    matches: impl Fn(u64) -> bool + Send + Sync,
                ) -> Option<u64> {
                    (0..count).into_par_iter().find_first(|&number| matches(number))
                }

                fn find_in_blocks(
                    count: u64,
                    matches: impl Fn(u64) -> bool + Send + Sync,
                ) -> Option<u64> {
                    let numbers = (0..count as usize).into_par_iter().map(|number| number as u64);
                    numbers.by_exponential_blocks().find_first(|&number| matches(number))
                }

                fn flat_map(count: u64, inner: fn(u64) -> Range<u64>, task: impl Task) {
                    (0..count).into_par_iter().flat_map(inner).for_each(task);
                }

                fn for_each_init(count: u64, init: fn(), task: impl Task) {
                    (0..count).into_par_iter().for_each_init(init, |(), number| task(number));
                }

                fn filter_and_collect(
                    count: u64,
                    keep: impl Fn(u64) -> bool + Send + Sync,
                ) -> Vec<u64> {
                    (0..count).into_par_iter().filter(|&number| keep(number)).collect()
                }
            }
        };
    };
}

impl_adapters!(WsPool, ws_pool);
impl_adapters!(Rayon, rayon);

impl Adapters for Sequential {
    fn find_first(count: u64, matches: impl Fn(u64) -> bool) -> Option<u64> {
        (0..count).find(|&number| matches(number))
    }

    fn find_in_blocks(count: u64, matches: impl Fn(u64) -> bool) -> Option<u64> {
        (0..count).find(|&number| matches(number))
    }

    fn flat_map(count: u64, inner: fn(u64) -> Range<u64>, task: impl Task) {
        (0..count).flat_map(inner).for_each(task);
    }

    fn for_each_init(count: u64, init: fn(), task: impl Task) {
        init();
        (0..count).for_each(task);
    }

    fn filter_and_collect(count: u64, keep: impl Fn(u64) -> bool) -> Vec<u64> {
        (0..count).filter(|&number| keep(number)).collect()
    }
}
