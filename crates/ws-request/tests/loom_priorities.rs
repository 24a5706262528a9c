//! Models of preempting, ticks and priority inheritance. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;
mod request_support;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use loom_support::{
    Signal, StartingGun, check, config, job_of, outsider, parks, pass_time_until, start_one_thief,
    start_sleepers, thread, unexplored, visit,
};
use request_support::{explore_serving, list, request, serve};
use ws_forkjoin::join;
use ws_request::{tick, withdraw};
use ws_sched::{Activity, Priority, Scheduler, suspended};
use ws_sync::clock::{self};
use ws_sync::loom;

/// Says whether a job has run. A pause orders no memory, so loom is not to ask that it does.
#[derive(Clone, Default)]
struct Ran(Arc<OnceLock<()>>);

impl Ran {
    fn setter(&self) -> impl FnOnce() + Send + use<> {
        let ran = self.clone();
        move || ran.0.set(()).unwrap()
    }

    fn require(&self) {
        assert!(self.0.get().is_some(), "the low task went on without its turn");
    }
}

/// The urgent job keeps its turn until the low one has gone on, which takes the new turn.
#[test]
fn preempting_races_a_new_turn() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let [started, went_on] = <[Signal; 2]>::default();
            let (start, awaited) = (started.setter(), went_on.clone());
            let widener = outsider(pool, |pool| pool.set_parallelism(2).unwrap());
            let urgent = move || (loom::stop_exploring(), start(), awaited.wait()).2;
            list(pool, Priority::High, urgent);
            visit(pool, |local| local.give_way());
            went_on.set();
            started.wait();
            widener.join().unwrap();
            loom::explore();
        });
    });
}

#[test]
fn a_pause_races_the_end_of_the_urgent_job() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let urgent = Ran::default();
            list(pool, Priority::High, urgent.setter());
            visit(pool, |local| local.give_way());
            urgent.require();
        });
    });
}

/// Wherever the urgent job goes, the spare that came for it leaves the low join alone.
#[test]
fn a_spare_that_misses_the_urgent_job_gives_the_turn_back() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let come_and_go = || {
                withdraw(pool, &list(pool, Priority::High, || ()));
                visit(pool, |local| local.give_way());
            };
            assert_eq!(
                join(come_and_go, ws_forkjoin::worker_index).1,
                None,
                "the spare kept the turn"
            );
        });
    });
}

/// The new request outranks the guest's new label, and not its old one. The guest never answers.
#[test]
fn listing_races_a_change_of_label() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (low, ran) = (request(pool, Priority::Low), Signal::default());
        visit(pool, |local| {
            let run = ran.setter();
            let lister = outsider(pool, |pool| list(pool, Priority::Normal, run));
            local.serve(Some(&low), || {
                ran.wait();
                loom::stop_exploring();
            });
            lister.join().unwrap();
        });
        loom::explore();
    });
}

/// Wherever the question falls among the pushes and the pop, the first push after it pauses.
#[test]
fn an_interrupt_races_the_deque_going_private() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            // It ends the spell of sharing, so that the next push makes the deque private.
            unexplored(|| join(|| (), || ()));
            let urgent = Ran::default();
            let run = urgent.setter();
            let asker = outsider(pool, |pool| list(pool, Priority::High, run));
            let has_paused = || {
                urgent.require();
                loom::stop_exploring();
            };
            join(|| (join(|| asker.join().unwrap(), || ()), join(has_paused, || ())), || ());
            loom::explore();
        });
    });
}

/// The spare that the first join calls finds nothing, and gives its turn back to the low job.
#[test]
fn a_join_notifies_again_after_a_vain_notification() {
    check(1, config::<1, 1>, |pool| {
        start_one_thief(pool);
        let [started, stolen] = <[Signal; 2]>::default();
        let (start, awaited) = (started.setter(), stolen.clone());
        unexplored(|| {
            list(pool, Priority::Low, move || (start(), awaited.wait()).1);
            started.wait();
        });
        explore_serving(pool, &request(pool, Priority::High), || {
            unexplored(|| {
                let before = parks(pool);
                join(|| (), || ());
                while parks(pool) == before {
                    thread::yield_now();
                }
            });
            join(|| stolen.wait(), || (loom::stop_exploring(), stolen.set()));
            loom::explore();
        });
    });
}

/// A low guest that pauses for an urgent job, which then calls `wait` until the guest has gone on.
fn pause_for_a_job_that(pool: &Arc<Scheduler>, wait: fn(&Signal), pass_time: impl FnOnce(&Signal)) {
    start_sleepers(pool);
    let [started, went_on] = <[Signal; 2]>::default();
    let (start, awaited, go_on) = (started.setter(), went_on.clone(), went_on.setter());
    let low = unexplored(|| {
        let low = outsider(pool, move |pool| {
            serve(pool, &request(pool, Priority::Low), || {
                list(pool, Priority::High, move || (start(), wait(&awaited)).1);
                visit(pool, |local| local.give_way());
                go_on();
            });
        });
        started.wait();
        low
    });
    pass_time(&went_on);
    unexplored(|| low.join().unwrap());
}

#[test]
fn a_check_releases_a_paused_thread_while_the_urgent_one_is_asleep() {
    check(1, config::<1, 0>, |pool| {
        pause_for_a_job_that(pool, Signal::sleep, |went_on| {
            pass_time_until(Duration::from_millis(3), || went_on.is_set());
        });
        assert!(clock::now() < Duration::from_millis(50), "only the end of the pause released it");
    });
}

#[test]
fn a_pause_ends_although_the_urgent_thread_spins() {
    check(1, config::<1, 0>, |pool| {
        pause_for_a_job_that(pool, Signal::wait, |went_on| {
            let skip_ahead = || clock::model::advance(Duration::from_millis(50));
            pass_time_until(Duration::ZERO, || (skip_ahead(), went_on.is_set()).1);
        });
    });
}

/// The urgent guest never leaves by itself. The first tick has it answer, and the second boosts the low job.
#[test]
fn a_tick_races_the_thread_that_it_interrupts() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::High), || {
            let ran = Ran::default();
            unexplored(|| (list(pool, Priority::Low, ran.setter()), tick(pool)));
            visit(pool, |local| {
                unexplored(|| local.give_way());
                let ticker = outsider(pool, tick);
                local.give_way();
                ticker.join().unwrap();
                local.give_way();
            });
            assert!(ran.0.get().is_some(), "the low job starves");
        });
    });
}

/// The low job cannot start beside the normal guest, unless it inherits the urgent one's priority.
#[test]
fn a_loan_races_the_queueing_of_its_borrower() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (ready, ran) = (StartingGun::load(), Signal::default());
        let (low, run) = (request(pool, Priority::Low), ran.setter());
        let job = job_of(Some(&low), || (loom::stop_exploring(), run()).1);
        let (gun, awaited) = (ready.clone(), ran.clone());
        let lend = move |pool: &Scheduler| {
            gun.fire();
            pool.lending_priority(|| Some(&low), || awaited.wait());
        };
        let urgent = serve(pool, &request(pool, Priority::Normal), || {
            let urgent = outsider(pool, move |pool| {
                let high = request(pool, Priority::High);
                serve(pool, &high, || suspended(Activity::Blocked, || lend(pool)));
            });
            ready.wait();
            pool.post(job);
            ran.wait();
            urgent
        });
        urgent.join().unwrap();
        loom::explore();
    });
}
