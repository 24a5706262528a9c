//! The memory that sorts and keyed operations take. It has one test, since the allocator counts for the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_pool::Pool;
use ws_pool::prelude::*;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
/// A larger allocation fails.
static LARGEST: AtomicUsize = AtomicUsize::new(usize::MAX);

struct Counting;

// SAFETY: it passes every call on to the system's allocator, or reports a failure.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST.load(Relaxed) {
            return std::ptr::null_mut();
        }
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller makes the same promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `alloc` had it from the system, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn megabytes_for(work: impl FnOnce()) -> usize {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    work();
    (PEAK.load(Relaxed) - before) / 1_000_000
}

#[test]
fn memory_is_bounded_and_an_unstable_sort_does_without() {
    let scramble = |n: u64| n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
    Pool::builder().parallelism(1).build().unwrap().invoke(|| {
        let texts = Vec::from_iter((0..40_000).map(|n| scramble(n).to_string()));
        let records = || {
            Vec::from_iter((0..40_000).map(|n| (scramble(n), &*texts[n as usize], [0_u8; 1000])))
        };
        for largest in [usize::MAX, 30_000] {
            let mut items = records();
            LARGEST.store(largest, Relaxed);
            assert!(megabytes_for(|| items.par_sort_unstable_by_key(|it| it.0)) < 16);
            assert!(items.is_sorted_by_key(|it| it.0));
            assert!(megabytes_for(|| items.par_sort_unstable_by_key(|it| it.1)) < 16);
            assert!(items.is_sorted_by_key(|it| it.1));
            LARGEST.store(usize::MAX, Relaxed);
        }

        // Each item takes 256 bytes, and all of them 200 MB.
        for (keys, most) in [(100, 1), (20_000, 130)] {
            let entries = (0..800_000).into_par_iter().map(|n| (n % keys, [0_u8; 248]));
            assert!(
                megabytes_for(|| assert_eq!(entries.reduce_by_key(|a, _| a).count(), keys)) < most
            );
        }
        let values = (0..400_000).into_par_iter().map(|n| scramble(n) % 100);
        assert!(megabytes_for(|| assert_eq!(values.collect::<HashSet<_>>().len(), 100)) < 1);
    });
}
