//! A pool bounds how many threads compute, and neither that nor `max_spares` makes it hang.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ws_pool::prelude::*;
use ws_pool::{JoinError, Pool, Priority};
use ws_testkit::{Gate, Latch, spin_until, watchdog};

use crate::support::{BRIEFLY, FOR_EVER, fib, sized, with};

/// The most threads that have computed at once.
#[derive(Default)]
struct Peak(AtomicUsize, AtomicUsize);

impl Peak {
    /// It makes no join, at which the thread could be told to wait.
    fn compute(&self) {
        self.1.fetch_max(self.0.fetch_add(1, SeqCst) + 1, SeqCst);
        (0..20).for_each(|_| thread::yield_now());
        self.0.fetch_sub(1, SeqCst);
    }
}

fn from_threads(callers: usize, call: impl Fn() + Sync) {
    thread::scope(|scope| (0..callers).for_each(|_| _ = scope.spawn(&call)));
}

#[test]
fn at_most_twice_the_parallelism_compute_however_many_call_or_come_back_from_a_block() {
    for parallelism in [2, 3] {
        let (pool, peak) = (sized(parallelism).build().unwrap(), Peak::default());
        let item = |number: u32| {
            if number.is_multiple_of(2) {
                ws_pool::blocking(|| thread::sleep(Duration::from_millis(1)));
            }
            peak.compute();
        };
        watchdog(|| from_threads(16, || pool.invoke(|| (0..16).into_par_iter().for_each(item))));
        // Only these systems say whether a thread is asleep. Elsewhere a slow line lets threads through.
        let is_bounded = cfg!(any(target_os = "linux", target_os = "macos"));
        assert!(
            !is_bounded || peak.1.load(SeqCst) <= 2 * parallelism,
            "{:?} on {parallelism}",
            peak.1
        );
    }
}

#[test]
fn a_caller_may_hold_a_lock_that_every_guest_waits_for() {
    let (pool, lock, inside) = (sized(2).build().unwrap(), Mutex::new(()), Latch::new(6));
    watchdog(|| {
        thread::scope(|scope| {
            let _held = lock.lock().unwrap();
            for _ in 0..6 {
                scope.spawn(|| pool.invoke(|| (inside.count_down(), drop(lock.lock()))));
            }
            inside.wait();
            assert_eq!(pool.invoke(|| fib(10)), 55);
        });
    });
}

/// Runs `test` while a guest spins in the only turn, until `test` has returned or sets the flag.
fn beside_a_spinning_guest(pool: &Pool, test: impl FnOnce(&AtomicBool)) {
    let (entered, is_over) = (Gate::new(), AtomicBool::new(false));
    watchdog(|| {
        thread::scope(|scope| {
            let spin = || {
                while !is_over.load(SeqCst) {
                    std::hint::spin_loop()
                }
            };
            scope.spawn({
                let entered = &entered;
                move || pool.invoke(|| (entered.open(), spin()))
            });
            entered.wait();
            test(&is_over);
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn a_guest_may_even_spin_until_another_caller_has_run() {
    let pool = sized(1).build().unwrap();
    beside_a_spinning_guest(&pool, |is_over| pool.invoke(|| is_over.store(true, SeqCst)));
}

#[test]
fn a_caller_in_the_line_keeps_its_deadline_and_an_urgent_one_passes() {
    let pool = sized(1).build().unwrap();
    beside_a_spinning_guest(&pool, |_| {
        assert!(matches!(pool.task().timeout(BRIEFLY).invoke(|| ()), Err(JoinError::TimedOut)));
        assert_eq!(pool.task().priority(Priority::High).invoke(|| 7).unwrap(), 7);
    });
}

#[test]
fn overlapping_callers_leave_a_turn_for_the_queue() {
    let (pool, (sender, ran)) = (sized(1).build().unwrap(), mpsc::channel());
    let is_over = AtomicBool::new(false);
    watchdog(|| {
        thread::scope(|scope| {
            scope.spawn(|| {
                from_threads(4, || {
                    while !is_over.load(SeqCst) {
                        pool.invoke(|| fib(15));
                    }
                })
            });
            spin_until(|| pool.stats().blocked > 0);
            pool.execute(move || sender.send(()).unwrap()).unwrap();
            ran.recv().unwrap();
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn tasks_that_fill_every_thread_may_join_what_a_later_task_completes() {
    let join: [fn(&ws_pool::SharedHandle<()>) -> bool; 2] =
        [|handle| handle.try_join().is_ok(), |handle| handle.join_timeout(FOR_EVER).is_some()];
    for join in join {
        let pool = sized(2).max_spares(2).build().unwrap();
        let (promise, handle) = pool.invoke(ws_pool::promise::<()>);
        let (handle, joined) = (handle.shared(), Latch::new(20));
        for _ in 0..20 {
            pool.execute(with!(handle, joined => _ = join(&handle).then(|| joined.count_down())))
                .unwrap();
        }
        pool.execute(move || _ = promise.complete(())).unwrap();
        watchdog(|| joined.wait());
    }
}
