//! Models of tasks that are not ready. See `docs/protocols/waiting.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::sync::Arc;
use std::task::Poll;

use loom_support::{
    Signal, Tally, check, config, outsider, thread, unexplored, visit, without_threads,
};
use ws_forkjoin::{
    Admitted, Fulfiller, JoinError, JoinHandle, Needs, Resume, Resumer, TaskState, after, execute,
    fork, invoke, is_cancelled, promised, race, resumable, submit,
};
use ws_sched::Scheduler;
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::loom;

/// Counts its own drop.
struct Dropped(Tally);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.add();
    }
}

fn prepare<R: Send>(pool: &Scheduler, code: impl FnOnce() -> R + Send) -> R {
    unexplored(|| {
        invoke(pool, || {
            // Loom orders the epoch's first use before all others, so get that over with.
            assert!(!is_cancelled());
            code()
        })
    })
}

fn promise(pool: &Scheduler) -> (Fulfiller<()>, JoinHandle<()>) {
    prepare(pool, promised)
}

/// Keeps the promise on another thread.
fn keeper(pool: &Arc<Scheduler>, promise: Fulfiller<()>) -> thread::JoinHandle<()> {
    outsider(pool, |_| _ = promise.fulfil(()))
}

fn run_queued(pool: &Scheduler) {
    unexplored(|| visit(pool, |local| while local.run_any_job() {}));
}

/// A task that is waiting for its first wake.
fn sleeper(
    pool: &Scheduler,
    is_ready: impl FnMut() -> bool + Send + 'static,
) -> (Resumer, JoinHandle<()>) {
    struct Until<F>(F);
    impl<F: FnMut() -> bool + Send + 'static> Resume<()> for Until<F> {
        fn resume(&mut self, _: &dyn Fn() -> Resumer) -> Poll<Result<(), JoinError>> {
            if self.0() { Poll::Ready(Ok(())) } else { Poll::Pending }
        }
        fn disarm(&mut self) -> bool {
            true
        }
    }
    prepare(pool, || resumable(pool, true, Until(is_ready)))
}

#[test]
fn completion_races_registration() {
    check(2, without_threads, |pool| {
        let ((promise, head), runs) = (promise(pool), Tally::default());
        let keeper = keeper(pool, promise);
        let run = runs.adder();
        let dependent = head.then(|()| run());
        keeper.join().unwrap();
        run_queued(pool);
        assert_eq!((dependent.state(), runs.get()), (TaskState::Succeeded, 1));
    });
}

/// If the runner ends the count, it runs the dependent with nothing else to order that.
#[test]
fn the_last_prerequisite_shows_what_the_others_did() {
    check(1, without_threads, |pool| {
        let ((promise, first), work) = (promise(pool), Tally::default());
        let last = prepare(pool, || {
            let (both, work) = ([first.completion(), fork(|| ()).completion()], work.clone());
            after(both, Needs::Success, move || Ok(work.get()))
        });
        let runner = outsider(pool, |pool| visit(pool, |local| while local.run_any_job() {}));
        work.add();
        _ = promise.fulfil(());
        runner.join().unwrap();
        assert_eq!(unexplored(|| last.join()), 1);
    });
}

#[test]
fn a_failure_races_a_success() {
    check(3, without_threads, |pool| {
        let [(kept, a), (broken, b)] = [(); 2].map(|()| promise(pool));
        let drops = Tally::default();
        let held = Dropped(drops.clone());
        let task = move || -> Result<(), _> { unreachable!("it ran: {}", { held }.0.get()) };
        let last = unexplored(|| after([a.completion(), b.completion()], Needs::Success, task));
        let keeper = keeper(pool, kept);
        drop(broken);
        keeper.join().unwrap();
        run_queued(pool);
        assert_eq!((last.state(), drops.get()), (TaskState::Cancelled, 1));
    });
}

#[test]
fn completion_races_cancelling_the_dependent() {
    check(2, without_threads, |pool| {
        let (drops, held) = (Tally::default(), Tally::default());
        let (value, captured) = (Dropped(drops.clone()), Dropped(held.clone()));
        let last = prepare(pool, || fork(|| value).then(|value| drop((value, captured))));
        let runner = outsider(pool, |pool| visit(pool, |local| _ = local.run_any_job()));
        let was_cancelled = last.cancel();
        runner.join().unwrap();
        run_queued(pool);
        assert_eq!(last.state() == TaskState::Cancelled, was_cancelled);
        assert_eq!((drops.get(), held.get()), (1, 1));
    });
}

#[test]
fn a_promise_races_its_cancellation_and_the_drop_of_its_handle() {
    check(3, without_threads, |pool| {
        let ((promise, handle), drops) = (prepare(pool, promised), Tally::default());
        let value = Dropped(drops.clone());
        let keeper = outsider(pool, |_| drop(promise.fulfil(value)));
        handle.cancel();
        drop(handle);
        keeper.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn two_references_race_to_be_the_last() {
    check(3, without_threads, |pool| {
        let one = prepare(pool, || fork(|| ()).completion());
        run_queued(pool);
        let other = one.clone();
        let dropper = outsider(pool, |_| drop(other));
        drop(one);
        dropper.join().unwrap();
    });
}

/// The joiner has neither of the prerequisite's shares, and both can go while it runs.
#[test]
fn a_joiner_races_the_job_of_a_prerequisite_with_no_handle() {
    check(1, without_threads, |pool| {
        let drops = Tally::default();
        let value = Dropped(drops.clone());
        let last =
            prepare(pool, || after([fork(|| value).completion()], Needs::Success, || Ok(())));
        let runner = outsider(pool, |pool| visit(pool, |local| _ = local.run_any_job()));
        last.join();
        runner.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

/// No thread can start, so the joiner must hear of the middle task.
#[test]
fn a_joiner_races_a_prerequisite_becoming_ready() {
    check(1, without_threads, |pool| {
        let (promise, head) = promise(pool);
        let last = unexplored(|| head.then(|()| 1).then(|n| n + 1));
        let keeper = keeper(pool, promise);
        assert_eq!(last.join(), 2);
        keeper.join().unwrap();
    });
}

#[test]
fn completion_races_termination() {
    check(2, without_threads, |pool| {
        let (promise, head) = promise(pool);
        let last = unexplored(|| head.then(|()| ()));
        let keeper = keeper(pool, promise);
        pool.shutdown();
        pool.state();
        keeper.join().unwrap();
        // It does not count on the guest that a join would be.
        if !last.is_finished() {
            assert!(pool.state() < ws_sched::PoolState::Terminated, "it was left in the queue");
        }
    });
}

#[test]
fn shutdown_races_the_last_thread_to_leave() {
    check(3, without_threads, |pool| {
        let (_unkept, head) = promise(pool);
        let last = unexplored(|| head.then(|()| ()));
        let stopper = visit(pool, |_| outsider(pool, Scheduler::shutdown));
        stopper.join().unwrap();
        assert_eq!(last.state(), TaskState::Cancelled);
    });
}

#[test]
fn two_entrants_race_to_win() {
    check(1, without_threads, |pool| {
        let [(first, a), (second, b)] = [(); 2].map(|()| promise(pool));
        let race = unexplored(|| race(vec![a, b]));
        let rival = outsider(pool, |pool| {
            visit(pool, |local| {
                _ = second.fulfil(());
                local.run_any_job();
            });
        });
        _ = first.fulfil(());
        rival.join().unwrap();
        run_queued(pool);
        assert_eq!(race.state(), TaskState::Succeeded);
    });
}

#[test]
fn a_new_promise_races_shutdown_now() {
    check(3, without_threads, |pool| {
        prepare(pool, || ());
        visit(pool, |_| {
            let stopper = outsider(pool, ws_forkjoin::shutdown_now);
            let (_unkept, handle) = promised::<()>();
            stopper.join().unwrap();
            assert_eq!(handle.state(), TaskState::Cancelled);
        });
    });
}

#[test]
fn a_wake_races_a_suspension() {
    check(2, without_threads, |pool| {
        let is_set = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_set);
        let (resumer, handle) = sleeper(pool, move || flag.load(Ordering::Relaxed));
        unexplored(|| resumer.wake());
        let waker = outsider(pool, move |_| {
            is_set.store(true, Ordering::Relaxed);
            resumer.wake();
        });
        visit(pool, |local| assert!(local.run_any_job()));
        waker.join().unwrap();
        run_queued(pool);
        assert_eq!(handle.state(), TaskState::Succeeded);
    });
}

#[test]
fn a_cancellation_races_a_suspension() {
    check(2, without_threads, |pool| {
        let drops = Tally::default();
        let held = Dropped(drops.clone());
        let (resumer, handle) = sleeper(pool, move || (&held, false).1);
        unexplored(|| resumer.wake());
        let end = handle.completion();
        visit(pool, |local| {
            let canceller = outsider(pool, move |_| handle.cancel());
            local.run_any_job();
            assert!(canceller.join().unwrap());
        });
        run_queued(pool);
        assert_eq!((end.state(), drops.get()), (TaskState::Cancelled, 1));
    });
}

/// The only worker is in a task that waits for the joiner, as it might for a lock.
#[test]
fn the_joiner_of_a_race_gets_a_spare_for_an_entrant() {
    check(1, config::<1, 1>, |pool| {
        let (started, joined) = (Signal::default(), Signal::default());
        let race = unexplored(|| {
            let (start, awaited) = (started.setter(), joined.clone());
            execute(Admitted::new(pool).unwrap(), move || (start(), awaited.wait()).0);
            started.wait();
            race(vec![submit(Admitted::new(pool).unwrap(), || 7)])
        });
        assert_eq!(race.join(), 7);
        loom::stop_exploring();
        joined.set();
        loom::explore();
    });
}

/// The second cancellation finds the list's job running, or about to end.
#[test]
fn a_cancellation_races_the_sweeping_of_another() {
    check(2, without_threads, |pool| {
        let drops = Tally::default();
        // They wait, so they have no jobs of their own that would drop them anyway.
        let (_promise, head) = promise(pool);
        let [first, second] = [(); 2].map(|()| {
            let held = Dropped(drops.clone());
            prepare(pool, || after([head.completion()], Needs::Success, || Ok(held)))
        });
        unexplored(|| first.cancel());
        let canceller = outsider(pool, move |_| second.cancel());
        visit(pool, |local| while local.run_any_job() {});
        canceller.join().unwrap();
        run_queued(pool);
        assert_eq!(drops.get(), 2);
    });
}
