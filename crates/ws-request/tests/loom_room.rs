//! Models of waiting for room in a bounded queue. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;
mod request_support;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use loom_support::{Signal, check, outsider, unexplored, visit};
use request_support::with_capacity;
use ws_forkjoin::{JoinHandle, RejectReason};
use ws_request::{Submission, admit};
use ws_sched::Scheduler;

fn submit(pool: &Scheduler, wait: bool, task: fn()) -> Result<JoinHandle<()>, RejectReason> {
    admit(pool, wait).map(|admitted| ws_forkjoin::submit(admitted, task))
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.set();
    }
}

/// An async submitter that has found the queue full.
struct InLine {
    submission: Submission<fn()>,
    woken: Signal,
}

impl InLine {
    fn join(pool: &Scheduler) -> Self {
        let submission = Submission::new(pool, None, (|| ()) as fn());
        let mut waiter = Self { submission, woken: Signal::default() };
        assert!(!unexplored(|| waiter.is_admitted()));
        waiter
    }

    fn is_admitted(&mut self) -> bool {
        let waker = Waker::from(Arc::new(self.woken.clone()));
        let outcome = Pin::new(&mut self.submission).poll(&mut Context::from_waker(&waker));
        outcome.map(Result::unwrap).is_ready()
    }
}

fn fill<const CAPACITY: usize>(pool: &Scheduler) -> [JoinHandle<()>; CAPACITY] {
    unexplored(|| [(); CAPACITY].map(|()| submit(pool, false, || ()).unwrap()))
}

#[test]
fn a_freed_place_goes_to_the_first_in_line() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let [mut first, mut second] = [(); 2].map(|()| InLine::join(pool));
        let taker = outsider(pool, |pool| visit(pool, |local| assert!(local.run_any_job())));
        assert!(matches!(admit(pool, false), Err(RejectReason::Full)), "a newcomer came first");
        assert!(!second.is_admitted(), "the second came first");
        first.woken.wait();
        assert!(first.is_admitted());
        unexplored(|| taker.join().unwrap());
    });
}

#[test]
fn dropping_the_first_in_line_races_a_freed_place() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let [first, mut second] = [(); 2].map(|()| InLine::join(pool));
        let taker = outsider(pool, |pool| visit(pool, |local| assert!(local.run_any_job())));
        drop(first);
        second.woken.wait();
        assert!(second.is_admitted());
        unexplored(|| taker.join().unwrap());
    });
}

#[test]
fn a_cancelled_submission_races_a_wait_for_room() {
    check(2, with_capacity::<3>, |pool| {
        let [_, handle, _] = fill::<3>(pool);
        let canceller = outsider(pool, move |_| handle.cancel());
        submit(pool, true, || ()).unwrap();
        assert!(canceller.join().unwrap());
    });
}

/// Each place that comes free wakes one submitter, and none may be left parked with room to spare.
#[test]
fn two_waits_for_room_race_two_takes() {
    check(1, with_capacity::<2>, |pool| {
        fill::<2>(pool);
        visit(pool, |local| {
            let submitters =
                [(); 2].map(|()| outsider(pool, |pool| admit(pool, true).unwrap().queued));
            assert!(local.run_any_job() && local.run_any_job());
            let _places = submitters.map(|submitter| submitter.join().unwrap());
        });
    });
}

#[test]
fn a_wait_for_room_races_a_take() {
    check(3, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        visit(pool, |local| {
            let submitter = outsider(pool, |pool| admit(pool, true).is_ok());
            assert!(local.run_any_job() && submitter.join().unwrap());
        });
    });
}

#[test]
fn a_wait_for_room_races_shutdown() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let submitter = outsider(pool, |pool| admit(pool, true).err());
        pool.shutdown();
        assert!(matches!(submitter.join().unwrap(), Some(RejectReason::ShutDown)));
    });
}
