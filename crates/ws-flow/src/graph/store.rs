//! Numbered items that any thread may add. They never move, so they can be read meanwhile.

use std::ops::{Index, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;

use super::progress::{FULL, LIMIT};
use super::ready::{lane_count, own_lane};

/// A thread reserves this many numbers at a time, so threads do not meet at one counter.
const BLOCK: u32 = 128;

type Block<T> = OnceLock<Box<[OnceLock<T>]>>;

pub(super) struct Store<T> {
    /// The number of the first item.
    base: u32,
    /// Shelf `n` has `2^n` blocks.
    shelves: [OnceLock<Box<[Block<T>]>>; 32],
    /// Relaxed: it only hands out numbers, and each item's own cell publishes it.
    blocks: CachePadded<AtomicU32>,
    /// For each lane, the places that are left in its block.
    reserved: Box<[CachePadded<Mutex<Range<u32>>>]>,
}

impl<T> Store<T> {
    pub(super) fn new(base: u32) -> Self {
        Self {
            base,
            shelves: [const { OnceLock::new() }; 32],
            blocks: CachePadded::default(),
            reserved: (0..lane_count()).map(|_| CachePadded::default()).collect(),
        }
    }

    pub(super) fn push(&self, item: T) -> u32 {
        let place = self.reserve();
        let (shelf, block, slot) = locate(place);
        let block = &self.shelves[shelf].get_or_init(|| empty_cells(1 << shelf))[block];
        block.get_or_init(|| empty_cells(BLOCK as usize))[slot].get_or_init(|| item);
        self.base + place
    }

    fn reserve(&self) -> u32 {
        let left = &mut *self.reserved[own_lane(self.reserved.len())].lock();
        left.next().unwrap_or_else(|| {
            let next = |blocks| (blocks < (LIMIT - self.base) / BLOCK).then_some(blocks + 1);
            let block = self.blocks.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next);
            let first = block.expect(FULL) * BLOCK;
            *left = first + 1..first + BLOCK;
            first
        })
    }

    /// Every item's number is below this. Not every such number has an item.
    pub(super) fn end(&self) -> u32 {
        self.base + self.blocks.load(Ordering::Relaxed) * BLOCK
    }

    pub(super) fn get(&self, index: u32) -> Option<&T> {
        let (shelf, block, slot) = locate(index - self.base);
        self.shelves[shelf].get()?[block].get()?[slot].get()
    }

    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        self.cell_mut(index)?.get_mut()
    }

    /// Drops an item. Its number is not used again.
    pub(super) fn remove(&mut self, index: u32) {
        drop(self.cell_mut(index).and_then(OnceLock::take));
    }

    fn cell_mut(&mut self, index: u32) -> Option<&mut OnceLock<T>> {
        let (shelf, block, slot) = locate(index - self.base);
        Some(&mut self.shelves[shelf].get_mut()?[block].get_mut()?[slot])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (self.base..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }
}

impl<T> Index<u32> for Store<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        self.get(index).expect("a number is known only once its item is stored")
    }
}

/// A place's shelf, its block on that, and its slot in that.
#[inline]
fn locate(place: u32) -> (usize, usize, usize) {
    let ordinal = (place / BLOCK) as usize + 1;
    let shelf = ordinal.ilog2() as usize;
    (shelf, ordinal - (1 << shelf), (place % BLOCK) as usize)
}

fn empty_cells<T>(count: usize) -> Box<[OnceLock<T>]> {
    (0..count).map(|_| OnceLock::new()).collect()
}
