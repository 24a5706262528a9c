//! `blocking` and `ManagedBlocker`, with spares to be had.

use std::sync::mpsc;
use std::thread;

use ws_pool::{ManagedBlocker, blocking, fork, managed_block, try_managed_block};
use ws_testkit::{Gate, Latch, WORKERS, each_builder, each_pool, each_pool_of, raise};
use ws_testkit::{spin_until, watchdog};

use crate::support::*;

#[test]
fn more_tasks_than_workers_meet_at_a_barrier() {
    each_pool_of(&[1, 2], |pool| {
        meet(pool, 8, meet_blocking);
        meet(pool, 8, |latch| blocking(|| blocking(|| latch.meet())));
        meet(pool, 8, |latch| blocking(|| _ = ws_pool::join(|| fib(5), || meet_blocking(latch))));
        meet(pool, 8, |latch| ws_pool::global().invoke(|| meet_blocking(latch)));
    });
}

#[test]
fn so_do_the_forks_and_joins_of_a_guest() {
    fn tree(depth: u32, latch: &Latch) {
        match depth.checked_sub(1) {
            Some(depth) => _ = ws_pool::join(|| tree(depth, latch), || tree(depth, latch)),
            None => meet_blocking(latch),
        }
    }
    each_pool_of(&[1, 2], |pool| {
        pool.invoke(|| tree(3, &Latch::new(8)));
        let latch = Latch::new(8);
        pool.invoke(|| ws_pool::scope(|s| _ = [(); 8].map(|()| s.fork(|| meet_blocking(&latch)))));
    });
}

#[test]
fn so_do_tasks_that_start_during_a_shutdown() {
    each_pool_of(&[1], |pool| {
        let (busy, latch) = (occupy(pool), Latch::new(8));
        (0..8).for_each(|_| pool.execute(with!(latch => meet_blocking(&latch))).unwrap());
        pool.shutdown();
        drop(busy);
        assert!(pool.await_termination(FOR_EVER));
        assert_eq!(latch.remaining(), 0);
    });
}

#[test]
fn outside_every_pool_it_is_a_plain_call() {
    let caller = thread::current().id();
    assert_eq!(blocking(|| (thread::current().id(), ws_pool::in_pool())), (caller, false));
    assert_eq!(ws_pool::try_blocking(|| 7).unwrap(), 7);
}

#[test]
fn a_task_may_block_on_its_own_fork() {
    each_pool(|pool| {
        let task = || {
            let (sender, receiver) = mpsc::channel();
            drop(fork(move || sender.send(7)));
            blocking(|| receiver.recv().unwrap())
        };
        assert_eq!([on_worker(pool, task), pool.invoke(task)], [7; 2]);
    });
}

#[test]
fn the_full_parallelism_is_kept_and_no_more() {
    each_builder(&WORKERS, |builder, workers| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        (0..3).for_each(|_| drop(start(&pool, with!(gate => blocking(|| gate.wait())))));
        let busy = occupy(&pool);
        spin_until(|| pool.stats().blocked == 3);
        let excess = pool.submit(|| ()).unwrap().join_timeout(BRIEFLY).unwrap_err();
        let stats = pool.stats();
        assert_eq!((stats.active, stats.threads, stats.spares), (workers, workers + 3, 3));

        // The blocked tasks resume at once, and their threads then step down.
        gate.open();
        spin_until(|| pool.stats().blocked == 0 && pool.stats().active == workers);
        assert!(!excess.is_finished());
        drop(busy);
    });
}

#[test]
fn no_spare_starts_while_there_is_no_work() {
    each_pool_of(&[1], |pool| {
        on_worker(pool, || (0..100).for_each(|_| blocking(thread::yield_now)));
        assert_eq!(pool.stats().threads_started, 1);
    });
}

#[test]
fn spares_are_reused() {
    each_pool_of(&[1], |pool| {
        for _ in 0..20 {
            meet(pool, 4, meet_blocking);
            assert!(pool.await_quiescence(FOR_EVER));
        }
        assert_eq!(pool.stats().threads_started, 4);
    });
}

#[test]
fn a_panic_inside_a_block_gives_the_turn_back() {
    each_pool_of(&[2], |pool| {
        assert!(outcome(pool.submit::<(), _>(|| blocking(|| raise("blocked"))).unwrap()).is_err());
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((pool.stats().blocked, pool.stats().active), (0, 0));
        meet(pool, 2, Latch::meet);
    });
}

/// Gives these answers in turn, and notes which method was asked.
struct Scripted(&'static [bool], String);

impl Scripted {
    fn answer(&mut self, method: char) -> bool {
        self.1.push(method);
        self.0[self.1.len() - 1]
    }
}

impl ManagedBlocker for Scripted {
    fn is_releasable(&mut self) -> bool {
        self.answer('r')
    }

    fn block(&mut self) -> bool {
        self.answer('b')
    }
}

#[test]
fn a_blocker_is_asked_before_each_block_and_never_after_a_yes() {
    let check = || {
        let scripts: [(&[bool], _); 4] = [
            (&[true], "r"),
            (&[false, true], "rb"),
            (&[false, false, true], "rbr"),
            (&[false, false, false, true], "rbrb"),
        ];
        for (answers, calls) in scripts {
            let [mut plain, mut tried] = [(); 2].map(|()| Scripted(answers, String::new()));
            managed_block(&mut plain as &mut dyn ManagedBlocker);
            try_managed_block(&mut tried).unwrap();
            assert_eq!([plain.1, tried.1], [calls; 2]);
        }
    };
    check();
    watchdog(|| on_worker(&sized(1).build().unwrap(), check));
}

#[test]
fn a_releasable_blocker_starts_no_thread_though_there_is_work() {
    each_pool_of(&[1], |pool| {
        on_worker(pool, || {
            drop(fork(|| ()));
            managed_block(&mut Scripted(&[true], String::new()));
        });
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(pool.stats().threads_started, 1);
    });
}

#[test]
fn a_blocker_that_must_wait_is_compensated() {
    struct Await<'a>(&'a Latch);
    impl ManagedBlocker for Await<'_> {
        fn is_releasable(&mut self) -> bool {
            self.0.remaining() == 0
        }

        fn block(&mut self) -> bool {
            self.0.wait();
            true
        }
    }
    each_pool_of(&[1], |pool| {
        meet(pool, 8, |latch| {
            latch.count_down();
            managed_block(&mut Await(latch));
        });
    });
}
