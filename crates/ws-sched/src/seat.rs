//! A seat is what a thread needs to take part: two deques, a turn and counters. Seats outlive their
//! threads and are used again, so a thief never meets a freed deque.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_deque::Split;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use ws_sync::{Mutex, Parker, ProbeCell};

use crate::config::Config;
use crate::counters::LiveCounters;
use crate::job::Job;
use crate::observer::SeatId;
use crate::policy::{SpinHistory, VictimPolicy};
use crate::queue::{DequeMaker, LocalDeque, RemoteDeque};
use crate::turns::{SeatTurn, TurnState, Turns};
use crate::util::{Table, opaque_debug};

/// The occupant's side of a seat.
pub(crate) struct SeatOwner {
    pub(crate) shared: Arc<Seat>,
    /// Strictly nested, which is what lets a join pop without looking.
    pub(crate) joins: LocalDeque,
    pub(crate) forks: LocalDeque,
    /// Empty while it is being asked, and after it has panicked.
    pub(crate) victim_policy: Cell<Option<Box<dyn VictimPolicy>>>,
    pub(crate) idle_policy_panicked: Cell<bool>,
    pub(crate) history: SpinHistory,
    // These two are empty between uses, and kept for their allocations.
    pub(crate) victims: Cell<Vec<usize>>,
    pub(crate) batch: Cell<Vec<Job>>,
}

/// The side of a seat that all threads see.
pub struct Seat {
    /// Its number, and its worker's.
    pub id: SeatId,
    /// Where a worker parks, and where any occupant waits for a turn or a permit.
    pub parker: Arc<Parker>,
    pub(crate) joins: Arc<RemoteDeque>,
    pub(crate) forks: Arc<RemoteDeque>,
    /// Whether the occupant is joining its forks oldest first. Only a hint, so models leave it out.
    pub(crate) joins_in_order: std::sync::atomic::AtomicBool,
    pub(crate) turn: CachePadded<SeatTurn>,
    pub(crate) flags: CachePadded<Flags>,
    pub(crate) counters: CachePadded<LiveCounters>,
}

/// These change seldom, and are read often.
#[derive(Default)]
pub(crate) struct Flags {
    /// See [`Seat::interrupt`].
    is_interrupted: AtomicBool,
    /// See [`Seat::reserve_for`]. Relaxed: the fences in `sleep::notify` order it.
    reserved_for: AtomicUsize,
    pub(crate) probe: ProbeCell,
}

opaque_debug!(Seat);

impl Seat {
    /// Whether its thread has a turn.
    #[inline]
    pub fn has_turn(&self) -> bool {
        self.turn.is(TurnState::Held)
    }

    /// Whether its thread has a turn, and a task to use it for.
    #[inline]
    pub fn is_using_turn(&self) -> bool {
        self.has_turn() && !self.counters.is_seeking.load(Ordering::Relaxed)
    }

    /// Whether its thread's turn has been taken for better work.
    #[inline]
    pub fn is_preempted(&self) -> bool {
        self.turn.is(TurnState::Preempted)
    }

    /// Whether its thread is in a declared block.
    pub fn is_blocked(&self) -> bool {
        self.turn.is(TurnState::Blocked)
    }

    /// Whether its thread is inside a task, and has neither declared a block nor parked.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.counters.busy.is_running()
    }

    /// How many jobs its threads have started.
    pub fn tasks_started(&self) -> u64 {
        self.counters.tasks.get()
    }

    /// Has the thread call `Local::give_way` at its next join or fork. Returns whether that was news.
    pub fn interrupt(&self) -> bool {
        // Release: pairs with `take_interrupt`, and shows that the turn has been taken, if it has.
        let is_news = !self.flags.is_interrupted.swap(true, Ordering::Release);
        if is_news {
            self.joins.interrupt();
        }
        is_news
    }

    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        // Relaxed: an interrupt that is missed here is seen at the next look.
        self.flags.is_interrupted.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn take_interrupt(&self) -> bool {
        // Acquire: pairs with `interrupt`.
        self.is_interrupted() && self.flags.is_interrupted.swap(false, Ordering::Acquire)
    }

    /// Keeps its deques to the threads of the limited request at this address. Zero opens them to all.
    pub fn reserve_for(&self, request: usize) {
        if self.reserved_for() != request {
            self.flags.reserved_for.store(request, Ordering::Relaxed);
        }
    }

    /// What [`reserve_for`](Self::reserve_for) was last given.
    #[inline]
    pub fn reserved_for(&self) -> usize {
        self.flags.reserved_for.load(Ordering::Relaxed)
    }

    pub(crate) fn queued(&self) -> usize {
        self.joins.len().saturating_add(self.forks.len())
    }
}

struct Entry {
    shared: Arc<Seat>,
    vacant: CachePadded<Mutex<Option<Box<SeatOwner>>>>,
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
    pub(crate) fn get(&self, index: usize) -> Option<&Seat> {
        self.entries.get(index).map(|entry| &*entry.shared)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Seat> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// At least the seats whose threads are awake or in mid-task. A past burst of threads adds none.
    pub(crate) fn in_use<'a>(&'a self, turns: &'a Turns) -> impl Iterator<Item = &'a Seat> {
        let next = move |from| (from < self.len()).then(|| turns.next_in_use(from))?;
        let listed = std::iter::successors(next(turns.regular_seats), move |index| next(index + 1))
            .filter_map(|index| self.get(index))
            .filter(|seat| turns.keep_if_in_use(&seat.turn));
        (0..self.len().min(turns.regular_seats)).filter_map(|index| self.get(index)).chain(listed)
    }

    pub(crate) fn of_worker(&self, worker: usize) -> Option<usize> {
        *self.numbering.lock().of_workers.get(worker)?
    }

    pub(crate) fn seat_worker(&self, worker: usize, config: &Config) -> Box<SeatOwner> {
        let entry = self.of_worker(worker).and_then(|index| self.entries.get(index));
        let vacant = entry.and_then(|entry| entry.vacant.lock().take());
        vacant.unwrap_or_else(|| self.add(Some(worker), config))
    }

    /// The `usual` seat if a guest can have it, and else the first that one can.
    pub(crate) fn seat_guest(&self, usual: usize, config: &Config) -> Box<SeatOwner> {
        let try_seat = |index| {
            let entry = self.entries.get(index).filter(|entry| entry.shared.id.worker.is_none())?;
            entry.vacant.try_lock()?.take()
        };
        (try_seat(usual).or_else(|| (0..self.len()).find_map(try_seat)))
            .unwrap_or_else(|| self.add(None, config))
    }

    pub(crate) fn vacate(&self, seat: Box<SeatOwner>) {
        if let Some(entry) = self.entries.get(seat.shared.id.index) {
            *entry.vacant.lock() = Some(seat);
        }
    }

    #[cold]
    fn add(&self, worker: Option<usize>, config: &Config) -> Box<SeatOwner> {
        let panics = &config.panic_handler;
        let [joins, forks] = (panics.contain(|| config.deque.make_deques(panics)))
            .unwrap_or_else(|| Split::fenced().make_deques(panics));
        let victim_policy = panics.contain(&config.victim_policy);

        let mut numbering = self.numbering.lock();
        let index = numbering.next(worker);
        let shared = Arc::new(Seat {
            id: SeatId { index, worker },
            joins: Arc::clone(&joins.view),
            forks: Arc::clone(&forks.view),
            joins_in_order: false.into(),
            turn: CachePadded::new(SeatTurn::new(index, worker.is_some())),
            parker: Arc::default(),
            flags: CachePadded::default(),
            counters: CachePadded::default(),
        });
        let entry = || Entry { shared: Arc::clone(&shared), vacant: CachePadded::default() };
        self.entries.get_or_init(index, entry);
        // Release: pairs with `len`.
        self.len.store(self.len().max(index + 1), Ordering::Release);
        Box::new(SeatOwner {
            shared,
            joins,
            forks,
            victim_policy: Cell::new(victim_policy),
            idle_policy_panicked: Cell::new(false),
            history: SpinHistory::default(),
            victims: Cell::default(),
            batch: Cell::default(),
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
