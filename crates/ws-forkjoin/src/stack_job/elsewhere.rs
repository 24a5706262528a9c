//! A closure that its caller leaves to a pool's workers.

use ws_sched::{AbortOnUnwind, Frame, Scheduler};
use ws_sync::clock::Deadline;

use super::StackJob;
use crate::unwinding::unwind;

/// Runs `code` on a worker, or as a guest if none can be had. It is told whether it ran as a job.
#[cold]
pub(crate) fn on_worker(scheduler: &Scheduler, code: &mut (dyn FnMut(bool) + Send)) {
    Frame::with_current(|_| {
        let job = StackJob::new(&mut *code);
        // SAFETY: there is a frame, and we wait.
        AbortOnUnwind::run(|| scheduler.post(unsafe { job.token() }));
        let mut outcome = None;
        // SAFETY: the token was not forgotten, and this is called once.
        let mut wait = || outcome = unsafe { job.wait() };
        AbortOnUnwind::run(|| {
            if scheduler.park_unless_stalled(&job.latch(), Deadline::NEVER) {
                scheduler.enter_erased(&mut |_| wait());
            } else {
                wait();
            }
        });
        match outcome {
            Some(result) => result.unwrap_or_else(|payload| unwind(payload)),
            None => {
                // SAFETY: with no result, the token is back.
                let code = unsafe { job.take_closure() };
                scheduler.enter_erased(&mut |_| code(false));
            }
        }
    });
}
