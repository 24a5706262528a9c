//! What the joiner of a dependent runs.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use ws_pool::{TaskState, all_of, any_of, fork, fork_after, fork_async};
use ws_testkit::{each_pool_of, message, payload_of, spin_until, watchdog};

use super::*;
use crate::support::*;

#[test]
fn a_joiner_runs_the_prerequisites_and_nothing_else() {
    each_pool_of(&[1, 2], |pool| {
        let _busy = occupy(pool);
        let here = || thread::current().id();
        let [before, root, between, other, after] = [(); 5].map(|()| pool.submit(here).unwrap());
        let sibling = fork_after([root.completion()], here);
        let sides = [(); 2].map(|()| fork_after([root.completion()], here));
        let goal = all_of(sides.into_iter().chain([root, other]));
        let dependent = fork_after([goal.completion()], here);
        assert_eq!(goal.join(), [here(); 4]);
        for unrelated in [before, between, after, sibling, dependent] {
            assert_eq!(unrelated.state(), TaskState::Queued);
        }
    });
}

#[test]
fn one_worker_joins_a_graph_with_a_lock_that_other_tasks_want() {
    each_builder(&[1], |builder, _| {
        let pool = builder.max_spares(0).build().unwrap();
        let sum = on_worker(&pool, || {
            let lock = Arc::new(Mutex::new(()));
            let _held = lock.lock().unwrap();
            let heads = [1, 2, 3].map(|n| fork(move || n));
            for head in &heads {
                fork_after([head.completion()], with!(lock => drop(lock.lock())));
            }
            all_of(heads.map(|head| chain(head, 10))).then(|all| all.iter().sum::<usize>()).join()
        });
        assert_eq!((sum, pool.stats().threads_started), (36, 1));
    });
}

#[test]
fn a_sleeping_joiner_runs_what_a_promise_makes_ready() {
    each_builder(&[1], |builder, _| {
        let pool = builder.max_spares(0).build().unwrap();
        let (promise, head) = promise_in(&pool);
        let joiner = start(&pool, || chain(head, 5).join());
        spin_until(|| pool.stats().active == 0);
        promise.complete(1);
        assert_eq!(outcome(joiner).unwrap(), 6);
    });
}

#[test]
fn joiners_of_one_graph_each_get_their_result() {
    each_pool_of(&[1, 2], |pool| {
        let (promise, head) = promise_in(pool);
        let trunk = chain(head, 200);
        thread::scope(|threads| {
            for n in 0..3 {
                let branch = chain(fork_after([trunk.completion()], move || n), 20);
                threads.spawn(move || assert_eq!(branch.join(), n + 20));
            }
            promise.complete(0);
        });
    });
}

#[test]
fn a_joiner_follows_prerequisites_into_another_pool() {
    watchdog(|| {
        let (one, two) = (sized(1).build().unwrap(), sized(2).build().unwrap());
        let _busy = (occupy(&one), occupy(&two));
        let head = two.submit(ws_pool::current_parallelism).unwrap();
        let last = one.invoke(|| head.then(|n| (n, ws_pool::current_parallelism())));
        assert_eq!(last.join(), (2, 1));
    });
}

#[test]
fn any_of_ends_a_loser_that_would_run_for_ever() {
    each_pool_of(&[2], |pool| {
        let (promise, winner) = promise_in(pool);
        let endless = pool.submit(move || (promise.complete(7), until_cancelled(), 0).2);
        assert_eq!(any_of([endless.unwrap(), winner]).join(), 7);
    });
}

#[test]
fn the_only_worker_joins_a_future_that_awaits_other_tasks() {
    each_builder(&[1], |builder, _| {
        let pool = builder.max_spares(0).build().unwrap();
        let sum = on_worker(&pool, || {
            let first = any_of([chain(fork(|| 1), 2), fork(|| 3)]);
            fork_async(async { first.await.unwrap() + fork(|| 4).await.unwrap() }).join()
        });
        assert_eq!(sum, 7);
    });
}

#[test]
fn what_a_joiner_may_need_is_run_when_the_workers_do_not_come() {
    watchdog(|| {
        let pool = sized(1).build().unwrap();
        let _busy = occupy(&pool);
        let first = any_of([1, 1].map(|n| pool.submit(move || n).unwrap()));
        let sum = pool.submit_future(async {
            let mut sum = first.await.unwrap();
            for n in 1..=100 {
                sum += fork(move || n).await.unwrap();
            }
            sum
        });
        assert_eq!(sum.unwrap().join(), 5051);
    });
}

#[test]
fn without_guests_the_workers_run_everything() {
    each_builder(&[1, 2], |builder, _| {
        let pool = builder.guests(false).build().unwrap();
        let head = pool.submit(|| ws_pool::worker_index().is_some()).unwrap();
        assert!(head.then(|was| was && ws_pool::worker_index().is_some()).join());
    });
}

#[test]
fn a_task_that_joins_its_own_dependent_panics() {
    each_pool_of(&[1, 2], |pool| {
        let (sender, dependents) = mpsc::channel::<JoinHandle<()>>();
        let task = start(pool, move || message(&payload_of(|| dependents.recv().unwrap().join())));
        sender.send(fork_after([task.completion()], || ())).unwrap();
        assert_eq!(task.join(), "a task joined itself, or a task that waits for it");
    });
}

const A_WHILE: Duration = Duration::from_millis(80);

#[test]
fn a_timeout_wins_while_the_workers_are_busy() {
    watchdog(|| {
        let pool = sized(1).build().unwrap();
        let _busy = occupy(&pool);
        let work = pool.submit(|| (until_cancelled(), "work").1).unwrap();
        let timeout = pool.schedule(A_WHILE, || "timeout").unwrap();
        assert_eq!(any_of([work, timeout]).join(), "timeout");
    });
}

#[test]
fn a_timeout_wins_while_the_workers_run_what_it_limits_and_there_is_no_spare() {
    fn race(pool: &Pool) -> &'static str {
        let work = pool.submit(|| (until_cancelled(), "work").1).unwrap();
        spin_until(|| work.state() == TaskState::Running);
        any_of([work, pool.schedule(Duration::ZERO, || "timeout").unwrap()]).join()
    }
    watchdog(|| {
        assert_eq!(race(&sized(1).max_spares(0).build().unwrap()), "timeout");
        let pool = Arc::new(sized(2).max_spares(0).build().unwrap());
        assert_eq!(on_worker(&pool, with!(pool => race(&pool))), "timeout");
    });
}

#[test]
fn the_joiner_of_a_race_with_a_promise_may_hold_the_losers_lock() {
    watchdog(|| {
        let (pool, clock, lock) = (sized(1).build().unwrap(), Pool::new(), Arc::new(Mutex::new(0)));
        let (_busy, _held, (promise, kept)) = (occupy(&pool), lock.lock(), promise_in(&pool));
        let loser = pool.submit(with!(lock => *lock.lock().unwrap())).unwrap();
        clock.schedule(A_WHILE, || promise.complete(7)).unwrap();
        assert_eq!(any_of([loser, kept]).join(), 7);
    });
}

#[test]
fn a_joiner_runs_no_part_of_an_entrant_that_a_worker_has() {
    watchdog(|| {
        let (pool, clock) = (sized(1).max_spares(0).build().unwrap(), Pool::new());
        let (busy, gate) = (occupy(&pool), ws_testkit::Gate::new());
        let here = || thread::current().id();
        let entrant = with!(gate => ws_pool::join(|| (gate.wait(), here()).1, here));
        let race = any_of([pool.submit(entrant).unwrap()]);
        clock.schedule(A_WHILE / 8, || drop(busy)).unwrap();
        clock.schedule(A_WHILE, move || gate.open()).unwrap();
        let (entrant, part) = pool.invoke(|| race.join());
        assert!(part != here() || entrant == here());
    });
}

#[test]
fn a_joiner_stops_at_the_first_failure() {
    watchdog(|| {
        let pool = sized(1).build().unwrap();
        let (_busy, (promise, gate)) = (occupy(&pool), promise_in::<()>(&pool));
        let (promise, runs) = (Arc::new(Mutex::new(Some(promise))), Counter::default());
        let parts = [(); 9].map(|()| {
            let run = runs.adder();
            pool.submit(with!(promise => (drop(promise.lock().unwrap().take()), run()).0)).unwrap()
        });
        assert_cancelled(all_of(parts.into_iter().chain([gate])).try_join());
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_joiner_runs_no_entrant_and_adds_one_thread_however_many_there_are() {
    watchdog(|| {
        let (pool, gate) = (sized(1).build().unwrap(), ws_testkit::Gate::new());
        let (_busy, (promise, kept), started) =
            (occupy(&pool), promise_in(&pool), Counter::default());
        let loser =
            || pool.submit(with!(gate, started => (started.add(), gate.wait(), 0).2)).unwrap();
        let race = any_of(std::iter::repeat_with(loser).take(50).chain([kept]));
        thread::scope(|threads| {
            threads.spawn(|| {
                spin_until(|| started.get() == 1);
                assert_eq!(pool.stats().threads, 2);
                promise.complete(7)
            });
            assert_eq!(race.join(), 7);
        });
        gate.open();
    });
}

#[test]
fn with_no_thread_to_be_had_a_joiner_of_a_race_waits_for_the_busy_workers() {
    watchdog(|| {
        let (pool, clock) = (sized(1).max_spares(0).build().unwrap(), Pool::new());
        let busy = occupy(&pool);
        let race = any_of([(); 2].map(|()| pool.submit(ws_pool::worker_index).unwrap()));
        clock.schedule(A_WHILE, || drop(busy)).unwrap();
        assert_eq!(race.join(), Some(0));
    });
}
