//! Futures that are polled on the pool.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use pollster::block_on;
use ws_pool::{RejectReason, TaskState, fork, fork_async};
use ws_testkit::{Drops, Gate, each_pool, each_pool_of, raise, spin_until};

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
        assert_cancelled(outcome(asleep));
        assert_eq!(drops.live(), 1);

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
fn the_futures_that_a_cancelled_one_has_forked_go_on_unless_it_guards_them() {
    each_pool(|pool| {
        let (drops, (promise, gate), (sender, seen)) =
            (Drops::new(), promise_in(pool), mpsc::channel());
        let held = drops.track();
        let guarded = async { (pending::<()>().await, drop(held)) };
        let unguarded = async move { sender.send((gate.await.ok(), ws_pool::is_cancelled())) };
        let root = pool.submit_future(async {
            let _handle = fork_async(unguarded);
            fork_async(guarded).cancel_on_drop().await
        });
        assert!(pool.await_quiescence(FOR_EVER) && drops.live() == 1);
        assert!(root.unwrap().cancel() && pool.await_quiescence(FOR_EVER));
        promise.complete(7);
        assert_eq!((drops.live(), seen.recv()), (0, Ok((Some(7), true))));
    });
}

#[test]
fn a_future_is_freed_once_it_has_neither_a_handle_nor_a_waker() {
    each_pool_of(&[2], |pool| {
        let drops = Drops::new();
        for is_handle_last in [false, true] {
            let (held, (sender, wakers)) = (drops.track(), mpsc::channel());
            let future = poll_fn(move |context| {
                sender.send((context.waker().clone(), size_of_val(&held))).unwrap();
                Poll::<()>::Pending
            });
            let handle = Some(pool.submit_future(future).unwrap()).filter(|_| is_handle_last);
            // A wake that uses up the last waker still gives a poll.
            wakers.recv().unwrap().0.wake();
            let waker = wakers.recv().unwrap();
            assert!(pool.await_quiescence(FOR_EVER) && drops.live() == 1);
            drop(waker);
            assert!(pool.await_quiescence(FOR_EVER) && drops.live() == usize::from(is_handle_last));
            drop(handle);
            assert!(pool.await_quiescence(FOR_EVER) && drops.live() == 0);
        }
    });
}

#[test]
fn a_dropped_handle_lets_go_of_its_waker() {
    struct Task;
    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }
    each_pool_of(&[1], |pool| {
        let (_busy, (_unkept, promised), task) = (occupy(pool), promise_in(pool), Arc::new(Task));
        let waker = Waker::from(Arc::clone(&task));
        for mut handle in [promised, pool.submit(|| ()).unwrap()] {
            assert!(Pin::new(&mut handle).poll(&mut Context::from_waker(&waker)).is_pending());
        }
        assert_eq!(Arc::strong_count(&task), 2);
    });
}

#[test]
fn a_future_whose_awaits_are_always_ready_lets_others_run_and_can_be_cancelled() {
    each_pool_of(&[1], |pool| {
        let (ready, laps) = (pool.submit(|| ()).unwrap().shared(), Counter::default());
        let looping = pool.submit_future({
            let laps = laps.clone();
            async move {
                // An executor inside the poll must not spin once the budget is used up.
                (0..1000).for_each(|_| {
                    assert!(ready.try_join().is_ok() && block_on(ready.finished()).is_ok())
                });
                while ready.finished().await.is_ok() {
                    laps.add();
                }
            }
        });
        spin_until(|| laps.get() > 1000);
        on_worker(pool, || ());
        assert!(looping.as_ref().unwrap().cancel());
        assert_cancelled(outcome(looping.unwrap()));
    });
}

/// These combinators poll each handle with a waker of their own, and go on after one says `Pending`.
#[test]
fn a_future_yields_through_combinators_of_any_width() {
    for (width, is_buffered) in [(1, true), (8, true), (1000, true), (300, false)] {
        each_pool_of(&[1], |pool| {
            let (ready, laps) = (pool.submit(|| ()).unwrap().shared(), Counter::default());
            let looping = pool.submit_future({
                let laps = laps.clone();
                async move {
                    let lap = || (laps.add(), ready.finished()).1;
                    if is_buffered {
                        stream::repeat_with(lap).buffer_unordered(width).count().await;
                    }
                    while join_all((0..width).map(|_| lap())).await.iter().all(Result::is_ok) {}
                }
            });
            spin_until(|| laps.get() > 2000);
            on_worker(pool, || ());
            assert!(looping.as_ref().unwrap().cancel());
            assert_cancelled(outcome(looping.unwrap()));
        });
    }
}

/// tokio puts a wake off until the thread's own task yields, once that has used up its budget.
#[test]
fn a_future_can_be_joined_on_a_tokio_thread() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let drain = async || {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        (0..200).for_each(|n| sender.send(n).unwrap());
        drop(sender);
        while receiver.recv().await.is_some() {}
    };
    each_pool_of(&[1], |pool| {
        let _busy = occupy(pool);
        runtime.block_on(async { pool.invoke(|| fork_async(drain()).then(drop).join()) });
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
    assert_eq!(block_on(refused.into_task()), 7);
}
