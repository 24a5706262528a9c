//! A pool from rayon's builder as a limit on the tasks that are under way.

use std::sync::Mutex;
use std::thread;

use rayon_core::{ThreadPoolBuilder, current_thread_index};
use ws_testkit::{in_own_leaking_process, watchdog};

use crate::{Peak, each_kind_of_pool, for_each_leaf, nap, pool_of};

fn from_threads(callers: usize, call: impl Fn() + Sync) {
    thread::scope(|scope| (0..callers).for_each(|_| _ = scope.spawn(&call)));
}

#[test]
fn no_more_tasks_sleep_at_once_than_the_pool_has_threads() {
    for threads in [1, 3] {
        each_kind_of_pool(threads, |pool| {
            let peak = Peak::default();
            from_threads(5, || {
                pool.install(|| for_each_leaf(3, &|| peak.during(|| ())));
                let block = || peak.during(|| ws_pool::blocking(nap));
                pool.in_place_scope(|scope| (0..4).for_each(|_| scope.spawn(|_| block())));
            });
            assert!(peak.highest() <= threads, "{} on {threads}", peak.highest());
        });
    }
}

#[test]
fn that_holds_for_the_global_pool_too() {
    in_own_leaking_process(|| {
        ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
        let peak = Peak::default();
        from_threads(5, || for_each_leaf(4, &|| peak.during(|| ())));
        assert!(peak.highest() <= 3, "{}", peak.highest());
    });
}

#[test]
fn and_for_tasks_that_call_into_another_pool() {
    watchdog(|| {
        let (outer, inner, peak) = (pool_of(2), pool_of(2), Peak::default());
        let task = || (inner.install(|| for_each_leaf(2, &nap)), peak.during(|| ())).1;
        from_threads(3, || outer.install(|| for_each_leaf(3, &task)));
        assert!(peak.highest() <= 2, "{}", peak.highest());
    });
}

#[test]
fn a_lock_may_be_held_across_a_join() {
    for (threads, asks) in [(1, false), (2, false), (4, false), (2, true), (4, true)] {
        each_kind_of_pool(threads, |pool| {
            let (lock, index) = (Mutex::new(()), || asks.then(current_thread_index));
            let task = || {
                let (own, _held) = (index(), lock.lock().unwrap());
                for_each_leaf(2, &|| (index(), nap()).1);
                assert_eq!(index(), own);
            };
            pool.install(|| for_each_leaf(4, &task));
        });
    }
}

#[test]
fn only_a_pool_with_no_say_in_its_threads_lets_the_caller_work() {
    let builders: [fn(ThreadPoolBuilder) -> ThreadPoolBuilder; 6] = [
        |builder| builder,
        |builder| builder.stack_size(1 << 20),
        |builder| builder.thread_name(|_| "named".into()),
        |builder| builder.start_handler(|_| ()),
        |builder| builder.exit_handler(|_| ()),
        |builder| builder.panic_handler(drop),
    ];
    let runs_here = builders.map(|change| {
        let pool = change(ThreadPoolBuilder::new().num_threads(2)).build().unwrap();
        watchdog(|| pool.install(|| thread::current().id()) == thread::current().id())
    });
    assert_eq!(runs_here, [true, false, false, false, false, false]);
}

#[test]
fn a_task_that_has_waited_for_another_pools_scope_waits_for_its_turn() {
    ws_testkit::watchdog(|| {
        let (pool, other, peak) = (pool_of(1), pool_of(1), Peak::default());
        let started = ws_testkit::Gate::new();
        pool.scope(|scope| {
            scope.spawn(|_| peak.during(|| (started.open(), (0..10).for_each(|_| nap())).1));
            other.in_place_scope(|scope| scope.spawn(|_| started.wait()));
            peak.during(|| ());
        });
        assert_eq!(peak.highest(), 1);
    });
}

#[test]
fn a_caller_that_holds_a_lock_gets_into_a_native_pool_whose_tasks_have_indices() {
    ws_testkit::in_own_leaking_process(|| {
        ws_pool::Pool::builder().parallelism(2).build_global().unwrap();
        static LOCK: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let (_held, started) = (LOCK.lock(), ws_testkit::Latch::new(2));
        for started in [started.clone(), started.clone()] {
            rayon_core::spawn(move || {
                rayon_core::current_thread_index();
                started.count_down();
                drop(LOCK.lock());
            });
        }
        started.wait();
        assert_eq!(rayon_core::join(|| 1, || 2), (1, 2));
    });
}
