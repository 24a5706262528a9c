//! Streams end soon after a panic, an error, a find or a cancellation.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Counter, fail, fails, in_each_pool, with_pools};

const ITEMS: usize = 1_000_000;
/// The manual allows a block an eighth of a thread's share.
const BLOCKS_PER_THREAD: usize = 8;

/// Counts the items that start after the bad one.
#[derive(Default)]
struct Aftermath {
    tripped: AtomicBool,
    late: Counter,
}

impl Aftermath {
    fn is_bad(&self, index: usize) -> bool {
        if self.tripped.load(SeqCst) && self.late.bump().is_multiple_of(1000) {
            // The thread with the news may have been preempted: give it the processor.
            thread::sleep(Duration::from_millis(1));
        }
        index == 5000 && !self.tripped.swap(true, SeqCst)
    }
}

/// Checks that `stream` notices the bad item, and that each thread then only ends its block.
fn stops_soon(stream: fn(&(dyn Fn(usize) -> bool + Sync)) -> bool) {
    in_each_pool(|workers| {
        let aftermath = Aftermath::default();
        assert!(stream(&|index| aftermath.is_bad(index)));
        let late = aftermath.late.get();
        let block = ITEMS / workers / BLOCKS_PER_THREAD;
        assert!(late <= (workers - 1) * block, "{late} late items on {workers} workers");
    });
}

fn items() -> impl IndexedParallelIterator<Item = usize> {
    (0..ITEMS).into_par_iter()
}

#[test]
fn few_items_start_after_a_panic() {
    stops_soon(|bad| {
        fails(|| {
            items().for_each(|index| {
                if bad(index) {
                    fail()
                }
            })
        })
    });
    stops_soon(|bad| {
        fails(|| items().deterministic().map(|i| bad(i) && fail()).collect::<Vec<_>>())
    });
}

#[test]
fn few_items_start_after_an_error() {
    stops_soon(|bad| items().try_for_each(|i| (!bad(i)).then_some(())).is_none());
    stops_soon(|bad| items().map(|i| (!bad(i)).then_some(i)).collect::<Option<Vec<_>>>().is_none());
    stops_soon(|bad| items().try_fold(|| (), |(), i| (!bad(i)).then_some(())).any(|f| f.is_none()));
}

#[test]
fn few_items_start_after_a_find() {
    stops_soon(|bad| items().any(bad));
    stops_soon(|bad| items().find_first(|&index| bad(index)).is_some());
}

#[test]
fn a_stop_reaches_every_inner_stream_of_flat_map() {
    in_each_pool(|_| {
        let endless = || {
            (0..8).into_par_iter().flat_map(|i| (0..u64::MAX).into_par_iter().map(move |j| (i, j)))
        };
        assert!(endless().any(|pair| pair == (0, 5000)));
        assert_eq!(endless().find_first(|&pair| pair == (0, 5000)), Some((0, 5000)));
        assert!(fails(|| endless().for_each(|pair| if pair == (0, 5000) {
            fail()
        })));
    });
}

#[test]
fn a_failure_on_a_thief_stops_the_caller() {
    with_pools(&[2, 8], |pool, _| {
        let endless = || (0..usize::MAX).into_par_iter();
        let stolen = |index| index >= usize::MAX / 2;
        assert!(pool.invoke(|| endless().any(stolen)));
        assert!(fails(|| pool.invoke(|| endless().for_each(|index| if stolen(index) {
            fail()
        }))));
    });
}

#[test]
fn cancellation_ends_an_endless_stream() {
    let streams: [fn(&Latch); 4] = [
        |started| (0..u64::MAX).into_par_iter().for_each(|_| started.count_down()),
        |started| (0..u64::MAX).into_par_iter().deterministic().for_each(|_| started.count_down()),
        |started| (0_u64..).par_bridge().for_each(|_| started.count_down()),
        |started| (0_u64..).par_map_ordered(4, |n| n).for_each(|_| started.count_down()),
    ];
    with_pools(&[1, 2, 8], |pool, _| {
        for stream in streams {
            let started = Latch::new(1000);
            let gate = started.clone();
            let task = pool.submit(move || stream(&gate)).unwrap();
            started.wait();
            task.cancel();
            assert!(matches!(task.try_join(), Err(ws_pool::JoinError::Cancelled)));
        }
    });
}
