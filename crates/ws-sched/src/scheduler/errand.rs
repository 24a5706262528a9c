//! Starting a job at once, on a thread that has nothing else to do.

use crate::places::Place;
use crate::{Job, PoolState, Scheduler};

impl Scheduler {
    /// Has a sleeping worker or a new one run `job` before anything else, even if no turn is free. Like
    /// a guest, that thread makes another step down at its next task boundary.
    ///
    /// # Errors
    /// Hands the job back if no worker sleeps and the pool may not start one. If the system refuses the
    /// thread, the job goes to the shared queue.
    pub fn start_at_once(&self, job: Job) -> Result<(), Job> {
        // A worker becomes a sleeper, and a pool terminates, under this lock.
        let mut crew = self.crew.lock();
        if self.turns.rouse(1, usize::MAX) == 1 {
            drop(crew);
            let seat = self.idlers.take_sleeper();
            let worker = self.places.seats.get(seat).and_then(|seat| seat.id.worker);
            self.places.inboxes.put(worker.expect("only workers sleep"), job);
            self.idlers.wake(seat, Place::Shared.number());
            return Ok(());
        }
        // Where the system gives no threads, trying again would only pile jobs up in the queue.
        let is_refused = self.is_short_handed() && self.events.threads_refused.get() > 0;
        if crew.threads() >= self.thread_limit()
            || is_refused
            || self.life.state() == PoolState::Terminated
        {
            return Err(job);
        }
        let worker = crew.add();
        drop(crew);
        self.places.inboxes.put(worker, job);
        // A refusal has been counted and logged.
        _ = self.start_thread(worker);
        Ok(())
    }
}
