//! The cap on spares, and the policies around it.

use std::thread;
use std::time::Duration;

use ws_pool::{JoinError, ManagedBlocker, Pool, Saturation, blocking, try_blocking};
use ws_testkit::{Gate, each_builder, spin_until, watchdog};

use crate::support::*;

/// Returns once `count` workers are in a declared block, which lasts until the gate opens.
fn block_workers(pool: &Pool, count: usize) -> Gate {
    let gate = Gate::new();
    for blocked in 1..=count {
        pool.execute(with!(gate => blocking(|| gate.wait()))).unwrap();
        spin_until(|| pool.stats().blocked == blocked);
    }
    gate
}

#[test]
fn a_flood_of_blocks_stays_under_the_cap_and_the_spares_retire() {
    each_builder(&[2], |builder, _| {
        let pool = builder.max_spares(4).keep_alive(Duration::from_millis(5)).build().unwrap();
        let gate = block_workers(&pool, 6);
        let nap = || blocking(|| thread::sleep(Duration::from_micros(100)));
        let naps = Vec::from_iter((0..500).map(|_| pool.submit(nap).unwrap()));
        assert_eq!((pool.stats().threads, pool.stats().saturations), (6, 2));
        gate.open();
        naps.into_iter().for_each(|nap| outcome(nap).unwrap());
        assert_eq!(pool.stats().workers.len(), 6);
        spin_until(|| pool.stats().threads == 0);
    });
}

#[test]
fn spares_retire_while_the_pool_stays_busy() {
    each_builder(&[1], |builder, _| {
        let pool = builder.keep_alive(Duration::from_millis(5)).build().unwrap();
        meet(&pool, 8, meet_blocking);
        while pool.stats().spares > 0 {
            on_worker(&pool, || fib(5));
        }
    });
}

#[test]
fn the_default_cap_is_256_spares() {
    watchdog(|| {
        let pool = sized(1).stack_size(256 << 10).build().unwrap();
        let gate = block_workers(&pool, 257);
        let stats = pool.stats();
        gate.open();
        assert_eq!((stats.threads, stats.spares, stats.saturations), (257, 256, 1));
    });
}

#[test]
fn the_default_cap_gives_way_to_tasks_that_block_on_a_queued_one() {
    watchdog(|| {
        let pool = sized(2).stack_size(256 << 10).build().unwrap();
        // The second time, the first monitor has gone, and some threads wait in joins.
        for (tasks, joiners) in [(300, 0), (230, 100)] {
            let gate = Gate::new();
            let waits = (0..tasks).map(|_| pool.submit(with!(gate => blocking(|| gate.wait()))));
            let waits = Vec::from_iter(waits.map(|wait| wait.unwrap().shared()));
            for wait in &waits[..joiners] {
                pool.execute(with!(wait => assert!(wait.try_join().is_ok()))).unwrap();
            }
            pool.execute(move || gate.open()).unwrap();
            assert!(pool.await_quiescence(Duration::MAX));
            assert!(waits.iter().all(|wait| wait.try_join().is_ok()));
            assert!(pool.stats().threads > tasks + joiners);
        }
    });
}

#[test]
fn the_default_cap_gives_way_beside_a_task_that_keeps_running() {
    watchdog(|| {
        let (pool, gate) = (sized(2).stack_size(256 << 10).build().unwrap(), Gate::new());
        let running = pool.submit(with!(gate => spin_until(|| gate.is_open()))).unwrap();
        (0..270).for_each(|_| pool.execute(with!(gate => blocking(|| gate.wait()))).unwrap());
        pool.execute(move || gate.open()).unwrap();
        outcome(running).unwrap();
        assert!(pool.stats().threads > 270);
    });
}

#[test]
fn a_cap_that_was_set_holds_however_long_the_blocks_last() {
    watchdog(|| {
        let pool = sized(1).max_spares(1).build().unwrap();
        let gate = block_workers(&pool, 2);
        let queued = pool.submit(|| ()).unwrap().join_timeout(Duration::from_millis(1200));
        gate.open();
        assert!(queued.is_err());
    });
}

#[test]
fn the_failing_policy_panics_only_at_the_cap() {
    each_builder(&[1], |builder, _| {
        let pool = builder.max_spares(2).on_saturation(Saturation::Fail).build().unwrap();
        let gate = block_workers(&pool, 2);
        let refused = outcome(pool.submit(|| blocking(|| ())).unwrap());
        assert!(
            matches!(refused, Err(JoinError::Panicked(p)) if p.to_string().contains("max_spares"))
        );
        assert_eq!(pool.stats().saturations, 1);
        assert_eq!(pool.invoke(|| blocking(|| 7)), 7, "a guest needs no spare");

        gate.open();
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(on_worker(&pool, || blocking(|| blocking(|| blocking(|| 7)))), 7);
    });
}

#[test]
fn a_worker_sleeps_in_a_join_even_at_the_cap() {
    each_builder(&[2], |builder, _| {
        let pool = builder.max_spares(0).on_saturation(Saturation::Fail).build().unwrap();
        let gate = Gate::new();
        let awaited = start(&pool, with!(gate => (gate.wait(), 7).1));
        let joiner = start(&pool, || awaited.join());
        spin_until(|| pool.stats().blocked == 1);
        gate.open();
        assert_eq!(joiner.join(), 7);
    });
}

#[test]
fn the_trying_forms_give_up_at_the_cap() {
    struct Releasable(bool);
    impl ManagedBlocker for Releasable {
        fn is_releasable(&mut self) -> bool {
            self.0
        }

        fn block(&mut self) -> bool {
            unreachable!("there is no spare")
        }
    }
    watchdog(|| {
        on_worker(&sized(1).max_spares(0).build().unwrap(), || {
            assert_eq!(try_blocking(|| 7).unwrap_err().into_task()(), 7);
            assert!(ws_pool::try_managed_block(&mut Releasable(false)).is_err());
            assert!(ws_pool::try_managed_block(&mut Releasable(true)).is_ok());
        });
    });
}

#[test]
fn min_runnable_starts_a_spare_only_to_keep_that_many_running() {
    for least in [1, 2] {
        each_builder(&[4], |builder, _| {
            let pool = builder.min_runnable(least).build().unwrap();
            let (blocked, running) = (block_workers(&pool, 4), Gate::new());
            (0..least).for_each(|_| drop(start(&pool, with!(running => running.wait()))));
            let excess = pool.submit(|| ()).unwrap().join_timeout(BRIEFLY);
            let threads = pool.stats().threads;
            blocked.open();
            running.open();
            assert_eq!((excess.is_err(), threads), (true, 4 + least));
        });
    }
}

#[test]
fn min_runnable_of_zero_starts_no_spare() {
    each_builder(&[2], |builder, _| {
        let pool = builder.min_runnable(0).build().unwrap();
        let gate = block_workers(&pool, 2);
        let queued = pool.submit(|| 7).unwrap().join_timeout(BRIEFLY).unwrap_err();
        gate.open();
        assert_eq!((outcome(queued).unwrap(), pool.stats().threads_started), (7, 2));
    });
}

#[test]
fn threads_asleep_in_a_join_do_not_count_as_blocked() {
    each_builder(&[2], |builder, _| {
        let pool = builder.max_spares(1).on_saturation(Saturation::Fail).build().unwrap();
        let go = Gate::new();
        let awaited = start(&pool, with!(go => (go.wait(), blocking(|| 7)).1)).shared();
        for _ in 0..2 {
            pool.execute(with!(awaited => _ = awaited.try_join())).unwrap();
        }
        spin_until(|| pool.stats().blocked == 2);
        go.open();
        assert_eq!((awaited.try_join().ok(), pool.stats().saturations), (Some(&7), 0));
    });
}

#[test]
fn readers_of_a_slow_bridge_are_never_refused() {
    use ws_pool::prelude::*;
    each_builder(&[3], |builder, _| {
        let pool =
            builder.guests(false).max_spares(0).on_saturation(Saturation::Fail).build().unwrap();
        let until_others_wait = |&n: &u32| spin_until(|| n > 0 || pool.stats().blocked == 2);
        assert_eq!(pool.invoke(|| (0..9).inspect(until_others_wait).par_bridge().count()), 9);
        assert_eq!(pool.stats().saturations, 0);
    });
}
