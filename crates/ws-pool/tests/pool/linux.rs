//! One processor, `fork(2)`, and a thread that the kernel itself refuses.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{fs, io, mem};

use ws_pool::{JoinError, Pool, fork, global};
use ws_testkit::{Gate, Latch, in_own_leaking_process, in_own_process, spin_until};

use crate::support::*;

#[track_caller]
fn check(result: libc::c_int) -> libc::c_int {
    assert!(result >= 0, "{}", io::Error::last_os_error());
    result
}

#[test]
fn on_one_processor_a_task_runs_with_nobody_joining_it() {
    in_own_process(|| {
        // SAFETY: it takes no arguments.
        let processor = check(unsafe { libc::sched_getcpu() });
        // SAFETY: the empty set is all zeros.
        let mut only: libc::cpu_set_t = unsafe { mem::zeroed() };
        // SAFETY: it only sets a bit, with a bounds check.
        unsafe { libc::CPU_SET(processor as usize, &mut only) };
        // SAFETY: the size is the set's own.
        check(unsafe { libc::sched_setaffinity(0, size_of_val(&only), &only) });

        assert_eq!([global().parallelism(), Pool::new().parallelism()], [1; 2]);
        let [forked, executed, left_behind] = [(); 3].map(|()| Gate::new());
        drop(fork(with!(forked => forked.open())));
        forked.wait();
        global().execute(with!(executed => executed.open())).unwrap();
        executed.wait();
        ws_pool::join(|| drop(fork(with!(left_behind => left_behind.open()))), || ());
        left_behind.wait();
    });
}

/// Whether this is the process's one thread that is not asleep.
fn is_alone_awake() -> bool {
    let stats = fs::read_dir("/proc/self/task").unwrap().flatten();
    let stats = stats.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.filter(|stat| !stat.contains(") S ")).count() == 1
}

fn in_forked_child(work: impl FnOnce()) {
    // SAFETY: the other threads are asleep and hold no lock, and the child never returns.
    let child = check(unsafe { libc::fork() });
    if child == 0 {
        // SAFETY: it takes an integer. The child has no watchdog, so this stands in.
        unsafe { libc::alarm(30) };
        std::process::exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
    }
    let mut status = 0;
    // SAFETY: the status is ours to write.
    check(unsafe { libc::waitpid(child, &mut status, 0) });
    assert_eq!(status, 0, "the child failed");
}

#[test]
fn the_child_of_a_fork_joins_drops_the_pool_and_exits() {
    // What the parent's workers own is lost to the child.
    in_own_leaking_process(|| {
        for guests in [true, false] {
            let mut pool = Some(sized(4).guests(guests).build().unwrap());
            for pool in [pool.as_ref().unwrap(), global()] {
                meet(pool, pool.parallelism(), Latch::meet);
                assert!(pool.await_quiescence(FOR_EVER));
            }
            spin_until(is_alone_awake);
            in_forked_child(|| {
                let pool = pool.take().unwrap();
                let work = || fork(|| fib(15)).join() + ws_pool::scope(|s| s.fork(|| 1).join());
                let submitted = pool.submit(work).unwrap().join();
                assert_eq!([work(), pool.invoke(work), submitted], [611; 3]);
            });
            meet(pool.as_ref().unwrap(), 4, Latch::meet);
        }
    });
}

fn use_threads_and_timers(pool: &Pool) {
    meet(pool, pool.parallelism(), Latch::meet);
    assert_eq!(outcome(pool.schedule(Duration::from_millis(1), || 7).unwrap()).unwrap(), 7);
    let request = pool.task().timeout(Duration::from_millis(1));
    assert!(matches!(request.invoke(until_cancelled), Err(JoinError::TimedOut)));
    let gate = Gate::new();
    pool.invoke(|| ws_pool::join(|| ws_pool::blocking(|| gate.wait()), || gate.open()));
    assert!(pool.await_quiescence(FOR_EVER));
}

#[test]
fn children_and_grandchildren_get_threads_timers_and_a_monitor_of_their_own() {
    in_own_leaking_process(|| {
        let watched = sized(1).detect_blocking(Duration::from_millis(1)).build().unwrap();
        let everything = || {
            [&watched, global()].into_iter().for_each(use_threads_and_timers);
            meet(&watched, 2, Latch::meet);
            assert!(watched.await_quiescence(FOR_EVER));
            spin_until(is_alone_awake);
        };
        everything();
        in_forked_child(|| {
            everything();
            in_forked_child(everything);
        });
    });
}

/// The C library gives a child's new thread the id of one that the parent had.
#[test]
fn a_child_leaves_the_handles_of_its_parents_threads_alone() {
    in_own_leaking_process(|| {
        let mut pool = Some(sized(2).keep_alive(Duration::from_millis(1)).build().unwrap());
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        use_threads_and_timers(pool.as_ref().unwrap());
        spin_until(|| threads() == before && is_alone_awake());
        in_forked_child(|| {
            let (pool, gate) = (pool.take().unwrap(), Gate::new());
            let start = |_| {
                let builder = std::thread::Builder::new().stack_size(8 << 20);
                builder.spawn(with!(gate => gate.wait())).unwrap()
            };
            let own = Vec::from_iter((0..4).map(start));
            use_threads_and_timers(&pool);
            drop(pool);
            gate.open();
            own.into_iter().for_each(|thread| thread.join().unwrap());
        });
    });
}

/// Terabytes, under a sanitizer.
#[cfg(target_pointer_width = "64")]
fn address_space_in_use() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    size.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_thread_that_the_kernel_refuses_is_reported_with_its_error() {
    in_own_process(|| {
        const STACK: usize = 1 << 40;
        let pool = sized(2).stack_size(STACK).build().unwrap();
        let bytes = address_space_in_use() + STACK as u64 / 2;
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: it only reads the limit.
        check(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) });
        let refused = pool.execute(|| ()).unwrap_err();
        assert!(
            matches!(refused.reason(), ws_pool::RejectReason::NoThread(e) if e.raw_os_error().is_some())
        );
        assert_eq!(pool.invoke(|| fib(15)), 610);
    });
}
