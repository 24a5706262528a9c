//! Where and in what order jobs run.

use std::sync::{OnceLock, mpsc};
use std::thread::{self, ThreadId};

use rayon_core::{current_thread_index, join_context};
use ws_testkit::{Gate, Latch, watchdog};

use crate::{for_each_leaf, pool_of};

#[test]
fn an_index_belongs_to_one_thread_whatever_calls_in_or_blocks() {
    watchdog(|| {
        let pool = pool_of(3);
        let owners: [OnceLock<ThreadId>; 3] = Default::default();
        let claim = || {
            let this = thread::current().id();
            assert_eq!(*owners[current_thread_index().unwrap()].get_or_init(|| this), this);
            ws_pool::blocking(thread::yield_now);
        };
        thread::scope(|callers| {
            for _ in 0..6 {
                callers.spawn(|| {
                    pool.install(|| for_each_leaf(7, &claim));
                    pool.in_place_scope(|scope| (0..20).for_each(|_| scope.spawn(|_| claim())));
                });
            }
        });
        pool.broadcast(|_| claim());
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

/// With no spare threads, only the waiter is left to run the spawn.
#[test]
fn a_thread_that_waits_in_a_join_runs_unrelated_work() {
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
fn five_hundred_nested_scopes_fit_the_default_stack() {
    fn nest(levels: u32) -> u32 {
        let mut below = 0;
        if levels > 0 {
            rayon_core::scope(|scope| scope.spawn(|_| below = 1 + nest(levels - 1)));
        }
        below
    }
    assert_eq!(watchdog(|| pool_of(1).install(|| nest(500))), 500);
}
