//! A system that will not give the pool its threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use ws_pool::{Pool, PoolBuilder, RejectReason, blocking, fork};
use ws_testkit::{Gate, Latch, Panics, each_builder, each_deque, raise, spin_until, watchdog};

use crate::support::*;

/// A pool that gets a thread only while the allowance, which each thread uses up, lasts.
fn rationed(builder: PoolBuilder, threads: usize) -> (Pool, Arc<AtomicUsize>) {
    let allowance = Arc::new(AtomicUsize::new(threads));
    let left = Arc::clone(&allowance);
    let builder = builder.spawn_handler(move |worker| {
        let grant = left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
        grant.map_err(|_| io::Error::other("no more threads"))?;
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    (builder.build().unwrap(), allowance)
}

#[test]
fn joined_work_is_right_the_failure_shows_and_the_pool_grows_later() {
    each_deque(|deque| {
        for (threads, guests) in [(0, true), (1, true), (3, true), (0, false), (1, false)] {
            let (pool, allowance) =
                rationed(deque.builder().parallelism(8).guests(guests), threads);
            let gate = Gate::new();
            (0..threads).for_each(|_| drop(start(&pool, with!(gate => gate.wait()))));
            assert_eq!(pool.execute(|| ()).is_ok(), threads > 0);
            spin_until(|| pool.stats().threads_refused > 0);
            gate.open();
            let work = || {
                let detached = fork(|| blocking(|| fib(12)));
                ws_pool::scope(|scope| scope.fork(|| fib(12)).join()) + detached.join()
            };
            assert_eq!((pool.invoke(work), pool.stats().threads_started), (288, threads as u64));
            allowance.store(100, SeqCst);
            meet(&pool, 8, Latch::meet);
        }
    });
}

#[test]
fn a_submission_that_nothing_can_run_is_handed_back_with_the_cause() {
    watchdog(|| {
        let (pool, allowance) = rationed(sized(2), 0);
        let refused = pool.submit(|| 7).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::NoThread(_)));
        assert!(refused.to_string().ends_with("no more threads"));
        assert!(pool.execute(|| ()).is_err() && pool.is_quiescent());
        allowance.store(1, SeqCst);
        assert_eq!(on_worker(&pool, refused.into_task()), 7);
    });
}

#[test]
fn so_is_one_whose_thread_cannot_be_made() {
    watchdog(|| {
        let panics = Panics::new();
        for builder in [
            sized(2).spawn_handler(|_| raise("spawn")),
            sized(2).thread_name(|_| raise("name")),
            sized(2).thread_name(|_| "nul\0".into()),
            sized(2).spawn_handler(|_dropped| Ok(())),
        ] {
            let pool = builder.panic_handler(panics.handler()).build().unwrap();
            assert!(matches!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::NoThread(_)));
            assert_eq!((pool.stats().threads_refused, pool.stats().threads), (1, 0));
        }
        assert_eq!(panics.messages()[..2], ["spawn", "name"]);
    });
}

#[test]
fn forks_that_no_worker_can_run_are_run_by_a_helper_or_the_drop() {
    each_builder(&[2], |builder, _| {
        let ((pool, _), runs) = (rationed(builder, 0), Counter::default());
        pool.invoke(|| drop(fork(runs.adder())));
        assert!(!pool.await_quiescence(BRIEFLY));
        pool.help_quiesce();
        assert_eq!(runs.get(), 1);
        pool.invoke(|| drop(fork(with!(runs => drop(fork(runs.adder()))))));
        drop(pool);
        assert_eq!(runs.get(), 2);
    });
}

#[test]
fn a_pool_without_guests_ends_joined_work_after_losing_its_last_thread() {
    watchdog(|| {
        let (stopping, stop) = (Gate::new(), Gate::new());
        let linger = with!(stopping, stop => (stopping.open(), stop.wait()));
        let builder = sized(1).max_spares(0).guests(false).keep_alive(Duration::from_millis(1));
        let (pool, _) = rationed(builder.on_thread_stop(move |_| _ = linger()), 1);
        pool.execute(|| ()).unwrap();
        stopping.wait();
        // The thread still counts, but will run nothing more.
        let results = [pool.invoke(|| fib(10)), pool.submit(|| fib(10)).unwrap().join()];
        let runs = Counter::default();
        pool.execute(runs.adder()).unwrap();
        pool.help_quiesce();
        stop.open();
        assert_eq!((results, runs.get()), ([55; 2], 1));
    });
}

#[test]
fn a_task_that_blocks_with_no_spare_to_be_had_only_delays_the_queue() {
    each_builder(&[1], |builder, _| {
        let ((pool, _), gate) = (rationed(builder, 1), Gate::new());
        start(&pool, with!(gate => blocking(|| gate.wait())));
        let queued = pool.submit(|| 7).unwrap();
        spin_until(|| pool.stats().threads_refused > 0);
        gate.open();
        assert_eq!(outcome(queued).unwrap(), 7);
    });
}

#[test]
fn a_later_fork_asks_again_for_a_thread() {
    each_builder(&[2], |builder, _| {
        let ((pool, allowance), stolen) = (rationed(builder, 0), Gate::new());
        let after_a_refusal = || {
            assert!(pool.stats().threads_refused > 0);
            allowance.store(1, SeqCst);
            ws_pool::join(|| stolen.wait(), || stolen.open());
        };
        pool.invoke(|| ws_pool::join(after_a_refusal, || ()));
    });
}
