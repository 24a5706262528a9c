//! The nodes that are ready to run, in a lane for each thread.
//!
//! A lane that has nodes is *on offer*: one task of the run's scope is queued, which will take half
//! of them. So every ready node can be stolen, yet the scope hears of steals rather than of nodes.

use std::collections::BinaryHeap;
use std::mem;
use std::sync::atomic::{AtomicU32, Ordering};

use crossbeam_utils::CachePadded;
use ws_forkjoin::{current_parallelism, worker_index};
use ws_sync::Mutex;

/// Before each node, a thread looks for a higher rank in this many other lanes.
const RIVALS: usize = 8;

/// One for each worker, and one for guests. Spares share.
pub(super) fn lane_count() -> usize {
    current_parallelism() + 1
}

pub(super) fn own_lane(lanes: usize) -> usize {
    worker_index().map_or(0, |index| (index + 1) % lanes)
}

/// A ready node. The greatest is to run first, which among equal ranks is the oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    rank: u32,
    inverse_index: u32,
}

impl Entry {
    #[inline]
    pub(super) fn new(index: u32, rank: u32) -> Self {
        Self { rank, inverse_index: !index }
    }

    #[inline]
    pub(super) fn index(self) -> u32 {
        !self.inverse_index
    }
}

#[derive(Default)]
struct Queue {
    ranked: BinaryHeap<Entry>,
    /// The latest to be released runs first, while its inputs are in the cache.
    unranked: Vec<Entry>,
    is_on_offer: bool,
}

impl Queue {
    fn add(&mut self, entries: &mut Vec<Entry>) {
        for entry in entries.drain(..) {
            if entry.rank == 0 { self.unranked.push(entry) } else { self.ranked.push(entry) }
        }
    }

    fn pop(&mut self) -> Option<Entry> {
        self.ranked.pop().or_else(|| self.unranked.pop())
    }

    /// The best node and half of the others.
    fn take_half(&mut self) -> Vec<Entry> {
        let mut taken = Vec::from_iter(self.ranked.pop());
        let mut ranked = mem::take(&mut self.ranked).into_vec();
        taken.extend(ranked.drain(ranked.len().div_ceil(2)..));
        self.ranked = ranked.into();
        taken.extend(self.unranked.drain(..self.unranked.len().div_ceil(2)));
        taken
    }
}

#[derive(Default)]
struct Lane {
    queue: Mutex<Queue>,
    /// The highest rank in the queue. Relaxed: it is a hint, which is checked under the lock.
    best: AtomicU32,
}

/// Queues the task that calls [`Taker::accept`] with this lane.
pub(super) type Offer<'a> = &'a (dyn Fn(usize) + Sync);

pub(super) struct Ready {
    lanes: Box<[CachePadded<Lane>]>,
    has_ranks: bool,
}

impl Ready {
    pub(super) fn new(has_ranks: bool) -> Self {
        Self { lanes: (0..lane_count()).map(|_| CachePadded::default()).collect(), has_ranks }
    }

    /// The calling thread's access.
    pub(super) fn here<'a>(&'a self, offer: Offer<'a>) -> Taker<'a> {
        let own = own_lane(self.lanes.len());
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
    /// Takes up the offer of a lane.
    pub(super) fn accept(&self, lane: usize) -> Vec<Entry> {
        self.edit(lane, |queue| {
            queue.is_on_offer = false;
            if lane == self.own { Vec::new() } else { queue.take_half() }
        })
    }

    /// Leaves these nodes for any thread.
    pub(super) fn share(&self, entries: &mut Vec<Entry>) {
        self.edit(self.own, |queue| queue.add(entries));
    }

    /// Picks the node to run now, and shares the rest of those that were just `released`.
    #[inline]
    pub(super) fn next(&mut self, released: &mut Vec<Entry>) -> Option<Entry> {
        if self.ready.has_ranks {
            if let Some(better) = self.take_from_a_rival(released) {
                self.share(released);
                return Some(better);
            }
        } else if released.len() == 1 {
            return released.pop();
        }
        self.share_and_pop(released)
    }

    fn share_and_pop(&self, released: &mut Vec<Entry>) -> Option<Entry> {
        self.edit(self.own, |queue| {
            queue.add(released);
            queue.pop()
        })
    }

    fn take_from_a_rival(&mut self, released: &[Entry]) -> Option<Entry> {
        let lanes = &self.ready.lanes;
        let best_of = |lane: usize| lanes[lane].best.load(Ordering::Relaxed);
        let own_best = released.iter().map(|entry| entry.rank).fold(best_of(self.own), u32::max);
        let rivals = (0..lanes.len().min(RIVALS + 1)).map(|_| {
            self.rival = (self.rival + 1) % lanes.len();
            (best_of(self.rival), self.rival)
        });
        let (_, lane) = rivals.max().filter(|&(best, _)| best > own_best)?;
        self.edit(lane, |queue| {
            let is_better = queue.ranked.peek()?.rank > own_best;
            is_better.then(|| queue.ranked.pop())?
        })
    }

    /// Every change goes through here, which keeps a lane with nodes on offer.
    fn edit<R>(&self, index: usize, change: impl FnOnce(&mut Queue) -> R) -> R {
        let lane = &self.ready.lanes[index];
        let mut queue = lane.queue.lock();
        let result = change(&mut queue);
        if self.ready.has_ranks {
            lane.best.store(queue.ranked.peek().map_or(0, |entry| entry.rank), Ordering::Relaxed);
        }
        let has_nodes = !queue.ranked.is_empty() || !queue.unranked.is_empty();
        if has_nodes && !mem::replace(&mut queue.is_on_offer, true) {
            drop(queue);
            (self.offer)(index);
        }
        result
    }
}
