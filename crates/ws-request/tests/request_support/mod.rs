//! What the loom models of requests share.
#![allow(dead_code, reason = "each file of models uses a part")]

use std::sync::Arc;

use crate::loom_support::{job_of, visit, with_a_stuck_thread};
use ws_request::{Request, SubmissionCapacity, new_request, queue_first_job};
use ws_sched::{Config, Priority, RequestRef, Scheduler};
use ws_sync::clock::Deadline;
use ws_sync::loom;

pub(crate) fn request(pool: &Scheduler, priority: Priority) -> RequestRef {
    new_request(pool, (priority, None, Deadline::NEVER), None)
}

/// Runs `code` for the request, as a guest.
pub(crate) fn serve<R>(pool: &Scheduler, request: &RequestRef, code: impl FnOnce() -> R) -> R {
    visit(pool, |local| local.serve(Some(request), code))
}

/// As [`serve`], but loom follows one schedule until `code` starts, and after it ends.
pub(crate) fn explore_serving(pool: &Scheduler, request: &RequestRef, code: impl FnOnce()) {
    loom::stop_exploring();
    serve(pool, request, || {
        loom::explore();
        code();
        loom::stop_exploring();
    });
    loom::explore();
}

/// Queues the first job of a new request.
pub(crate) fn list(
    pool: &Scheduler,
    priority: Priority,
    code: impl FnOnce() + Send + 'static,
) -> Arc<Request> {
    let request = new_request(pool, (priority, None, Deadline::NEVER), None);
    queue_first_job(
        pool.admit().unwrap(),
        &request,
        job_of(Some(&(request.clone() as RequestRef)), code),
    );
    request
}

/// No worker comes, so only a guest takes from the queue.
pub(crate) fn with_capacity<const CAPACITY: usize>() -> Config {
    let mut config = with_a_stuck_thread();
    config.extensions.push(Box::new(SubmissionCapacity(CAPACITY)));
    config
}
