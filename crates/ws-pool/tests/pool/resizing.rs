//! `set_parallelism`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ws_pool::{ConfigError, MAX_THREADS, fork};
use ws_testkit::{Gate, Latch, each_builder, each_pool_of, spin_until};

use crate::support::*;

#[test]
fn it_returns_the_old_value_and_refuses_nonsense() {
    let pool = sized(2).build().unwrap();
    assert_eq!([3, MAX_THREADS, 1].map(|n| pool.set_parallelism(n).unwrap()), [2, 3, MAX_THREADS]);
    for nonsense in [0, MAX_THREADS + 1, usize::MAX] {
        let error = pool.set_parallelism(nonsense).unwrap_err();
        assert!(matches!(error, ConfigError::OutOfRange { setting: "parallelism", .. }));
        assert_eq!(sized(nonsense).build().unwrap_err(), error);
    }
    assert_eq!((pool.parallelism(), pool.stats().threads), (1, 0));
}

#[test]
fn raising_it_starts_queued_work_at_once() {
    each_pool_of(&[1], |pool| {
        let latch = Latch::new(4);
        start(pool, with!(latch => latch.meet()));
        (0..3).for_each(|_| pool.execute(with!(latch => latch.meet())).unwrap());
        assert!(latch.remaining() >= 3);
        pool.set_parallelism(4).unwrap();
        latch.wait();
    });
}

#[derive(Default)]
struct Load {
    forked: Counter,
    run: Counter,
    running: AtomicUsize,
    peak: AtomicUsize,
    stop: Gate,
}

fn keep_busy(load: Arc<Load>) {
    load.peak.fetch_max(load.running.fetch_add(1, SeqCst) + 1, SeqCst);
    std::thread::yield_now();
    load.running.fetch_sub(1, SeqCst);
    load.run.add();
    if !load.stop.is_open() {
        load.forked.add();
        drop(fork(|| keep_busy(load)));
    }
}

#[test]
fn concurrency_settles_at_each_value_under_load() {
    each_builder(&[4], |builder, _| {
        let (pool, load) = (builder.build().unwrap(), Arc::new(Load::default()));
        (0..16).for_each(|_| pool.execute(with!(load => keep_busy(load))).unwrap());
        for parallelism in [4, 1, 8, 2] {
            pool.set_parallelism(parallelism).unwrap();
            meet(&pool, parallelism, Latch::meet);
            spin_until(|| pool.stats().active <= parallelism);
            load.peak.store(0, SeqCst);
            let target = load.run.get() + 40;
            spin_until(|| load.run.get() >= target);
            assert!(load.peak.load(SeqCst) <= parallelism, "above {parallelism}");
        }
        load.stop.open();
        drop(pool);
        assert_eq!(load.run.get(), 16 + load.forked.get());
    });
}

#[test]
fn a_worker_that_steps_down_leaves_its_forks_to_the_others() {
    each_pool_of(&[8], |pool| {
        let (lowered, runs) = (Latch::new(9), Counter::default());
        for _ in 0..8 {
            start(
                pool,
                with!(lowered, runs => {
                    lowered.meet();
                    (0..20).for_each(|_| drop(fork(runs.adder())));
                }),
            );
        }
        pool.set_parallelism(1).unwrap();
        lowered.count_down();
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(runs.get(), 160);
    });
}
