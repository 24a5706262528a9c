//! Knowing that a pool has nothing left to do.

use std::sync::Arc;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::clock::Deadline;

use crate::idle::WaitList;
use crate::{Activity, Frame, Local, PoolState, Scheduler, TaskId, suspended};

/// The threads that wait for quiescence or termination.
#[derive(Default)]
pub(crate) struct Quiescers {
    pub(crate) list: WaitList,
    /// For each that is inside the pool, the tasks that it holds up.
    inside: Mutex<Vec<Vec<TaskId>>>,
    /// Asks idle workers to sleep, whatever the parking policy. Relaxed: a request that is lost is
    /// made again by the next check.
    is_rest_requested: AtomicBool,
}

impl Quiescers {
    #[inline]
    pub(crate) fn forget_request(&self) {
        if self.is_rest_requested.load(Ordering::Relaxed) {
            self.is_rest_requested.store(false, Ordering::Relaxed);
        }
    }
}

impl Scheduler {
    /// Whether no task is queued, running or blocked. It may lag, but is never early.
    pub fn is_quiescent(&self) -> bool {
        self.if_settled(false, &|| ())
    }

    /// Calls `then` if the pool is quiescent, before any thread can wake or arrive. For a caller
    /// `inside` the pool, those who wait for this, or for them, do not count.
    pub(super) fn if_settled(&self, inside: bool, then: &dyn Fn()) -> bool {
        let excused = || {
            let quiescers = self.quiescers.inside.lock();
            quiescers.len() + self.waiters.count_held_up(quiescers.concat())
        };
        let is_settled = self.turns.if_all_asleep(|| {
            let excused = if inside { excused() } else { 0 };
            (self.turns.suspended().1 <= excused && !self.has_queued_work()).then(then).is_some()
        });
        // An idle thread may have a job in its hand, so only sleep proves that it is idle.
        is_settled.unwrap_or_else(|| {
            self.quiescers.is_rest_requested.store(true, Ordering::Relaxed);
            false
        })
    }

    /// Whether idle workers should sleep, whatever the parking policy says.
    #[inline]
    pub(crate) fn wants_rest(&self) -> bool {
        self.quiescers.is_rest_requested.load(Ordering::Relaxed)
            || self.quiescers.list.is_occupied()
            || !self.life.is_running()
            || self.has_displaced()
    }

    /// Waits for quiescence, running nothing. Returns false at the deadline.
    pub fn await_quiescence(&self, deadline: Deadline) -> bool {
        self.wait_until_settled(deadline, &|| false)
    }

    /// Runs any of the pool's jobs until it is quiescent.
    pub fn help_quiesce(&self) {
        if self.keeps_caller_outside()
            && self.wait_until_settled(Deadline::NEVER, &|| self.is_stalled())
        {
            return;
        }
        self.enter_erased(&mut |local| {
            // A job that was run on top of a task could never join it. So a task leaves the jobs to
            // other threads, unless none can be had.
            let lacks_thread = || self.is_short_handed() && self.has_queued_work();
            if Frame::with_current(Frame::is_in_job)
                && self.life.state() != PoolState::Terminated
                && self.wait_until_settled(Deadline::NEVER, &lacks_thread)
            {
                return;
            }
            loop {
                while local.run_any_job() {}
                if self.wait_until_settled(Deadline::NEVER, &|| self.is_stalled()) {
                    break;
                }
            }
        });
    }

    fn wait_until_settled(&self, deadline: Deadline, give_up: &dyn Fn() -> bool) -> bool {
        let inside = Local::is_attached_to(self);
        let tasks = inside.then(|| Frame::with_current(Frame::held_up));
        suspended(Activity::Parked, || {
            self.quiescers.inside.lock().extend(tasks.clone());
            let outcome = self.quiescers.list.wait_for(&Arc::default(), deadline, || {
                let is_settled = self.if_settled(inside, &|| ());
                (is_settled || give_up()).then_some(is_settled)
            });
            self.quiescers.inside.lock().retain(|other| Some(other) != tasks.as_ref());
            outcome == Some(true)
        })
    }
}
