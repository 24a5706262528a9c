//! Shutting a pool down, and waiting until it is quiescent or has terminated.

use std::sync::Arc;

use ws_sync::clock::Deadline;

use crate::job::Frame;
use crate::local::{Arrival, Local, suspended};
use crate::observer::Activity;
use crate::scheduler::{Event, Scheduler};
use crate::state::PoolState;

impl Scheduler {
    /// Refuses new submissions. It does nothing to the global pool.
    pub fn shutdown(&self) {
        self.shut_down_to(PoolState::Draining);
        self.end_if_drained();
    }

    /// Shuts down as cancelled, calls `tell_tasks`, and discards the submissions that have not started.
    /// It does nothing to the global pool.
    pub fn cancel(&self, tell_tasks: &dyn Fn()) {
        if self.shut_down_to(PoolState::Stopping) {
            tell_tasks();
            // As a guest, so that the pool does not terminate while a job is in our hand.
            self.enter_as(Arrival::at_once(), &mut |_| {
                let queued = std::iter::from_fn(|| self.queues.submissions.take_one());
                queued.for_each(|job| job.discard(self.panics()));
                self.tell_services(Event::Discarding);
            });
        }
    }

    fn shut_down_to(&self, state: PoolState) -> bool {
        if !self.is_global() {
            self.lifecycle.begin_shutdown(state);
            self.tell_services(Event::ShutDown);
            self.lifecycle.finish_shutdown();
        }
        !self.is_global()
    }

    /// Shuts down for a caller that cannot wait. The last thread to leave ends the pool.
    pub fn close_without_waiting(&self) {
        self.lifecycle.detach();
        self.shutdown();
    }

    /// Shuts down, runs what no worker can, and joins the threads. On one of the pool's own threads it only
    /// shuts down.
    pub fn close(&self) {
        if Local::is_attached_to(self) || self.threads.include_current() {
            return self.close_without_waiting();
        } else if !self.shut_down_to(PoolState::Draining) {
            return;
        }
        while !self.wait_until_terminated(Deadline::NEVER, &|| self.sleep.is_stalled()) {
            self.enter_erased(&mut |local| while local.run_any_job() {});
        }
        suspended(Activity::Blocked, || {
            self.threads.join_all();
            self.config.observers.iter().for_each(|observer| observer.closed());
        });
    }

    /// Waits for termination, running nothing. Returns false at the deadline.
    pub fn await_termination(&self, deadline: Deadline) -> bool {
        self.wait_until_terminated(deadline, &|| false)
    }

    fn wait_until_terminated(&self, deadline: Deadline, gives_up: &dyn Fn() -> bool) -> bool {
        let mut has_terminated = false;
        let mut is_over = || {
            gives_up() || {
                has_terminated = self.state() == PoolState::Terminated;
                has_terminated
            }
        };
        suspended(Activity::Blocked, || {
            self.lifecycle.wait_until(&Arc::default(), deadline, &mut is_over)
        });
        has_terminated
    }

    /// Waits for quiescence, running nothing. Returns false at the deadline.
    pub fn await_quiescence(&self, deadline: Deadline) -> bool {
        self.wait_until_quiescent(deadline, &|| false)
    }

    /// Runs any of the pool's jobs until it is quiescent.
    pub fn help_quiesce(&self) {
        let wait_unless_stalled =
            || self.wait_until_quiescent(Deadline::NEVER, &|| self.sleep.is_stalled());
        if self.keeps_caller_outside() && wait_unless_stalled() {
            return;
        }
        self.enter_erased(&mut |local| {
            // A job that was run on top of a task could never join it. So a task leaves the jobs to
            // other threads, unless none can be had.
            let lacks_thread = || self.sleep.is_out_of_threads() && self.queues.has_jobs();
            if Frame::with_current(Frame::is_in_job)
                && !self.lifecycle.has_terminated()
                && self.wait_until_quiescent(Deadline::NEVER, &lacks_thread)
            {
                return;
            }
            loop {
                while local.run_any_job() {}
                if wait_unless_stalled() {
                    break;
                }
            }
        });
    }

    fn wait_until_quiescent(&self, deadline: Deadline, gives_up: &dyn Fn() -> bool) -> bool {
        let holds_up = Local::is_attached_to(self).then(|| Frame::with_current(Frame::held_up));
        suspended(Activity::Parked, || {
            self.lifecycle.await_quiescence(holds_up.as_ref(), deadline, gives_up)
        })
    }
}
