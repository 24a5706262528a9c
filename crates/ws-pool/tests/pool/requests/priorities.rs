use std::sync::Mutex;
use std::thread;

use ws_pool::Priority::{High, Low, Normal};
use ws_testkit::{Latch, each_builder, each_pool_of, spin_until, watchdog};

use super::*;

/// Returns once `count` forks of the calling task have run at the same time.
fn meet_in_forks(count: usize) {
    let latch = Latch::new(count);
    ws_pool::scope(|scope| (0..count).for_each(|_| drop(scope.fork(|| latch.meet()))));
}

/// Starts endless work, and returns once it has taken every turn.
fn saturate(request: TaskBuilder<'_>, pool: &Pool, work: Endless) -> JoinHandle<()> {
    let batch = begin(request, move || work(&|| ()));
    spin_until(|| pool.stats().active >= pool.parallelism());
    batch
}

#[test]
fn an_urgent_task_starts_while_no_worker_ever_reaches_a_join() {
    each_pool_of(&[1, 3], |pool| {
        let _occupied = occupy(pool);
        assert_eq!(outcome(at(pool, High).submit(|| fib(10)).unwrap()).unwrap(), 55);
    });
}

#[test]
fn better_work_gets_every_turn_from_a_stream_a_recursion_or_a_flood() {
    for work in ENDLESS {
        each_pool_of(&[1, 3], |pool| {
            let (batch, all) = (saturate(at(pool, Low), pool, work), pool.parallelism());
            outcome(at(pool, High).submit(move || meet_in_forks(all)).unwrap()).unwrap();
            on_worker(pool, move || meet_in_forks(all));
            at(pool, High).invoke(|| meet_in_forks(all)).unwrap();
            batch.cancel();
        });
    }
}

#[test]
fn a_displaced_thread_pauses_at_a_join_and_runs_nothing_else() {
    for work in [stream as Endless, recursion] {
        each_pool_of(&[1], |pool| {
            let batch = begin(at(pool, Low), move || work(&|| ()));
            let parks = |pool: &Pool| pool.stats().workers[0].counters.parks;
            let (before, gate) = (parks(pool), Gate::new());
            let urgent =
                begin(at(pool, High), with!(gate => (gate.wait(), ws_pool::worker_index()).1));
            spin_until(|| parks(pool) > before);
            gate.open();
            assert_eq!(outcome(urgent).unwrap(), Some(1));
            batch.cancel();
        });
    }
}

#[test]
fn a_stream_of_urgent_tasks_does_not_pile_threads_up() {
    each_pool_of(&[2], |pool| {
        let batch = saturate(at(pool, Low), pool, stream);
        for _ in 0..100 {
            outcome(at(pool, High).submit(|| fib(12)).unwrap()).unwrap();
        }
        batch.cancel();
        assert!(pool.stats().threads <= 12, "{}", pool.stats());
    });
}

#[test]
fn queued_tasks_start_by_priority_and_then_in_order() {
    each_builder(&[1], |builder, _| {
        let (pool, order) = (builder.max_spares(0).build().unwrap(), Arc::new(Mutex::new(vec![])));
        let occupied = occupy(&pool);
        for task in [(Low, 0), (Normal, 0), (High, 0), (Low, 1), (High, 1), (Normal, 1)] {
            at(&pool, task.0).submit(with!(order => order.lock().unwrap().push(task))).unwrap();
        }
        assert_eq!([Low, Normal, High].map(|it| pool.stats().priority(it).queued), [2; 3]);
        drop(occupied);
        assert!(pool.await_quiescence(FOR_EVER));
        let expected = [(High, 0), (High, 1), (Normal, 0), (Normal, 1), (Low, 0), (Low, 1)];
        assert_eq!(*order.lock().unwrap(), expected);

        let (stats, low) = (pool.stats(), pool.stats().priority(Low));
        assert_eq!((low.queued, low.started), (0, 2));
        assert!(low.longest_wait >= low.mean_wait() && low.total_wait > low.longest_wait);
        assert!(stats.to_string().contains("high priority: queued 0, started 2, mean wait"));
    });
}

#[test]
fn lower_work_starts_and_ends_under_endless_urgent_work() {
    for work in ENDLESS {
        watchdog(|| {
            let pool = sized(2).build().unwrap();
            let urgent = [(); 2].map(|()| saturate(at(&pool, High), &pool, work));
            let lower = [
                at(&pool, Low).submit(|| fib(12)).unwrap(),
                pool.submit(|| fib(12)).map_err(drop).unwrap(),
            ];
            assert_eq!(lower.map(|it| outcome(it).unwrap()), [144; 2]);
            urgent.iter().for_each(|it| _ = it.cancel());
        });
    }
}

#[test]
fn an_urgent_task_gets_a_lock_that_a_paused_thread_holds_across_its_joins() {
    each_pool_of(&[1, 2], |pool| {
        let (lock, is_held, is_wanted) = (Arc::new(Mutex::new(0)), Gate::new(), Gate::new());
        let holder = at(pool, Low).submit(with!(lock, is_held, is_wanted => {
            let mut held = lock.lock().unwrap();
            is_held.open();
            is_wanted.wait();
            *held = fib(12);
        }));
        is_held.wait();
        let urgent = at(pool, High).submit(move || (is_wanted.open(), *lock.lock().unwrap()).1);
        assert_eq!(outcome(urgent.unwrap()).unwrap(), 144);
        holder.unwrap().join();
    });
}

/// On its share of 4 ms in 50, the lower task would never get through a stretch without a pause.
#[test]
#[cfg(target_os = "linux")]
fn lower_work_stops_pausing_while_the_urgent_thread_sleeps_until_it_is_done() {
    watchdog(|| {
        let pool = sized(1).build().unwrap();
        let hold = || {
            let (is_released, parks) = (Gate::new(), || pool.stats().guests.parks);
            let urgent = begin(at(&pool, High), with!(is_released => is_released.wait()));
            loop {
                let (before, start) = (parks(), std::time::Instant::now());
                while start.elapsed() < Duration::from_millis(30) {
                    ws_pool::check_cancelled().unwrap();
                }
                if parks() == before {
                    break;
                }
            }
            is_released.open();
            urgent
        };
        at(&pool, Low).invoke(hold).unwrap().join();
    });
}

#[test]
fn a_small_request_ends_behind_endless_ones_of_its_priority() {
    for (work, workers) in ENDLESS.into_iter().flat_map(|work| [(work, 2), (work, 4)]) {
        watchdog(|| {
            let pool = sized(workers).build().unwrap();
            let large = Vec::from_iter((1..workers).map(|_| saturate(pool.task(), &pool, work)));
            assert_eq!(outcome(pool.task().submit(|| fib(12)).unwrap()).unwrap(), 144);
            assert_eq!(on_worker(&pool, || fib(12)), 144);
            large.iter().for_each(|it| _ = it.cancel());
        });
    }
}

#[test]
fn equals_start_in_order_and_no_more_are_under_way_than_the_parallelism() {
    watchdog(|| {
        let (pool, started) = (sized(2).build().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (leaves, mut all) = (Counter::default(), Vec::new());
        for n in 0..6 {
            let work = with!(started, leaves => {
                started.lock().unwrap().push(n);
                stream(&|| _ = leaves.add());
            });
            all.push(pool.task().submit(work).unwrap());
            spin_until(|| started.lock().unwrap().len() > n.min(1));
        }
        for (ended, request) in all.iter().enumerate().take(4) {
            let before = leaves.get();
            spin_until(|| leaves.get() > before + 300_000);
            assert!(started.lock().unwrap().iter().copied().eq(0..ended + 2));
            request.cancel();
            spin_until(|| started.lock().unwrap().len() > ended + 2);
        }
        all.iter().for_each(|it| _ = it.cancel());
    });
}

#[test]
fn a_request_keeps_its_thread_between_its_detached_forks() {
    watchdog(|| {
        let (pool, order) = (sized(1).build().unwrap(), Arc::new(Mutex::new(Vec::new())));
        for n in 0..3 {
            let step = with!(order => (thread::sleep(Duration::from_millis(1)), order.lock().unwrap().push(n)));
            pool.task()
                .submit(move || (0..20).for_each(|_| drop(ws_pool::fork(step.clone()))))
                .unwrap();
        }
        assert!(pool.await_quiescence(FOR_EVER));
        assert!(order.lock().unwrap().is_sorted());
    });
}

#[test]
fn endless_small_tasks_keep_no_equal_from_the_only_thread() {
    fn again() {
        if !ws_pool::is_cancelled() {
            ws_pool::fork(again);
        }
    }
    each_pool_of(&[1], |pool| {
        pool.execute(again).unwrap();
        assert_eq!(outcome(pool.task().submit(|| 1).unwrap()).unwrap(), 1);
        let ready = pool.submit(|| ()).unwrap().shared();
        let poll_for_ever = async move { while ready.finished().await.is_ok() {} };
        let looping = begin(pool.task(), || ws_pool::fork_async(poll_for_ever));
        assert_eq!(on_worker(pool, || 2), 2);
        assert_eq!(outcome(pool.task().submit(|| 3).unwrap()).unwrap(), 3);
        looping.join().cancel();
        pool.shutdown_now();
    });
}

#[test]
fn a_fresh_request_passes_those_that_have_used_half_their_time_in_the_queue() {
    watchdog(|| {
        let (pool, order) = (sized(1).max_spares(0).build().unwrap(), Arc::new(Mutex::new(vec![])));
        let (occupied, limit) = (occupy(&pool), Duration::from_millis(600));
        let submit = |request: TaskBuilder<'_>, name| {
            request.submit(with!(order => order.lock().unwrap().push(name))).unwrap()
        };
        submit(pool.task(), "patient");
        submit(pool.task().timeout(limit), "stale");
        let queued = std::time::Instant::now();
        spin_until(|| queued.elapsed() > limit / 2);
        submit(pool.task().timeout(FOR_EVER), "fresh");
        drop(occupied);
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(order.lock().unwrap()[..2], ["patient", "fresh"]);
    });
}

/// Without the loan, the low task's forks could not take turns from plain tasks that never join.
#[test]
fn a_join_lends_its_priority_along_a_chain_and_to_prerequisites() {
    type Detour = fn(&Pool, JoinHandle<()>) -> JoinHandle<()>;
    let ways: [Detour; 3] = [
        |_, low| low,
        |pool, low| begin(at(pool, Low), || low.join()),
        |pool, low| pool.invoke(|| low.then(|()| ())),
    ];
    for way in ways {
        watchdog(|| {
            let (pool, go) = (sized(3).build().unwrap(), Gate::new());
            let low = begin(
                at(&pool, Low),
                with!(go => {
                    ws_pool::blocking(|| go.wait());
                    meet_in_forks(3);
                }),
            );
            let joined = way(&pool, low);
            let _occupied = occupy(&pool);
            go.open();
            outcome(at(&pool, High).submit(|| joined.join()).unwrap()).unwrap();
        });
    }
}

#[test]
fn descendants_keep_the_priority_when_they_are_queued_from_outside() {
    each_pool_of(&[2], |pool| {
        let _occupied = occupy(pool);
        let wait = || {
            let (promise, ready) = ws_pool::promise::<u64>();
            let shielded = ws_pool::uncancellable(|| ws_pool::fork(|| 1));
            (promise, shielded, ws_pool::fork_async(async { ready.then(fib).await.unwrap() }))
        };
        let (promise, shielded, future) = at(pool, High).invoke(wait).unwrap();
        thread::spawn(|| promise.complete(10));
        assert_eq!((outcome(shielded).unwrap(), outcome(future).unwrap()), (1, 55));
    });
}

#[test]
fn a_pool_without_guests_queues_an_invocation_with_its_priority() {
    watchdog(|| {
        let pool = sized(1).guests(false).build().unwrap();
        let _occupied = occupy(&pool);
        assert_eq!(at(&pool, High).max_threads(1).invoke(ws_pool::worker_index).unwrap(), Some(1));
    });
}
