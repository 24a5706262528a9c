//! Running a closure inside a given pool.

use ws_sched::{Context, Scheduler};

use crate::cancel::resume;
use crate::error::catch;
use crate::probe::{Probe, Waiting};
use crate::stack_job::{Perishable, on_worker};

/// Runs `code` with `scheduler` as the current pool: as a guest, unless the pool takes none.
pub fn invoke<R: Send>(scheduler: &Scheduler, code: impl FnOnce() -> R + Send) -> R {
    let (mut code, mut result) = (Some(code), None);
    invoke_erased(scheduler, None, &mut || result = code.take().map(|code| code()));
    result.expect("the closure has run, or the call has unwound")
}

/// Generic, a guest's whole arrival and departure would be compiled again for every `join` in a
/// program. A join inside a pool never comes here.
pub(crate) fn invoke_erased(
    scheduler: &Scheduler,
    perishable: Option<Perishable<'_>>,
    code: &mut (dyn FnMut() + Send),
) {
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
    if scheduler.keeps_caller_outside() {
        on_worker(scheduler, perishable, &mut run);
    } else {
        scheduler.enter_erased(&mut |_| run(false));
    }
    outcome.unwrap_or_else(|payload| resume(payload));
}

/// Shuts the pool down, and waits for it unless one of its tasks is waiting for the caller.
pub fn close(scheduler: &Scheduler) {
    if Context::with_current(|context| context.is_some_and(|it| it.is_inside(scheduler))) {
        scheduler.close_without_waiting();
    } else {
        scheduler.close();
    }
}
