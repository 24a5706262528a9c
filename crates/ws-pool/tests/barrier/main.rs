//! A pool in a process whose barrier or clock misbehaves, and what it leaves behind there.
#![cfg(all(target_os = "linux", not(miri)))]

// On 32 bits, the standard library reads the clock through a function that it does not replace.
#[cfg(target_pointer_width = "64")]
mod clock;
mod forking;
mod leftovers;
mod modes;
mod troubles;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_pool::{ForkMode, Pool, join};
use ws_testkit::{Gate, spin_until, tree_sum};

const ISSUE: c_int = libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED;
const REGISTER: c_int = libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED;

fn pool_of(parallelism: usize) -> Pool {
    Pool::builder().parallelism(parallelism).build().unwrap()
}

fn run_joins(pool: &Pool, leaves: u64) {
    assert_eq!(pool.invoke(|| tree_sum(0..leaves, &|_| 1)), leaves);
}

fn join_until_fence_free(pool: &Pool) {
    while pool.stats().fork_mode != ForkMode::FenceFree {
        run_joins(pool, 1 << 16);
    }
}

/// On a pool of two, makes a fork that is private if any can be. Its owner then calls `in_leaf`, and
/// spins until a thief has run the fork.
fn steal_from_a_leaf(pool: &Pool, in_leaf: impl FnOnce() + Send) {
    let (is_held, release, is_stolen) = (Gate::new(), Gate::new(), AtomicBool::new(false));
    let gates = (is_held.clone(), release.clone());
    pool.execute(move || (gates.0.open(), gates.1.wait()).0).unwrap();
    is_held.wait();
    let leaf = || {
        in_leaf();
        release.open();
        spin_until(|| is_stolen.load(Relaxed));
    };
    pool.invoke(|| {
        // More than any spell of sharing lasts.
        (0..2000).for_each(|_| _ = join(|| (), || ()));
        join(leaf, || is_stolen.store(true, Relaxed));
    });
}
