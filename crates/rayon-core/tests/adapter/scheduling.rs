//! Where and in what order jobs run.

use std::sync::mpsc;
use std::thread::{self};

use rayon_core::join_context;
use ws_testkit::{Gate, Latch, watchdog};

use crate::{each_kind_of_pool, for_each_leaf, pool_of};

#[test]
fn on_one_thread_a_task_may_wait_for_a_spawn_that_rayon_would_run_first() {
    each_kind_of_pool(1, |pool| {
        for _ in 0..50 {
            let [outside, in_join, in_scope, by_yielding] = [(); 4].map(|()| Gate::new());
            let opener = |gate: &Gate| {
                let gate = gate.clone();
                move || gate.open()
            };
            let open = opener(&outside);
            pool.spawn(|| rayon_core::spawn(open));
            pool.join(|| outside.wait(), || ());
            pool.join(|| rayon_core::spawn(opener(&in_join)), || in_join.wait());
            pool.scope(|scope| {
                scope.spawn(|_| in_scope.wait());
                rayon_core::spawn(opener(&in_scope));
            });
            pool.install(|| {
                rayon_core::spawn(opener(&by_yielding));
                while !by_yielding.is_open() {
                    rayon_core::yield_local();
                }
            });
        }
    });
}

#[test]
fn a_call_may_come_back_through_another_pool_and_broadcast() {
    each_kind_of_pool(1, |outer| {
        each_kind_of_pool(2, |inner| {
            let back = || assert_eq!(outer.install(|| outer.broadcast(|_| 7)), [7]);
            outer.scope(|scope| {
                (0..4).for_each(|_| scope.spawn(|_| inner.install(|| for_each_leaf(2, &back))))
            });
            outer.install(|| inner.broadcast(|_| back()));
        });
    });
}

#[test]
fn migration_is_told_to_each_closure() {
    let migrated = |both: Latch| {
        let meet = |context: rayon_core::FnContext| {
            both.meet();
            context.migrated()
        };
        join_context(meet, meet)
    };
    watchdog(|| {
        assert_eq!(pool_of(1).install(|| migrated(Latch::new(1))), (false, false));
        assert_eq!(pool_of(2).install(|| migrated(Latch::new(2))), (false, true));
        assert_eq!(migrated(Latch::new(1)), (true, true));
    });
}

#[test]
fn calls_from_one_outside_thread_start_in_order() {
    watchdog(|| {
        let (pool, queued, (sender, log)) = (pool_of(1), Gate::new(), mpsc::channel());
        let gate = queued.clone();
        pool.spawn(move || gate.wait());
        for number in 0..100 {
            let sender = sender.clone();
            let task = move || sender.send(number).unwrap();
            if number % 3 == 0 { pool.spawn_fifo(task) } else { pool.spawn(task) }
        }
        queued.open();
        pool.install(|| sender.send(100).unwrap());
        pool.in_place_scope_fifo(|scope| {
            let sender = &sender;
            (101..200).for_each(|number| scope.spawn_fifo(move |_| sender.send(number).unwrap()));
        });
        assert_eq!(Vec::from_iter(log.try_iter()), Vec::from_iter(0..200));
    });
}

/// Both turns are taken, so the waiter has to lend its own.
#[test]
fn a_stolen_job_may_block_on_a_later_spawn() {
    watchdog(|| {
        let pool = pool_of(2);
        for _ in 0..200 {
            let (stolen, spawn_ran) = (Gate::new(), Gate::new());
            thread::scope(|outside| {
                outside.spawn(|| {
                    stolen.wait();
                    let spawn_ran = spawn_ran.clone();
                    pool.spawn(move || spawn_ran.open());
                });
                let block = || {
                    stolen.open();
                    spawn_ran.wait();
                };
                pool.join(|| stolen.wait(), block);
            });
        }
    });
}

#[test]
fn deeply_nested_scopes_fit_the_default_stacks() {
    fn nest(levels: u32) -> u32 {
        let mut below = 0;
        if levels > 0 {
            rayon_core::scope(|scope| scope.spawn(|_| below = 1 + nest(levels - 1)));
        }
        below
    }
    // The caller has the 2 MiB that std gives a thread.
    assert_eq!(watchdog(|| pool_of(1).install(|| nest(350))), 350);
    let (pool, (sender, depth)) = (pool_of(1), std::sync::mpsc::channel());
    pool.spawn(move || sender.send(nest(1000)).unwrap());
    assert_eq!(watchdog(move || depth.recv()), Ok(1000));
}

/// No thread can be added to such a pool, so in the end the waiter runs the spawns itself.
#[test]
fn even_in_a_pool_that_has_only_its_own_threads() {
    let pool =
        rayon_core::ThreadPoolBuilder::new().num_threads(2).stack_size(1 << 20).build().unwrap();
    let (stolen, spawns) = (Gate::new(), Latch::new(100));
    let block = || {
        stolen.open();
        for spawns in std::iter::repeat_n(spawns.clone(), 100) {
            rayon_core::spawn(move || spawns.count_down());
        }
        spawns.wait();
    };
    watchdog(|| pool.join(|| stolen.wait(), block));
}
