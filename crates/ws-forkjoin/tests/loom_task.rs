//! Models of the task state word and of cancellation. See `docs/protocols/tasks.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};

use loom_support::{
    Signal, Tally, check, outsider, thread, unexplored, visit, with_a_stuck_thread, without_threads,
};
use ws_forkjoin::{
    Admitted, JoinError, JoinHandle, TaskState, TryScope, cancellation_point, fork, invoke,
    invoke_any, is_cancelled, promised, submit, try_scope,
};
use ws_forkjoin::{Token, publish_cancellation};
use ws_sched::{Priority, Request, RequestRef, Scheduler};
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
    outsider(pool, |pool| visit(pool, |local| _ = local.run_any_job()))
}

#[test]
fn completion_races_cancel() {
    check(3, without_threads, |pool| {
        let handle = queue(pool, || 7);
        let runner = runner(pool);
        let was_cancelled = handle.cancel();
        assert_eq!(matches!(handle.try_join(), Err(JoinError::Cancelled)), was_cancelled);
        runner.join().unwrap();
    });
}

/// The job, the joiner and the canceller's errand all compete for the closure.
#[test]
fn completion_races_cancelling_a_task_that_has_a_destructor() {
    check(2, without_threads, |pool| {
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
        visit(pool, |local| assert!(local.run_any_job()));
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
            child.join();
        });
        let runner = runner(pool);
        started.wait();
        assert!(parent.cancel());
        cancelled.set();
        runner.join().unwrap();
        assert_eq!(parent.state(), TaskState::Cancelled);
    });
}

/// The parent ends, and the child's walk passes its token, before the canceller has marked that.
#[test]
fn cancellation_reaches_a_child_that_outlives_its_parent() {
    check(2, without_threads, |pool| {
        let (same_pool, (send, own_handle)) = (Arc::clone(pool), mpsc::channel::<JoinHandle<()>>());
        let (report, started) = mpsc::channel();
        let parent = move || {
            let (own, (pass, passed)) =
                (own_handle.recv().unwrap(), mpsc::channel::<thread::JoinHandle<bool>>());
            let child = fork(move || {
                _ = is_cancelled();
                let was_cancelled = passed.recv().unwrap().join().unwrap();
                assert_eq!(is_cancelled(), was_cancelled);
            });
            report.send(child).unwrap();
            loom::explore();
            pass.send(outsider(&same_pool, move |_| own.cancel())).unwrap();
        };
        // A token that has a pool is never unlinked, and behind a shield the parent's has none.
        send.send(unexplored(|| invoke(pool, || ws_forkjoin::uncancellable(|| fork(parent)))))
            .unwrap();
        loom::stop_exploring();
        visit(pool, |local| {
            assert!(local.run_any_job());
            started.recv().unwrap().join();
        });
    });
}

/// A fork walks the chain and leaves a note in the scope's token, from which the submission hears yes.
#[test]
fn a_submission_that_was_told_ends_as_cancelled() {
    check(3, with_a_stuck_thread, |pool| {
        let (same_pool, (send, asker)) = (Arc::clone(pool), mpsc::channel());
        let ask = move |_: &TryScope<'_, '_, ()>| {
            let child = fork(is_cancelled);
            ws_forkjoin::shutdown_now(&same_pool);
            send.send(outsider(&same_pool, |_| child.join())).unwrap();
            loom::explore();
            thread::yield_now();
            Ok(is_cancelled())
        };
        loom::stop_exploring();
        let outcome = submit(Admitted::new(pool).unwrap(), || try_scope(ask)).try_join();
        assert!(outcome.is_err(), "half a result passed for a whole one");
        asker.recv().unwrap().join().unwrap();
    });
}

/// A request that only carries a token, since it is no pool's.
#[derive(Debug)]
struct Foreign;

impl Request for Foreign {
    fn pool(&self) -> usize {
        0
    }

    fn priority(&self) -> Priority {
        Priority::Normal
    }

    fn limit(&self) -> Option<usize> {
        None
    }

    fn is_limited_by(&self, _: usize) -> bool {
        false
    }

    fn is_crowded(&self) -> bool {
        false
    }
}

#[test]
fn a_task_that_is_told_by_a_note_finds_its_request_told() {
    check(3, without_threads, |pool| {
        let request = Arc::new(Foreign) as RequestRef;
        let outer = ws_forkjoin::Context::of_request(None, &request, Deadline::NEVER);
        let inner = ws_forkjoin::Context::of_request(Some(&outer), &request, Deadline::NEVER);
        let [own, of_request] = unexplored(|| [&inner, &outer].map(|it| Arc::clone(it.token())));
        unexplored(|| of_request.cancel());
        let asker = outsider(pool, move |_| assert!(own.is_cancelled() && of_request.was_told()));
        assert!(inner.token().is_cancelled());
        asker.join().unwrap();
    });
}

#[test]
fn a_loser_that_unwinds_races_the_winner_that_cancels_it() {
    check(2, loom_support::config::<1, 0>, |pool| {
        loom_support::start_one_thief(pool);
        let has_asked = Signal::default();
        let attempt = |wins| {
            if wins {
                has_asked.wait();
                return Ok(());
            }
            assert!(!is_cancelled());
            has_asked.set();
            thread::yield_now();
            cancellation_point();
            Err(())
        };
        let attempts = [true, false].map(|wins| move || attempt(wins));
        assert!(invoke(pool, || invoke_any(attempts)).is_ok());
    });
}

/// One asker notes that the chain is clean, just as the other finds the token that is being cancelled.
#[test]
fn a_task_that_has_heard_yes_never_hears_no() {
    check(3, without_threads, |pool| {
        let request = Arc::new(Foreign) as RequestRef;
        let token = unexplored(|| {
            let token = Token::of_submission(pool, &request, Deadline::NEVER);
            // Loom orders the epoch's first use before all others, so get that over with.
            publish_cancellation();
            token
        });
        let [cancelled, asked] = [(); 2].map(|()| Arc::clone(&token));
        let canceller = outsider(pool, move |_| cancelled.cancel());
        let asker = outsider(pool, move |_| asked.is_cancelled());
        let was_told = token.is_cancelled();
        asker.join().unwrap();
        assert!(!was_told || token.was_told() && token.is_cancelled());
        canceller.join().unwrap();
    });
}

#[test]
fn a_cancellable_join_races_the_callers_cancellation() {
    for by_shutdown in [false, true] {
        check(2, without_threads, move |pool| {
            let ((send, own_handle), same_pool) =
                (mpsc::channel::<JoinHandle<()>>(), Arc::clone(pool));
            let waiter = queue(pool, move || {
                let ((_unkept, never), own) = (promised::<()>(), own_handle.recv().unwrap());
                let cancel = move |pool: &Scheduler| {
                    if by_shutdown { ws_forkjoin::shutdown_now(pool) } else { _ = own.cancel() }
                };
                loom::explore();
                let canceller = outsider(&same_pool, cancel);
                assert!(never.join_cancellable().is_err());
                loom::stop_exploring();
                canceller.join().unwrap();
            });
            send.send(waiter).unwrap();
            unexplored(|| visit(pool, |local| assert!(local.run_any_job())));
        });
    }
}

/// The runner may drop the closure or the value, or leave that to the pool. The guard's thread never does.
#[test]
fn completion_races_dropping_a_guard() {
    struct NotHere(#[expect(dead_code, reason = "it counts the drop")] Dropped, Arc<AtomicBool>);
    loom::thread_local! { static IS_CANCELLER: Cell<bool> = Cell::new(false); }
    impl Drop for NotHere {
        fn drop(&mut self) {
            self.1.fetch_or(IS_CANCELLER.with(Cell::get), Ordering::Relaxed);
        }
    }
    check(2, without_threads, |pool| {
        let (drops, was_misplaced) = (Tally::default(), Arc::<AtomicBool>::default());
        let captured = NotHere(Dropped(drops.clone()), Arc::clone(&was_misplaced));
        let guard = queue(pool, move || captured).cancel_on_drop();
        let dropper = outsider(pool, |_| (IS_CANCELLER.with(|it| it.set(true)), drop(guard)));
        visit(pool, |local| _ = local.run_any_job());
        dropper.join().unwrap();
        unexplored(|| visit(pool, |local| while local.run_any_job() {}));
        assert_eq!((drops.get(), was_misplaced.load(Ordering::Relaxed)), (1, false));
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
                let child = fork(is_cancelled);
                runner.join().unwrap();
                loom::stop_exploring();
                _ = failing.try_join();
                let has_started = child.state() != TaskState::Queued;
                assert!(child.join() || has_started, "the child missed it");
                loom::explore();
                Ok(())
            })
        });
        assert_eq!(outcome, Err(7));
    });
}
