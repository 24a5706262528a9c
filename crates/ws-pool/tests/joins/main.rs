//! What `join` and `scope` promise, on every deque.

mod allocation;
mod caller;
mod fallible;
mod frames;
mod helping;
mod idle;
mod locks;
mod panics;
mod policies;
#[cfg(target_os = "linux")]
mod refused_barrier;
mod settings;
mod stealing;
mod two_pools;

use ws_pool::Pool;
use ws_testkit::{Gate, Latch, tree_sum};

/// Runs a tree of joins, and checks its result.
fn check_tree(leaves: u64) {
    assert_eq!(tree_sum(0..leaves, &|leaf| leaf), leaves * (leaves - 1) / 2);
}

/// As [`check_tree`], but the leaves yield, so that thieves get in even on a busy machine.
fn check_slow_tree(leaves: u64) {
    let leaf = |_| {
        std::thread::yield_now();
        1
    };
    assert_eq!(tree_sum(0..leaves, &leaf), leaves);
}

/// Keeps `count` workers in a task until the gate is opened.
fn occupy(pool: &Pool, count: usize) -> Gate {
    let (started, gate) = (Latch::new(count), Gate::new());
    for _ in 0..count {
        let (started, gate) = (started.clone(), gate.clone());
        let hold = move || {
            started.count_down();
            gate.wait();
        };
        pool.execute(hold).unwrap();
    }
    started.wait();
    gate
}

/// Starts every worker, and returns once all have gone to sleep.
fn put_to_sleep(pool: &Pool) {
    occupy(pool, pool.parallelism()).open();
    assert!(pool.await_quiescence(std::time::Duration::MAX));
}
