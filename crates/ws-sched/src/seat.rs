//! A seat is what a thread needs to take part: two lanes, a parker and counters. Seats outlive
//! their threads and are used again, so a thief never meets a freed deque.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_deque::Split;
use ws_sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};
use ws_sync::{Mutex, OnceBox, Parker};

use crate::policy::VictimPolicy;
use crate::pool::SeatTurn;
use crate::queue::{ForkLane, Lane, LaneMaker, LaneView};
use crate::seat_set::{GROUP, SeatSet};
use crate::stats::LiveCounters;
use crate::{Scheduler, SeatId};

/// The occupant's side of a seat.
pub(crate) struct Seat {
    pub(crate) view: Arc<SeatView>,
    /// Strictly nested, which is what lets a join pop without looking.
    pub(crate) joins: Lane,
    pub(crate) forks: ForkLane,
    pub(crate) parker: Arc<Parker>,
    /// Empty while it is being asked, and after it has panicked.
    pub(crate) victim_policy: Cell<Option<Box<dyn VictimPolicy>>>,
    pub(crate) idle_policy_panicked: Cell<bool>,
    /// Kept for its allocation.
    pub(crate) unprobed: Cell<SeatSet>,
}

impl Seat {
    pub(crate) fn step_away(&self) {
        self.joins.step_away();
        self.forks.lane.step_away();
    }
}

/// The other threads' side of a seat.
pub(crate) struct SeatView {
    pub(crate) id: SeatId,
    pub(crate) lanes: [Arc<LaneView>; 2],
    pub(crate) turn: CachePadded<SeatTurn>,
    /// Why the worker was woken, if it has been. Written under the roster's lock.
    pub(crate) alarm: AtomicU8,
    pub(crate) counters: CachePadded<LiveCounters>,
    /// In the first seat of each group, a bit for each member that is worth a probe: all but those
    /// of workers that sleep with empty lanes.
    ///
    /// Relaxed: a worker sets its bit before it pushes, and its first push is announced. So the
    /// fence in `announce`, which pairs with that in `cover`, shows both.
    listed: CachePadded<AtomicU64>,
}

impl SeatView {
    pub(crate) fn queued(&self, scheduler: &Scheduler) -> usize {
        self.lanes.iter().fold(0, |sum, lane| sum.saturating_add(lane.len(scheduler)))
    }
}

type Chunk = Box<[OnceBox<Arc<SeatView>>]>;

/// All of a pool's seats. Reading takes no lock.
#[derive(Default)]
pub(crate) struct Seats {
    /// Chunk `n` has `2^n` places, and none ever moves. The last is beyond any system's threads.
    chunks: [OnceBox<Chunk>; if cfg!(loom) { 3 } else { 24 }],
    len: AtomicUsize,
    vacant: CachePadded<Mutex<Vacant>>,
}

#[derive(Default)]
#[allow(clippy::vec_box, reason = "a guest moves its seat on every call")]
struct Vacant {
    guests: Vec<Box<Seat>>,
    workers: BTreeMap<usize, Box<Seat>>,
}

fn chunk_and_offset(index: usize) -> (usize, usize) {
    let chunk = (index + 1).ilog2() as usize;
    (chunk, index + 1 - (1 << chunk))
}

impl Seats {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        // Acquire: pairs with the store in `add`, and shows the seats below.
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&SeatView> {
        let (chunk, offset) = chunk_and_offset(index);
        self.chunks[chunk].get()?[offset].get().map(|view| &**view)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &SeatView> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub(crate) fn set_listed(&self, seat: &SeatView, is_listed: bool) {
        let (index, bit) = (seat.id.index, 1 << (seat.id.index % GROUP));
        if let Some(SeatView { listed, .. }) = self.get(index - index % GROUP) {
            if is_listed {
                listed.fetch_or(bit, Ordering::Relaxed)
            } else {
                listed.fetch_and(!bit, Ordering::Relaxed)
            };
        }
    }

    /// For each group of seats, the bits of those that may have jobs.
    #[inline]
    pub(crate) fn listed_groups(&self) -> impl Iterator<Item = u64> {
        let listed = |first| self.get(first).map_or(0, |seat| seat.listed.load(Ordering::Relaxed));
        (0..self.len()).step_by(GROUP).map(listed)
    }

    /// The seats that may have jobs.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &SeatView> {
        self.listed_groups().enumerate().flat_map(move |(group, bits)| {
            let each = std::iter::successors(NonZero::new(bits), |bits| {
                NonZero::new(bits.get() & (bits.get() - 1))
            });
            each.filter_map(move |bits| self.get(group * GROUP + bits.trailing_zeros() as usize))
        })
    }

    pub(crate) fn seat_worker(&self, index: usize, scheduler: &Scheduler) -> Box<Seat> {
        let vacant = self.vacant.lock().workers.remove(&index);
        vacant
            .inspect(|seat| self.set_listed(&seat.view, true))
            .unwrap_or_else(|| self.add(Some(index), scheduler))
    }

    /// Any guest's seat, with its turn taken.
    pub(crate) fn seat_guest(&self, scheduler: &Scheduler) -> Box<Seat> {
        let mut vacant = self.vacant.lock();
        let seat = match vacant.guests.pop() {
            Some(seat) => seat,
            None => {
                drop(vacant);
                let seat = self.add(None, scheduler);
                vacant = self.vacant.lock();
                seat
            }
        };
        scheduler.take_turn(&seat.view);
        drop(vacant);
        scheduler.cover_for_second_guest(&seat.view);
        seat
    }

    /// Keeps guests that the census does not show yet from touching any queue. It comes after the
    /// roster's lock.
    pub(crate) fn hold_arrivals(&self) -> impl Sized {
        self.vacant.lock()
    }

    pub(crate) fn vacate(&self, seat: Box<Seat>) {
        let mut vacant = self.vacant.lock();
        match seat.view.id.worker {
            Some(worker) => drop(vacant.workers.insert(worker, seat)),
            None => vacant.guests.push(seat),
        }
    }

    #[cold]
    fn add(&self, worker: Option<usize>, scheduler: &Scheduler) -> Box<Seat> {
        let config = &scheduler.config;
        let [joins, forks] = [(); 2].map(|()| {
            scheduler
                .contain(|| config.deque.make_lane())
                .unwrap_or_else(|| Split::new().make_lane())
        });
        let victim_policy = scheduler.contain(&config.victim_policy);

        let _one_adder = self.vacant.lock();
        let index = self.len();
        let view = Arc::new(SeatView {
            id: SeatId { index, worker },
            lanes: [Arc::clone(&joins.view), Arc::clone(&forks.view)],
            turn: CachePadded::default(),
            alarm: AtomicU8::new(0),
            counters: CachePadded::default(),
            listed: CachePadded::default(),
        });
        let (chunk, offset) = chunk_and_offset(index);
        let places = self.chunks[chunk]
            .get_or_init(|| (0..1 << chunk).map(|_| OnceBox::default()).collect());
        places[offset].get_or_init(|| Arc::clone(&view));
        self.set_listed(&view, true);
        // Release: pairs with `len`.
        self.len.store(index + 1, Ordering::Release);
        Box::new(Seat {
            view,
            joins,
            forks: ForkLane::new(forks, !config.help_with_anything),
            parker: Arc::default(),
            victim_policy: Cell::new(victim_policy),
            idle_policy_panicked: Cell::new(false),
            unprobed: Cell::default(),
        })
    }
}
