//! Joining, asking and sharing.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ws_pool::{JoinError, JoinHandle, TaskState, fork};
use ws_testkit::{Drops, Gate, each_builder, each_pool, each_pool_of, message, payload_of, raise};

use crate::support::*;

#[test]
fn a_task_goes_from_queued_through_running_to_its_end() {
    each_pool(|pool| {
        let (busy, started, finish) = (occupy(pool), Gate::new(), Gate::new());
        let handle = pool.submit(with!(started, finish => (started.open(), finish.wait(), 7).2));
        let handle = handle.unwrap().join_timeout(Duration::ZERO).unwrap_err();
        assert_eq!((handle.state(), handle.is_finished()), (TaskState::Queued, false));
        drop(busy);
        started.wait();
        assert_eq!((handle.state(), handle.is_finished()), (TaskState::Running, false));
        finish.open();
        assert!(pool.await_quiescence(FOR_EVER));
        assert!(!handle.cancel());
        assert_eq!((handle.state(), handle.is_finished()), (TaskState::Succeeded, true));
        assert_eq!(format!("{handle:?}"), "JoinHandle { state: Succeeded }");
        assert_eq!(handle.join_timeout(Duration::ZERO).unwrap().unwrap(), 7);
    });
}

#[test]
fn every_way_of_waiting_gives_the_tasks_own_panic() {
    #[derive(Debug, PartialEq)]
    struct Custom(u8);
    let payload = |outcome: Result<(), JoinError>| match outcome {
        Err(JoinError::Panicked(panic)) => panic.into_payload(),
        other => panic!("it ended as {other:?}"),
    };
    each_pool(|pool| {
        let handles = [(); 4].map(|()| pool.submit(|| raise(Custom(9))).unwrap());
        assert!(pool.await_quiescence(FOR_EVER));
        assert!(handles.iter().all(|h| !h.cancel() && h.state() == TaskState::Panicked));
        let [joined, tried, timed, awaited]: [JoinHandle<()>; 4] = handles;
        for payload in [
            payload_of(|| joined.join()),
            payload(tried.try_join()),
            payload(timed.join_timeout(Duration::ZERO).unwrap()),
            payload(pollster::block_on(awaited)),
        ] {
            assert_eq!(payload.downcast_ref(), Some(&Custom(9)));
        }
    });
}

#[test]
fn handles_are_joined_in_any_order() {
    each_pool(|pool| {
        // Strides that share no factor with 12 visit every handle.
        for stride in [1, 5, 7, 11] {
            let join_all = move || {
                let mut handles = Vec::from_iter((0..12).map(|n| Some(fork(move || n))));
                for n in (0..12).map(|step| step * stride % 12) {
                    assert_eq!(handles[n].take().unwrap().join(), n);
                }
                ws_pool::scope(|scope| {
                    let mut handles = Vec::from_iter((0..12).map(|n| Some(scope.fork(move || n))));
                    for n in (0..12).map(|step| step * stride % 12) {
                        assert_eq!(handles[n].take().unwrap().join(), n);
                    }
                });
            };
            pool.invoke(join_all);
            on_worker(pool, join_all);
        }
    });
}

#[test]
fn a_task_joins_its_sibling_whichever_runs_first() {
    each_pool(|pool| {
        let last = on_worker(pool, || {
            (0..50).fold(fork(|| 0), |earlier: JoinHandle<u32>, _| fork(|| earlier.join() + 1))
        });
        assert_eq!(last.join(), 50);
    });
}

#[test]
fn any_thread_can_join_a_fork_that_is_stuck_in_a_busy_workers_deque() {
    each_pool_of(&[1], |pool| {
        let (finish, (sender, receiver)) = (Gate::new(), mpsc::channel());
        pool.execute(with!(finish => {
            sender.send([10, 11, 12].map(|n| fork(move || fib(n)))).unwrap();
            finish.wait();
        }))
        .unwrap();
        let [here, elsewhere, in_other_pool] = receiver.recv().unwrap();
        assert_eq!(thread::spawn(|| elsewhere.join()).join().unwrap(), 89);
        assert_eq!(here.join(), 55);
        assert_eq!(on_worker(&sized(1).build().unwrap(), || in_other_pool.join()), 144);
        finish.open();
    });
}

#[test]
fn a_task_that_its_joiner_runs_is_in_its_own_pool() {
    each_builder(&[1], |builder, _| {
        let (pool, other) = (Arc::new(builder.build().unwrap()), sized(3).build().unwrap());
        let _busy = occupy(&pool);
        let handle = pool.submit(with!(pool => pool.is_current())).unwrap();
        assert!(other.invoke(|| handle.join() && other.is_current()));
    });
}

#[test]
fn a_handle_outlives_its_pool() {
    each_builder(&[2], |builder, _| {
        let handle = builder.build().unwrap().submit(|| fib(10)).unwrap();
        assert_eq!(handle.join(), 55);
    });
}

#[test]
fn a_task_that_joins_itself_panics() {
    each_pool_of(&[1], |pool| {
        let (sender, receiver) = mpsc::channel::<JoinHandle<()>>();
        let (report, reported) = mpsc::channel();
        let handle = pool.submit(move || {
            report.send(message(&payload_of(|| receiver.recv().unwrap().join()))).unwrap();
        });
        sender.send(handle.unwrap()).unwrap();
        assert!(reported.recv().unwrap().contains("joined itself"));
    });
}

#[test]
fn a_timed_join_runs_nothing_and_neither_cancels_nor_ends_early() {
    each_pool(|pool| {
        let gate = Gate::new();
        let time_out = with!(gate => {
            // If the waiter ran it, it would never return.
            let handle = fork(move || (gate.wait(), 7).1);
            let start = Instant::now();
            let handle = handle.join_timeout(BRIEFLY).unwrap_err();
            assert!(start.elapsed() >= BRIEFLY);
            handle
        });
        let handles = [on_worker(pool, time_out.clone()), pool.invoke(time_out)];
        gate.open();
        assert_eq!(handles.map(JoinHandle::join), [7, 7]);
    });
}

#[test]
fn a_timed_join_on_the_only_worker_lets_another_thread_run_the_task() {
    each_pool_of(&[1], |pool| {
        assert_eq!(on_worker(pool, || outcome(fork(|| 7)).unwrap()), 7);
        let scoped = || ws_pool::scope(|s| s.fork(|| 8).join_timeout(FOR_EVER).unwrap().unwrap());
        assert_eq!(pool.invoke(scoped), 8);
    });
}

#[test]
fn results_and_panics_are_dropped_once_whether_or_not_they_are_claimed() {
    each_pool(|pool| {
        let drops = Drops::new();
        let returns = || pool.submit(with!(drops => drops.track())).unwrap();
        let panics = || pool.submit::<(), _>(with!(drops => raise(drops.track()))).unwrap();
        drop((returns(), panics(), returns().try_join(), panics().try_join()));
        let late = (returns(), panics(), returns().shared(), panics().shared());
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((drops.dropped(), drops.live()), (4, 4));
        drop(late);
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn a_shared_handle_lends_every_waiter_the_same_outcome() {
    let ends: [(fn() -> u8, _); 3] = [
        (|| 7, Ok(7)),
        (|| raise("shared"), Err("the task panicked: shared")),
        (|| (until_cancelled(), 7).1, Err("the task was cancelled")),
    ];
    each_pool(|pool| {
        for (task, expected) in ends {
            let runs = Counter::default();
            let shared = pool.submit(with!(runs => (runs.add(), task()).1)).unwrap().shared();
            let wait = with!(shared => shared.try_join().copied().map_err(ToString::to_string));
            let tasks = [(); 4].map(|()| pool.submit(wait.clone()).unwrap());
            let threads = [(); 2].map(|()| thread::spawn(wait.clone()));
            if expected == Err("the task was cancelled") {
                assert!(shared.cancel());
            }
            let expected = expected.map_err(String::from);
            tasks.into_iter().for_each(|task| assert_eq!(task.join(), expected));
            threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap(), expected));
            assert_eq!(shared.join_timeout(Duration::ZERO).unwrap().ok(), expected.as_ref().ok());
            assert!(shared.is_finished() && runs.get() <= 1);
        }
    });
}

#[test]
fn one_waiter_times_out_while_another_keeps_waiting() {
    each_pool_of(&[2], |pool| {
        let gate = Gate::new();
        let shared = start(pool, with!(gate => (gate.wait(), 7).1)).shared();
        let patient = start(pool, with!(shared => *shared.try_join().unwrap()));
        ws_testkit::spin_until(|| pool.stats().blocked == 1);
        assert!(shared.join_timeout(BRIEFLY).is_none());
        assert_eq!(shared.state(), TaskState::Running);
        gate.open();
        assert_eq!(patient.join(), 7);
    });
}
