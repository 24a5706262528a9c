//! An application that uses ws-pool's own interface as well.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rayon_core::{ThreadPoolBuilder, current_num_threads};
use ws_pool::Pool;
use ws_testkit::{Gate, Latch, in_own_leaking_process, in_own_process_with, watchdog};

use crate::{Peak, for_each_leaf, pool_of};

fn native(parallelism: usize) -> Pool {
    Pool::builder().parallelism(parallelism).build().unwrap()
}

#[test]
fn either_builder_configures_the_one_global_pool() {
    for builder in ["native", "rayon"] {
        in_own_process_with(&[("BUILDER", builder)], || {
            let by_rayon = || ThreadPoolBuilder::new().num_threads(37).build_global().is_ok();
            let natively = || Pool::builder().parallelism(37).build_global().is_ok();
            let is_native = std::env::var("BUILDER").unwrap() == "native";
            assert!(if is_native { natively() && !by_rayon() } else { by_rayon() && !natively() });
            assert_eq!((current_num_threads(), ws_pool::global().parallelism()), (37, 37));
            assert!(rayon_core::scope(|_| ws_pool::global().is_current()));
        });
    }
}

#[test]
fn either_variable_sizes_it_and_the_native_one_comes_first() {
    for (native, expected) in [("", "5"), ("7", "7")] {
        let variables =
            [("WS_POOL_THREADS", native), ("RAYON_NUM_THREADS", "5"), ("EXPECTED", expected)];
        in_own_process_with(&variables, || {
            let sizes = [ws_pool::global().parallelism(), current_num_threads()];
            assert_eq!(sizes, [std::env::var("EXPECTED").unwrap().parse().unwrap(); 2]);
        });
    }
}

#[test]
fn rayons_calls_in_a_native_task_use_its_pool_its_limit_and_its_deadline() {
    watchdog(|| {
        let (pool, peak, (sender, spawned)) =
            (Arc::new(native(4)), Peak::default(), mpsc::channel());
        let task = || {
            for_each_leaf(5, &|| peak.during(|| assert!(pool.is_current())));
            rayon_core::spawn(move || sender.send(ws_pool::deadline().is_some()).unwrap());
        };
        pool.task().max_threads(2).timeout(Duration::from_secs(600)).invoke(task).unwrap();
        assert!(peak.highest() <= 2 && spawned.recv().unwrap());
    });
}

#[test]
fn a_declared_block_in_a_rayon_task_lets_another_task_run() {
    in_own_leaking_process(|| {
        ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
        let all = Latch::new(8);
        for_each_leaf(3, &|| ws_pool::blocking(|| all.meet()));
    });
}

#[test]
fn the_environment_can_keep_tasks_off_their_caller() {
    in_own_process_with(&[("WS_POOL_GUESTS", "off")], || {
        let (caller, here) = (thread::current().id(), || thread::current().id());
        assert_ne!(rayon_core::join(here, || ()).0, caller);
        assert_ne!(pool_of(2).install(here), caller);
        assert_ne!(native(2).invoke(here), caller);
    });
}

#[test]
fn a_cancelled_native_task_still_gets_all_its_spawns_run() {
    watchdog(|| {
        let (native, started, cancelled) = (native(1), Gate::new(), Gate::new());
        let (pool, (sender, ran)) = (Arc::new(pool_of(2)), mpsc::channel());
        let task = native.submit({
            let (started, cancelled) = (started.clone(), cancelled.clone());
            move || {
                started.open();
                cancelled.wait();
                let count = AtomicUsize::new(0);
                let add = || _ = count.fetch_add(1, Ordering::Relaxed);
                pool.scope(|scope| scope.spawn(|_| add()));
                pool.in_place_scope_fifo(|scope| scope.spawn_fifo(|_| add()));
                pool.broadcast(|_| add());
                sender.send((ws_pool::is_cancelled(), count.into_inner())).unwrap();
            }
        });
        started.wait();
        task.unwrap().cancel();
        cancelled.open();
        assert_eq!(ran.recv(), Ok((true, 4)));
    });
}
