//! Models of the line for a turn, its check for deadlock, and thread indices. See `docs/protocols/turns.md`.
#![cfg(loom)]

mod loom_support;

use std::time::Duration;

use loom_support::{
    Signal, Tally, check, config, outsider, pass_time_until, start_sleepers, submit, unexplored,
    visit, without_threads,
};
use ws_sched::{Activity, Arrival, Config, Local, Scheduler, suspended};
use ws_sync::clock;

const ONE_CHECK: Duration = Duration::from_millis(1);

fn call<R>(pool: &Scheduler, code: impl FnOnce() -> R) -> R {
    pool.enter(Arrival::default(), |_| code())
}

fn call_in_order<R>(pool: &Scheduler, code: impl FnOnce() -> R) -> R {
    pool.enter(Arrival { is_in_order: true, ..Arrival::default() }, |_| code())
}

/// No time passes, so only the guest that leaves can let the other in. The turn orders their additions.
#[test]
fn a_caller_races_the_guest_that_leaves() {
    check(3, without_threads, |pool| {
        let runs = Tally::default();
        let run = runs.adder();
        let other = outsider(pool, |pool| call(pool, run));
        call(pool, runs.adder());
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
    });
}

/// The first to be let in may be asleep still when the turn is free again.
#[test]
fn three_callers_take_one_turn_in_some_order() {
    check(2, without_threads, |pool| {
        let runs = Tally::default();
        let start = || {
            let run = runs.adder();
            outsider(pool, |pool| call(pool, run))
        };
        let others = call(pool, || [start(), start()]);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(runs.get(), 2);
    });
}

#[test]
fn a_guest_that_is_back_from_a_block_races_a_caller() {
    check(2, without_threads, |pool| {
        let runs = Tally::default();
        let run = runs.adder();
        let other = call(pool, || {
            let other = suspended(Activity::Blocked, || outsider(pool, |pool| call(pool, run)));
            runs.add();
            other
        });
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
    });
}

/// Starts a guest that has the only turn and calls `wait`, and returns once it is inside.
fn occupy(pool: &std::sync::Arc<Scheduler>, wait: impl FnOnce() + Send + 'static) -> impl FnOnce() {
    let entered = Signal::default();
    let enter = entered.setter();
    let guest = unexplored(|| {
        let guest = outsider(pool, move |pool| call(pool, || (enter(), wait()).1));
        entered.wait();
        guest
    });
    || guest.join().unwrap()
}

/// The caller in the line holds what the guest sleeps on.
#[test]
fn a_check_lends_the_turn_of_a_guest_that_is_asleep() {
    check(1, without_threads, |pool| {
        let unlocked = Signal::default();
        let (awaited, unlock) = (unlocked.clone(), unlocked.setter());
        let join_guest = occupy(pool, move || awaited.sleep());
        let holder = outsider(pool, |pool| call(pool, unlock));
        pass_time_until(ONE_CHECK, || unlocked.is_set());
        unexplored(|| (holder.join().unwrap(), join_guest()));
        assert!(clock::now() < Duration::from_secs(1), "only its patience let it in");
    });
}

/// Whichever caller gets in first sleeps until the other has, which must have become the watcher.
#[test]
fn a_watcher_that_is_let_in_leaves_the_duty_to_the_next() {
    check(1, without_threads, |pool| {
        let [first, second] = <[Signal; 2]>::default();
        let start = |own: &Signal, other: &Signal| {
            let (arrive, other) = (own.setter(), other.clone());
            outsider(pool, move |pool| call(pool, || (arrive(), other.sleep()).1))
        };
        let callers = unexplored(|| {
            call(pool, || {
                let callers = [start(&first, &second), start(&second, &first)];
                while ws_sched::Snapshot::of(pool).blocked < 2 {
                    ws_sync::thread::yield_now();
                }
                callers
            })
        });
        pass_time_until(ONE_CHECK, || first.is_set() && second.is_set());
        unexplored(|| callers.map(|caller| caller.join().unwrap()));
    });
}

/// The guest seems to be running, as one that spins on a lock does.
#[test]
fn a_line_that_does_not_move_loses_its_patience() {
    check(1, without_threads, |pool| {
        let unlocked = Signal::default();
        let (awaited, unlock) = (unlocked.clone(), unlocked.setter());
        let join_guest = occupy(pool, move || awaited.wait());
        let holder = outsider(pool, |pool| call(pool, unlock));
        let pass_a_second = || clock::model::advance(Duration::from_secs(1));
        pass_time_until(ONE_CHECK, || (pass_a_second(), unlocked.is_set()).1);
        unexplored(|| (holder.join().unwrap(), join_guest()));
    });
}

fn exact() -> Config {
    let mut config = config::<1, 0>();
    config.exact = true;
    config
}

/// The turn orders the two additions, and the submission's comes first.
#[test]
fn a_caller_in_order_races_the_worker_that_runs_an_earlier_submission() {
    check(2, exact, |pool| {
        start_sleepers(pool);
        let runs = Tally::default();
        submit(pool, runs.adder());
        call_in_order(pool, || assert_eq!(runs.get(), 1));
    });
}

/// Such a worker never parks by itself.
#[test]
fn a_spinning_worker_hands_its_turn_to_a_caller_in_order() {
    let config = || {
        let mut config = exact();
        config.parking = Box::new(ws_sched::policy::NeverPark);
        config
    };
    check(1, config, |pool| {
        start_sleepers(pool);
        loom_support::submit_and_wait(pool);
        call_in_order(pool, || ());
    });
}

/// Only the index orders the additions of two guests that are inside at once.
#[test]
fn an_index_is_handed_from_one_task_to_the_next() {
    check(3, without_threads, |pool| {
        let runs = Tally::default();
        unexplored(|| pool.thread_indices());
        let task = |runs: Tally| move |local: &Local<'_>| (local.thread_index(), runs.add()).1;
        let other = task(runs.clone());
        let other = outsider(pool, |pool| visit(pool, other));
        visit(pool, task(runs.clone()));
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
    });
}

/// The wait may end while the borrower still uses the index.
#[test]
fn a_waiter_takes_its_index_back_only_when_the_borrower_is_done() {
    check(2, without_threads, |pool| {
        // One index and two turns, so that the line does not keep the two apart.
        unexplored(|| (pool.thread_indices(), pool.set_parallelism(2).unwrap()));
        let (runs, borrowed) = (Tally::default(), Signal::default());
        let (run, borrow) = (runs.adder(), borrowed.setter());
        let borrower = visit(pool, |local| {
            unexplored(|| local.thread_index());
            let borrower = outsider(pool, |pool| {
                visit(pool, |local| (local.thread_index(), borrow(), run()).0)
            });
            runs.add();
            suspended(Activity::Parked, || borrowed.wait());
            runs.add();
            borrower
        });
        assert_eq!((borrower.join().unwrap(), runs.get()), (0, 3));
    });
}

/// Each pool has room for one guest, and no time passes. Whoever gets into the other's pool must not wait
/// there for its own.
#[test]
fn two_guests_cross_into_each_others_pools() {
    check(1, without_threads, |pool| {
        let other = unexplored(|| Scheduler::new(without_threads()).unwrap());
        let [here, there] = <[Signal; 2]>::default();
        let (same, arrive, awaited) = (std::sync::Arc::clone(pool), there.setter(), here.clone());
        let crosser = outsider(&other, move |other| {
            call(other, || (arrive(), awaited.wait(), call(&same, || ())).2)
        });
        call(pool, || (here.set(), there.wait(), call(&other, || ())).2);
        unexplored(|| (crosser.join().unwrap(), other.close()));
    });
}
