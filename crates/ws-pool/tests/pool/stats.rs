//! The gauges and counters.

use std::sync::Arc;

use ws_pool::{Counters, Pool, PoolState, Stats};
use ws_testkit::{Gate, each_builder, each_pool, each_pool_of};

use crate::support::*;

fn gauges(stats: Stats) -> [usize; 5] {
    [stats.threads, stats.active, stats.blocked, stats.queued_tasks, stats.queued_submissions]
}

#[test]
fn a_new_pool_has_nothing_and_has_done_nothing() {
    let pool = Pool::new();
    assert_eq!((pool.state(), pool.is_quiescent()), (PoolState::Running, true));
    assert_eq!((gauges(pool.stats()), pool.stats().total()), ([0; 5], Counters::default()));
}

#[test]
fn the_gauges_follow_a_pool_to_its_end() {
    each_pool(|pool| {
        let (workers, busy) = (pool.parallelism(), occupy(pool));
        assert_eq!(gauges(pool.stats()), [workers, workers, 0, 0, 0]);
        drop(busy);
        assert_eq!(pool.invoke(|| fib(15)), 610);
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(gauges(pool.stats())[1..], [0; 4]);
        pool.shutdown();
        assert!(pool.await_termination(FOR_EVER));
        assert_eq!(gauges(pool.stats()), [0; 5]);
    });
}

#[test]
fn a_workers_submission_goes_to_its_own_deque() {
    each_builder(&[1], |builder, _| {
        let pool = Arc::new(builder.build().unwrap());
        let busy = occupy(&pool);
        let inside = pool.submit(with!(pool => {
            (0..3).for_each(|_| pool.execute(|| ()).unwrap());
            pool.stats()
        }));
        pool.execute(|| ()).unwrap();
        drop(busy);
        let stats = outcome(inside.unwrap()).unwrap();
        assert_eq!(
            (stats.queued_submissions, stats.queued_tasks, stats.workers[0].queued),
            (1, 3, 3)
        );
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((pool.stats().total().tasks, pool.stats().total().steals), (6, 0));
    });
}

#[test]
fn a_steal_is_counted_for_the_thief_and_printed() {
    each_pool_of(&[2], |pool| {
        let gate = Gate::new();
        pool.invoke(|| ws_pool::join(|| gate.wait(), || gate.open()));
        assert!(pool.await_quiescence(FOR_EVER));
        let stats = pool.stats();
        assert_eq!((stats.total().steals, stats.guests.steals, stats.total().tasks), (1, 0, 1));
        assert!(!stats.guests.busy.is_zero());

        let table = stats.to_string();
        assert!(table.starts_with("parallelism 2, threads "), "{table}");
        let total = Vec::from_iter(table.lines().last().unwrap().split_whitespace());
        assert_eq!(total[..4], ["total", "0", "1", "1"]);
    });
}
