//! Dealing the shares of a loop straight to the workers that ran them in the loop before.
//!
//! A steal moves about twenty cache lines between two processors, which takes longer than a short loop does.
//! A deal moves a few, and gives each thread the same part of the data again.

use ws_sync::{clock, spin_loop};

use super::search::Pauses;
use super::{Awaited, Local};
use crate::job::{Job, Receipt};
use crate::observer::Activity;
use crate::policy::{WAKE_UP, longest_spin};
use crate::queues::QueueId;
use crate::sleep::Slot;

/// For this many nanoseconds a thread watches one word, and nothing else.
const VIGIL: u64 = 2_000;
/// Looks at that word for each reading of the clock.
const POLLS: u32 = if cfg!(loom) { 1 } else { 8 };

/// What a worker has seen of the pool while it ran one share after another.
#[derive(Default)]
struct Lookout {
    /// The time of its last look.
    looked_at: u64,
    has_seen_join: bool,
}

impl Local<'_> {
    /// Gives `job` to the worker that stands by for this share, or else hands it back. A job that has been
    /// dealt is as good as stolen, unless it is [recalled](Self::recall).
    #[inline]
    pub fn deal(&self, share: usize, job: Job) -> Result<(), Job> {
        match self.sleep.standby.get(share).filter(|_| !self.sleep.has_requests()) {
            Some(slot) => slot.deal(job),
            None => Err(job),
        }
    }

    /// Gives the worker a moment to finish a job that this thread has dealt, since even a look for something
    /// to help with would delay it. If it has not even taken the job, this forgets the job and returns true.
    pub fn recall(&self, share: usize, job: &dyn Awaited) -> bool {
        let is_done = || poll(|| job.is_done().then_some(())).is_some();
        if is_done() {
            return false;
        }
        let until = clock::ticks() + VIGIL;
        while clock::ticks() < until && !cfg!(loom) {
            if is_done() {
                return false;
            }
        }
        self.sleep.standby.get(share).is_some_and(|slot| slot.recall(job.id()))
    }

    /// For a job that has run this share of a loop, and is about to end. If the thread then has nothing to
    /// do, it waits for the same share of the next loop.
    ///
    /// The slot opens now, since the next loop may begin as soon as the job has ended.
    #[inline]
    pub fn stand_by_for(&self, share: usize) {
        // Only the worker's own loop runs jobs as `Running`, and it comes to the slot next.
        if self.activity.get() == Activity::Running
            && self.queued() == 0
            && share < self.turns.parallelism()
            // A turn that was lent must be repaid before another task starts.
            && !self.sleep.has_lenders()
        {
            let slot = self.sleep.standby.get_or_init(share, Slot::default);
            self.standby.set(slot.open().then_some(share));
        }
    }

    /// Runs shares for as long as they come. Returns the pauses since the last, if it has made any.
    pub(super) fn run_shares(
        &self,
        receipt: &mut Option<Receipt>,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Option<Pauses<'_>> {
        let mut lookout = Lookout::default();
        while let Some(slot) = self.standby.take().and_then(|share| self.sleep.standby.get(share)) {
            let history = &self.own.history;
            let mut pauses = Pauses::begin(self, history.spin());
            history.ran_dry(pauses.now());
            self.set_seeking(true);
            let Some(job) = self.stand_by(slot, &mut pauses, &mut lookout, is_interrupted) else {
                // To run a late share would open the slot again, and put off what the worker leaves for.
                slot.close().into_iter().for_each(|job| self.scheduler.post(job));
                return Some(pauses);
            };
            history.found_work(pauses.now(), false, longest_spin(self.turns.parallelism()));
            self.seat.counters.steals.add(1);
            self.run_keeping_receipt(job, receipt);
        }
        None
    }

    /// Waits for a job in the slot, until it is time to park or to do something else.
    fn stand_by(
        &self,
        slot: &Slot,
        pauses: &mut Pauses<'_>,
        lookout: &mut Lookout,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Option<Job> {
        // Each look costs the loop's caller a few cache misses.
        // A deal reaches the workers one halving after another, and a look must not outrun it.
        let period = VIGIL * u64::from(self.turns.parallelism().max(2).ilog2());
        let mut next_look = (pauses.now() + period).min(lookout.looked_at + WAKE_UP);
        while !pauses.should_park() && !self.sleep.has_requests() {
            if pauses.now() >= next_look || cfg!(loom) {
                (lookout.looked_at, next_look) = (pauses.now(), pauses.now() + period);
                if is_interrupted() || self.sleep.wants_parking() || self.sees_waiting_job(lookout)
                {
                    break;
                }
            }
            if pauses.elapsed < VIGIL && !cfg!(loom) {
                if let Some(job) = poll(|| slot.take()) {
                    return Some(job);
                }
                pauses.read_clock();
            } else {
                pauses.pause();
                if let Some(job) = slot.take() {
                    return Some(job);
                }
            }
        }
        None
    }

    /// The loop's own offers come and go, so a join counts only if there was one at the last look too.
    fn sees_waiting_job(&self, lookout: &mut Lookout) -> bool {
        let mut sees_join = false;
        let other = self.queues.find_marked(|queue| match queue {
            QueueId::Joins(_) => {
                sees_join = sees_join || self.queues.len(queue) > 0;
                false
            }
            _ => self.queues.len(queue) > 0,
        });
        std::mem::replace(&mut lookout.has_seen_join, sees_join) && sees_join || other.is_some()
    }
}

#[inline]
fn poll<T>(look: impl Fn() -> Option<T>) -> Option<T> {
    for _ in 0..POLLS {
        match look() {
            None => spin_loop(),
            found => return found,
        }
    }
    None
}
