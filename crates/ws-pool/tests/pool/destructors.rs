//! Where a cancelled task's destructors run.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use ws_pool::{JoinError, JoinHandle, Pool, TaskState, any_of, fork, fork_after, scope};
use ws_testkit::{Drops, Gate, each_pool_of, raise, spin_until, watchdog};

use crate::support::*;

/// Notes each thread that drops one.
#[derive(Clone, Default)]
struct Droppers(Arc<Mutex<Vec<ThreadId>>>);

impl Droppers {
    fn witness(&self) -> OnDrop<impl FnMut() + Send + Sync + use<>> {
        let droppers = self.clone();
        OnDrop(move || droppers.0.lock().unwrap().push(thread::current().id()))
    }

    /// Does `cancel` with the lock held that the destructor takes, and waits for that to run.
    fn assert_dropped_elsewhere(&self, cancel: impl FnOnce()) {
        let held = self.0.lock().unwrap();
        cancel();
        drop(held);
        spin_until(|| self.0.lock().unwrap().len() == 1);
        assert_ne!(self.0.lock().unwrap().pop(), Some(thread::current().id()));
    }
}

type Owned = Box<dyn Send + Sync>;

/// The kinds of task that are not running, and own something.
const UNSTARTED: [fn(&Pool, Owned) -> JoinHandle<()>; 8] = [
    |pool, owned| pool.submit(|| drop(owned)).unwrap(),
    |pool, owned| pool.task().timeout(AN_HOUR).submit(|| drop(owned)).unwrap(),
    |pool, owned| pool.invoke(|| ws_pool::fork(|| drop(owned))),
    |pool, owned| pool.schedule(AN_HOUR, || drop(owned)).unwrap(),
    |pool, owned| pool.schedule_at_fixed_rate(AN_HOUR, AN_HOUR, move || _ = &owned).unwrap(),
    |pool, owned| pool.submit_future(async { drop(owned) }).unwrap(),
    |pool, owned| fork_after([pool.submit(|| ()).unwrap().completion()], || drop(owned)),
    |pool, owned| any_of([any_of([pool.submit(|| drop(owned)).unwrap()])]),
];

#[test]
fn cancelling_drops_the_closure_on_another_thread_though_every_worker_is_busy() {
    let cancels: [fn(JoinHandle<()>); 2] = [
        |handle| assert!(handle.cancel() && handle.state() == TaskState::Cancelled),
        |handle| drop(handle.cancel_on_drop()),
    ];
    for (make, cancel) in UNSTARTED.iter().flat_map(|make| cancels.map(|cancel| (make, cancel))) {
        watchdog(|| {
            let (pool, droppers) = (sized(1).build().unwrap(), Droppers::default());
            let _busy = occupy(&pool);
            let handle = make(&pool, Box::new(droppers.witness()));
            droppers.assert_dropped_elsewhere(|| cancel(handle));
        });
    }
}

#[test]
fn a_cancelled_task_frees_its_place_at_once_and_is_dropped_before_a_join_returns() {
    // A race does not wait for its entrants.
    for (make, spares) in UNSTARTED[..7].iter().flat_map(|make| [(make, 0), (make, 1)]) {
        watchdog(|| {
            let (pool, drops) = (sized(1).max_spares(spares).build().unwrap(), Drops::new());
            let _busy = occupy(&pool);
            let handle = make(&pool, Box::new(drops.track()));
            assert!(handle.cancel() && pool.stats().timers == 0);
            assert_cancelled(handle.try_join());
            assert_eq!(drops.live(), 0);
        });
    }
    watchdog(|| {
        let (pool, drops) = (sized(1).submission_capacity(1).build().unwrap(), Drops::new());
        let _busy = occupy(&pool);
        for make in UNSTARTED[..2].iter().cycle().take(20) {
            let handle = make(&pool, Box::new(drops.track()));
            assert!(handle.cancel() && pool.stats().queued_submissions == 0);
        }
    });
}

#[test]
fn a_guard_leaves_the_value_of_a_finished_task_to_the_pool() {
    each_pool_of(&[1], |pool| {
        let droppers = Droppers::default();
        let guard = pool.submit(with!(droppers => droppers.witness())).unwrap().cancel_on_drop();
        assert!(pool.await_quiescence(FOR_EVER));
        droppers.assert_dropped_elsewhere(|| drop(guard));
    });
}

#[test]
fn so_does_a_cancel_that_comes_across_the_spent_job_of_another_task() {
    each_pool_of(&[1], |pool| {
        let droppers = Droppers::default();
        pool.invoke(|| {
            let first = fork(with!(droppers => droppers.witness())).cancel_on_drop();
            let [second, third] = [(); 2].map(|()| fork(|| ()));
            fork_after([first.completion()], || ()).join();
            third.join();
            droppers.assert_dropped_elsewhere(|| (drop(first), second.cancel()).0);
        });
    });
}

#[test]
fn a_guard_leaves_a_panic_to_the_pool() {
    watchdog(|| {
        let droppers = Droppers::default();
        let witnesses = droppers.clone();
        let pool = sized(1).panic_handler(move |_| drop(witnesses.witness())).build().unwrap();
        let guard = pool.submit(|| -> () { raise("failed") }).unwrap().cancel_on_drop();
        assert!(pool.await_quiescence(FOR_EVER));
        droppers.assert_dropped_elsewhere(|| drop(guard));
    });
}

#[test]
fn a_destructor_that_waits_for_the_canceller_holds_up_no_join_and_no_timeout() {
    // A submission and a dependent, which are joined in different ways.
    for (make, guests) in
        [0, 6].into_iter().flat_map(|it| [(UNSTARTED[it], true), (UNSTARTED[it], false)])
    {
        watchdog(|| {
            let (pool, droppers) = (sized(1).guests(guests).build().unwrap(), Droppers::default());
            let _busy = occupy(&pool);
            let blocker = UNSTARTED[0](&pool, Box::new(droppers.witness()));
            let other = make(&pool, Box::new(()));
            droppers.assert_dropped_elsewhere(|| {
                assert!(blocker.cancel() && other.cancel());
                assert_cancelled(other.try_join());
                let late = pool.task().timeout(BRIEFLY).submit(|| ()).unwrap();
                assert!(matches!(outcome(late), Err(JoinError::TimedOut)));
            });
        });
    }
}

#[test]
fn a_cancelled_scoped_task_is_dropped_by_the_end_of_its_scope() {
    each_pool_of(&[1], |pool| {
        let droppers = Droppers::default();
        pool.invoke(|| {
            scope(|scope| {
                let (witness, _held) = (droppers.witness(), droppers.0.lock().unwrap());
                let handle =
                    scope.fork(move || -> () { unreachable!("{}", size_of_val(&witness)) });
                assert!(handle.cancel() && handle.state() == TaskState::Cancelled);
            });
        });
        assert_eq!(droppers.0.lock().unwrap().len(), 1);
    });
}

#[test]
fn a_destructor_that_blocks_holds_up_no_deadline() {
    watchdog(|| {
        let (pool, gate) = (sized(2).build().unwrap(), Gate::new());
        let busy = occupy(&pool);
        let blocker = OnDrop(with!(gate => ws_pool::blocking(|| gate.wait())));
        let queued = pool.task().timeout(BRIEFLY).submit(|| drop(blocker)).unwrap();
        let running = pool.task().timeout(4 * BRIEFLY).invoke(until_cancelled);
        drop((gate.open(), busy));
        assert!(matches!([running, outcome(queued)], [Err(JoinError::TimedOut), Err(_)]));
    });
}

#[test]
fn a_chain_of_guards_is_dropped_in_constant_stack() {
    watchdog(|| {
        let (pool, drops) = (sized(2).stack_size(256 << 10).build().unwrap(), Drops::new());
        let held = drops.track();
        let mut last = pool.submit_future(async { (pending::<()>().await, drop(held)).0 }).unwrap();
        for _ in 0..20_000 {
            let guard = last.cancel_on_drop();
            last = pool.submit_future(async { _ = guard.await }).unwrap();
        }
        assert!(pool.await_quiescence(FOR_EVER) && last.cancel());
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!(drops.live(), 0);
    });
}
