//! The parts keep their contracts, and the pool really runs on them.

use custom_parts::{Metered, NearestFirst};
use ws_pool::Pool;
use ws_pool::deque::conformance::Kit;
use ws_pool::policy::{Probe, VictimPolicy};
use ws_testkit::{WORKERS, stolen_join, tree_sum, watchdog};

#[test]
fn the_deque_conforms() {
    Kit::new().check(Metered::default()).unwrap();
}

#[test]
fn a_sweep_goes_outwards_and_misses_nobody() {
    let sweep = |thief, victims| {
        let mut policy = NearestFirst::default();
        Vec::from_iter(
            (0..victims).map(|attempt| policy.choose(Probe::new(thief, victims, attempt))),
        )
    };
    assert_eq!(sweep(1, 6)[..5], [2, 0, 3, 5, 4]);
    for victims in 1..20 {
        let visited = sweep(0, victims);
        assert!((1..victims).all(|victim| visited.contains(&victim)));
    }
}

#[test]
fn every_join_goes_through_the_deque() {
    for workers in WORKERS {
        let deque = Metered::default();
        watchdog(|| {
            let pool = Pool::builder().parallelism(workers).deque(deque.clone()).build().unwrap();
            assert_eq!(pool.invoke(|| tree_sum(0..1000, &|_| 1)), 1000);
        });
        let traffic = deque.traffic();
        assert_eq!((traffic.pushed, traffic.popped + traffic.stolen), (999, 999));
    }
}

#[test]
fn so_does_every_scoped_fork() {
    let deque = Metered::default();
    watchdog(|| {
        let pool = Pool::builder().parallelism(1).deque(deque.clone()).build().unwrap();
        pool.invoke(|| ws_pool::scope(|scope| (0..100).for_each(|_| drop(scope.fork(|| ())))));
    });
    assert_eq!(deque.traffic().pushed, 100);
}

#[test]
fn every_steal_goes_through_both_parts() {
    let (deque, policy) = (Metered::default(), NearestFirst::default());
    watchdog(|| {
        let builder = Pool::builder().parallelism(4);
        let pool = builder.deque(deque.clone()).victim_policy(policy.clone()).build().unwrap();
        (0..50).for_each(|_| _ = pool.invoke(|| stolen_join(|| (), || ())));
        assert_eq!(pool.stats().total().steals, 50);
    });
    assert_eq!((deque.traffic().stolen, policy.steals()), (50, 50));
}
