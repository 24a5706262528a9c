//! Rows of nested joins.

use super::{MICROS, scatter};
use crate::machine::leaf;
use crate::runtime::{Runtime, Task};

/// Runs `count` tasks, numbered from `first`, by halving.
pub(crate) fn tree<R: Runtime>(first: u64, count: u64, task: &impl Task) {
    match count / 2 {
        0 => task(first),
        half => {
            R::join(|| tree::<R>(first, half, task), || tree::<R>(first + half, count - half, task))
        }
    }
}

pub(super) fn balanced<R: Runtime>(leaves: u64, nanos: u64) -> u64 {
    tree::<R>(0, leaves, &|number| leaf(number, nanos));
    nanos
}

/// A lightly loaded service, where processor time matters more than efficiency.
pub(super) fn trickle<R: Runtime>() -> u64 {
    const JOBS: u64 = 20;
    let (parallel, sequential) = (50 * MICROS, 450 * MICROS);
    for job in 0..JOBS {
        tree::<R>(3 * job, 2, &|number| leaf(number, parallel));
        leaf(3 * job + 2, sequential);
    }
    JOBS * (parallel + sequential)
}

/// A merge sort whose merges are parallel too.
pub(super) fn sort<R: Runtime>(cores: u64) -> u64 {
    fn sort_blocks<R: Runtime>(first: u64, count: u64, depth: u64) {
        let (half, level) = (count / 2, depth << 32);
        if half == 0 {
            return leaf(level + first, 60 * MICROS);
        }
        R::join(
            || sort_blocks::<R>(first, half, depth + 1),
            || sort_blocks::<R>(first + half, count - half, depth + 1),
        );
        tree::<R>(level + first, count, &|number| leaf(number, 5 * MICROS));
    }
    sort_blocks::<R>(0, cores * 16, 0);
    0
}

/// Each join has an eighth of its leaves on one side, which is now the left and now the right.
pub(super) fn lopsided<R: Runtime>(cores: u64) -> u64 {
    fn split<R: Runtime>(first: u64, count: u64) {
        if count == 1 {
            return leaf(first, 10 * MICROS);
        }
        let few = count.div_ceil(8);
        let left = if scatter(first + count) < 0.5 { few } else { count - few };
        R::join(|| split::<R>(first, left), || split::<R>(first + left, count - left));
    }
    split::<R>(0, cores * 200);
    0
}

/// Tiny leaves, and now and then a long one that strands the forks made before it.
pub(super) fn mixed<R: Runtime>(cores: u64) -> u64 {
    let nanos = |number| if scatter(number) < 1.0 / 2_500.0 { 200 * MICROS } else { 50 };
    tree::<R>(0, cores * 10_000, &|number| leaf(number, nanos(number)));
    0
}
