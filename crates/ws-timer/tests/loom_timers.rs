//! Models of the timer thread, and of overdue tasks. See `docs/protocols/waiting.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::sync::Arc;
use std::time::Duration;

use loom_support::{
    Signal, check, config, outsider, pass_time_until, thread, unexplored, visit, without_threads,
};
use ws_forkjoin::{JoinError, RejectReason};
use ws_sched::Scheduler;
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::clock::Deadline;
use ws_timer::{Repeat, Timeout, schedule, schedule_repeatedly, set_alarm};

/// The clock stands still unless a model moves it, so this is not due.
const LATER: Duration = Duration::from_secs(1);

impl Timeout for Signal {
    fn fire(self: Box<Self>, _: &Scheduler) {
        self.set();
    }

    fn abandon(self: Box<Self>, _: &Scheduler) {}
}

#[test]
fn a_sooner_timer_races_the_timer_threads_sleep() {
    check(2, without_threads, |pool| {
        let fired = Signal::default();
        let _later = set_alarm(pool, LATER, Box::new(Signal::default())).unwrap();
        let _sooner = set_alarm(pool, Duration::ZERO, Box::new(fired.clone())).unwrap();
        fired.wait();
    });
}

#[test]
fn a_periodic_timer_races_shutdown() {
    check(2, without_threads, |pool| {
        let setter = outsider(pool, |pool| {
            match schedule_repeatedly(pool, LATER, Repeat::AtRate(LATER), || ()) {
                Ok(handle) => assert!(handle.join_timeout(Duration::MAX).unwrap().is_err()),
                Err(refused) => assert!(matches!(refused.reason(), RejectReason::ShutDown)),
            }
        });
        pool.shutdown();
        assert!(pool.await_termination(Deadline::NEVER));
        setter.join().unwrap();
    });
}

#[test]
fn a_timer_that_is_due_races_termination() {
    check(1, without_threads, |pool| {
        let handle = schedule(pool, Duration::ZERO, || ()).ok().unwrap();
        pool.shutdown();
        pool.state();
        assert!(!matches!(handle.try_join(), Err(JoinError::Cancelled)), "the pool did not wait");
    });
}

#[test]
fn removing_the_last_timer_races_shutdown() {
    check(2, without_threads, |pool| {
        let handle = unexplored(|| schedule(pool, LATER, || ()).ok().unwrap());
        let remover = outsider(pool, move |_| handle.cancel());
        pool.shutdown();
        assert!(pool.await_termination(Deadline::NEVER));
        remover.join().unwrap();
    });
}

/// An alarm that is never due.
struct Abandoned(Arc<AtomicBool>);

impl Timeout for Abandoned {
    fn fire(self: Box<Self>, _: &Scheduler) {
        unreachable!("the clock stands still");
    }

    fn abandon(self: Box<Self>, _: &Scheduler) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// An alarm neither holds off termination, nor goes while the guest that set it is at work.
#[test]
fn alarms_race_termination() {
    check(2, without_threads, |pool| {
        let set = || {
            let is_abandoned = Arc::new(AtomicBool::new(false));
            (
                set_alarm(pool, LATER, Box::new(Abandoned(Arc::clone(&is_abandoned)))).unwrap(),
                is_abandoned,
            )
        };
        let _idle = unexplored(set);
        pool.shutdown();
        let _needed = visit(pool, |_| {
            let (alarm, is_abandoned) = set();
            thread::yield_now();
            assert!(!is_abandoned.load(Ordering::Relaxed), "it went while there was work");
            alarm
        });
        assert!(pool.await_termination(Deadline::NEVER));
    });
}

/// The guest keeps the only turn, so only the end of the grace can start the task.
#[test]
fn an_overdue_task_starts_without_a_turn() {
    check(1, config::<1, 0>, |pool| {
        loom_support::start_sleepers(pool);
        visit(pool, |_| {
            let ran = Signal::default();
            let _handle = schedule(pool, Duration::ZERO, ran.setter()).ok().unwrap();
            pass_time_until(Duration::from_millis(2), || ran.is_set());
        });
    });
}
