//! Code that never asks computes what it would have computed, whatever is cancelled around it.

use std::sync::{Arc, Mutex};
use std::thread;

use ws_pool::prelude::*;
use ws_pool::{
    Completer, JoinError, Pool, all_of, any_of, blocking, fork, fork_async, invoke_any,
    is_cancelled, join, scope, try_scope,
};
use ws_testkit::{Gate, each_builder, payload_of, raise, spin_until, watchdog};

use crate::support::*;

/// Uses each way to start work, under a lock that an unwinding would poison.
fn compute(pool: &Pool) {
    let lock = Mutex::new(());
    let _held = lock.lock().unwrap();
    let count = || (0..500).into_par_iter().flat_map(|_| (0..2).into_par_iter()).count();
    assert_eq!(join(count, count), (1000, 1000));
    assert_eq!(scope(|scope| scope.fork(count).join()), 1000);
    assert_eq!(try_scope(|scope| Ok::<_, ()>(scope.fork(|| Ok(count())).join())), Ok(1000));
    assert_eq!(ws_pool::invoke_all_settled([count]).pop().unwrap().unwrap(), 1000);
    assert_eq!(invoke_any([|| Ok::<_, ()>(count())]).ok(), Some(1000));
    assert_eq!((pool.invoke(count), pool.task().invoke(count).unwrap()), (1000, 1000));
    assert_eq!(fork(move || fork(count).join()).then(|n| n + 1).join(), 1001);
    assert_eq!(all_of([any_of([fork(count)]), fork(count)]).join(), [1000; 2]);
    assert_eq!(fork_async(async move { fork(count).await.unwrap() }).join(), 1000);
    assert_eq!(Completer::run(|root| (root.fork(|it| it.complete(1)), root.pass()).0), [1]);

    let (promise, promised) = ws_pool::promise();
    let promised = promised.then(|n| n + 1);
    thread::spawn(|| promise.complete(1));
    assert_eq!(promised.join(), 2);

    assert_eq!((0..20).par_bridge().count(), 20);
    assert!((0..20).par_map_ordered(4, |n| n).eq(0..20));
    for sort in [<[u32]>::par_sort, <[u32]>::par_sort_unstable] {
        let mut values = Vec::from_iter((0..5000).map(|n| n * 7919 % 5000));
        sort(&mut values);
        assert!(values.into_iter().eq(0..5000));
    }
}

fn block_until(condition: impl Fn() -> bool) {
    blocking(|| spin_until(condition));
}

/// Calls `work` in a running task that has been cancelled, once in each way.
fn in_cancelled_tasks(work: fn(&Pool)) {
    each_builder(&[1, 3], |builder, _| {
        let (pool, finished) = (Arc::new(builder.build().unwrap()), Counter::default());
        let task =
            with!(pool, finished => (blocking(until_cancelled), work(&pool), finished.add()));
        let by_handle = start(&pool, task.clone());
        assert!(by_handle.cancel());
        assert_cancelled(outcome(by_handle));

        // It is tried again only if its time was up before it began.
        while finished.get() == 1 {
            let by_deadline = pool.task().timeout(BRIEFLY).invoke(task.clone());
            assert!(matches!(by_deadline, Err(JoinError::TimedOut)));
        }
        let by_error = pool.invoke(|| {
            try_scope(|scope| {
                _ = scope.fork(|| Err::<(), _>("failed")).try_join();
                Ok(task.clone()())
            })
        });
        assert_eq!(by_error.err(), Some("failed"));

        let by_shutdown = start(&pool, task.clone());
        pool.shutdown_now();
        assert_cancelled(outcome(by_shutdown));
        assert_eq!(pool.invoke(task).2, 4);
    });
}

#[test]
fn every_kind_of_work_runs_to_its_end() {
    in_cancelled_tasks(compute);
}

/// The task's earlier joins have made its deque private, and the destructor's second half is stolen.
#[test]
fn so_does_the_work_of_a_destructor_during_a_panic() {
    in_cancelled_tasks(|pool| {
        let (taken, finished) = (Gate::new(), Counter::default());
        payload_of(|| {
            let stolen = || (taken.open(), compute(pool), finished.add());
            let _guard = OnDrop(|| _ = join(|| blocking(|| taken.wait()), stolen));
            assert_eq!(fib(18), 2584);
            raise("failed")
        });
        assert_eq!(finished.get(), 1);
    });
}

#[test]
fn forks_see_the_cancellation_if_they_ask_and_give_what_they_return() {
    in_cancelled_tasks(|_| {
        assert!(fork(is_cancelled).join() && scope(|scope| scope.fork(is_cancelled).join()));
        assert!(fork(|| ()).then(|()| is_cancelled()).join());
        assert!(fork_async(async { is_cancelled() }).join());
    });
}

#[test]
fn a_deadline_that_a_task_never_saw_leaves_its_value_and_its_forks_standing() {
    watchdog(|| {
        let (pool, runs) = (Arc::new(sized(2).build().unwrap()), Counter::default());
        let task = with!(pool, runs => {
            // Timers fire in order, so this one shows that the deadline has been dealt with.
            let later = pool.schedule(2 * BRIEFLY, || ()).unwrap();
            block_until(|| later.is_finished());
            // An inner cancellation says nothing of the deadline.
            let inner = try_scope(|scope| Ok((scope.fork(|| Err::<(), _>(())).try_join().is_ok(), is_cancelled())));
            assert!(inner.is_err() && !ws_pool::uncancellable(is_cancelled));
            drop(fork(runs.adder()));
            "whole"
        });
        let request = pool.task().timeout(BRIEFLY);
        let ways: [&dyn Fn() -> _; 2] =
            [&|| request.invoke(task.clone()), &|| outcome(request.submit(task.clone()).unwrap())];
        for (index, way) in ways.into_iter().enumerate() {
            // It is tried again only if its time was up before it began.
            let result = std::iter::repeat_with(way).find(|it| {
                assert!(pool.await_quiescence(FOR_EVER));
                it.is_ok() || runs.get() > index
            });
            assert_eq!((result.unwrap().unwrap(), runs.get()), ("whole", index + 1));
        }
    });
}

#[test]
fn shutdown_now_leaves_the_value_of_a_task_that_never_asked() {
    each_builder(&[2], |builder, _| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let plain = start(&pool, with!(gate => (gate.wait(), 1).1));
        let (polling, waited) = (Gate::new(), gate.clone());
        let began = polling.clone();
        let future = pool.submit_future(async move {
            fork(|| ()).await.unwrap();
            (began.open(), waited.wait(), 2).2
        });
        polling.wait();
        pool.shutdown_now();
        gate.open();
        assert_eq!((plain.join(), future.unwrap().join()), (1, 2));
    });
}

#[test]
fn the_loser_of_a_search_poisons_no_lock() {
    watchdog(|| {
        let (pool, cache, entered) = (sized(2).build().unwrap(), Mutex::new(0), Counter::default());
        let fill = || {
            let mut cache = cache.lock().unwrap();
            entered.add();
            blocking(until_cancelled);
            *cache += (0..100).into_par_iter().count();
        };
        let attempt = |wins| {
            if wins {
                block_until(|| entered.get() == 1)
            } else {
                fill()
            }
            wins.then_some(()).ok_or(())
        };
        pool.invoke(|| invoke_any([false, true].map(|wins| move || attempt(wins)))).unwrap();
        assert_eq!(*cache.lock().unwrap(), 100);
    });
}
