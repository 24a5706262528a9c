//! Futures that are polled on the pool.

use std::future::{pending, poll_fn};
use std::sync::mpsc;
use std::task::Poll;

use ws_pool::{RejectReason, TaskState, fork, fork_async};
use ws_testkit::{Drops, Gate, each_pool, each_pool_of, raise};

use super::*;
use crate::support::*;

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[test]
fn a_future_is_polled_in_the_pool_once_for_each_wake() {
    each_pool(|pool| {
        let (polls, (sender, wakers)) = (Counter::default(), mpsc::channel());
        let counted = polls.clone();
        let future = poll_fn(move |context| {
            sender.send(context.waker().clone()).unwrap();
            if counted.add() < 2 { Poll::Pending } else { Poll::Ready(ws_pool::in_pool()) }
        });
        let handle = pool.submit_future(future).unwrap();
        for expected in 1..=2 {
            assert!(pool.await_quiescence(FOR_EVER));
            assert_eq!((polls.get(), handle.state()), (expected, TaskState::Running));
            let _busy = occupy(pool);
            let waker = wakers.recv().unwrap();
            waker.wake_by_ref();
            waker.wake();
        }
        assert!(handle.join());
        wakers.recv().unwrap().wake();
        assert!(pool.await_quiescence(FOR_EVER) && polls.get() == 3);
    });
}

#[test]
fn a_future_that_keeps_yielding_lets_the_only_worker_run_others() {
    each_pool_of(&[1], |pool| {
        let future = pool.submit_future(async {
            let other = fork(|| ());
            while !other.is_finished() {
                yield_now().await;
            }
        });
        outcome(future.unwrap()).unwrap();
    });
}

#[test]
fn a_panic_goes_to_the_joiner_or_else_to_the_handler() {
    expecting_unjoined(&["async"], |pool| {
        let failing = || {
            pool.submit_future(async {
                yield_now().await;
                raise("async")
            })
            .unwrap()
        };
        assert_panicked::<()>(failing().try_join(), "async");
        drop(failing());
    });
}

#[test]
fn a_cancellation_drops_a_sleeping_future_at_once_and_a_running_one_after_its_poll() {
    each_pool(|pool| {
        let (drops, polling) = (Drops::new(), Gate::new());
        let (a, b) = (drops.track(), drops.track());
        let asleep = pool.submit_future(async { (pending::<()>().await, drop(a)) }).unwrap();
        assert!(pool.await_quiescence(FOR_EVER) && asleep.cancel());
        assert_eq!((drops.live(), asleep.state()), (1, TaskState::Cancelled));

        let began = polling.clone();
        let running = pool.submit_future(async move {
            began.open();
            until_cancelled();
            (pending::<()>().await, drop(b))
        });
        polling.wait();
        assert!(running.as_ref().unwrap().cancel());
        assert_cancelled(running.unwrap().try_join());
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn a_cancellation_reaches_the_futures_that_a_future_has_forked() {
    each_pool(|pool| {
        let drops = Drops::new();
        let held = drops.track();
        let grandchild = async { (pending::<()>().await, drop(held)) };
        let root =
            pool.submit_future(async { fork_async(async { fork_async(grandchild).await }).await });
        assert!(pool.await_quiescence(FOR_EVER) && drops.live() == 1);
        assert!(root.unwrap().cancel() && pool.await_quiescence(FOR_EVER));
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn the_pool_and_tokio_await_each_other() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    each_pool_of(&[1], |pool| {
        let slept = runtime.spawn(async { (tokio::time::sleep(BRIEFLY).await, 10).1 });
        let computed = pool.submit_future(async { fib(slept.await.unwrap()) }).unwrap();
        assert_eq!(runtime.block_on(computed).unwrap(), 55);
    });
}

#[test]
fn a_refused_future_is_handed_back() {
    let pool = Pool::new();
    pool.shutdown();
    let refused = pool.submit_future(async { 7 }).unwrap_err();
    assert!(matches!(refused.reason(), RejectReason::ShutDown));
    assert_eq!(pollster::block_on(refused.into_task()), 7);
}
