//! Memory is not used after its release. These tests say most under `cargo xtask sanitize`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;

use ws_pool::{join, scope};
use ws_testkit::{Drops, Gate, each_builder, each_deque, each_pool, stolen_join};

#[test]
fn a_waiter_frees_its_frame_thread_and_pool_at_once() {
    each_deque(|deque| {
        for round in 0..40 {
            let drops = Drops::new();
            let request = || {
                let pool = deque.builder().parallelism(2).guests(round % 4 < 2).build().unwrap();
                let (mut on_heap, captured, started) = (Box::new(0), drops.track(), Gate::new());
                let task = || {
                    started.open();
                    *on_heap = round;
                    captured
                };
                pool.invoke(|| match round % 2 {
                    0 => drop(stolen_join(|| (), task)),
                    _ => scope(|scope| {
                        scope.fork(task);
                        started.wait();
                    }),
                });
                assert_eq!((*on_heap, drops.live()), (round, 0));
            };
            thread::scope(|threads| threads.spawn(request).join().unwrap());
        }
    });
}

#[test]
fn a_task_may_drop_its_pool_in_a_stolen_half() {
    each_builder(&[2, 8], |builder, _| {
        let pool = Arc::new(builder.guests(false).build().unwrap());
        let (last, is_last) = (Arc::clone(&pool), Gate::new());
        let go = is_last.clone();
        let handle = pool.submit(move || {
            go.wait();
            stolen_join(|| 1, || drop(last)).0
        });
        drop(pool);
        is_last.open();
        assert_eq!(handle.unwrap().join(), 1);
    });
}

#[test]
fn each_fork_runs_and_drops_once_while_the_deque_grows() {
    each_pool(|pool| {
        let (drops, runs) = (Drops::new(), [const { AtomicU8::new(0) }; 3000]);
        pool.invoke(|| {
            scope(|scope| {
                for count in &runs {
                    let captured = drops.track();
                    scope.fork(move || (count.fetch_add(1, Relaxed), captured));
                }
            });
        });
        assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn each_join_runs_and_drops_once_while_the_deque_grows() {
    fn chain(runs: &[AtomicU8], drops: &Drops) {
        let Some((count, rest)) = runs.split_first() else { return thread::yield_now() };
        let captured = drops.track();
        join(|| chain(rest, drops), move || (count.fetch_add(1, Relaxed), captured));
    }
    each_builder(&ws_testkit::WORKERS, |builder, _| {
        let pool = builder.guests(false).stack_size(64 << 20).build().unwrap();
        let (drops, runs) = (Drops::new(), [const { AtomicU8::new(0) }; 2000]);
        (0..3).for_each(|_| pool.invoke(|| chain(&runs, &drops)));
        assert!(runs.iter().all(|count| count.load(Relaxed) == 3));
        assert_eq!(drops.live(), 0);
    });
}
