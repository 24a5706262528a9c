//! A worker from when it parks until it is woken or retires, and jobs for one particular worker.

use std::time::Duration;

use ws_sync::clock::{self, Deadline};
use ws_sync::thread;

use super::Sleep;
use crate::job::Job;
use crate::queue::Delivery;
use crate::queues::QueueId;
use crate::seat::Seat;
use crate::threads::Crew;

/// After a shutdown, a worker waits this long at most for the remaining tasks to need it.
const KEEP_ALIVE_AFTER_SHUTDOWN: Duration = Duration::from_millis(250);

/// Why a parked worker got up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    /// With a turn.
    Notified(QueueId),
    /// With a turn, which may not have been free.
    ForInbox,
    ToRetire,
}

impl Sleep {
    /// Counts a new worker as parked. It calls [`park`](Self::park) next.
    pub(crate) fn add_parked(&self, seat: &Seat) {
        self.threads.note_ready(|| {
            self.turns.add_parked();
            self.idle.add_parked(seat.id.index);
        });
    }

    /// Counts a new worker as awake, whether or not a turn is free.
    pub(crate) fn add_awake(&self, seat: &Seat) {
        self.threads.note_ready(|| self.turns.add_awake());
        self.turns.take(&seat.turn);
        // Others have counted on this thread to look for work.
        self.on_turn_freed();
    }

    /// Counts an awake worker as parked. It calls [`park`](Self::park) next.
    pub(crate) fn prepare_to_park(&self, seat: &Seat) {
        self.turns.park(&seat.turn);
        self.idle.add_parked(seat.id.index);
    }

    /// As [`prepare_to_park`](Self::prepare_to_park), unless another worker has removed the surplus.
    pub(crate) fn prepare_to_park_if_surplus(&self, seat: &Seat) -> bool {
        let is_parked = self.turns.park_if_surplus(&seat.turn);
        if is_parked {
            self.idle.add_parked(seat.id.index);
        }
        is_parked
    }

    pub(crate) fn park(&self, seat: &Seat) -> Woken {
        self.forget_shortage();
        self.on_turn_freed();
        if let Some(arbiter) = self.arbiter() {
            arbiter.on_parking(self, None);
        }
        let (mailbox, since) = (self.idle.mailbox(seat.id.index), clock::now());
        let woken = loop {
            if let Some(queue) = mailbox.take() {
                break Woken::Notified(queue);
            }
            let left = self.keep_alive().saturating_sub(clock::now().saturating_sub(since));
            let reason = if self.queues.inboxes.has_any_for(seat.id.worker) {
                Woken::ForInbox
            } else if left.is_zero() {
                Woken::ToRetire
            } else {
                seat.counters.parks.add(1);
                seat.parker.park(Deadline::after(left));
                continue;
            };
            if self.unpark_self(seat, reason) {
                break reason;
            }
            // A waker is on its way to this worker or another.
            thread::yield_now();
        };
        if woken != Woken::ToRetire {
            self.request_parking(false);
            self.turns.take(&seat.turn);
        }
        woken
    }

    /// How long a worker stays parked before it retires.
    fn keep_alive(&self) -> Duration {
        if self.state.is_running() {
            self.threads.own_keep_alive()
        } else if self.turns.load().awake() + self.turns.suspended() == 0 && !self.queues.has_jobs()
        {
            Duration::ZERO
        } else if self.config.keep_alive == Duration::MAX {
            // Such a pool may be unable to start a thread again.
            Duration::MAX
        } else {
            self.config.keep_alive.min(KEEP_ALIVE_AFTER_SHUTDOWN)
        }
    }

    fn unpark_self(&self, seat: &Seat, reason: Woken) -> bool {
        if !self.idle.remove_parked(seat.id.index) {
            return false;
        }
        let is_up = self.turns.unpark_self(reason == Woken::ForInbox);
        if !is_up {
            self.idle.add_parked(seat.id.index);
        }
        is_up
    }

    /// Has each parked worker think again about retiring.
    pub(crate) fn unpark_all_workers(&self) {
        self.idle.for_each_parked(|seat| self.queues.seat(seat).parker.unpark());
    }

    /// Has the worker with this index run the job, even if no turn is free, once it has run its own forks or
    /// while it waits in a join. It is started if need be.
    ///
    /// Returns false if it cannot be, and the job is still in its inbox.
    pub(crate) fn send_to(&self, worker: usize, job: Job) -> bool {
        self.queues.inboxes.put(worker, Delivery { job, is_errand: false });
        // A worker that retires looks in its inbox after it has taken the crew's lock, and one that has no
        // seat yet after it has taken that of the seats.
        let exists = self.threads.ensure_worker(worker).is_ok();
        if let Some(seat) = self.queues.seats.of_worker(worker) {
            self.queues.seats.get(seat).inspect(|seat| seat.parker.unpark());
        }
        exists
    }

    /// Has a parked worker or a new one run `job` before anything else, even if no turn is free. Like
    /// a guest, that thread makes another park at its next task boundary. If the job needs a permit, the thread
    /// waits for one.
    ///
    /// # Errors
    /// Hands the job back if no worker is parked and the pool may not start one. If the system refuses the
    /// thread, the job goes to the shared queue.
    pub fn start_at_once(&self, job: Job) -> Result<(), Job> {
        // Where the system gives no threads, trying again would only pile jobs up in the queue.
        let is_refused = self.is_out_of_threads() && self.threads.refused.get() > 0;
        // A new worker is counted as parked under the crew's lock. `Some(None)` stands for a parked one.
        let find = |crew: &mut Crew| match self.turns.reserve_wakeups(1, usize::MAX) {
            0 => (crew.threads() < self.threads.limit() && !is_refused).then(|| Some(crew.add())),
            _ => Some(None),
        };
        match self.threads.unless_terminated(find).flatten() {
            Some(None) => {
                let seat = self.idle.take_parked();
                let worker = self.queues.seat(seat).id.worker.expect("only workers park there");
                self.queues.inboxes.put(worker, Delivery { job, is_errand: true });
                self.unpark(seat, QueueId::Shared);
            }
            Some(Some(worker)) => {
                self.queues.inboxes.put(worker, Delivery { job, is_errand: true });
                self.start_worker(worker);
            }
            None => return Err(job),
        }
        Ok(())
    }
}
