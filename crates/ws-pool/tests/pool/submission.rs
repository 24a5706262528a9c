//! `execute`, `submit`, and the capacity.

use std::error::Error;
use std::sync::Arc;
use std::thread;

use ws_pool::RejectReason;
use ws_testkit::{Gate, WORKERS, each_builder, each_pool, each_pool_of, spin_until};

use crate::support::*;

#[test]
fn no_wake_up_is_lost() {
    each_pool_of(&[1], |pool| {
        for _ in 0..6_000 {
            let done = Gate::new();
            pool.execute(with!(done => done.open())).unwrap();
            done.wait();
        }
    });
}

#[test]
fn a_second_submission_runs_while_the_first_waits_for_it() {
    each_pool_of(&[2], |pool| {
        for _ in 0..1_000 {
            let gate = Gate::new();
            let first = pool.submit(with!(gate => gate.wait())).unwrap();
            pool.execute(move || gate.open()).unwrap();
            outcome(first).unwrap();
        }
    });
}

#[test]
fn a_full_queue_hands_the_task_back() {
    each_builder(&WORKERS, |builder, _| {
        let (pool, runs) = (builder.submission_capacity(100).build().unwrap(), Counter::default());
        let busy = occupy(&pool);
        (0..100).for_each(|_| pool.try_execute(runs.adder()).unwrap());

        let refused = pool.try_submit(|| 7).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::Full));
        assert_eq!(refused.into_task()(), 7);
        let error: Box<dyn Error + Send + Sync> =
            pool.try_execute(runs.adder()).unwrap_err().into();
        assert_eq!(error.to_string(), "the task was refused: the submission queue is full");
        assert_eq!(pool.stats().queued_submissions, 100);

        drop(busy);
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((runs.get(), pool.try_submit(|| 8).unwrap().join()), (100, 8));
    });
}

#[test]
fn waiting_submitters_all_get_through_and_never_overfill_the_queue() {
    each_builder(&WORKERS, |builder, _| {
        let (pool, runs) = (builder.submission_capacity(3).build().unwrap(), Counter::default());
        let submit = || {
            for _ in 0..200 {
                pool.execute(runs.adder()).unwrap();
                assert!(pool.stats().queued_submissions <= 3);
            }
        };
        thread::scope(|threads| _ = [(); 4].map(|()| threads.spawn(submit)));
        drop(pool);
        assert_eq!(runs.get(), 800);
    });
}

#[test]
fn a_shutdown_hands_a_waiting_submitter_its_task_back() {
    each_builder(&[1], |builder, _| {
        let pool = builder.submission_capacity(1).build().unwrap();
        let _busy = occupy(&pool);
        pool.execute(|| ()).unwrap();
        thread::scope(|threads| {
            // As a guest, so that its wait shows in the gauge.
            let submitter = threads.spawn(|| pool.invoke(|| pool.submit(|| 7)));
            spin_until(|| pool.stats().blocked == 1);
            pool.shutdown();
            let refused = submitter.join().unwrap().unwrap_err();
            assert!(matches!(refused.reason(), RejectReason::ShutDown));
            assert_eq!(refused.into_task()(), 7);
        });
    });
}

#[test]
fn a_task_can_submit_more_than_the_capacity_on_one_worker() {
    each_builder(&[1], |builder, _| {
        let pool = Arc::new(builder.submission_capacity(1).build().unwrap());
        let runs = Counter::default();
        let flood = with!(pool, runs => (0..50).for_each(|_| pool.execute(runs.adder()).unwrap()));
        pool.invoke(flood.clone());
        on_worker(&pool, flood);
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(runs.get(), 100);
    });
}

#[test]
fn a_thread_knows_which_pool_it_is_in() {
    each_builder(&[3], |builder, _| {
        let pool = Arc::new(builder.build().unwrap());
        let ask = with!(pool => (ws_pool::in_pool(), pool.is_current(), ws_pool::worker_index()));
        assert_eq!(ask(), (false, false, None));
        assert_eq!(pool.invoke(&ask), (true, true, None));
        assert_eq!(pool.invoke(|| ws_pool::global().invoke(&ask)), (true, false, None));
        assert!(matches!(on_worker(&pool, ask), (true, true, Some(0..3))));
        assert_eq!(on_worker(&pool, ws_pool::current_parallelism), 3);
    });
}

#[test]
fn many_submitters_each_get_their_own_results() {
    each_pool(|pool| {
        thread::scope(|threads| {
            for caller in 0..4 {
                threads.spawn(move || {
                    let submit = |n| pool.submit(move || (caller, n)).unwrap();
                    for (n, handle) in (0..).zip(Vec::from_iter((0..300).map(submit))) {
                        assert_eq!(handle.join(), (caller, n));
                    }
                });
            }
        });
    });
}
