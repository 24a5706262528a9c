//! What a shutdown does to tasks that are waiting.

use std::future::pending;
use std::sync::Arc;

use ws_pool::{PoolState, TaskState, fork_after, uncancellable};
use ws_testkit::{Drops, Gate, each_pool_of, watchdog};

use super::*;
use crate::support::*;

#[test]
fn a_shutdown_runs_the_dependents_of_what_it_has_accepted() {
    each_pool_of(&[1, 2], |pool| {
        let busy = occupy(pool);
        let (promise, head) = promise_in(pool);
        let last = chain(head, 5);
        pool.submit(|| 1).unwrap().then(|n| promise.complete(n));
        pool.shutdown();
        drop(busy);
        assert!(pool.await_termination(FOR_EVER));
        assert_eq!((last.state(), last.join()), (TaskState::Succeeded, 6));
    });
}

#[test]
fn a_drop_cancels_what_waits_for_the_outside() {
    each_builder(&[1, 2], |builder, _| {
        let (pool, other, drops) = (builder.build().unwrap(), Pool::new(), Drops::new());
        let [(kept, own), (_unkept, foreign)] = [&pool, &other].map(promise_in::<u8>);
        let [a, b, c] = [(); 3].map(|()| drops.track());
        let waiting = pool.invoke(|| {
            [
                fork_after([own.completion()], || drop(a)),
                foreign.then(|_| drop(b)),
                ws_pool::fork_async(async { (pending::<()>().await, drop(c)).0 }),
            ]
        });
        drop(pool);
        assert_eq!(drops.live(), 0);
        waiting.into_iter().for_each(|handle| assert_cancelled(handle.try_join()));
        // A promise needs no pool.
        kept.complete(7);
        assert_eq!(own.then(|n| n + 1).join(), 8);
    });
}

#[test]
fn so_does_a_drop_inside_the_pool() {
    each_builder(&[1, 2], |builder, _| {
        let (pool, gate) = (Arc::new(builder.build().unwrap()), Gate::new());
        let (_unkept, head) = promise_in(&pool);
        let last = chain(head, 2);
        start(&pool, with!(pool, gate => (gate.wait(), drop(pool))));
        drop(pool);
        gate.open();
        assert_cancelled(last.try_join());
    });
}

#[test]
fn shutdown_now_releases_a_task_that_joins_a_promise() {
    each_pool_of(&[1, 2], |pool| {
        let (promise, head) = promise_in(pool);
        let future = pool.submit_future(pending::<()>()).unwrap();
        let joiner = start(pool, || chain(head, 3).join());
        pool.shutdown_now();
        assert!(pool.await_termination(FOR_EVER) && promise.is_cancelled());
        assert_cancelled(joiner.try_join());
        assert_cancelled(future.try_join());
    });
}

#[test]
fn a_shielded_dependent_outlasts_shutdown_now() {
    watchdog(|| {
        let pool = sized(1).build().unwrap();
        let _busy = occupy(&pool);
        let (promise, last) = pool.invoke(|| {
            uncancellable(|| {
                let (promise, head) = ws_pool::promise();
                (promise, chain(head, 2))
            })
        });
        pool.shutdown_now();
        promise.complete(1);
        assert_eq!((last.join(), pool.state()), (3, PoolState::Stopping));
    });
}

#[test]
fn a_shutdown_cancels_what_waits_though_nobody_asks_for_the_state() {
    each_builder(&[1, 2], |builder, _| {
        let pool = builder.build().unwrap();
        let future = pool.submit_future(pending::<()>()).unwrap();
        pool.shutdown();
        assert_cancelled(future.try_join());
    });
    watchdog(|| {
        let (threadless, timed) = (Pool::new(), Pool::new());
        let _timer = timed.schedule(Duration::MAX, || ()).unwrap();
        for pool in [threadless, timed] {
            let (_unkept, head) = promise_in(&pool);
            let last = chain(head, 2);
            pool.shutdown();
            assert_cancelled(outcome(last));
        }
    });
}

#[test]
fn each_pool_cancels_its_own_dependents_of_one_signal() {
    watchdog(|| {
        let (pools, (promise, signal)) = ([Pool::new(), Pool::new()], ws_pool::promise());
        let wait = |n: usize| pools[n % 2].invoke(|| fork_after([signal.completion()], move || n));
        let dependents = Vec::from_iter((0..100).map(wait));
        let [dropped, _kept] = pools;
        drop(dropped);
        promise.complete(());
        let ran = dependents.into_iter().filter_map(|it| it.try_join().ok());
        assert!(ran.eq((1..100).step_by(2)));
    });
}

#[test]
fn a_cancelled_race_cancels_its_entrants() {
    each_pool_of(&[1], |pool| {
        let (promise, work) = promise_in(pool);
        assert!(ws_pool::any_of([work, pool.schedule(AN_HOUR, || ()).unwrap()]).cancel());
        assert_eq!((promise.is_cancelled(), pool.stats().timers), (true, 0));
    });
}

#[test]
fn the_dependents_that_a_cancelled_task_has_made_still_run() {
    each_pool_of(&[1], |pool| {
        for wait in [outcome, JoinHandle::try_join] {
            let ((promise, gate), (sender, made)) = (promise_in(pool), std::sync::mpsc::channel());
            let maker =
                start(pool, move || (sender.send(chain(gate, 2)).unwrap(), until_cancelled()));
            let last = chain(made.recv().unwrap(), 2);
            maker.cancel();
            promise.complete(1);
            assert_eq!(wait(last).unwrap(), 5);
        }
    });
}

#[test]
fn shutdown_now_spares_the_promise_of_a_running_task_until_nothing_else_is_left() {
    each_pool_of(&[1], |pool| {
        let (sender, promises) = std::sync::mpsc::channel();
        let task = start(pool, move || {
            let [(kept, first), (unkept, second)] = [(); 2].map(|()| ws_pool::promise::<u8>());
            sender.send([kept, unkept]).unwrap();
            (first.join(), second)
        });
        let [kept, _unkept] = promises.recv().unwrap();
        pool.shutdown_now();
        kept.complete(7);
        let (value, second) = outcome(task).unwrap();
        assert_eq!(value, 7);
        assert_cancelled(outcome(second));
    });
}
