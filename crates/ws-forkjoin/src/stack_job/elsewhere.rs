//! A closure that its caller leaves to a pool's workers.

use ws_sched::{AbortOnUnwind, Frame, Request, Scheduler};
use ws_sync::clock::Deadline;

use super::StackJob;

/// A request that is not worth starting after its deadline.
pub(crate) type Perishable<'a> = &'a (&'a Request, Deadline);

/// Runs `code` on a worker, or as a guest if none can be had. It is told whether it ran as a job.
///
/// If it begins a `perishable` request and is still queued at the deadline, it is not called.
#[cold]
pub(crate) fn on_worker(
    scheduler: &Scheduler,
    perishable: Option<Perishable<'_>>,
    code: &mut (dyn FnMut(bool) + Send),
) {
    Frame::with_current(|_| {
        let job = StackJob::new(&mut *code);
        // SAFETY: there is a frame, and we wait.
        AbortOnUnwind::run(|| scheduler.post(unsafe { job.token() }));
        let mut outcome = None;
        // SAFETY: the token was not forgotten, and this is called once.
        let mut wait = || outcome = unsafe { job.wait() };
        let is_undone_at = |deadline| scheduler.park_unless_stalled(&job.latch(), deadline);
        let mut has_perished = false;
        AbortOnUnwind::run(|| {
            let mut is_undone = is_undone_at(perishable.map_or(Deadline::NEVER, |it| it.1));
            if let Some((request, _)) = perishable.filter(|it| is_undone && it.1.has_passed()) {
                has_perished = scheduler.recall(request, job.id());
                is_undone = is_undone_at(Deadline::NEVER);
            }
            if is_undone {
                scheduler.enter_erased(&mut |_| wait());
            } else {
                wait();
            }
        });
        match outcome {
            Some(result) => result.unwrap_or_else(|payload| std::panic::resume_unwind(payload)),
            None => {
                // SAFETY: with no result, the token is back.
                let code = unsafe { job.take_closure() };
                if !has_perished {
                    scheduler.enter_erased(&mut |_| code(false));
                }
            }
        }
    });
}
