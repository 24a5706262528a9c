//! Safe code that misbehaves does no harm. These tests say most under `cargo xtask sanitize`.
//!
//! What the compiler must refuse is in `ws-testkit/src/compile_fail.rs`.
#![forbid(unsafe_code)]

mod depth;
mod deques;
mod handles;
mod policies;

use ws_pool::{Pool, fork, invoke_all_settled};
use ws_testkit::{stolen_join, tree_sum};

/// Joins over borrowed heap memory, which is freed as soon as they return.
fn sum_borrowed(count: u64) {
    let numbers = Vec::from_iter(0..count);
    let leaf = |index| {
        if index % 16 == 0 {
            std::thread::yield_now();
        }
        numbers[index as usize]
    };
    assert_eq!(tree_sum(0..count, &leaf), count * (count - 1) / 2);
}

/// Every kind of fork. It needs a thief.
fn exercise(pool: &Pool) {
    pool.invoke(|| {
        stolen_join(|| sum_borrowed(64), || sum_borrowed(64));
        assert!(invoke_all_settled([|| sum_borrowed(8); 8]).iter().all(Result::is_ok));
        fork(|| sum_borrowed(8)).join();
    });
}
