//! Models of turns, sleep and wake. See `docs/protocols/sleep.md`.
#![cfg(loom)]

mod loom_support;

use loom_support::{
    Signal, check, config, job, outsider, start_one_thief, start_sleepers, submit, submit_and_wait,
};
use ws_deque::Split;

#[test]
fn a_submission_races_a_starting_thread() {
    check(3, config::<1, 0>, |pool| submit_and_wait(pool));
}

#[test]
fn a_submission_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        submit_and_wait(pool);
    });
}

/// The first steal leaves the deque empty with its gate open, so the second push may be private.
fn push_races_going_to_sleep(deque: Split) {
    let config = move || {
        let mut config = config::<1, 0>();
        config.set_deque(deque);
        config
    };
    check(2, config, |pool| {
        start_one_thief(pool);
        pool.enter(|_| {
            for stolen in [Signal::default(), Signal::default()] {
                pool.fork(job(stolen.setter()));
                stolen.wait();
            }
        });
    });
}

#[test]
fn an_unfenced_push_races_going_to_sleep() {
    push_races_going_to_sleep(Split::new());
}

#[test]
fn a_fenced_push_races_going_to_sleep() {
    push_races_going_to_sleep(Split::fenced());
}

#[test]
fn a_freed_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let submitter = pool.enter(|_| outsider(pool, submit_and_wait));
        submitter.join().unwrap();
    });
}

#[test]
fn a_new_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        pool.enter(|_| {
            let submitter = outsider(pool, submit_and_wait);
            pool.set_parallelism(2).unwrap();
            submitter.join().unwrap();
        });
    });
}

#[test]
fn a_second_guest_lets_a_worker_run() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let ran = Signal::default();
        pool.enter(|_| {
            let also_ran = ran.clone();
            let second = outsider(pool, move |pool| pool.enter(|_| also_ran.wait()));
            submit(pool, ran.setter());
            second.join().unwrap();
        });
    });
}

/// The second submission wakes nobody while the first one's worker is still searching.
#[test]
fn a_searcher_that_finds_work_wakes_the_next() {
    check(2, config::<2, 0>, |pool| {
        start_sleepers(pool);
        let second_ran = Signal::default();
        let awaited = second_ran.clone();
        submit(pool, move || awaited.wait());
        submit(pool, second_ran.setter());
        second_ran.wait();
    });
}

#[test]
fn mail_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        for ran in [Signal::default(), Signal::default()] {
            pool.send_to(0, job(ran.setter()));
            ran.wait();
        }
    });
}

#[test]
fn a_wait_for_room_races_a_take() {
    let config = || {
        let mut config = config::<1, 0>();
        config.submission_capacity = Some(1);
        config
    };
    check(3, config, |pool| {
        start_sleepers(pool);
        submit(pool, || ());
        submit_and_wait(pool);
    });
}
