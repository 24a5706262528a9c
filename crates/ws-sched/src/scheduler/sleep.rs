//! A worker's sleep, from lying down until it is called or retires.

use std::time::Duration;

use ws_sync::clock::{self, Deadline};
use ws_sync::thread;

use crate::places::Place;
use crate::seat::SeatView;
use crate::{Job, Scheduler};

/// After a shutdown, a worker waits this long at most for the remaining tasks to need it.
const KEEP_ALIVE_AFTER_SHUTDOWN: Duration = Duration::from_millis(250);

/// How a sleep ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    /// With a turn.
    Called(Place),
    /// With a turn, which may not have been free.
    ForInbox,
    ToRetire,
}

impl Scheduler {
    /// Makes a new worker a sleeper. It calls [`sleep`](Self::sleep) next.
    pub(crate) fn arrive_asleep(&self, seat: &SeatView) {
        let mut crew = self.crew.lock();
        crew.arrived();
        self.turns.add_sleeper();
        self.idlers.add_sleeper(seat.id.index);
    }

    /// Makes a new worker an awake one, whether or not a turn is free.
    pub(crate) fn arrive_awake(&self, seat: &SeatView) {
        self.turns.add_worker();
        self.crew.lock().arrived();
        self.turns.take(&seat.turn);
        // Others have counted on this thread to look for work.
        self.fill_free_turns();
    }

    /// Makes an awake worker a sleeper. It calls [`sleep`](Self::sleep) next.
    pub(crate) fn lie_down(&self, seat: &SeatView) {
        self.turns.lie_down(&seat.turn);
        self.idlers.add_sleeper(seat.id.index);
    }

    /// As [`lie_down`](Self::lie_down), unless another worker has removed the surplus.
    pub(crate) fn step_down(&self, seat: &SeatView) -> bool {
        let is_down = self.turns.step_down(&seat.turn, self.parallelism());
        if is_down {
            self.idlers.add_sleeper(seat.id.index);
        }
        is_down
    }

    pub(crate) fn sleep(&self, seat: &SeatView) -> Woken {
        self.forget_shortage();
        self.fill_free_turns();
        if self.has_requests() {
            self.note_departure();
        }
        let (bell, since) = (self.idlers.bell(seat.id.index), clock::now());
        let woken = loop {
            if let Some(place) = bell.answer() {
                break Woken::Called(Place::numbered(place));
            }
            let patience = self.patience().saturating_sub(clock::now().saturating_sub(since));
            let reason = if self.places.inboxes.has_any_for(seat.id.worker) {
                Woken::ForInbox
            } else if patience.is_zero() {
                Woken::ToRetire
            } else {
                seat.counters.parks.add(1);
                bell.parker.park(Deadline::after(patience));
                continue;
            };
            if self.get_up(seat, reason) {
                break reason;
            }
            // A waker is on its way to this sleeper or another.
            thread::yield_now();
        };
        if woken != Woken::ToRetire {
            self.quiescers.forget_request();
            self.turns.take(&seat.turn);
        }
        woken
    }

    /// How long a worker sleeps before it retires.
    fn patience(&self) -> Duration {
        if self.life.is_running() {
            self.own_keep_alive()
        } else if self.turns.load().awake() + self.turns.suspended().1 > 0 || self.has_queued_work()
        {
            self.config.keep_alive.min(KEEP_ALIVE_AFTER_SHUTDOWN)
        } else {
            Duration::ZERO
        }
    }

    fn get_up(&self, seat: &SeatView, reason: Woken) -> bool {
        if !self.idlers.remove_sleeper(seat.id.index) {
            return false;
        }
        let is_up = self.turns.get_up(reason == Woken::ForInbox);
        if !is_up {
            self.idlers.add_sleeper(seat.id.index);
        }
        is_up
    }

    /// Queues a job that only this worker may run, at the top of its loop or while it helps with
    /// anything. The worker must not retire meanwhile: see [`prestart`](Self::prestart).
    pub fn send_to(&self, worker: usize, job: Job) {
        self.places.inboxes.put(worker, job);
        // A worker that has no seat yet will take the same lock, and so see the job.
        if let Some(seat) = self.places.seats.of_worker(worker) {
            self.idlers.bell(seat).parker.unpark();
        }
    }
}
