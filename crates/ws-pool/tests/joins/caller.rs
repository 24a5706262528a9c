//! An outside caller runs its own work, unless the pool takes no guests.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, thread};

use ws_pool::{Pool, fork, in_pool, scope, worker_index};
use ws_testkit::{WORKERS, each_builder, each_pool, message, payload_of, raise, tree_sum};

use crate::{check_tree, occupy, put_to_sleep};

/// Returns whether the caller did it all.
fn sum_a_hundred(pool: &Pool) -> bool {
    let (caller, was_helped) = (thread::current().id(), AtomicBool::new(false));
    let leaf = |number| {
        was_helped.fetch_or(thread::current().id() != caller, Relaxed);
        number
    };
    assert_eq!(pool.invoke(|| tree_sum(1..101, &leaf)), 5050);
    !was_helped.into_inner()
}

#[test]
fn a_small_job_on_a_sleeping_pool_waits_for_no_wake_up() {
    each_pool(|pool| {
        // A worker may wake in time to steal, and then the caller has something to wait for.
        loop {
            put_to_sleep(pool);
            let before = pool.stats();
            let was_alone = sum_a_hundred(pool);
            let after = pool.stats();
            if was_alone && after.total().tasks == before.total().tasks {
                break assert_eq!(after.guests.parks, before.guests.parks);
            }
        }
    });
}

#[test]
fn a_caller_does_not_wait_for_a_turn() {
    each_pool(|pool| {
        let workers = occupy(pool, pool.parallelism());
        assert!(sum_a_hundred(pool));
        assert_eq!(pool.invoke(|| scope(|scope| scope.fork(|| fork(|| 7).join()).join())), 7);
        assert_eq!(pool.stats().guests.parks, 0);
        workers.open();
    });
}

#[test]
fn a_caller_needs_no_thread_even_where_guests_are_unwelcome() {
    for guests in [true, false] {
        each_builder(&WORKERS, |builder, _| {
            let no_threads = builder.spawn_handler(|_| Err(io::Error::other("no threads")));
            assert!(sum_a_hundred(&no_threads.guests(guests).build().unwrap()));
        });
    }
}

#[test]
fn more_callers_than_turns_all_finish() {
    for guests in [true, false] {
        each_builder(&WORKERS, |builder, _| {
            let pool = builder.guests(guests).build().unwrap();
            thread::scope(|threads| {
                for _ in 0..10 {
                    threads.spawn(|| (0..5).for_each(|_| pool.invoke(|| check_tree(64))));
                }
            });
        });
    }
}

#[test]
fn without_guests_all_work_is_on_workers() {
    each_builder(&WORKERS, |builder, _| {
        let pool = builder.guests(false).build().unwrap();
        let on_worker = || u64::from(worker_index().is_some());
        assert_eq!(pool.invoke(|| tree_sum(0..100, &|_| on_worker())), 100);
        assert_eq!(pool.invoke(|| scope(|scope| scope.fork(on_worker).join())), 1);
        assert_eq!(pool.submit(on_worker).unwrap().join(), 1);
        assert_eq!(pool.invoke(|| fork(on_worker)).join(), 1);
        assert_eq!(message(&payload_of(|| pool.invoke(|| raise("far away")))), "far away");
        assert_eq!(pool.stats().guests.tasks, 0);
        assert!(!in_pool());
    });
}

#[test]
fn a_thread_may_join_as_it_exits() {
    struct JoinsOnDrop(std::sync::Arc<Pool>);
    impl Drop for JoinsOnDrop {
        fn drop(&mut self) {
            self.0.invoke(|| check_tree(64));
        }
    }
    thread_local!(static LAST_WORDS: std::cell::Cell<Option<JoinsOnDrop>> = const { std::cell::Cell::new(None) });

    each_builder(&WORKERS, |builder, _| {
        let pool = std::sync::Arc::new(builder.build().unwrap());
        let exiting = std::sync::Arc::clone(&pool);
        let live = move || {
            // Set first, so that it is dropped after whatever the pool keeps in this thread.
            LAST_WORDS.set(Some(JoinsOnDrop(exiting.clone())));
            exiting.invoke(|| check_tree(64));
        };
        thread::spawn(live).join().unwrap();
        assert_eq!(std::sync::Arc::strong_count(&pool), 1);
    });
}
