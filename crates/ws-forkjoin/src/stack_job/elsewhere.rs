//! A closure that its caller leaves to a pool's workers.

use ws_sched::{AbortOnUnwind, Frame, Scheduler, TaskId};
use ws_sync::clock::Deadline;

use super::StackJob;

/// Runs `code` on a worker, or as a guest if none can be had. It is told whether it ran as a job.
///
/// A caller that `stays_home` waits in its own pool, and never becomes a guest. If the job is still queued at
/// the deadline of `recall`, it is not called.
#[cold]
pub(crate) fn on_worker(
    scheduler: &Scheduler,
    (is_in_order, stays_home): (bool, bool),
    recall: Option<(&dyn Fn(TaskId) -> bool, Deadline)>,
    code: &mut (dyn FnMut(bool) + Send),
) {
    Frame::with_current(|_| {
        let job = StackJob::new(&mut *code);
        let post = if is_in_order { Scheduler::post_in_order } else { Scheduler::post };
        // SAFETY: there is a frame, and we wait.
        AbortOnUnwind::run(|| post(scheduler, unsafe { job.token() }));
        let mut outcome = None;
        // SAFETY: the token was not forgotten, and this is called once.
        let mut wait = || outcome = unsafe { job.wait() };
        let is_undone_at =
            |deadline| !stays_home && scheduler.park_unless_stalled(&job.latch(), deadline);
        let mut is_recalled = false;
        AbortOnUnwind::run(|| {
            let mut is_undone = is_undone_at(recall.map_or(Deadline::NEVER, |it| it.1));
            if let Some((recall, _)) = recall.filter(|it| is_undone && it.1.has_passed()) {
                is_recalled = recall(job.id());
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
                if !is_recalled {
                    scheduler.enter_erased(&mut |_| code(false));
                }
            }
        }
    });
}
