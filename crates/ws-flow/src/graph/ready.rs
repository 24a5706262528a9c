//! The nodes that are ready to run, in a lane for each thread.
//!
//! A lane that has nodes is *on offer*: one task of the run's scope is queued, which will take half
//! of them. So every ready node can be stolen, yet the scope hears of steals rather than of nodes.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use ws_forkjoin::{current_parallelism, worker_index};
use ws_sync::Mutex;

use super::queue::{Entry, Queue};

/// In a graph with costs, a thread looks for a higher rank in this many lanes before each node.
const RIVALS: usize = 8;

/// One for each worker, and one for guests. Spares share.
pub(super) fn lane_count() -> usize {
    current_parallelism() + 1
}

pub(super) fn own_lane(lanes: usize) -> usize {
    worker_index().map_or(0, |index| (index + 1) % lanes)
}

#[derive(Default)]
struct Stock {
    queue: Queue,
    is_on_offer: bool,
}

#[derive(Default)]
struct Lane {
    stock: Mutex<Stock>,
    /// The queue's best entry. Relaxed: it is a hint, which affects only the order of running.
    best: AtomicU64,
}

impl Lane {
    #[inline]
    fn best(&self) -> Entry {
        Entry(self.best.load(Ordering::Relaxed))
    }
}

/// Queues the task that calls [`Taker::accept`] with this lane.
pub(super) type Offer<'a> = &'a (dyn Fn(usize) + Sync);

pub(super) struct Ready {
    lanes: Box<[CachePadded<Lane>]>,
    has_ranks: bool,
}

impl Ready {
    pub(super) fn new(lanes: usize, has_ranks: bool) -> Self {
        Self { lanes: (0..lanes).map(|_| CachePadded::default()).collect(), has_ranks }
    }

    /// The calling thread's access.
    pub(super) fn here<'a>(&'a self, offer: Offer<'a>) -> Taker<'a> {
        self.at(own_lane(self.lanes.len()), offer)
    }

    pub(super) fn at<'a>(&'a self, own: usize, offer: Offer<'a>) -> Taker<'a> {
        Taker { ready: self, offer, own, rival: own }
    }
}

pub(super) struct Taker<'a> {
    ready: &'a Ready,
    offer: Offer<'a>,
    own: usize,
    /// The last lane that was looked at for a higher rank.
    rival: usize,
}

impl Taker<'_> {
    /// Takes up the offer of a lane. Returns the node to run first.
    pub(super) fn accept(&mut self, lane: usize) -> Option<Entry> {
        let mut taken = self.edit(lane, |stock| {
            stock.is_on_offer = false;
            if lane == self.own {
                Vec::from_iter(stock.queue.pop())
            } else {
                stock.queue.take_half()
            }
        });
        self.next(&mut taken)
    }

    /// Leaves these nodes for any thread.
    pub(super) fn share(&self, entries: &mut Vec<Entry>) {
        self.edit(self.own, |stock| stock.queue.add(entries));
    }

    /// Picks the node to run now, and shares the rest of those that were just `released`.
    #[inline]
    pub(super) fn next(&mut self, released: &mut Vec<Entry>) -> Option<Entry> {
        if self.ready.has_ranks
            && let Some(better) = self.take_from_a_rival(released)
        {
            self.share(released);
            return Some(better);
        }
        match released[..] {
            [only] if only > self.ready.lanes[self.own].best() => released.pop(),
            _ => self.share_and_pop(released),
        }
    }

    fn share_and_pop(&self, released: &mut Vec<Entry>) -> Option<Entry> {
        self.edit(self.own, |Stock { queue, .. }| {
            queue.add(released);
            queue.pop()
        })
    }

    fn take_from_a_rival(&mut self, released: &[Entry]) -> Option<Entry> {
        let lanes = &self.ready.lanes;
        let own_best = released.iter().copied().fold(lanes[self.own].best(), Entry::max).rank();
        let rivals = (0..lanes.len().min(RIVALS + 1)).map(|_| {
            self.rival = (self.rival + 1) % lanes.len();
            (lanes[self.rival].best(), self.rival)
        });
        let (_, lane) = rivals.max().filter(|&(best, _)| best.rank() > own_best)?;
        self.edit(lane, |Stock { queue, .. }| {
            let is_better = queue.best()?.rank() > own_best;
            is_better.then(|| queue.pop())?
        })
    }

    /// Every change goes through here, which keeps a lane with nodes on offer.
    #[inline]
    fn edit<R>(&self, index: usize, change: impl FnOnce(&mut Stock) -> R) -> R {
        let lane = &self.ready.lanes[index];
        let mut stock = lane.stock.lock();
        let result = change(&mut stock);
        let best = stock.queue.best();
        lane.best.store(best.unwrap_or_default().0, Ordering::Relaxed);
        if best.is_some() && !mem::replace(&mut stock.is_on_offer, true) {
            drop(stock);
            (self.offer)(index);
        }
        result
    }
}
