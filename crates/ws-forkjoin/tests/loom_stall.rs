//! Models of a caller that leaves its work to the workers. See `docs/protocols/sleep.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use loom_support::{
    Signal, StartingGun, check, config, job, one_worker_and_no_guests, outsider, pass_time_until,
    refuse_stuck_thread, start_sleepers, submit, take_stuck_thread,
    with_a_stuck_thread_and_no_guests,
};
use ws_forkjoin::{invoke, join, scope_in, worker_index};
use ws_sched::{Activity, Awaited, TaskId, run_then_wait, suspended};
use ws_sync::{Mutex, Parker, loom};

/// What a promise is to the scheduler: awaited as a task is, but with no parts to help with.
#[derive(Default)]
struct Event(Mutex<(bool, Option<Arc<Parker>>)>);

impl Event {
    fn set(&self) {
        let mut state = self.0.lock();
        state.0 = true;
        state.1.take().inspect(|waiter| waiter.unpark());
    }
}

impl Awaited for Event {
    fn id(&self) -> TaskId {
        TaskId::of(self)
    }

    fn is_done(&self) -> bool {
        self.0.lock().0
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.0.lock().1 = Some(Arc::clone(parker));
    }
}

/// A task that ends after its waiter has given its turn back, and before that is asleep.
#[derive(Default)]
struct EndsJustInTime(AtomicBool);

impl Awaited for EndsJustInTime {
    fn id(&self) -> TaskId {
        TaskId::of(self)
    }

    fn is_done(&self) -> bool {
        self.0.load(Relaxed)
    }

    fn prepare_to_park(&self, _: &Arc<Parker>) {
        self.0.store(true, Relaxed);
    }
}

/// Leaves the pool out of threads: the second half is queued while the only worker has no turn.
fn join_beside_a_wait_that_is_over() -> Option<usize> {
    join(|| run_then_wait(|| (), &EndsJustInTime::default()), worker_index).1
}

#[test]
fn a_waiter_that_is_not_asleep_is_no_stall() {
    check(3, one_worker_and_no_guests, |pool| {
        start_sleepers(pool);
        assert_eq!(invoke(pool, join_beside_a_wait_that_is_over), Some(0));
    });
}

/// Nobody is awake at one moment, and a job is queued at another.
#[test]
fn a_job_forked_after_a_block_is_no_stall() {
    check(3, one_worker_and_no_guests, |pool| {
        start_sleepers(pool);
        let task = || {
            join_beside_a_wait_that_is_over();
            suspended(Activity::Blocked, || ());
            join(|| (), worker_index).1
        };
        assert_eq!(invoke(pool, task), Some(0));
    });
}

#[test]
fn a_refusal_beside_a_thread_that_is_starting_is_no_stall() {
    check(2, with_a_stuck_thread_and_no_guests, |pool| {
        pool.set_parallelism(2).unwrap();
        pool.threads.prestart().unwrap();
        outsider(pool, |pool| take_stuck_thread(pool).unwrap().run());
        assert_eq!(invoke(pool, worker_index), Some(0));
    });
}

#[test]
fn the_last_waiter_to_fall_asleep_lets_the_caller_in() {
    check(2, one_worker_and_no_guests, |pool| {
        start_sleepers(pool);
        let event = Event::default();
        let (wait, set) = (|| run_then_wait(|| (), &event), || (event.set(), worker_index()).1);
        assert_eq!(invoke(pool, || join(wait, set)).1, None);
    });
}

/// Such a wait ends with no change to the counts.
#[test]
fn so_does_a_waiter_that_goes_back_to_its_block() {
    check(2, one_worker_and_no_guests, |pool| {
        start_sleepers(pool);
        let helped = Signal::default();
        let wait_twice = || (run_then_wait(|| (), &EndsJustInTime::default()), helped.wait());
        let (block, help) =
            (|| suspended(Activity::Blocked, wait_twice), || (helped.set(), worker_index()).1);
        assert_eq!(invoke(pool, || join(block, help)).1, None);
    });
}

#[test]
fn a_caller_becomes_a_guest_when_its_thread_is_refused() {
    check(3, with_a_stuck_thread_and_no_guests, |pool| {
        pool.threads.prestart().unwrap();
        let caller = outsider(pool, |pool| invoke(pool, worker_index));
        refuse_stuck_thread(pool);
        assert_eq!(caller.join().unwrap(), None);
    });
}

#[test]
fn so_does_one_that_waits_for_its_scope() {
    check(2, with_a_stuck_thread_and_no_guests, |pool| {
        pool.threads.prestart().unwrap();
        let caller = outsider(pool, |pool| {
            let mut ran_on = Some(0);
            scope_in(pool, |scope| drop(scope.fork(|| ran_on = worker_index())));
            ran_on
        });
        refuse_stuck_thread(pool);
        assert_eq!(caller.join().unwrap(), None);
    });
}

/// The only worker waits for what a queued job will do, and no spare is allowed.
#[test]
fn a_stall_ends_with_a_thread_beyond_the_limit() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (event, resumed) = (Arc::new(Event::default()), Signal::default());
        let (awaited, resume) = (Arc::clone(&event), resumed.setter());
        submit(pool, move || (run_then_wait(|| (), &*awaited), resume()).1);
        submit(pool, move || event.set());
        pass_time_until(Duration::from_secs(1), || !ws_sync::clock::now().is_zero());
        resumed.wait();
    });
}

/// Whichever of the block and the submission comes second finds no thread, and starts the monitor.
#[test]
fn a_block_on_a_queued_job_ends_with_a_thread_beyond_the_default_limit() {
    let with_default_spares = || {
        let mut config = config::<1, 0>();
        config.max_spares = None;
        config
    };
    check(1, with_default_spares, |pool| {
        let (started, ran) = (StartingGun::load(), Signal::default());
        let (start, awaited) = (started.clone(), ran.clone());
        submit(pool, move || (start.fire(), suspended(Activity::Blocked, || awaited.wait())).1);
        started.wait();
        let finish = ran.setter();
        submit(pool, move || (loom::stop_exploring(), finish()).1);
        pass_time_until(Duration::from_secs(1), || !ws_sync::clock::now().is_zero());
        ran.wait();
        loom::explore();
    });
}

/// The thief sleeps until a queued job has run, so the waiter lends its turn. Both other threads then go on to
/// jobs that sleep until the waiter has resumed, as they would on its lock.
#[test]
fn a_waiter_of_an_exact_pool_lends_its_turn_and_is_repaid() {
    let config = || {
        let mut config = config::<2, 0>();
        (config.exact, config.max_spares) = (true, Some(1));
        config
    };
    check(1, config, |pool| {
        start_sleepers(pool);
        let [stolen, unblocked, resumed] = <[Signal; 3]>::default();
        let (unblock, is_unblocked, is_resumed) =
            (unblocked.setter(), unblocked.clone(), resumed.clone());
        ws_sync::loom::stop_exploring();
        let waiter = outsider(pool, move |pool| {
            let second = || {
                let [first, again] = [(); 2].map(|()| resumed.clone());
                pool.post(job(move || (ws_sync::loom::explore(), unblock(), first.sleep()).2));
                pool.post(job(move || again.sleep()));
                stolen.set();
                unblocked.sleep();
            };
            let arrival = ws_sched::Arrival { is_in_order: true, ..Default::default() };
            pool.enter(arrival, |_| {
                join(|| stolen.wait(), second);
                ws_sync::loom::stop_exploring();
                resumed.set();
            });
        });
        pass_time_until(Duration::from_secs(1), || is_unblocked.is_set());
        is_resumed.wait();
        waiter.join().unwrap();
        ws_sync::loom::explore();
    });
}
