//! Only the stack limits how deep joins nest. Run with `--nocapture` to see what a level takes.
#![cfg(target_pointer_width = "64")]

use std::hint::black_box;

use ws_pool::{join, worker_index};
use ws_testkit::each_deque;

const LEVELS: usize = 100_000;

#[inline(never)]
fn stack_address() -> usize {
    std::ptr::from_ref(black_box(&black_box(0_u8))).addr()
}

/// Returns the stack's address at the far end.
fn through_first_halves(levels: usize) -> usize {
    if levels == 0 { stack_address() } else { join(|| through_first_halves(levels - 1), || ()).0 }
}

fn through_second_halves(levels: usize) -> usize {
    // A long chain reaches the cap on spares. The caller's stack is too small for it to stand in.
    assert!(worker_index().is_some(), "the caller became a guest");
    if levels == 0 {
        return 0;
    }
    let (one, rest) = join(|| 1, || through_second_halves(levels - 1));
    one + rest
}

#[test]
fn a_chain_of_a_hundred_thousand_joins() {
    each_deque(|deque| {
        let pool =
            deque.builder().parallelism(2).guests(false).stack_size(1 << 30).build().unwrap();
        let bytes = pool.invoke(|| stack_address().abs_diff(through_first_halves(LEVELS)));
        println!("{deque:?}: {} bytes of stack for each level", bytes / LEVELS);
        assert_eq!(pool.invoke(|| through_second_halves(LEVELS)), LEVELS);
    });
}
