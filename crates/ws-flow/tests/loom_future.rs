//! Models of a future's waker. See `docs/protocols/waiting.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::future::poll_fn;
use std::sync::mpsc;
use std::task::{Poll, Waker};

use loom_support::{Tally, check, outsider, unexplored, visit, without_threads};
use ws_flow::fork_async;
use ws_forkjoin::{JoinHandle, TaskState, invoke};
use ws_sched::Scheduler;

fn run_queued(pool: &Scheduler) {
    unexplored(|| visit(pool, |local| while local.run_any_job() {}));
}

/// A future that has been polled once and left this waker. Its second poll ends it.
fn sleeper(pool: &Scheduler) -> (JoinHandle<()>, Waker) {
    let ((sender, wakers), polls) = (mpsc::channel(), Tally::default());
    let future = poll_fn(move |context| {
        polls.add();
        if polls.get() > 1 {
            return Poll::Ready(());
        }
        sender.send(context.waker().clone()).unwrap();
        Poll::Pending
    });
    let handle = unexplored(|| invoke(pool, || fork_async(future)));
    run_queued(pool);
    (handle, wakers.recv().unwrap())
}

#[test]
fn the_last_waker_races_the_handle_to_go() {
    check(2, without_threads, |pool| {
        let (handle, waker) = sleeper(pool);
        let end = handle.completion();
        let dropper = outsider(pool, |_| drop(waker));
        drop(handle);
        dropper.join().unwrap();
        run_queued(pool);
        assert_eq!(end.state(), TaskState::Cancelled);
    });
}

#[test]
fn a_wake_that_uses_up_the_last_waker_races_the_poll() {
    check(2, without_threads, |pool| {
        let (handle, waker) = sleeper(pool);
        let end = handle.completion();
        drop(handle);
        let waker = outsider(pool, |_| waker.wake());
        visit(pool, |local| _ = local.run_any_job());
        waker.join().unwrap();
        run_queued(pool);
        assert_eq!(end.state(), TaskState::Succeeded);
    });
}
