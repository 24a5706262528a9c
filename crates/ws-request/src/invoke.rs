//! A request that its caller runs.

use std::sync::Arc;

use ws_forkjoin::{Call, Context, JoinError, Token, attempt, drop_skipped, invoke_as};
use ws_sched::{Arrival, Local, RequestRef, Scheduler};
use ws_sync::clock::Deadline;

use crate::arbiter::{new_request, recall};
use crate::expiry::Expiry;
use crate::submit::Terms;

/// Runs `task` in `pool` as a request, which descends from the calling task.
pub fn invoke_request<T: Send>(
    pool: &Scheduler,
    terms: Terms,
    task: impl FnOnce() -> T + Send,
) -> Result<T, JoinError> {
    let (mut task, mut value) = (Some(task), None);
    let outcome = invoke_erased(pool, terms, &mut || value = task.take().map(|task| task()));
    match outcome {
        Ok(()) => Ok(value.expect("the closure has run")),
        Err(error) => {
            drop_skipped((task, value));
            Err(error)
        }
    }
}

type Code<'a> = &'a mut (dyn FnMut() + Send);

fn invoke_erased(pool: &Scheduler, terms: Terms, code: Code<'_>) -> Result<(), JoinError> {
    let deadline = terms.check().map_err(JoinError::Rejected)?;
    Context::with_current(|caller| {
        let entering = Context::entering(pool, caller);
        let outer = entering.as_ref().or(caller);
        let calling = outer.and_then(Context::request);
        let priority = terms.priority.or(calling.map(|request| request.priority()));
        let own =
            new_request(pool, (priority.unwrap_or_default(), terms.max_threads, deadline), calling);
        let request: RequestRef = own.clone();
        let context = Context::of_request(outer, &request, deadline);
        let (token, mut outcome) = (context.token(), Err(JoinError::TimedOut));
        let mut run = || outcome = run_inside(&request, token, deadline, code);
        let arrival = Arrival { deadline, ..Arrival::default() };
        let recall = |job| recall(pool, &own, job);
        let call = Call { arrival, recall: Some(&recall) };
        // Inside the context, so that it waits for the pool with its priority.
        context.enter(|| invoke_as(pool, call, &mut run));
        outcome
    })
}

fn run_inside(
    request: &RequestRef,
    token: &Arc<Token>,
    deadline: Deadline,
    code: Code<'_>,
) -> Result<(), JoinError> {
    Local::with_current(|local| {
        let local = local.expect("`invoke` has entered the pool");
        // Only now, since a pool that has been shut down keeps no alarm while it is idle.
        Expiry::arm(local.scheduler(), token, deadline).map_err(JoinError::Rejected)?;
        if deadline.has_passed() {
            return Err(JoinError::TimedOut);
        }
        match local.serve(Some(request), || attempt(code)) {
            // It may have returned half a result.
            Ok(()) | Err(JoinError::Cancelled) if token.was_told() => {
                Err(if token.is_raised() { JoinError::TimedOut } else { JoinError::Cancelled })
            }
            outcome => outcome,
        }
    })
}
