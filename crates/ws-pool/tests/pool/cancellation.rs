//! What a cancellation reaches, and what it leaves alone.

use std::sync::{Arc, mpsc};

use ws_pool::{JoinHandle, TaskState, cancellation_point, fork, is_cancelled, join, scope};
use ws_testkit::{Drops, Gate, Latch, Panics, WORKERS, each_builder, each_pool, each_pool_of};
use ws_testkit::{message, payload_of, raise};

use crate::support::*;

#[test]
fn an_unstarted_task_is_dropped_and_never_runs() {
    each_pool(|pool| {
        let (busy, drops, runs) = (occupy(pool), Drops::new(), Counter::default());
        let [doomed, joined, kept] = [(); 3].map(|()| {
            let (held, run) = (drops.track(), runs.adder());
            pool.submit(|| drop((held, run()))).unwrap()
        });
        assert!(doomed.cancel() && doomed.cancel() && joined.cancel());
        assert_eq!(doomed.state(), TaskState::Cancelled);
        assert_cancelled(outcome(doomed));
        assert!(message(&payload_of(|| joined.join())).contains("was cancelled"));
        assert_eq!(drops.dropped(), 2);
        drop(busy);
        pool.help_quiesce();
        assert_eq!((kept.state(), runs.get()), (TaskState::Succeeded, 1));
    });
}

#[test]
fn a_running_task_is_waited_for_and_its_result_dropped() {
    each_pool(|pool| {
        let (gate, drops) = (Gate::new(), Drops::new());
        let handle = start(
            pool,
            with!(gate, drops => {
                ws_pool::blocking(|| gate.wait());
                drops.track()
            }),
        );
        assert!(handle.cancel());
        let handle = handle.join_timeout(BRIEFLY).unwrap_err();
        assert_eq!(handle.state(), TaskState::Running);
        gate.open();
        assert_cancelled(handle.try_join());
        assert_eq!((drops.dropped(), drops.live()), (1, 0));
    });
}

type Body = Box<dyn FnOnce() + Send>;

/// The ways for a task to have a child.
const LINKS: [fn(Body); 6] = [
    |child| _ = join(|| (), child),
    |child| scope(|scope| drop(scope.fork(child))),
    |child| _ = ws_pool::invoke_all_settled([child]),
    |child| fork(child).join(),
    |child| drop(fork(child)),
    |child| ws_pool::global().invoke(child),
];

#[test]
fn a_running_descendant_sees_it_through_any_two_links() {
    each_builder(&WORKERS, |builder, _| {
        let panics = Panics::new();
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        for (outer, inner) in LINKS.iter().flat_map(|outer| LINKS.map(|inner| (*outer, inner))) {
            let [started, noticed] = [(); 2].map(|()| Gate::new());
            let leaf = with!(started, noticed => {
                let was_cancelled_early = is_cancelled();
                started.open();
                assert!(!was_cancelled_early);
                until_cancelled();
                noticed.open();
            });
            let request = pool.submit(with!(noticed => {
                outer(Box::new(move || inner(Box::new(leaf))));
                ws_pool::blocking(|| noticed.wait());
            }));
            let request = request.unwrap();
            started.wait();
            assert!(request.cancel());
            noticed.wait();
            assert_cancelled(request.try_join());
        }
        drop(pool);
        assert_eq!(panics.messages(), [""; 0]);
    });
}

#[test]
fn unstarted_descendants_still_run_and_other_requests_untouched() {
    each_builder(&[1, 2, 8], |builder, workers| {
        let pool = builder.build().unwrap();
        let (queued, go, drops) = (Latch::new(workers), Gate::new(), Drops::new());
        // One request for each worker, so no thread is free to start a child.
        let all_started = Latch::new(workers);
        let requests = Vec::from_iter((0..workers).map(|_| {
            let runs = Counter::default();
            let request = with!(all_started, queued, go, drops, runs => scope(|scope| {
                all_started.meet();
                for (held, run) in (0..50).map(|_| (drops.track(), runs.adder())) {
                    scope.fork(|| drop((held, run())));
                    drop(fork(runs.adder()));
                }
                queued.count_down();
                go.wait();
            }));
            (pool.submit(request).unwrap(), runs)
        }));
        queued.wait();
        assert!(requests[0].0.cancel());
        go.open();
        assert!(pool.await_quiescence(FOR_EVER));
        for (index, (request, runs)) in requests.iter().enumerate() {
            let expected =
                if index == 0 { (TaskState::Cancelled, 100) } else { (TaskState::Succeeded, 100) };
            assert_eq!((request.state(), runs.get()), expected);
        }
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn it_reaches_neither_parent_nor_sibling() {
    each_pool(|pool| {
        pool.invoke(|| {
            let (doomed, sibling) = (fork(until_cancelled), fork(|| fork(is_cancelled).join()));
            doomed.cancel();
            assert!(!is_cancelled() && !sibling.join());
            scope(|scope| {
                let doomed = scope.fork(until_cancelled);
                assert!(doomed.cancel());
                assert!(!scope.fork(is_cancelled).join());
            });
        });
    });
}

#[test]
fn it_spares_what_the_task_submits_or_merely_joins() {
    each_builder(&[1], |builder, _| {
        let (pool, (sender, receiver)) = (Arc::new(builder.build().unwrap()), mpsc::channel());
        let (pass, passed) = mpsc::channel::<JoinHandle<bool>>();
        let request = start(
            &pool,
            with!(pool => {
                until_cancelled();
                let submitted = pool.submit(is_cancelled).unwrap().join();
                sender.send([submitted, passed.recv().unwrap().join()]).unwrap();
            }),
        );
        pass.send(pool.submit(is_cancelled).unwrap()).unwrap();
        request.cancel();
        assert_eq!(receiver.recv().unwrap(), [false; 2]);
        assert_cancelled(request.try_join());
    });
}

#[test]
fn it_comes_too_late_for_the_forks_of_a_finished_task() {
    each_pool(|pool| {
        let gate = Gate::new();
        let child = with!(gate => (gate.wait(), is_cancelled()).1);
        let parent = pool.submit(|| fork(child)).unwrap();
        ws_testkit::spin_until(|| parent.is_finished());
        assert!(!parent.cancel());
        gate.open();
        assert!(!parent.join().join());
    });
}

#[test]
fn a_cancelled_task_still_runs_both_sides_of_a_join_until_a_cancellation_point() {
    each_pool(|pool| {
        let (steps, drops) = (Counter::default(), Drops::new());
        let request = start(
            pool,
            with!(steps, drops => {
                let _held = drops.track();
                until_cancelled();
                join(steps.adder(), steps.adder());
                cancellation_point();
                steps.add();
            }),
        );
        request.cancel();
        assert_cancelled(request.try_join());
        assert_eq!((steps.get(), drops.live()), (2, 0));
    });
}

#[test]
fn outside_every_task_nothing_is_cancelled() {
    cancellation_point();
    assert!(!is_cancelled());
}

#[test]
fn a_real_panic_in_a_cancelled_task_reaches_the_handler() {
    each_builder(&[2], |builder, _| {
        let panics = Panics::new();
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let request = start::<()>(&pool, || {
            until_cancelled();
            raise("late")
        });
        request.cancel();
        assert_cancelled(request.try_join());
        assert_eq!(panics.messages(), ["late"]);
    });
}

#[test]
fn cancel_and_join_agree_whoever_wins_the_race() {
    each_pool_of(&[2], |pool| {
        let drops = Drops::new();
        for round in 0..2_000 {
            let held = drops.track();
            let handle = pool.submit(|| held).unwrap();
            (0..round % 200).for_each(|_| std::hint::spin_loop());
            assert_eq!(handle.cancel(), handle.try_join().is_err());
        }
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn the_first_error_in_a_try_scope_cancels_the_rest_but_not_the_caller() {
    each_pool_of(&[2, 8], |pool| {
        let started = Gate::new();
        pool.invoke(|| {
            let result = ws_pool::try_scope(|scope| {
                scope.fork(|| (started.open(), until_cancelled(), Err::<(), _>("second")).2);
                scope.fork(|| (started.wait(), Err::<(), _>("first")).1);
                Ok(())
            });
            assert_eq!((result, is_cancelled()), (Err("first"), false));
        });
    });
}
