use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use ws_pool::{Graph, RejectReason};
use ws_testkit::{Latch, each_pool_of, spin_until, tree_sum, watchdog};

use super::*;

/// Calls `leaf` from each kind of descendant that is waited for.
fn in_every_way(leaf: &(dyn Fn() + Sync)) {
    tree_sum(0..64, &|_| (leaf(), 0).1);
    ws_pool::scope(|scope| {
        let handles = Vec::from_iter((0..40).map(|_| scope.fork(leaf)));
        handles.into_iter().step_by(2).for_each(|handle| handle.join());
    });
    ws_pool::uncancellable(|| {
        (0..8).into_par_iter().for_each(|_| (0..8).into_par_iter().for_each(|_| leaf()))
    });
    let mut graph = Graph::new();
    for _ in 0..40 {
        graph.add("leaf", (), |()| {
            leaf();
            Ok(())
        });
    }
    graph.run().unwrap();
}

#[test]
fn a_limit_bounds_joins_scopes_streams_graphs_and_detached_descendants() {
    each_pool_of(&[6], |pool| {
        for limit in [1, 2, 3] {
            let peak = Peak::default();
            let work = with!(peak => {
                in_every_way(&|| peak.touch());
                for _ in 0..20 {
                    ws_pool::fork(with!(peak => peak.touch())).then(|()| ());
                    ws_pool::uncancellable(|| ws_pool::fork(with!(peak => peak.touch())));
                    let peak = peak.clone();
                    ws_pool::fork_async(async move { peak.touch() });
                }
                ws_pool::current_parallelism()
            });
            let request = pool.task().max_threads(limit);
            assert_eq!(outcome(request.submit(work.clone()).unwrap()).unwrap(), limit);
            assert!(pool.await_quiescence(FOR_EVER));
            assert_eq!(request.invoke(work).unwrap(), limit);
            assert!(pool.await_quiescence(FOR_EVER));
            assert!(peak.most() <= limit, "{} of {limit}", peak.most());
        }
    });
}

#[test]
fn a_request_gets_as_many_threads_as_its_limit_again_and_again() {
    each_pool_of(&[4], |pool| {
        let meet = || {
            let latch = Latch::new(2);
            ws_pool::join(|| latch.meet(), || latch.meet());
        };
        // The caller may fall asleep in the outer join, and only it can come for the inner one.
        let nested = || ws_testkit::stolen_join(|| (), || (0..20).for_each(|_| meet()));
        pool.task().max_threads(2).invoke(|| (0..5).for_each(|_| _ = nested())).unwrap();
    });
}

#[test]
fn a_limit_of_one_runs_on_one_thread_in_the_sequential_order() {
    each_pool_of(&[4], |pool| {
        let seen = Mutex::new(Vec::new());
        let note = |n| seen.lock().unwrap().push((n, thread::current().id()));
        let work = || {
            tree_sum(0..100, &|n| (note(n), 0).1);
            (100..1000).into_par_iter().for_each(note);
        };
        pool.task().max_threads(1).invoke(work).unwrap();
        let expected = (0..1000).map(|n| (n, thread::current().id()));
        assert!(seen.into_inner().unwrap().into_iter().eq(expected));
    });
}

#[test]
fn the_other_threads_sleep_or_do_other_work_beside_a_full_team() {
    for work in ENDLESS {
        each_pool_of(&[4], |pool| {
            meet(pool, 4, Latch::meet);
            let limited = begin(pool.task().max_threads(2), move || work(&|| ()));
            meet(pool, 2, Latch::meet);
            spin_until(|| pool.stats().active <= 2);
            limited.cancel();
        });
    }
}

#[test]
fn what_a_full_team_finds_in_its_lane_or_makes_for_others_can_be_stolen() {
    each_pool_of(&[3], |pool| {
        let (alone, gate) = (pool.task().max_threads(1), Gate::new());
        pool.invoke(|| ws_pool::join(|| alone.invoke(|| gate.wait()).unwrap(), || gate.open()));

        let ((promise, ready), gate) = (pool.invoke(ws_pool::promise), Gate::new());
        let open = with!(gate => gate.open());
        ready.then(move |()| open());
        alone.invoke(|| (promise.complete(()), gate.wait())).unwrap();
    });
}

#[test]
fn the_limit_gives_way_when_every_member_is_asleep_in_a_join() {
    each_pool_of(&[1, 4], |pool| {
        let work = || {
            let (promise, ready) = ws_pool::promise();
            ws_pool::fork(|| promise.complete(7));
            ready.join() + outcome(ws_pool::fork(|| 1)).unwrap()
        };
        assert_eq!(pool.task().max_threads(1).invoke(work).unwrap(), 8);
    });
}

#[test]
fn a_limit_counts_the_threads_that_block_and_may_exceed_the_parallelism() {
    each_pool_of(&[1, 2], |pool| {
        for limit in [1, 5] {
            let (peak, first) = (Peak::default(), Latch::new(limit));
            let download = || {
                peak.during(|| {
                    (
                        meet_blocking(&first),
                        ws_pool::blocking(thread::yield_now),
                        thread::yield_now(),
                    )
                });
            };
            let work = || ws_pool::scope(|scope| (0..100).for_each(|_| drop(scope.fork(download))));
            pool.task().max_threads(limit).invoke(work).unwrap();
            assert_eq!(peak.most(), limit);
        }
    });
}

#[test]
fn a_limit_of_one_lets_nobody_in_during_a_block_or_an_ordered_map() {
    each_pool_of(&[4], |pool| {
        let peak = Peak::default();
        let half = || {
            peak.during(|| {
                (0..20).for_each(|_| ws_pool::blocking(thread::yield_now));
                assert_eq!((0..100).par_map_ordered(8, |item| item).count(), 100);
            });
        };
        pool.task().max_threads(1).invoke(|| ws_pool::join(half, half)).unwrap();
        assert_eq!(peak.most(), 1);
    });
}

#[test]
fn the_idle_readers_of_a_bridge_keep_out_no_task_that_feeds_it() {
    each_pool_of(&[4], |pool| {
        for limit in [2, 4] {
            let read = || {
                let (sender, items) = std::sync::mpsc::channel();
                let timer = pool.schedule(Duration::from_millis(100), || 7).unwrap();
                ws_pool::fork_async(async move { sender.send(timer.await.unwrap()) });
                std::iter::from_fn(move || ws_pool::blocking(|| items.recv().ok()))
                    .par_bridge()
                    .sum::<u32>()
            };
            assert_eq!(pool.task().max_threads(limit).invoke(read).unwrap(), 7);
        }
    });
}

#[test]
fn a_lock_may_be_held_across_a_join_under_a_limit() {
    each_pool_of(&[4], |pool| {
        let ledger = Mutex::new(0);
        let post = |_| {
            let mut total = ledger.lock().unwrap();
            *total += tree_sum(0..16, &|n| (thread::yield_now(), n).1);
        };
        pool.task().max_threads(2).invoke(|| (0..50).into_par_iter().for_each(post)).unwrap();
        assert_eq!(ledger.into_inner().unwrap(), 50 * 120);
    });
}

#[test]
fn a_joiner_whose_lock_the_only_member_wants_does_not_wait_for_ever() {
    watchdog(|| {
        let (pool, lock) = (sized(2).build().unwrap(), Arc::new(Mutex::new(())));
        let (held, (sender, handles)) = (lock.lock().unwrap(), std::sync::mpsc::channel());
        let work = with!(lock => (sender.send(ws_pool::fork(|| 7)), drop(lock.lock())).1);
        pool.task().max_threads(1).submit(work).unwrap();
        assert_eq!(handles.recv().unwrap().join(), 7);
        drop(held);
    });
}

#[test]
fn an_inner_request_stays_within_the_outer_limit_and_a_submission_does_not() {
    each_pool_of(&[6], |pool| {
        let peak = Peak::default();
        let inner = |limit| {
            pool.task().max_threads(limit).invoke(|| in_every_way(&|| peak.touch())).unwrap()
        };
        pool.task().max_threads(3).invoke(|| [1, 2, 6, 6].into_par_iter().for_each(inner)).unwrap();
        assert!(peak.most() <= 3, "{}", peak.most());
        pool.task().max_threads(1).invoke(|| meet(pool, 3, Latch::meet)).unwrap();
    });
}

/// The joiner runs nothing itself, and the only other holder of a permit waits for the joiner's lock.
#[test]
fn join_cancellable_ends_under_a_lock_that_the_other_holders_want() {
    let joins: [fn() -> Result<u32, JoinError>; 3] = [
        || ws_pool::fork(|| 7).join_cancellable(),
        || ws_pool::fork(|| 6).then(|n| n + 1).join_cancellable(),
        || ws_pool::scope(|scope| scope.fork(|| 7).join_cancellable()),
    ];
    each_pool_of(&[2, 4], |pool| {
        for join in joins {
            let (lock, both) = (Mutex::new(()), Latch::new(2));
            let holder = || {
                let _held = lock.lock();
                both.meet();
                join().unwrap()
            };
            let request = pool.task().max_threads(2).timeout(FOR_EVER);
            let work = || ws_pool::join(holder, || (both.meet(), drop(lock.lock()))).0;
            assert_eq!(request.invoke(work).unwrap(), 7);
        }
    });
}

#[test]
fn each_request_has_a_limit_of_its_own() {
    each_pool_of(&[3], |pool| {
        let (alone, latch) = (pool.task().max_threads(1), Latch::new(3));
        let all = [(); 3].map(|()| {
            alone.submit(with!(latch => (latch.meet(), thread::current().id()).1)).unwrap()
        });
        assert_eq!(HashSet::from(all.map(|it| outcome(it).unwrap())).len(), 3);
    });
}

#[test]
fn a_limit_of_zero_is_refused_and_the_task_handed_back() {
    let pool = Pool::new();
    let refused = pool.task().max_threads(0).submit(|| 7).unwrap_err();
    assert_eq!(refused.to_string(), "the task was refused: `max_threads` must be at least 1");
    assert_eq!(refused.into_task()(), 7);
    let invoked = pool.task().max_threads(0).invoke(|| 7);
    assert!(matches!(invoked, Err(JoinError::Rejected(RejectReason::ZeroThreads))));
}
