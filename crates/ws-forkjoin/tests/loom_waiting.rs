//! Models of joins, scopes and their waiters. See `docs/protocols/tasks.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use loom_support::{
    Signal, StartingGun, Tally, check, config, one_worker_and_no_guests, outsider, start_one_thief,
    start_sleepers, thread, unexplored, visit, with_a_stuck_thread,
};
use ws_deque::Locked;
use ws_forkjoin::{Admitted, invoke, join, scope_in, submit};
use ws_sched::{Activity, Config, suspended};

#[test]
fn a_join_races_a_thief() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let runs = Tally::default();
        assert_eq!(invoke(pool, || join(|| 'a', runs.adder())), ('a', ()));
        assert_eq!(runs.get(), 1);
    });
}

/// The waiter's job, frame and turn are all gone as soon as it has seen the latch.
#[test]
fn a_latch_races_its_waiter_parking_and_leaving() {
    check(1, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let stolen = StartingGun::load();
        let second = || {
            stolen.fire();
            'b'
        };
        assert_eq!(invoke(pool, || join(|| stolen.wait(), second)), ((), 'b'));
    });
}

/// The caller is outside the pool, and its parker lives no longer than the call.
#[test]
fn a_latch_races_a_caller_that_is_no_guest() {
    check(3, one_worker_and_no_guests, |pool| {
        start_sleepers(pool);
        assert_eq!(invoke(pool, ws_forkjoin::worker_index), Some(0));
    });
}

#[test]
fn a_scope_completes_while_its_owner_parks() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (stolen, runs) = (StartingGun::load(), Tally::default());
        // Too large for the scope's chunk, whose count would order the task's work as well.
        let ballast = [const { None::<String> }; 32];
        scope_in(pool, |scope| {
            scope.fork(|| {
                drop(ballast);
                stolen.fire();
                runs.add();
            });
            stolen.wait();
        });
        assert_eq!(runs.get(), 1);
    });
}

/// The thief takes two tasks at once, and counts both off with one receipt.
#[test]
fn a_batch_ends_while_its_scope_parks() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (stolen, runs) = (StartingGun::load(), <[Tally; 3]>::default());
        scope_in(pool, |scope| {
            scope.fork(runs[0].adder());
            scope.fork(|| (runs[1].add(), stolen.fire()));
            scope.fork(runs[2].adder());
            pool.set_parallelism(2).unwrap();
            stolen.wait();
        });
        assert_eq!(runs.each_ref().map(Tally::get), [1; 3]);
    });
}

/// A joiner purges the submissions as a worker takes from them. Those that are left keep their order.
#[test]
fn a_purge_races_a_take() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (runs, ran) = (Tally::default(), Signal::default());
        let (first, seen, finish) = (runs.adder(), runs.clone(), ran.setter());
        let handles = unexplored(|| {
            visit(pool, |_| {
                let spent = [(); 2].map(|()| submit(Admitted::new(pool).unwrap(), || ()));
                submit(Admitted::new(pool).unwrap(), first);
                let second = submit(Admitted::new(pool).unwrap(), move || (seen.get(), finish()).0);
                (spent, second)
            })
        });
        handles.0.iter().for_each(|handle| _ = handle.cancel());
        ran.wait();
        assert_eq!(handles.1.join(), 1);
    });
}

/// The arena has moved on, so the chunk goes to the owner's task or the thief's, whichever is freed
/// last. The scope count does not order those two.
#[test]
fn two_tasks_race_to_free_their_chunk() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let stolen = StartingGun::load();
        scope_in(pool, |scope| {
            let kept = scope.fork(|| ());
            assert!(kept.cancel());
            scope.fork(|| stolen.fire());
            // More than the first chunk holds.
            for _ in 0..16 {
                scope.fork(|| ()).join();
            }
            stolen.wait();
            drop(kept);
        });
    });
}

/// The owner counts one task, and a thief the other. The thief is a guest, and moves its fork to
/// the shared queue when it leaves.
#[test]
fn a_fork_left_behind_reaches_the_scope_that_waits_for_it() {
    check(1, with_a_stuck_thread, |pool| {
        pool.threads.prestart().unwrap();
        let (stolen, runs) = (StartingGun::load(), Tally::default());
        let thief = scope_in(pool, |scope| {
            scope.fork(|| {
                scope.fork(runs.adder());
                stolen.fire();
            });
            let thief = outsider(pool, |pool| visit(pool, |local| assert!(local.run_any_job())));
            stolen.wait();
            thief
        });
        assert_eq!(runs.get(), 1);
        thief.join().unwrap();
    });
}

/// The only thread blocks on its own fork, so the parked waiter must stand in for a spare.
#[test]
fn a_parked_waiter_helps_when_no_thread_can_start() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (started, helped) = (StartingGun::load(), Signal::default());
        let start = started.clone();
        let task = move || {
            start.fire();
            join(|| suspended(Activity::Blocked, || helped.wait()), || helped.set());
        };
        let handle = submit(Admitted::new(pool).unwrap(), task);
        started.wait();
        invoke(pool, || handle.join());
    });
}

#[test]
fn a_job_put_in_front_goes_back_to_its_owner() {
    a_waiter_races_an_owner(|| {
        let mut config = config::<1, 0>();
        config.set_deque(Locked);
        config
    });
}

#[test]
fn a_job_that_is_only_looked_at_stays_with_its_owner() {
    a_waiter_races_an_owner(config::<1, 0>);
}

/// A waiter goes for a job that it may not run, just as the job's owner takes it back.
fn a_waiter_races_an_owner(config: fn() -> Config) {
    check(2, config, |pool| {
        start_sleepers(pool);
        let (arrived, started, joined) =
            (StartingGun::load(), Signal::default(), Signal::default());
        let (start, awaited) = (started.setter(), joined.clone());
        let task = move || {
            start();
            awaited.wait();
        };
        let handle = submit(Admitted::new(pool).unwrap(), task);
        started.wait();
        let let_waiter_in = || {
            let arrive = arrived.clone();
            let wait = move || {
                arrive.fire();
                handle.join();
            };
            let waiter = outsider(pool, |pool| loom_support::visit(pool, |_| wait()));
            arrived.wait();
            waiter
        };
        let (waiter, ran_on) = invoke(pool, || join(let_waiter_in, || thread::current().id()));
        assert_eq!(ran_on, thread::current().id());
        unexplored(|| {
            joined.set();
            waiter.join().unwrap();
        });
    });
}
