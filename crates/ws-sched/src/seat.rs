//! A seat is what a thread needs to take part: two lanes, a turn and counters. Seats outlive their
//! threads and are used again, so a thief never meets a freed deque.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_deque::Split;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::idle::{Habits, SeatTurn};
use crate::local::Serving;
use crate::policy::VictimPolicy;
use crate::queue::{Lane, LaneMaker, LaneView};
use crate::request::Label;
use crate::stats::LiveCounters;
use crate::table::Table;
use crate::{Config, Job, SeatId};

/// The occupant's side of a seat.
pub(crate) struct Seat {
    pub(crate) view: Arc<SeatView>,
    /// Strictly nested, which is what lets a join pop without looking.
    pub(crate) joins: Lane,
    pub(crate) forks: Lane,
    /// Empty while it is being asked, and after it has panicked.
    pub(crate) victim_policy: Cell<Option<Box<dyn VictimPolicy>>>,
    pub(crate) idle_policy_panicked: Cell<bool>,
    pub(crate) habits: Habits,
    pub(crate) serving: Serving,
    // These two are empty between uses, and kept for their allocations.
    pub(crate) victims: Cell<Vec<usize>>,
    pub(crate) haul: Cell<Vec<Job>>,
}

/// The other threads' side of a seat.
pub(crate) struct SeatView {
    pub(crate) id: SeatId,
    pub(crate) joins: Arc<LaneView>,
    pub(crate) forks: Arc<LaneView>,
    /// Whether the occupant is joining its forks oldest first. Only a hint, so models leave it out.
    pub(crate) joins_in_order: std::sync::atomic::AtomicBool,
    pub(crate) turn: CachePadded<SeatTurn>,
    pub(crate) label: CachePadded<Label>,
    pub(crate) counters: CachePadded<LiveCounters>,
}

impl SeatView {
    /// Whether its thread has a turn, and a task to use it for.
    pub(crate) fn is_using_turn(&self) -> bool {
        self.turn.is_held() && !self.counters.is_seeking.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Whether its thread is inside a task, and is neither blocked nor asleep.
    pub(crate) fn is_busy(&self) -> bool {
        self.counters.busy.is_running()
    }

    pub(crate) fn queued(&self) -> usize {
        self.joins.len().saturating_add(self.forks.len())
    }
}

struct Entry {
    view: Arc<SeatView>,
    vacant: CachePadded<Mutex<Option<Box<Seat>>>>,
}

/// Hands out seat numbers. Those from `usual` up are slower, so some below are kept for workers.
struct Numbering {
    of_workers: Vec<Option<usize>>,
    usual: usize,
    /// How many more workers have a low number kept for them.
    kept_for_workers: usize,
    next_low: usize,
    next_high: usize,
}

impl Numbering {
    fn next(&mut self, worker: Option<usize>) -> usize {
        let kept = self.kept_for_workers;
        let is_low = self.next_low + if worker.is_some() { 0 } else { kept } < self.usual;
        let next = if is_low { &mut self.next_low } else { &mut self.next_high };
        let index = std::mem::replace(next, *next + 1);
        if let Some(worker) = worker {
            self.of_workers.resize(self.of_workers.len().max(worker + 1), None);
            if self.of_workers[worker].replace(index).is_none() {
                self.kept_for_workers = kept.saturating_sub(1);
            }
        }
        index
    }
}

/// All of a pool's seats. Reading takes no lock, and a guest that returns takes only its seat's.
pub(crate) struct Seats {
    entries: Table<Entry>,
    /// Above every seat's number.
    len: AtomicUsize,
    /// Also held to add a seat.
    numbering: Mutex<Numbering>,
    usual: usize,
}

impl Seats {
    pub(crate) fn new(usual: usize, parallelism: usize) -> Self {
        let (of_workers, kept_for_workers) = (Vec::new(), parallelism.min(usual / 2));
        let numbering =
            Numbering { of_workers, usual, kept_for_workers, next_low: 0, next_high: usual };
        Self {
            entries: Table::default(),
            len: AtomicUsize::new(0),
            numbering: Mutex::new(numbering),
            usual,
        }
    }

    /// Whether a guest should come back to this seat. After a peak of callers, the others fall out
    /// of use.
    #[inline]
    pub(crate) fn is_usual(&self, index: usize) -> bool {
        index < self.usual
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        // Acquire: pairs with the store in `add`, and shows the seats below.
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&SeatView> {
        self.entries.get(index).map(|entry| &*entry.view)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &SeatView> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub(crate) fn of_worker(&self, worker: usize) -> Option<usize> {
        *self.numbering.lock().of_workers.get(worker)?
    }

    pub(crate) fn seat_worker(&self, worker: usize, config: &Config) -> Box<Seat> {
        let entry = self.of_worker(worker).and_then(|index| self.entries.get(index));
        let vacant = entry.and_then(|entry| entry.vacant.lock().take());
        vacant.unwrap_or_else(|| self.add(Some(worker), config))
    }

    /// The `usual` seat if a guest can have it, and else the first that one can.
    pub(crate) fn seat_guest(&self, usual: usize, config: &Config) -> Box<Seat> {
        let try_seat = |index| {
            let entry = self.entries.get(index).filter(|entry| entry.view.id.worker.is_none())?;
            entry.vacant.try_lock()?.take()
        };
        (try_seat(usual).or_else(|| (0..self.len()).find_map(try_seat)))
            .unwrap_or_else(|| self.add(None, config))
    }

    pub(crate) fn vacate(&self, seat: Box<Seat>) {
        if let Some(entry) = self.entries.get(seat.view.id.index) {
            *entry.vacant.lock() = Some(seat);
        }
    }

    #[cold]
    fn add(&self, worker: Option<usize>, config: &Config) -> Box<Seat> {
        let panics = &config.panic_handler;
        let [joins, forks] = (panics.contain(|| config.deque.make_lanes(panics)))
            .unwrap_or_else(|| Split::fenced().make_lanes(panics));
        let victim_policy = panics.contain(&config.victim_policy);

        let mut numbering = self.numbering.lock();
        let index = numbering.next(worker);
        let view = Arc::new(SeatView {
            id: SeatId { index, worker },
            joins: Arc::clone(&joins.view),
            forks: Arc::clone(&forks.view),
            joins_in_order: false.into(),
            turn: CachePadded::new(SeatTurn::new(index, worker.is_some())),
            label: CachePadded::default(),
            counters: CachePadded::default(),
        });
        let entry = || Entry { view: Arc::clone(&view), vacant: CachePadded::default() };
        self.entries.get_or_init(index, entry);
        // Release: pairs with `len`.
        self.len.store(self.len().max(index + 1), Ordering::Release);
        Box::new(Seat {
            view,
            joins,
            forks,
            victim_policy: Cell::new(victim_policy),
            idle_policy_panicked: Cell::new(false),
            habits: Habits::default(),
            serving: Serving::default(),
            victims: Cell::default(),
            haul: Cell::default(),
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_peak_of_guests_leaves_low_numbers_for_the_workers() {
        let seats = Seats::new(8, 3);
        let mut numbering = seats.numbering.lock();
        assert_eq!(numbering.next(Some(0)), 0);
        assert_eq!([(); 7].map(|()| numbering.next(None)), [1, 2, 3, 4, 5, 8, 9]);
        assert_eq!([1, 2, 3].map(|worker| numbering.next(Some(worker))), [6, 7, 10]);
    }
}
