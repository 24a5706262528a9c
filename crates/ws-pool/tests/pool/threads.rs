//! How workers start, are named and numbered, and retire.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ws_pool::policy::ParkAtOnce;
use ws_pool::{Pool, PoolBuilder, WorkerThread, worker_index};
use ws_testkit::{Gate, Latch, Panics, WORKERS, each_builder, raise, spin_until, watchdog};

use crate::support::*;

fn own_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[test]
fn default_names_tell_pools_and_workers_apart() {
    watchdog(|| {
        let [one, other] = [(); 2].map(|()| on_worker(&sized(1).build().unwrap(), own_name));
        assert!(one.starts_with("ws-pool-") && one.ends_with("-0"), "{one}");
        assert_ne!(one, other);
    });
}

#[test]
fn hooks_bracket_each_workers_tasks_on_its_own_named_thread() {
    each_builder(&WORKERS, |builder, workers| {
        let log = Arc::new(Mutex::new(vec![Vec::new(); workers]));
        let note = |event: &'static str| {
            let log = Arc::clone(&log);
            move |index: usize| log.lock().unwrap()[index].push(format!("{event} {}", own_name()))
        };
        let named = builder.thread_name(|index| format!("crew-{index}"));
        let pool =
            named.on_thread_start(note("start")).on_thread_stop(note("stop")).build().unwrap();
        let latch = Latch::new(workers);
        for note in vec![note("task"); workers] {
            start(&pool, with!(latch => (latch.meet(), note(worker_index().unwrap()))));
        }
        drop(pool);
        for (index, events) in log.lock().unwrap().iter().enumerate() {
            assert_eq!(*events, ["start", "task", "stop"].map(|e| format!("{e} crew-{index}")));
        }
    });
}

#[test]
fn a_panic_in_a_hook_reaches_the_handler_and_the_worker_carries_on() {
    watchdog(|| {
        let panics = Panics::new();
        let pool = sized(1).on_thread_start(|_| raise("start")).on_thread_stop(|_| raise("stop"));
        assert_eq!(on_worker(&pool.panic_handler(panics.handler()).build().unwrap(), || 7), 7);
        assert_eq!(panics.messages(), ["start", "stop"]);
    });
}

#[test]
fn hooks_may_use_the_pool() {
    watchdog(|| {
        let (sender, results) = mpsc::channel();
        let hook = move |_| sender.send(fib(10) + ws_pool::fork(|| 1).join()).unwrap();
        let pool = sized(1).max_spares(0).on_thread_start(hook.clone()).on_thread_stop(hook);
        on_worker(&pool.build().unwrap(), || ());
        assert!(Vec::from_iter(results.try_iter()).starts_with(&[56, 56]));
    });
}

#[test]
fn a_worker_has_the_stack_it_was_promised() {
    fn descend(frames: usize) -> usize {
        let frame = [0_u8; 64 << 10];
        if black_box(&frame).len() * frames == 0 {
            0
        } else {
            descend(frames - 1) + black_box(&frame).len()
        }
    }
    watchdog(|| {
        let pool = sized(1).stack_size(64 << 20).build().unwrap();
        assert_eq!(on_worker(&pool, || descend(256)), 16 << 20);
    });
}

#[test]
fn a_spawn_handler_gets_each_workers_settings_and_the_drop_waits_for_it() {
    watchdog(|| {
        let ((sender, asked), stopped) = (mpsc::channel(), Counter::default());
        let on_stop = stopped.clone();
        let pool = sized(2)
            .stack_size(1 << 20)
            .thread_name(|index| format!("crew-{index}"))
            .on_thread_stop(move |_| _ = on_stop.add())
            .spawn_handler(move |worker| {
                sender.send((worker.index(), worker.name().into(), worker.stack_size())).unwrap();
                thread::Builder::new().name("mine".into()).spawn(|| worker.run()).map(drop)
            });
        let pool = pool.build().unwrap();
        meet(&pool, 2, Latch::meet);
        assert_eq!(on_worker(&pool, own_name), "mine");
        drop(pool);
        assert_eq!(stopped.get(), 2);
        let expected = [0, 1].map(|index| (index, format!("crew-{index}"), 1 << 20));
        assert_eq!(BTreeSet::from_iter(asked.try_iter()), expected.into());
    });
}

#[test]
fn idle_workers_retire_down_to_none_and_come_back() {
    each_builder(&WORKERS, |builder, workers| {
        let pool = builder.keep_alive(Duration::from_millis(1)).build().unwrap();
        for _ in 0..3 {
            meet(&pool, workers, Latch::meet);
            spin_until(|| pool.stats().threads == 0);
        }
        assert!(pool.stats().threads_started >= 3 * workers as u64);
    });
}

#[test]
fn idle_workers_stay_for_their_keep_alive() {
    watchdog(|| {
        let pool = sized(4).keep_alive(FOR_EVER).build().unwrap();
        for _ in 0..20 {
            meet(&pool, 4, Latch::meet);
            assert!(pool.await_quiescence(FOR_EVER));
        }
        assert_eq!((pool.stats().threads, pool.stats().threads_started), (4, 4));
    });
}

#[test]
fn live_workers_have_distinct_indices_below_the_bound() {
    each_builder(&[2], |builder, _| {
        let pool = builder.max_spares(3).keep_alive(Duration::from_micros(50)).build().unwrap();
        for _ in 0..20 {
            let latch = Latch::new(5);
            let task = with!(latch => (meet_blocking(&latch), worker_index().unwrap()).1);
            let handles = [(); 5].map(|()| pool.submit(task.clone()).unwrap());
            let indices = BTreeSet::from(handles.map(|handle| outcome(handle).unwrap()));
            assert_eq!(indices, (0..5).collect());
        }
    });
}

fn fickle(workers: usize) -> PoolBuilder {
    sized(workers).max_spares(0).keep_alive(Duration::from_nanos(1)).parking(ParkAtOnce)
}

fn assert_no_drift(pool: &Pool) {
    spin_until(|| pool.stats().threads == 0);
    let stats = pool.stats();
    assert_eq!([stats.active, stats.blocked, stats.queued_tasks, stats.queued_submissions], [0; 4]);
    assert!(stats.workers.len() <= pool.parallelism() && pool.is_quiescent());
    meet(pool, pool.parallelism(), Latch::meet);
}

#[test]
fn submissions_that_race_retirements_all_run() {
    watchdog(|| {
        let pool = fickle(2).build().unwrap();
        while pool.stats().threads_started < 300 {
            assert_eq!(on_worker(&pool, || 7), 7);
        }
        assert_no_drift(&pool);
    });
}

#[test]
fn no_counter_drifts_after_more_workers_than_16_bits_can_count() {
    const STARTS: usize = 66_000;
    watchdog(|| {
        // One thread plays every worker, and each leaves a task for the next.
        let (host, workers) = mpsc::channel();
        thread::spawn(|| workers.into_iter().for_each(WorkerThread::run));
        let (stops, runs, done) = (Counter::default(), Counter::default(), Gate::new());
        let bequeath = with!(runs, done => match stops.add() {
            ..STARTS => drop(ws_pool::fork(runs.adder())),
            _ => done.open(),
        });
        let pool = fickle(1)
            .on_thread_stop(move |_| bequeath())
            .spawn_handler(move |worker| host.send(worker).map_err(std::io::Error::other))
            .build()
            .unwrap();
        pool.execute(|| ()).unwrap();
        done.wait();
        assert_no_drift(&pool);
        assert_eq!(runs.get(), STARTS);
        assert!(pool.stats().threads_started > STARTS as u64);
    });
}
