//! Models of compensation. See `docs/protocols/sleep.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use loom_support::{Signal, check, config, job, start_sleepers, submit, submit_and_wait};
use ws_blocking::blocking;
use ws_sync::clock::Deadline;

#[test]
fn a_block_races_a_submission_that_needs_its_turn() {
    check(2, config::<1, 1>, |pool| {
        start_sleepers(pool);
        let (started, released) = (Signal::default(), Signal::default());
        let (start, awaited) = (started.setter(), released.clone());
        submit(pool, move || {
            start();
            blocking(|| awaited.wait());
        });
        started.wait();
        submit(pool, released.setter());
        released.wait();
    });
}

#[test]
fn a_spare_runs_the_fork_of_a_blocked_worker() {
    check(2, config::<1, 1>, |pool| {
        start_sleepers(pool);
        let resumed = Signal::default();
        let (resume, same_pool) = (resumed.setter(), pool.share());
        submit(pool, move || {
            let ran = Signal::default();
            same_pool.fork(job(ran.setter()));
            blocking(|| ran.wait());
            resume();
        });
        resumed.wait();
    });
}

/// The worker may take the job, and block in it, before the submitter announces it.
#[test]
fn a_late_announcement_starts_no_spare() {
    check(2, config::<1, 1>, |pool| {
        let ran = Signal::default();
        let finish = ran.setter();
        submit(pool, move || {
            blocking(|| ());
            finish();
        });
        ran.wait();
        assert_eq!(ws_sched::Snapshot::of(pool).threads, 1);
    });
}

/// A monitor gives the turn away just as the task ends. The counts must come out even.
#[test]
fn lending_a_turn_races_the_end_of_the_task() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        pool.sleep.lend_turn(pool.queues.seat(0));
        assert!(pool.await_quiescence(Deadline::NEVER));
        assert_eq!((pool.turns.blocked_workers(), pool.sleep.idle_turns()), (0, 1));
        submit_and_wait(pool);
    });
}
