//! Running a closure inside a given pool.

use ws_sched::{Arrival, Local, Scheduler, TaskId};

use crate::cancel::resume;
use crate::context::Context;
use crate::error::catch;
use crate::probe::{Probe, Waiting, as_task};
use crate::stack_job::on_worker;

/// How a call from outside waits for its pool.
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    /// For a guest. A call that is left to the workers heeds its order and its deadline too.
    pub arrival: Arrival<'a>,
    /// Discards the job of such a call at the deadline, unless a thread has it. Returns whether it did.
    pub recall: Option<&'a dyn Fn(TaskId) -> bool>,
}

impl std::fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.arrival.fmt(f)
    }
}

/// Runs `code` with `scheduler` as the current pool: as a guest, unless the pool takes none.
pub fn invoke<R: Send>(scheduler: &Scheduler, code: impl FnOnce() -> R + Send) -> R {
    let (mut code, mut result) = (Some(code), None);
    invoke_as(scheduler, Call::default(), &mut || result = code.take().map(|code| code()));
    result.expect("the closure has run, or the call has unwound")
}

/// Runs `code` inside the current pool, else inside the global one.
#[inline]
pub fn in_current_pool<R: Send>(code: impl FnOnce() -> R + Send) -> R {
    Local::with_current(|local| match local {
        Some(local) => as_task(local.scheduler(), code),
        None => invoke(Scheduler::global(), code),
    })
}

/// As [`invoke`]. It calls `code` once, unless that is recalled.
///
/// Generic, it would be compiled again for every `join` in a program. A join inside a pool never comes here.
pub fn invoke_as(scheduler: &Scheduler, call: Call<'_>, code: &mut (dyn FnMut() + Send)) {
    let probe = Probe::at_call(scheduler);
    let probe = probe.as_ref();
    let _waiting = Waiting::begin(scheduler, || probe.map_or(0, |probe| probe.ended.get()));
    let mut outcome = Ok(());
    let mut run = |has_moved| {
        let mut code = || Probe::run(probe, scheduler, has_moved, &mut *code);
        outcome = catch(|| {
            Context::with_current(|outer| match Context::entering(scheduler, outer) {
                Some(context) => context.enter(&mut code),
                None => code(),
            });
        });
    };
    let stays_home = call.arrival.is_in_order && must_stay_home(scheduler);
    if stays_home || scheduler.keeps_caller_outside() {
        let recall = call.recall.map(|recall| (recall, call.arrival.deadline));
        on_worker(scheduler, (call.arrival.is_in_order, stays_home), recall, &mut run);
    } else {
        scheduler.enter_as(call.arrival, &mut |_| run(false));
    }
    outcome.unwrap_or_else(|payload| resume(payload));
}

/// Whether the caller works for a pool in which no other thread could take its place. The call may come back
/// to that pool, so the caller must be there to run it.
fn must_stay_home(other: &Scheduler) -> bool {
    let is_closed =
        |home: &Local<'_>| home.scheduler().config().exact && !home.scheduler().config().guests;
    Local::with_current(|home| home.is_some_and(is_closed))
        && !Local::is_attached_to(other)
        && other.threads.ensure_one().is_ok()
}

/// Shuts the pool down, and waits for it unless one of its tasks is waiting for the caller.
pub fn close(scheduler: &Scheduler) {
    if Context::with_current(|context| context.is_some_and(|it| it.is_inside(scheduler))) {
        scheduler.close_without_waiting();
    } else {
        scheduler.close();
    }
}
