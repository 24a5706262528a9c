//! What a service must not pile up. Each test has the process's heap to itself.

use std::alloc::System;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use ws_pool::prelude::*;
use ws_pool::{Order, Pool, Priority, fork};
use ws_testkit::{Gate, in_own_process, raise, spin_until};

use crate::support::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const STEPS: usize = 30_000;
/// Well under one allocation for each step.
const SLACK: usize = 32 << 10;

fn live_bytes() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
}

#[track_caller]
fn assert_flat(work: impl FnMut(usize)) {
    assert_flat_within(SLACK, work);
}

#[track_caller]
fn assert_flat_within(slack: usize, mut work: impl FnMut(usize)) {
    work(STEPS / 10);
    let before = live_bytes();
    work(STEPS);
    let growth = live_bytes().saturating_sub(before);
    assert!(growth < slack, "the heap grew by {growth} bytes");
}

#[test]
fn an_endless_chain_of_forks_stays_flat_and_can_be_cancelled_from_its_root() {
    /// A link whose handle is alive can be cancelled by itself, which takes a record of its own.
    fn link(count: Counter, latest: Latest) {
        if ws_pool::is_cancelled() {
            return;
        }
        count.add();
        let mut slot = latest.lock().unwrap();
        *slot = [slot[1].take(), Some(fork(with!(latest => link(count, latest))))];
    }
    type Latest = std::sync::Arc<std::sync::Mutex<[Option<ws_pool::JoinHandle<()>>; 2]>>;

    in_own_process(|| {
        for (workers, order) in [(1, Order::Lifo), (2, Order::Fifo)] {
            let pool = sized(workers).order(order).build().unwrap();
            let (count, finish) = (Counter::default(), Gate::new());
            let root = start(
                &pool,
                with!(count, finish => {
                    link(count, Latest::default());
                    ws_pool::blocking(|| finish.wait());
                }),
            );
            assert_flat(|links| {
                let target = count.get() + links;
                spin_until(|| count.get() >= target);
            });
            root.cancel();
            finish.open();
            assert!(pool.await_quiescence(FOR_EVER));
        }
    });
}

#[test]
fn forks_that_their_joiner_runs_leave_nothing_queued() {
    in_own_process(|| {
        let pool = sized(1).build().unwrap();
        pool.invoke(|| {
            assert_flat(|steps| (0..steps).for_each(|_| fork(|| ()).join()));
            let oldest_first = |_| [(); 3].map(|()| fork(|| ())).map(|handle| handle.join());
            assert_flat(|steps| (0..steps).map(oldest_first).for_each(drop));
            ws_pool::scope(|scope| {
                assert_flat(|steps| (0..steps).for_each(|_| scope.fork(|| ()).join()));
            });
        });
    });
}

#[test]
fn a_sliding_window_of_forks_stays_flat() {
    in_own_process(|| {
        sized(1).build().unwrap().invoke(|| {
            let mut oldest = fork(|| ());
            assert_flat(|steps| {
                (0..steps).for_each(|_| std::mem::replace(&mut oldest, fork(|| ())).join());
            });
        });
    });
}

#[test]
fn cancelled_forks_leave_nothing_queued() {
    in_own_process(|| {
        sized(1).build().unwrap().invoke(|| {
            assert_flat(|steps| (0..steps).for_each(|_| _ = fork(|| ()).cancel()));
        });
    });
}

#[test]
fn submissions_that_their_joiner_runs_leave_nothing_queued() {
    in_own_process(|| {
        let pool = sized(1).build().unwrap();
        assert_flat(|steps| {
            (0..steps).for_each(|_| pool.submit(|| ()).unwrap().join());
            assert!(pool.await_quiescence(FOR_EVER));
        });
    });
}

#[test]
fn nor_do_they_or_cancelled_ones_when_no_worker_is_free() {
    in_own_process(|| {
        let (pool, runs) = (sized(1).build().unwrap(), Counter::default());
        let busy = occupy(&pool);
        let waiting = [(); 10].map(|()| pool.submit(with!(runs => runs.add())).unwrap());
        assert_flat(|steps| (0..steps).for_each(|_| pool.submit(|| ()).unwrap().join()));
        assert_flat(|steps| (0..steps).for_each(|_| _ = pool.submit(|| ()).unwrap().cancel()));
        drop(busy);
        assert_eq!(waiting.map(|handle| outcome(handle).unwrap()), std::array::from_fn(|n| n));
    });
}

#[test]
fn a_flood_from_outside_leaves_nothing_behind() {
    in_own_process(|| {
        let pool = sized(1).build().unwrap();
        assert_flat(|steps| {
            let busy = occupy(&pool);
            (0..steps).for_each(|_| pool.execute(|| ()).unwrap());
            drop(busy);
            assert!(pool.await_quiescence(FOR_EVER));
        });
    });
}

#[test]
fn waits_that_time_out_leave_nothing_behind() {
    in_own_process(|| {
        let pool = sized(1).build().unwrap();
        let _busy = occupy(&pool);
        let (shared, instant) = (pool.submit(|| ()).unwrap().shared(), Duration::from_nanos(500));
        assert_flat(|steps| {
            for _ in 0..steps / 10 {
                assert!(shared.join_timeout(instant).is_none());
                assert!(!pool.await_quiescence(instant) && !pool.await_termination(instant));
            }
        });
    });
}

#[test]
fn failures_and_dropped_pools_are_freed() {
    in_own_process(|| {
        assert_flat(|steps| {
            for _ in 0..steps / 100 {
                let pool = Pool::new();
                pool.execute(|| raise(vec![1_u8; 4 << 10])).unwrap();
                assert_eq!(on_worker(&pool, || fib(5)), 5);
            }
        });
    });
}

#[test]
fn a_waiting_node_of_a_graph_takes_under_200_bytes() {
    in_own_process(|| {
        // Just past a doubling, where vectors have the most to spare.
        const NODES: usize = (1 << 15) + 2;
        let before = live_bytes();
        let mut graph = ws_pool::Graph::new();
        let first = graph.add("first", (), |()| Ok(0_u64));
        (1..NODES).fold(first, |last, _| graph.add("next", last, |n| Ok(n + 1)));
        let each = (live_bytes() - before) / NODES;
        assert!((50..200).contains(&each), "{each} bytes a node");
    });
}

#[test]
fn a_waiting_task_takes_under_200_bytes() {
    in_own_process(|| {
        sized(1).build().unwrap().invoke(|| {
            let ((_unkept, head), before) = (ws_pool::promise::<usize>(), live_bytes());
            let gate = head.completion();
            let last = (0..STEPS).fold(head, |last, step| last.then(move |n| n + step));
            let fan = (0..STEPS).map(|step| ws_pool::fork_after([gate.clone()], move || step));
            let _all = (last, ws_pool::all_of(fan));
            assert!(live_bytes() - before < 2 * STEPS * 200);
        });
    });
}

#[test]
fn joining_a_race_or_a_future_from_outside_leaves_nothing_behind() {
    in_own_process(|| {
        let pool = sized(2).build().unwrap();
        let (_unkept, stop) = pool.invoke(ws_pool::promise::<()>);
        assert_flat(|steps| {
            for _ in 0..steps / 10 {
                let stopped = ws_pool::fork_after([stop.completion()], || ());
                ws_pool::any_of([pool.submit(|| ()).unwrap(), stopped]).join();
            }
            assert!(pool.await_quiescence(FOR_EVER));
        });
        let awaits = async |count| {
            for _ in 0..count {
                fork(|| ()).await.unwrap();
            }
            live_bytes()
        };
        let growth = pool.submit_future(async move {
            let before = awaits(STEPS / 10).await;
            awaits(STEPS).await.saturating_sub(before)
        });
        assert!(growth.unwrap().join() < SLACK);
    });
}

#[test]
fn waiting_tasks_that_have_ended_leave_nothing_behind() {
    in_own_process(|| {
        let pool = std::sync::Arc::new(sized(1).build().unwrap());
        let same_pool = pool.clone();
        on_worker(&pool, move || {
            let (_unkept, never) = ws_pool::promise::<()>();
            let steps: [&dyn Fn(); 3] = [
                &|| _ = ws_pool::fork_after([never.completion()], || ()).cancel(),
                &|| _ = ws_pool::promise().1.then(|()| ()).cancel(),
                &|| _ = ws_pool::fork_async(std::future::pending::<()>()).cancel(),
            ];
            for step in steps {
                assert_flat(|steps| {
                    (0..steps / 10).for_each(|_| step());
                    // The pool drops the closures.
                    assert!(same_pool.await_quiescence(FOR_EVER));
                });
            }
            assert_flat(|steps| {
                let (kept, heads): (Vec<_>, Vec<_>) =
                    (0..steps / 10).map(|_| ws_pool::promise::<()>()).unzip();
                let asleep = Vec::from_iter(heads.into_iter().map(ws_pool::fork_async));
                assert!(same_pool.await_quiescence(FOR_EVER));
                drop(kept);
                assert!(same_pool.await_quiescence(FOR_EVER) && asleep[0].is_finished());
            });
        });
        assert_flat(|steps| {
            let schedule = |_| pool.schedule(Duration::from_secs(3600), || ()).unwrap();
            Vec::from_iter((0..steps / 10).map(schedule)).iter().for_each(|it| _ = it.cancel());
        });
    });
}

#[test]
fn requests_leave_nothing_behind_however_they_end() {
    in_own_process(|| {
        let pool = sized(2).max_spares(2).build().unwrap();
        let distant = pool.task().timeout(Duration::from_secs(3600));
        let (limited, urgent) = (distant.max_threads(1), distant.priority(Priority::High));
        let (low, due) =
            (distant.priority(Priority::Low), limited.timeout(Duration::from_micros(20)));
        let endless = || (0..usize::MAX).into_par_iter().until_cancelled().for_each(|_| ());
        let lend = || {
            let borrower = low.submit(|| fib(5)).unwrap();
            urgent.invoke(|| borrower.join()).unwrap();
        };
        let steps: [&dyn Fn(); 7] = [
            &|| _ = urgent.submit(|| fork(|| fib(5)).then(drop)).unwrap().join(),
            &|| limited.submit(|| (0..4).for_each(|_| drop(fork(|| ())))).unwrap().join(),
            &|| _ = limited.invoke(|| limited.invoke(|| fib(5))),
            &|| _ = low.submit(|| ws_pool::fork_async(async {}).join()).unwrap().cancel(),
            &|| _ = due.submit(endless).map(|handle| handle.try_join()),
            &|| drop(urgent.submit_async(|| ())),
            &lend,
        ];
        let repeat = |step: &dyn Fn(), times| {
            for _ in 0..times {
                step();
                assert!(pool.await_quiescence(FOR_EVER));
            }
        };
        steps.iter().for_each(|step| assert_flat(|steps| repeat(step, steps / 30)));

        // A few dozen ended futures may wait to be purged from the pool's lists, each with its request of
        // about 2 KB. So this has more slack, and more steps to make up for it.
        let asleep = || _ = due.invoke(|| drop(ws_pool::fork_async(std::future::pending::<()>())));
        assert_flat_within(6 * SLACK, |steps| repeat(&asleep, steps / 5));

        // Its deadline must not keep a request in which a future has slept.
        let nap = || {
            let (keeper, promised) = ws_pool::promise();
            let future = ws_pool::fork_async(promised);
            ws_pool::fork(move || keeper.complete(()));
            future.join().unwrap();
        };
        let steps: [&dyn Fn(); 3] =
            [&|| distant.submit(nap).unwrap().join(), &|| distant.invoke(nap).unwrap(), &|| {
                distant.invoke(|| fork(move || fork(nap).join()).join()).unwrap()
            }];
        for step in steps {
            assert_flat_within(6 * SLACK, |steps| repeat(step, steps / 30));
        }
    });
}
