//! Shutting a pool down, and waiting until it is quiescent or has terminated.

use std::sync::Arc;

use ws_sync::Loader;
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
        if !self.is_permanent() {
            self.lifecycle.begin_shutdown(state);
            self.tell_services(Event::ShutDown);
            self.lifecycle.finish_shutdown();
        }
        !self.is_permanent()
    }

    /// Shuts down for a caller that cannot wait. The last thread to leave ends the pool.
    pub fn close_without_waiting(&self) {
        if Loader::current() == Loader::Exiting {
            // A killed thread may hold any of the locks that shutting down or freeing the pool takes.
            return std::mem::forget(self.share());
        }
        self.lifecycle.detach();
        self.shutdown();
    }

    /// Shuts down, runs what no worker can, and joins the threads. On one of the pool's own threads, or
    /// under Windows' loader lock, it only shuts down.
    pub fn close(&self) {
        self.close_under(Loader::current());
    }

    fn close_under(&self, loader: Loader) {
        // Under the loader lock even the tasks cannot be awaited, since their thread may have yet to start.
        if loader != Loader::Free || Local::is_attached_to(self) || self.threads.include_current() {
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

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::{Mutex, mpsc};
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::config::Config;

    #[test]
    fn closing_under_the_loader_lock_waits_for_no_thread_and_the_pool_ends_later() {
        // As on Windows, a thread needs it in order to start and to end.
        static LOADER_LOCK: Mutex<()> = Mutex::new(());
        const PATIENCE: Duration = Duration::from_secs(60);
        let config = Config {
            on_thread_start: Some(Box::new(|_| drop(LOADER_LOCK.lock()))),
            on_thread_stop: Some(Box::new(|_| drop(LOADER_LOCK.lock()))),
            parallelism: Some(2),
            ..Config::default()
        };
        let scheduler = Scheduler::new(config).unwrap();
        let (same, (sender, closed)) = (Arc::clone(&scheduler), mpsc::channel());
        thread::spawn(move || {
            let _held = LOADER_LOCK.lock();
            same.threads.prestart().unwrap();
            same.close_under(Loader::Locked);
            sender.send(same.state()).unwrap();
        });
        assert_eq!(closed.recv_timeout(PATIENCE), Ok(PoolState::Draining));
        assert!(scheduler.await_termination(Deadline::after(PATIENCE)));
        scheduler.threads.join_all();
    }
}
