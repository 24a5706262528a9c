//! Models of quiescence, shutdown, and threads that retire or are refused.
//! See `docs/protocols/sleep.md`.
#![cfg(loom)]

mod loom_support;

use loom_support::{
    Signal, Tally, check, config, job, outsider, start_sleepers, submit, visit,
    with_a_stuck_thread, without_threads,
};
use ws_sched::{PoolState, Refusal};
use ws_sync::clock::Deadline;

#[test]
fn a_submission_races_shutdown() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let runs = Tally::default();
        let run = runs.adder();
        let submitter = outsider(pool, |pool| match pool.admit() {
            Ok(admission) => {
                admission.push(job(run));
                1
            }
            Err(Refusal::ShutDown) => 0,
            Err(other) => panic!("refused because {other:?}"),
        });
        pool.shutdown();
        assert!(pool.await_termination(Deadline::NEVER));
        let runs = runs.get();
        assert_eq!(runs, submitter.join().unwrap());
    });
}

/// A shutdown stands in for the end of the keep-alive. With no spares,
/// the retiring thread keeps its successor from starting.
#[test]
fn retirement_races_new_work() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let ran = Signal::default();
        pool.shutdown();
        pool.post(job(ran.setter()));
        ran.wait();
    });
}

#[test]
fn sleepers_retire_when_the_last_guest_leaves() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        visit(pool, |_| pool.shutdown());
        assert!(pool.await_termination(Deadline::NEVER));
    });
}

#[test]
fn closing_runs_what_no_thread_can() {
    check(2, without_threads, |pool| {
        let runs = Tally::default();
        let run = runs.adder();
        let closer = visit(pool, |_| {
            pool.fork(job(run));
            outsider(pool, move |pool| {
                pool.close();
                assert_eq!((pool.state(), runs.get()), (PoolState::Terminated, 1));
            })
        });
        closer.join().unwrap();
    });
}

#[test]
fn a_wait_for_quiescence_races_the_last_job() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let runs = Tally::default();
        let (run, same_pool) = (runs.adder(), pool.share());
        submit(pool, move || same_pool.fork(job(run)));
        assert!(pool.await_quiescence(Deadline::NEVER));
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_wait_for_quiescence_races_the_last_guest() {
    check(3, without_threads, |pool| {
        let runs = Tally::default();
        let watcher = visit(pool, |_| {
            let seen = runs.clone();
            let watcher = outsider(pool, move |pool| {
                assert!(pool.await_quiescence(Deadline::NEVER));
                assert_eq!(seen.get(), 1);
            });
            runs.add();
            watcher
        });
        watcher.join().unwrap();
    });
}

#[test]
fn quiescence_is_not_early_when_a_guest_takes_the_job() {
    check(3, with_a_stuck_thread, |pool| {
        let runs = Tally::default();
        submit(pool, runs.adder());
        let watcher = outsider(pool, move |pool| {
            assert!(
                !pool.lifecycle.is_quiescent() || runs.get() == 1,
                "quiescent before the job ran"
            );
        });
        assert!(visit(pool, |local| local.run_any_job()));
        watcher.join().unwrap();
    });
}
