//! A short loop that is called often comes to be dealt out or run on one thread, and must behave as before.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Census, Counter, fail, fails, in_each_pool, with_pools};

#[test]
fn a_first_item_that_waits_for_the_others_ends_after_many_cheap_calls() {
    with_pools(&[2, 8], |pool, _| {
        // One closure for every call, since a loop is known by its code.
        let run = |others: Option<Latch>| {
            (0..8).into_par_iter().for_each(|index| match &others {
                Some(others) if index == 0 => others.wait(),
                Some(others) => others.count_down(),
                None => {}
            });
        };
        pool.invoke(|| {
            for cheap_calls in [20, 200, 2000] {
                (0..cheap_calls).for_each(|_| run(None));
                run(Some(Latch::new(7)));
            }
        });
    });
}

#[test]
fn results_stay_right_over_many_calls() {
    in_each_pool(|_| {
        for len in [2, 9, 130] {
            let numbers = || (0..len).into_par_iter();
            for bound in (0..=len).cycle().take(270) {
                assert!(numbers().collect::<Vec<usize>>().into_iter().eq(0..len));
                assert_eq!(numbers().find_first(|&n| n >= bound), (bound < len).then_some(bound));
                assert_eq!(numbers().find_last(|&n| n < bound), bound.checked_sub(1));
                assert_eq!(numbers().any(|n| n == bound), bound < len);
                assert_eq!(numbers().take_any(bound).count(), bound);
            }
        }
    });
}

#[test]
fn a_panic_after_many_calls_drops_every_item_once() {
    in_each_pool(|_| {
        let census = Census::new(4);
        for bad in (0..50).cycle().take(300) {
            let tokens = census.tokens().into_par_iter();
            let checked = tokens.map(|token| if token.id == bad { fail() } else { token });
            assert_eq!(fails(|| checked.collect::<Vec<_>>()), bad < 4);
            census.assert_each_dropped_once();
        }
    });
}

/// Its items meet, so every worker has a share, and then stands by for the next.
fn keep_dealing(workers: usize, goes_on: impl Fn() -> bool) {
    let all = std::sync::Barrier::new(workers);
    while goes_on() {
        (0..workers).into_par_iter().for_each(|_| _ = all.wait());
    }
}

#[test]
fn workers_that_are_dealt_one_share_after_another_still_come_for_other_work() {
    with_pools(&[2, 8], |pool, workers| {
        let (calls, is_done) = (Counter::default(), Arc::new(AtomicBool::new(false)));
        let finish = || {
            let is_done = Arc::clone(&is_done);
            pool.execute(move || is_done.store(true, SeqCst)).unwrap();
        };
        pool.invoke(|| {
            keep_dealing(workers, || {
                (calls.bump() == 100).then(finish);
                !is_done.load(SeqCst)
            });
        });
    });
}

#[test]
fn a_panic_in_a_dealt_share_reaches_the_caller() {
    with_pools(&[2, 8], |pool, workers| {
        let all = std::sync::Barrier::new(workers);
        for bad in (0..2 * workers).cycle().take(200) {
            let item = |index| (all.wait(), (index == bad).then(|| fail()));
            let run = || (0..workers).into_par_iter().for_each(|index| _ = item(index));
            assert_eq!(fails(|| pool.invoke(run)), bad < workers);
        }
    });
}

/// Such a call makes the whole of the stream look quick.
#[test]
fn an_endless_stream_that_has_always_stopped_at_once_stops_again() {
    with_pools(&[2], |pool, _| {
        for _ in 0..100 {
            let outcome = pool.invoke(|| {
                ws_pool::try_scope(|scope| {
                    let cancel = |_| drop(scope.fork(|| Err::<(), _>(())).try_join());
                    (0..usize::MAX).into_par_iter().until_cancelled().for_each(cancel);
                    Ok(())
                })
            });
            assert_eq!(outcome, Err(()));
        }
    });
}
