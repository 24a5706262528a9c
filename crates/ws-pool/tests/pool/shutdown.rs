//! `shutdown`, `shutdown_now`, termination and drop.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ws_pool::{Pool, PoolState, RejectReason, fork};
use ws_testkit::{Drops, Gate, Latch, Tracked, WORKERS, each_builder, each_pool, spin_until};
use ws_testkit::{message, payload_of, watchdog};

use crate::support::*;

#[test]
fn waiting_for_termination_starts_no_shutdown() {
    each_pool(|pool| {
        let begun = Instant::now();
        assert!(!pool.await_termination(Duration::ZERO) && !pool.await_termination(BRIEFLY));
        assert!(begun.elapsed() >= BRIEFLY);
        assert_eq!(pool.state(), PoolState::Running);
        thread::scope(|threads| {
            let waiters = [(); 2].map(|()| threads.spawn(|| pool.await_termination(FOR_EVER)));
            pool.shutdown();
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 2]);
        });
    });
}

#[test]
fn a_shutdown_refuses_new_tasks_and_finishes_the_accepted_ones() {
    each_pool(|pool| {
        let (busy, runs) = (occupy(pool), Counter::default());
        let queued = pool.submit(with!(runs => (drop(fork(runs.adder())), fib(10)).1)).unwrap();
        pool.shutdown();
        pool.shutdown();
        for refused in [pool.submit(runs.adder()).err(), pool.try_execute(runs.adder()).err()] {
            assert!(matches!(refused.unwrap().reason(), RejectReason::ShutDown));
        }
        assert!(!pool.await_termination(BRIEFLY));
        assert_eq!(pool.state(), PoolState::Draining);
        drop(busy);
        assert!(pool.await_termination(FOR_EVER));
        assert_eq!((pool.state(), runs.get(), queued.join()), (PoolState::Terminated, 1, 55));
    });
}

#[test]
fn a_task_may_shut_its_own_pool_down_and_then_fork_but_not_submit() {
    each_builder(&WORKERS, |builder, _| {
        let pool = Arc::new(builder.build().unwrap());
        let task = with!(pool => {
            pool.shutdown();
            (pool.execute(|| ()).is_err(), fork(|| 7).join(), pool.await_termination(BRIEFLY))
        });
        assert_eq!(on_worker(&pool, task), (true, 7, false));
        assert!(pool.await_termination(FOR_EVER));
    });
}

#[test]
fn a_terminated_pool_still_lets_a_caller_do_its_own_work() {
    each_pool(|pool| {
        pool.shutdown();
        assert!(pool.await_termination(FOR_EVER));
        let runs = Counter::default();
        assert_eq!(pool.invoke(|| (drop(fork(runs.adder())), fib(10)).1), 55);
        assert_eq!((runs.get(), pool.stats().threads_started), (1, 0));
    });
}

#[test]
fn shutdown_now_drops_queued_tasks_and_tells_running_ones() {
    each_pool(|pool| {
        let (gate, runs, drops) = (Gate::new(), Counter::default(), Drops::new());
        let all_started = Latch::new(pool.parallelism());
        let running = with!(all_started, gate, runs => {
            all_started.meet();
            drop(fork(runs.adder()));
            until_cancelled();
            gate.wait();
        });
        let running = Vec::from_iter((0..pool.parallelism()).map(|_| start(pool, running.clone())));
        let (held, run) = (drops.track(), runs.adder());
        let queued = pool.submit(|| drop((held, run()))).unwrap();
        thread::scope(|threads| {
            let waiter = threads.spawn(|| outcome(queued));
            pool.shutdown_now();
            assert_cancelled(waiter.join().unwrap());
        });
        assert_eq!((pool.state(), drops.live()), (PoolState::Stopping, 0));
        gate.open();
        running.into_iter().map(outcome).for_each(assert_cancelled);
        assert!(pool.await_termination(FOR_EVER));
        // Only the forks of the running tasks have run.
        assert_eq!(runs.get(), pool.parallelism());
    });
}

#[test]
fn shutdown_now_cuts_a_draining_short() {
    each_pool(|pool| {
        let endless = start(pool, || ws_pool::blocking(until_cancelled));
        pool.shutdown();
        assert!(!pool.await_termination(BRIEFLY));
        pool.shutdown_now();
        assert!(pool.await_termination(FOR_EVER));
        assert_cancelled(endless.try_join());
    });
}

#[test]
fn shutdown_now_fails_an_invoke_only_at_a_cancellation_point() {
    each_pool(|pool| {
        let mut graph = ws_pool::Graph::new();
        graph.add("stop", (), |()| {
            pool.shutdown_now();
            Ok(())
        });
        assert!(matches!(pool.invoke(|| graph.run()), Err(ws_pool::graph::GraphError::Cancelled)));
        let request = || ws_pool::scope(|scope| drop(scope.fork(ws_pool::cancellation_point)));
        assert!(message(&payload_of(|| pool.invoke(request))).contains("was cancelled"));
        assert!(!ws_pool::is_cancelled());
    });
}

#[test]
fn a_submission_that_races_a_shutdown_is_refused_or_run() {
    each_builder(&[1, 2], |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Counter::default());
        let submit = || (0..).take_while(|_| pool.execute(runs.adder()).is_ok()).count();
        thread::scope(|threads| {
            let submitters = [(); 3].map(|()| threads.spawn(submit));
            spin_until(|| runs.get() > 100);
            pool.shutdown();
            assert!(pool.await_termination(FOR_EVER));
            let at_termination = runs.get();
            assert_eq!(at_termination, submitters.map(|s| s.join().unwrap()).iter().sum::<usize>());
        });
    });
}

thread_local!(static KEPT: RefCell<Option<Tracked>> = const { RefCell::new(None) });

#[test]
fn a_drop_drains_the_pool_and_outlasts_its_threads_destructors() {
    watchdog(|| {
        for round in 0..200 {
            let (drops, runs) = (Drops::new(), Counter::default());
            let keeper = drops.clone();
            let keep_alive = if round % 2 == 0 { FOR_EVER } else { Duration::from_nanos(1) };
            let pool = sized(WORKERS[round % 3])
                .keep_alive(keep_alive)
                .on_thread_start(move |_| KEPT.set(Some(keeper.track())))
                .build()
                .unwrap();
            for _ in 0..10 {
                pool.execute(with!(runs => drop(fork(runs.adder())))).unwrap();
            }
            if round % 5 == 0 {
                pool.shutdown();
            }
            drop(pool);
            assert_eq!((runs.get(), drops.live()), (10, 0), "in round {round}");
            assert!(drops.dropped() > 0);
        }
    });
}

/// Windows holds its loader lock meanwhile.
#[test]
fn a_pool_dropped_by_a_thread_local_drains_and_frees_itself() {
    thread_local!(static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) });
    each_builder(&WORKERS, |builder, _| {
        let (drops, runs) = (Drops::new(), Counter::default());
        let in_settings = drops.track();
        let pool = builder.on_thread_stop(move |_| _ = &in_settings).build().unwrap();
        let owner = with!(runs => POOL.with_borrow_mut(|slot| {
            // Used after the slot, so that any thread-local of the pool's own is destroyed first.
            let pool = slot.insert(pool);
            assert_eq!(pool.invoke(|| fib(10)), 55);
            (0..10).for_each(|_| pool.execute(runs.adder()).unwrap());
        }));
        thread::spawn(owner).join().unwrap();
        assert!(cfg!(windows) || runs.get() == 10);
        spin_until(|| drops.live() == 0);
        assert_eq!(runs.get(), 10);
    });
}

#[test]
fn a_pool_dropped_inside_its_own_task_drains_and_frees_itself() {
    each_builder(&WORKERS, |builder, _| {
        let (drops, runs, gate) = (Drops::new(), Counter::default(), Gate::new());
        let in_settings = drops.track();
        let pool = Arc::new(builder.on_thread_stop(move |_| _ = &in_settings).build().unwrap());
        let last_owner = start(&pool, with!(pool, gate => (gate.wait(), drop(pool), fib(10)).2));
        (0..10).for_each(|_| pool.execute(runs.adder()).unwrap());
        drop(pool);
        gate.open();
        assert_eq!(last_owner.join(), 55);
        spin_until(|| drops.live() == 0);
        assert_eq!(runs.get(), 10);
    });
}

#[test]
fn a_pool_may_be_dropped_by_the_guest_that_runs_its_task_or_by_another_pool() {
    each_builder(&[1], |builder, _| {
        let (pool, runs) = (Arc::new(builder.build().unwrap()), Counter::default());
        let busy = occupy(&pool);
        let last_owner = pool.submit(with!(pool => drop(pool))).unwrap();
        drop(pool);
        last_owner.join();
        drop(busy);

        // The inner pool's task needs the outer pool, whose only worker is dropping the inner.
        let (outer, inner) = (Arc::new(sized(1).build().unwrap()), Pool::new());
        on_worker(
            &outer,
            with!(outer, runs => {
                inner.execute(move || on_worker(&outer, runs.adder())).unwrap();
                drop(inner);
            }),
        );
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_guest_of_a_terminated_pool_runs_its_own_forks_and_no_others() {
    each_pool(|pool| {
        pool.shutdown();
        assert!(pool.await_termination(FOR_EVER));
        let (forked, has_left, ran) = (Gate::new(), Gate::new(), Counter::default());
        let leave_forks = || {
            let forker = std::thread::current().id();
            let fork_one = || {
                let task =
                    with!(ran => (assert_eq!(std::thread::current().id(), forker), ran.add()));
                drop(ws_pool::fork(task));
            };
            // One stays in the deque, and the end of the scope moves the other out of it.
            fork_one();
            ws_pool::scope(|_| fork_one());
            forked.open();
            has_left.wait();
        };
        std::thread::scope(|threads| {
            threads.spawn(|| pool.invoke(leave_forks));
            forked.wait();
            assert_eq!(pool.invoke(|| fib(5)), 5);
            let ran_early = ran.get();
            has_left.open();
            assert_eq!(ran_early, 0);
        });
        assert_eq!(ran.get(), 2);
    });
}
