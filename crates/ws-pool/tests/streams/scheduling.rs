//! Who runs what: balance, scratch state and determinism.

use std::collections::HashSet;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Counter, dawdle, in_each_pool, with_pools};

fn work_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// Each heavy item ends only when four run at once, so the cluster takes two rounds: the ideal.
#[test]
fn a_cluster_of_heavy_items_is_spread_over_all_workers_wherever_it_lies() {
    with_pools(&[4], |pool, workers| {
        for first in [0, 1, 17, 121, 250, 496, 500, 743, 992] {
            let round = Barrier::new(workers);
            let item = |index| match (first..first + 8).contains(&index) {
                true => _ = round.wait(),
                false => work_for(Duration::from_micros(50)),
            };
            pool.invoke(|| (0..1000).into_par_iter().for_each(item));
        }
    });
}

#[test]
fn everything_behind_a_stuck_item_can_be_stolen() {
    with_pools(&[2, 8], |pool, _| {
        let others = Latch::new(9999);
        let item = |index| if index == 0 { others.wait() } else { others.count_down() };
        pool.invoke(|| (0..10_000).into_par_iter().for_each(item));
    });
}

#[test]
fn the_inner_streams_of_flat_map_and_the_items_of_a_bridge_run_in_parallel() {
    in_each_pool(|workers| {
        let all = Barrier::new(workers);
        [workers].into_par_iter().flat_map(|len| 0..len).for_each(|_| _ = all.wait());
        (0..workers).par_bridge().for_each(|_| _ = all.wait());
    });
}

#[test]
fn scratch_state_is_made_once_per_thread_and_never_lent_twice() {
    in_each_pool(|_| {
        let made = Counter::default();
        let threads = Mutex::new(HashSet::new());
        let lent = Mutex::new(HashSet::new());
        let item = |state: &mut usize, index: u32| {
            threads.lock().unwrap().insert(thread::current().id());
            assert!(lent.lock().unwrap().insert(*state), "lent twice");
            if index.is_multiple_of(1000) {
                // Waiting for a nested stream must not start another item on this thread.
                (245..255).into_par_iter().for_each(dawdle);
            }
            lent.lock().unwrap().remove(state);
        };
        (0..100_000).into_par_iter().for_each_init(|| made.bump(), item);
        assert!((1..=threads.lock().unwrap().len()).contains(&made.get()), "made {}", made.get());
    });
}

#[test]
fn no_scratch_state_is_made_for_no_items() {
    in_each_pool(|_| {
        let made = Counter::default();
        (0..100).into_par_iter().filter(|_| false).for_each_init(|| made.bump(), |_, _| ());
        assert_eq!(made.get(), 0);
    });
}

#[test]
fn a_least_length_counts_the_items_before_they_are_chunked() {
    with_pools(&[2, 8], |pool, workers| {
        let all = Barrier::new(workers);
        let numbers = || (0..1000 * workers).into_par_iter().with_min_len(1000);
        pool.invoke(|| numbers().chunks(1000).for_each(|_| _ = all.wait()));
        pool.invoke(|| numbers().step_by(1000).for_each(|_| _ = all.wait()));
    });
}

/// The outer items are cheap only because their streams are empty.
#[test]
fn a_long_inner_stream_among_empty_ones_is_shared() {
    with_pools(&[2], |pool, _| {
        let others = Latch::new(39);
        let inner = |outer| 0..if outer == 15_000 { 40 } else { 0 };
        let item = |index| if index == 0 { others.wait() } else { others.count_down() };
        pool.invoke(|| (0..20_000).into_par_iter().flat_map(inner).for_each(item));
    });
}
