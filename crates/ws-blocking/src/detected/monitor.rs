//! The thread that samples the busy ones.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::{Arc, PoisonError, Weak};
use std::time::{Duration, Instant};

use ws_sched::{Scheduler, silently};

use super::{Board, Occupant, Shared};
use crate::saturation::is_saturated;

/// A stall is found at most two samples after its threshold.
const SAMPLES_PER_THRESHOLD: u32 = 4;
const SHORTEST_PERIOD: Duration = Duration::from_micros(100);
/// Callers may come with ever new names.
const MOST_WARNINGS: usize = 1024;

pub(super) struct Monitor {
    shared: Arc<Shared>,
    /// By seat index: the threads that were busy at the last sample.
    watches: BTreeMap<usize, Watch>,
    warned: HashSet<String>,
}

/// It stays the same for as long as a thread is off the CPU inside one task.
#[derive(PartialEq, Eq)]
struct Progress {
    spell: u64,
    tasks: u64,
    cpu_time: Duration,
}

struct Watch {
    progress: Progress,
    since: Instant,
    is_lent: bool,
}

impl Monitor {
    #[inline]
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, watches: BTreeMap::new(), warned: HashSet::new() }
    }

    #[inline]
    pub(super) fn run(mut self) {
        while let Some(busy) = self.await_next_sample() {
            if let Some(scheduler) = self.shared.scheduler.get().and_then(Weak::upgrade) {
                self.sample(scheduler.in_this_process(), &busy);
            }
        }
    }

    /// The busy threads, or `None` once the pool is closed.
    #[inline]
    fn await_next_sample(&self) -> Option<Vec<Occupant>> {
        let Shared { changed, threshold, .. } = &*self.shared;
        let mut board = self.shared.board();
        // A watch that is left may have a turn to reclaim.
        board.monitor_is_idle = board.busy == 0 && self.watches.is_empty();
        let is_idle = |board: &mut Board| board.monitor_is_idle && !board.is_closed;
        let board = changed.wait_while(board, is_idle).unwrap_or_else(PoisonError::into_inner);

        let period = (*threshold / SAMPLES_PER_THRESHOLD).max(SHORTEST_PERIOD);
        let (board, _) = changed
            .wait_timeout_while(board, period, |board| !board.is_closed)
            .unwrap_or_else(PoisonError::into_inner);
        let busy = board.seats.values().filter(|occupant| occupant.spell.is_some());
        (!board.is_closed).then(|| busy.cloned().collect())
    }

    /// A thread may wake just as its turn is lent. The next sample sees that, and reclaims it.
    #[inline]
    fn sample(&mut self, scheduler: &Scheduler, busy: &[Occupant]) {
        let mut earlier = mem::take(&mut self.watches);
        let now = Instant::now();
        for occupant in busy {
            let seat = occupant.seat.index;
            let Some(progress) = progress(scheduler, occupant) else { continue };
            let mut watch = match earlier.remove(&seat) {
                Some(watch) if watch.progress == progress => watch,
                moved_on => {
                    if moved_on.is_some_and(|watch| watch.is_lent) {
                        scheduler.sleep.reclaim_turn(scheduler.queues.seat(seat));
                    }
                    Watch { progress, since: Instant::now(), is_lent: false }
                }
            };
            if !watch.is_lent && now.duration_since(watch.since) >= self.shared.threshold {
                watch.is_lent = is_stalling(scheduler, occupant, &watch.progress)
                    && self.compensate(scheduler, occupant);
            }
            self.watches.insert(seat, watch);
        }
        for (seat, _) in earlier.into_iter().filter(|(_, watch)| watch.is_lent) {
            scheduler.sleep.reclaim_turn(scheduler.queues.seat(seat));
        }
    }

    /// Returns whether the thread had a turn to lend.
    #[inline]
    fn compensate(&mut self, scheduler: &Scheduler, occupant: &Occupant) -> bool {
        let thread = occupant.thread.name().unwrap_or("unnamed");
        if self.warned.len() < MOST_WARNINGS && self.warned.insert(thread.to_owned()) {
            let threshold = self.shared.threshold;
            silently(|| {
                tracing::warn!(
                    target: "ws_pool", thread, ?threshold,
                    "a task blocks without declaring it: wrap the call in `blocking`",
                );
            });
        }
        if occupant.seat.worker.is_some() {
            // Only counted and logged: it is too late to refuse the block.
            is_saturated(scheduler);
        }
        scheduler.sleep.lend_turn(scheduler.queues.seat(occupant.seat.index))
    }
}

#[inline]
fn progress(scheduler: &Scheduler, occupant: &Occupant) -> Option<Progress> {
    Some(Progress {
        spell: occupant.spell?,
        tasks: scheduler.queues.seat(occupant.seat.index).tasks_started(),
        cpu_time: occupant.probe.cpu_time()?,
    })
}

/// Whether the thread has slept ever since `last`, while there is work that could use its turn.
///
/// A thread must run to fall asleep. So one that is asleep, and whose clock is *then* found
/// unchanged, has not merely been waiting for a core.
#[inline]
fn is_stalling(scheduler: &Scheduler, occupant: &Occupant, last: &Progress) -> bool {
    scheduler.queues.has_jobs()
        && occupant.probe.is_runnable() != Some(true)
        && progress(scheduler, occupant).as_ref() == Some(last)
}
