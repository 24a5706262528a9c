//! Small pieces of work with known outcomes.

use std::ops::Range;

use crate::Gate;

/// Adds up `leaf` over a non-empty range, with one join for each split.
pub fn tree_sum(range: Range<u64>, leaf: &(impl Fn(u64) -> u64 + Sync)) -> u64 {
    let Range { start, end } = range;
    if end - start == 1 {
        return leaf(start);
    }
    let middle = start.midpoint(end);
    let (left, right) =
        ws_pool::join(|| tree_sum(start..middle, leaf), || tree_sum(middle..end, leaf));
    left + right
}

/// A join whose first half waits until a thief has begun the second, so it needs a free worker.
pub fn stolen_join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let stolen = Gate::new();
    ws_pool::join(
        || {
            stolen.wait();
            a()
        },
        || {
            stolen.open();
            b()
        },
    )
}
