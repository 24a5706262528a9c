//! What forks allocate on the thread that makes them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ws_pool::{scope, try_join};
use ws_testkit::each_pool;

use crate::{check_tree, occupy};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Passes `check` the allocations of `work` in a second call, with every worker too busy to steal.
fn count_unstolen(work: impl Fn() + Sync, check: impl Fn(usize)) {
    each_pool(|pool| {
        let workers = occupy(pool, pool.parallelism());
        pool.invoke(&work);
        let before = ALLOCATIONS.get();
        pool.invoke(&work);
        let allocations = ALLOCATIONS.get() - before;
        workers.open();
        check(allocations);
    });
}

#[test]
fn an_unstolen_join_allocates_nothing_and_nor_does_entering_the_pool() {
    let work = || {
        check_tree(4096);
        assert_eq!(try_join(|| Ok::<_, ()>(1), || Ok(2)), Ok((1, 2)));
    };
    count_unstolen(work, |allocations| assert_eq!(allocations, 0));
}

#[test]
fn a_scope_allocates_once_for_each_fork() {
    let work = || {
        for _ in 0..100 {
            scope(|scope| {
                (0..9).for_each(|number| drop(scope.fork(move || [number; 20])));
                scope.fork(|| ()).join();
            });
        }
    };
    count_unstolen(work, |allocations| assert!((1..=1000).contains(&allocations), "{allocations}"));
}

#[test]
fn a_burst_of_forks_adds_only_the_growth_of_the_deque() {
    let work = || scope(|scope| (0..10_000).for_each(|_| drop(scope.fork(|| ()))));
    count_unstolen(work, |allocations| {
        assert!((1..=10_100).contains(&allocations), "{allocations}")
    });
}
