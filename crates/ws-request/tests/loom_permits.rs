//! Models of the permits of a request with `max_threads`. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;
mod request_support;

use std::sync::Arc;
use std::time::Duration;

use loom_support::{
    Signal, StartingGun, Tally, check, config, job_of, outsider, pass_time_until, start_one_thief,
    unexplored, visit, with_a_stuck_thread, without_threads,
};
use request_support::{explore_serving, serve};
use ws_forkjoin::{fork, join, promised};
use ws_request::{Terms, invoke_request, new_request};
use ws_sched::{Activity, PoolState, Priority, RequestRef, Scheduler, suspended};
use ws_sync::clock::{self, Deadline};
use ws_sync::loom;

fn limited(pool: &Scheduler, max_threads: usize) -> RequestRef {
    new_request(pool, (Priority::Normal, Some(max_threads), Deadline::NEVER), None)
}

/// The member that leaves the team stays in the pool, so that no freed turn brings the thief.
#[test]
fn opening_a_deque_races_its_mark() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (team, stolen) = (limited(pool, 2), Signal::default());
        explore_serving(pool, &team, || {
            let (is_full, same_team) = (StartingGun::load(), Arc::clone(&team));
            let (fill, awaited) = (is_full.clone(), stolen.clone());
            let leaver = outsider(pool, move |pool| {
                visit(pool, |local| {
                    local.serve(Some(&same_team), || fill.fire());
                    awaited.wait();
                });
            });
            is_full.wait();
            pool.fork(job_of(Some(&team), stolen.setter()));
            stolen.wait();
            unexplored(|| leaver.join().unwrap());
        });
    });
}

#[test]
fn a_backlog_races_a_freed_permit() {
    check(1, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (team, ran) = (limited(pool, 1), Signal::default());
        let job = job_of(Some(&team), ran.setter());
        let poster = serve(pool, &team, || outsider(pool, |pool| pool.post(job)));
        ran.wait();
        unexplored(|| poster.join().unwrap());
    });
}

/// The team is full, so only the member that waits for the thief can take the thief's fork.
#[test]
fn a_push_in_a_reserved_deque_races_a_holder_that_parks() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (stolen, helped) = (StartingGun::load(), Signal::default());
        let help = || {
            loom::stop_exploring();
            helped.set();
        };
        let second = || {
            stolen.fire();
            join(|| helped.wait(), help);
        };
        let terms = Terms { max_threads: Some(2), ..Terms::default() };
        invoke_request(pool, terms, || join(|| stolen.wait(), second)).unwrap();
        loom::explore();
    });
}

#[test]
fn a_permit_is_handed_on_to_one_thread_at_a_time() {
    check(2, without_threads, |pool| {
        let (team, runs) = (limited(pool, 1), Tally::default());
        let (same_team, run) = (Arc::clone(&team), runs.adder());
        let other = serve(pool, &team, || {
            let other = outsider(pool, move |pool| serve(pool, &same_team, run));
            runs.add();
            other
        });
        serve(pool, &team, runs.adder());
        other.join().unwrap();
        assert_eq!(runs.get(), 3);
    });
}

/// The job can be taken while the permit is vacant. Only the permit orders the two additions.
#[test]
fn a_job_races_the_end_of_a_wait_for_the_only_permit() {
    check(2, with_a_stuck_thread, |pool| {
        let (team, runs) = (limited(pool, 1), Tally::default());
        let run_one = |pool: &Scheduler| visit(pool, |local| local.run_any_job());
        loom::stop_exploring();
        // So that the line does not keep the two apart.
        pool.set_parallelism(2).unwrap();
        let taker = serve(pool, &team, || {
            let taker = suspended(Activity::Parked, || {
                pool.post(job_of(Some(&team), runs.adder()));
                loom::explore();
                outsider(pool, run_one)
            });
            runs.add();
            taker
        });
        unexplored(|| (taker.join().unwrap(), run_one(pool)));
        assert_eq!(runs.get(), 2);
    });
}

/// The thief waits until the fork has run, and the only other member waits for the thief.
#[test]
fn a_holder_waits_for_its_own_work_while_another_waits_for_a_fork() {
    check(1, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (stolen, forked) = (StartingGun::load(), Signal::default());
        let finish = forked.setter();
        let first = || {
            suspended(Activity::Parked, || stolen.wait());
            drop(fork(|| (loom::stop_exploring(), finish())));
        };
        let second = || suspended(Activity::Parked, || (stolen.fire(), forked.wait()));
        let terms = Terms { max_threads: Some(1), ..Terms::default() };
        invoke_request(pool, terms, || join(first, second)).unwrap();
        loom::explore();
    });
}

/// The job's admission ends once it is in the backlog, and termination must see one or the other.
#[test]
fn a_dependent_reaches_its_backlog_as_the_pool_terminates() {
    check(1, without_threads, |pool| {
        let prepare = || {
            let (promise, head) = promised::<()>();
            (promise, head.then(|()| ()))
        };
        let (promise, last) =
            unexplored(|| invoke_request(pool, Terms::default(), prepare).unwrap());
        let stopper = outsider(pool, |pool| (pool.shutdown(), pool.state()));
        _ = promise.fulfil(());
        stopper.join().unwrap();
        assert!(last.is_finished() || pool.state() < PoolState::Terminated, "it was left behind");
    });
}

/// One holder waits for the errand, and the other for something that only the errand brings about.
#[test]
fn an_errand_waits_for_a_permit_although_its_request_is_full() {
    check(1, config::<1, 1>, |pool| {
        start_one_thief(pool);
        let (team, [entered, ran]) = (limited(pool, 2), <[Signal; 2]>::default());
        let (enter, awaited) = (entered.setter(), ran.clone());
        loom::stop_exploring();
        serve(pool, &team, || {
            pool.fork(job_of(Some(&team), move || (enter(), awaited.wait()).1));
            entered.wait();
            loom::explore();
            assert!(pool.sleep.start_at_once(job_of(Some(&team), ran.setter())).is_ok());
            suspended(Activity::Parked, || ran.wait());
            loom::stop_exploring();
        });
        loom::explore();
    });
}

/// The holder of the only permit sleeps on what the thread that waits for it holds.
#[test]
fn a_wait_for_a_permit_ends_when_the_holders_are_asleep() {
    check(1, without_threads, |pool| {
        let (team, [entered, unlocked]) = (limited(pool, 1), <[Signal; 2]>::default());
        let (same, enter, awaited, unlock) =
            (team.clone(), entered.setter(), unlocked.clone(), unlocked.setter());
        let holder = unexplored(|| {
            let holder =
                outsider(pool, move |pool| serve(pool, &same, || (enter(), awaited.sleep()).1));
            entered.wait();
            holder
        });
        let waiter = outsider(pool, move |pool| serve(pool, &team, unlock));
        pass_time_until(Duration::from_millis(50), || unlocked.is_set());
        unexplored(|| [holder, waiter].map(|thread| thread.join().unwrap()));
        assert!(clock::now() < Duration::from_secs(1), "only its patience let it in");
    });
}

/// Each thread has one request's permit and then needs the other's too.
#[test]
fn two_threads_that_need_each_others_permits_both_get_them() {
    check(2, without_threads, |pool| {
        unexplored(|| pool.set_parallelism(2).unwrap());
        let (teams, runs) = ([(); 2].map(|()| limited(pool, 1)), Tally::default());
        let ([first, second], run) = (teams.clone(), runs.adder());
        let other = outsider(pool, move |pool| serve(pool, &second, || serve(pool, &first, run)));
        serve(pool, &teams[0], || serve(pool, &teams[1], runs.adder()));
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
    });
}
