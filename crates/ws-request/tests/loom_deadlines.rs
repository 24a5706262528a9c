//! Models of withdrawing a queued request, and of deadlines. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;
mod request_support;

use std::time::Duration;

use loom_support::{
    check, outsider, refuse_stuck_thread, unexplored, visit, with_a_stuck_thread,
    with_a_stuck_thread_and_no_guests,
};
use request_support::{list, request, with_capacity};
use ws_forkjoin::{JoinError, JoinHandle};
use ws_request::{Terms, invoke_request, submit_request, withdraw};
use ws_sched::{Priority, Scheduler};
use ws_sync::clock::Deadline;
use ws_sync::loom;

fn try_request(pool: &Scheduler) -> Option<JoinHandle<()>> {
    submit_request(pool, Terms::default(), false, || ()).ok()
}

#[test]
fn withdrawing_races_taking_and_frees_one_place() {
    check(2, with_capacity::<1>, |pool| {
        let handle = unexplored(|| try_request(pool).unwrap());
        visit(pool, |local| {
            let canceller = outsider(pool, move |_| handle.cancel());
            local.run_any_job();
            loom::stop_exploring();
            canceller.join().unwrap();
        });
        assert!(try_request(pool).is_some() && try_request(pool).is_none());
        loom::explore();
    });
}

/// No thread is left, so whichever of the two empties the queue must say so.
#[test]
fn withdrawing_races_shutdown_now() {
    check(2, with_a_stuck_thread, |pool| {
        let queue =
            |()| list(pool, Priority::Normal, || unreachable!("it was withdrawn or dropped"));
        let requests = unexplored(|| [(); 2].map(queue));
        unexplored(|| refuse_stuck_thread(pool));
        let stopper = outsider(pool, |pool| {
            ws_forkjoin::shutdown_now(pool);
            assert!(pool.await_termination(Deadline::NEVER));
        });
        withdraw(pool, &requests[0]);
        stopper.join().unwrap();
    });
}

/// Its deadline is due at once.
fn submit_overdue(pool: &Scheduler) -> JoinHandle<()> {
    let terms = Terms { timeout: Some(Duration::ZERO), ..Terms::default() };
    unexplored(|| pool.threads.prestart().unwrap());
    submit_request(pool, terms, false, || unreachable!("it ran after its deadline")).unwrap()
}

/// No thread takes the job, so the alarm or the submitter must take it back.
#[test]
fn a_deadline_races_queueing() {
    check(2, with_a_stuck_thread, |pool| {
        let outcome = submit_overdue(pool).join_timeout(Duration::MAX);
        assert!(matches!(outcome, Ok(Err(JoinError::TimedOut))));
        assert!(!unexplored(|| pool.queues.has_jobs()));
    });
}

/// Whichever of the two gets the job, the call returns and leaves nothing queued.
#[test]
fn recalling_an_invocation_races_the_thread_that_takes_it() {
    check(2, with_a_stuck_thread_and_no_guests, |pool| {
        unexplored(|| pool.threads.prestart().unwrap());
        // Loom does not see the `OnceLock` that publishes the arbiter.
        unexplored(|| drop(request(pool, Priority::Normal)));
        let taker = outsider(pool, |pool| _ = visit(pool, |local| local.run_any_job()));
        let terms = Terms { timeout: Some(Duration::ZERO), ..Terms::default() };
        let outcome = invoke_request(pool, terms, || unreachable!("it ran after its deadline"));
        assert!(matches!(outcome, Err::<(), _>(JoinError::TimedOut)));
        taker.join().unwrap();
        assert!(pool.await_quiescence(Deadline::NEVER));
    });
}

#[test]
fn a_deadline_races_the_joiner_that_completes_the_task() {
    check(1, with_a_stuck_thread, |pool| {
        loom::stop_exploring();
        visit(pool, |_| {
            loom::explore();
            assert!(matches!(submit_overdue(pool).try_join(), Err(JoinError::TimedOut)));
            loom::stop_exploring();
        });
        loom::explore();
    });
}
