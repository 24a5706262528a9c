//! Models of the task state word and of cancellation. See `docs/protocols/tasks.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};

use loom_support::{Signal, Tally, check, outsider, thread, unexplored, without_threads};
use ws_forkjoin::{JoinError, JoinHandle, TaskState, fork, invoke, is_cancelled, try_scope};
use ws_sched::Scheduler;
use ws_sync::clock::Deadline;
use ws_sync::{Parker, loom};

/// Counts its own drop.
struct Dropped(Tally);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.add();
    }
}

/// Leaves a task in the shared queue.
fn queue<T: Send + 'static>(
    pool: &Scheduler,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    unexplored(|| {
        invoke(pool, || {
            // Loom orders the epoch's first use before all others, so get that over with.
            assert!(!is_cancelled());
            fork(task)
        })
    })
}

/// A thread that takes one job token, as a worker would, but never sleeps.
fn runner(pool: &Arc<Scheduler>) -> thread::JoinHandle<()> {
    outsider(pool, |pool| pool.enter(|local| _ = local.run_any_job()))
}

#[test]
fn completion_races_cancel() {
    check(3, without_threads, |pool| {
        let drops = Tally::default();
        let captured = Dropped(drops.clone());
        let handle = queue(pool, move || captured);
        let runner = runner(pool);
        let was_cancelled = handle.cancel();
        let outcome = handle.try_join();
        assert_eq!(matches!(outcome, Err(JoinError::Cancelled)), was_cancelled);
        drop(outcome);
        assert_eq!(drops.get(), 1);
        runner.join().unwrap();
    });
}

#[test]
fn completion_races_dropping_the_handle() {
    check(3, without_threads, |pool| {
        let drops = Tally::default();
        let captured = Dropped(drops.clone());
        let handle = queue(pool, move || captured);
        let dropper = outsider(pool, |_| drop(handle));
        pool.enter(|local| assert!(local.run_any_job()));
        dropper.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn completion_races_a_waker() {
    check(3, without_threads, |pool| {
        let mut handle = queue(pool, || 7);
        let runner = runner(pool);
        let parker = Arc::<Parker>::default();
        let waker = Waker::from(Arc::clone(&parker));
        let outcome = loop {
            match Pin::new(&mut handle).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => break outcome,
                Poll::Pending => parker.park(Deadline::NEVER),
            }
        };
        assert_eq!(outcome.unwrap(), 7);
        runner.join().unwrap();
    });
}

#[test]
fn a_handle_races_the_queue_for_the_claim() {
    check(2, without_threads, |pool| {
        let runs = Tally::default();
        let handle = queue(pool, runs.adder());
        let runner = runner(pool);
        handle.join();
        assert_eq!(runs.get(), 1);
        runner.join().unwrap();
    });
}

/// The child caches that it is not cancelled, and the cancellation must still get through.
#[test]
fn cancellation_reaches_a_detached_child() {
    check(3, without_threads, |pool| {
        let (started, cancelled) = (Signal::default(), Signal::default());
        let (start, awaited) = (started.setter(), cancelled.clone());
        let parent = queue(pool, move || {
            start();
            let child = fork(move || {
                _ = is_cancelled();
                awaited.wait();
                assert!(is_cancelled(), "the child missed it");
            });
            assert!(matches!(child.try_join(), Err(JoinError::Cancelled)));
        });
        let runner = runner(pool);
        started.wait();
        assert!(parent.cancel());
        cancelled.set();
        runner.join().unwrap();
        assert_eq!(parent.state(), TaskState::Cancelled);
    });
}

/// Two children share their parent's token. One caches that it is live just as the other finds it
/// cancelled, and returns early.
#[test]
fn a_task_that_saw_a_cancellation_ends_as_cancelled() {
    check(3, without_threads, |pool| {
        let (send, own_handle) = mpsc::channel::<JoinHandle<()>>();
        let same_pool = Arc::clone(pool);
        let parent = queue(pool, move || {
            let parent = own_handle.recv().unwrap();
            let (sibling, unrelated) = (fork(|| ()), fork(|| ()));
            let (send, canceller) = mpsc::channel();
            let child = fork(move || {
                // Makes every cache stale, so that both children walk.
                assert!(unrelated.cancel());
                let sibling = outsider(&same_pool, |_| _ = sibling.try_join());
                send.send(outsider(&same_pool, move |_| parent.cancel())).unwrap();
                loom::explore();
                thread::yield_now();
                let is_cut_short = is_cancelled();
                sibling.join().unwrap();
                is_cut_short
            });
            let outcome = child.try_join();
            assert!(!matches!(outcome, Ok(true)), "half a result passed for a whole one");
            loom::stop_exploring();
            canceller.recv().unwrap().join().unwrap();
        });
        send.send(parent).unwrap();
        loom::stop_exploring();
        pool.enter(|local| assert!(local.run_any_job()));
        loom::explore();
    });
}

/// Another thread's task fails while the body makes the scope's token.
#[test]
fn a_failure_reaches_a_fork_that_is_being_made() {
    check(2, without_threads, |pool| {
        let outcome: Result<(), _> = invoke(pool, || {
            assert!(!is_cancelled());
            try_scope(|scope| {
                let failing = scope.fork(|| Err::<(), _>(7));
                let runner = runner(pool);
                let child = fork(|| ());
                runner.join().unwrap();
                loom::stop_exploring();
                _ = failing.try_join();
                let has_started = child.state() != TaskState::Queued;
                assert!(child.try_join().is_err() || has_started, "the child missed it");
                loom::explore();
                Ok(())
            })
        });
        assert_eq!(outcome, Err(7));
    });
}
