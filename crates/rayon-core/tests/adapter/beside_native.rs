//! An application that uses ws-pool's own interface as well.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use rayon_core::{ThreadPoolBuilder, current_num_threads, current_thread_index};
use ws_pool::Pool;
use ws_testkit::{Gate, Latch, in_own_process, watchdog};

use crate::{for_each_leaf, pool_of};

fn native(parallelism: usize) -> Pool {
    Pool::builder().parallelism(parallelism).build().unwrap()
}

#[test]
fn the_two_global_pools_are_distinct() {
    in_own_process(|| {
        assert_eq!(ws_pool::join(|| 1, || 2), (1, 2));
        let builder = ThreadPoolBuilder::new().num_threads(37);
        builder.thread_name(|index| format!("rayon-{index}")).build_global().unwrap();

        let check = || {
            assert_eq!((current_thread_index(), current_num_threads()), (None, 37));
            for_each_leaf(6, &|| {
                let name = format!("rayon-{}", current_thread_index().unwrap());
                assert_eq!(thread::current().name(), Some(&*name));
            });
        };
        ws_pool::join(check, check);
        native(2).submit(check).unwrap().join();
    });
}

#[test]
fn a_worker_that_visits_a_native_pool_still_joins_in_its_own() {
    watchdog(|| {
        let (pool, native, both) = (pool_of(2), native(4), Latch::new(2));
        let meet = || {
            both.meet();
            pool.current_thread_index()
        };
        pool.install(|| {
            let own = current_thread_index().unwrap();
            native.invoke(|| {
                assert_eq!((current_thread_index(), current_num_threads()), (Some(own), 2));
                assert_eq!(rayon_core::join(meet, meet), (Some(own), Some(1 - own)));
            });
        });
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

#[test]
fn a_guest_of_a_native_pool_cannot_be_adopted() {
    let build = || ThreadPoolBuilder::new().use_current_thread().build();
    let error = watchdog(|| native(1).invoke(build)).unwrap_err();
    assert!(error.to_string().contains("inside a pool"), "{error}");
}
