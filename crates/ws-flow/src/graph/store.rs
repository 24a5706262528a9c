//! Numbered items: fixed ones, and after them those that threads add during a run.

use std::ops::{Index, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;

use super::progress::LIMIT;
use super::ready::{lane_count, own_lane};

/// A thread reserves this many numbers at a time, so threads do not meet at one counter.
const BLOCK: u32 = 128;
const FULL: &str = "a graph holds at most about four billion nodes, and as many edges";

type Block<T> = OnceLock<Box<[OnceLock<T>]>>;

pub(super) struct Store<T> {
    fixed: Vec<T>,
    grown: OnceLock<Box<Grown<T>>>,
}

/// Items never move, so they can be read while others are added.
struct Grown<T> {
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
    pub(super) fn new() -> Self {
        Self { fixed: Vec::new(), grown: OnceLock::new() }
    }

    pub(super) fn fixed(&self) -> &[T] {
        &self.fixed
    }

    pub(super) fn fixed_mut(&mut self) -> &mut [T] {
        &mut self.fixed
    }

    /// The caller has cleared the grown items, whose numbers this one would take.
    #[inline]
    pub(super) fn push_fixed(&mut self, item: T) -> u32 {
        let index = self.fixed.len();
        assert!(index < LIMIT as usize, "{FULL}");
        self.fixed.push(item);
        index as u32
    }

    pub(super) fn push_grown(&self, item: T) -> u32 {
        let grown = self.grown.get_or_init(|| Grown::new(self.fixed.len() as u32));
        let place = grown.reserve();
        let (shelf, block, slot) = locate(place);
        let block = &grown.shelves[shelf].get_or_init(|| empty_cells(1 << shelf))[block];
        block.get_or_init(|| empty_cells(BLOCK as usize))[slot].get_or_init(|| item);
        grown.base + place
    }

    pub(super) fn has_grown(&self) -> bool {
        self.grown.get().is_some()
    }

    pub(super) fn clear_grown(&mut self) {
        self.grown.take();
    }

    /// Every item's number is below this. Not every such number has an item.
    pub(super) fn end(&self) -> u32 {
        let end = |grown: &Grown<T>| grown.base + grown.blocks.load(Ordering::Relaxed) * BLOCK;
        self.grown.get().map_or(self.fixed.len() as u32, |grown| end(grown))
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<&T> {
        self.fixed.get(index as usize).or_else(|| self.get_grown(index))
    }

    fn get_grown(&self, index: u32) -> Option<&T> {
        let grown = self.grown.get()?;
        let (shelf, block, slot) = locate(index - grown.base);
        grown.shelves[shelf].get()?[block].get()?[slot].get()
    }

    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        self.fixed.get_mut(index as usize).or_else(|| {
            let grown = self.grown.get_mut()?;
            let (shelf, block, slot) = locate(index - grown.base);
            grown.shelves[shelf].get_mut()?[block].get_mut()?[slot].get_mut()
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }
}

impl<T> Index<u32> for Store<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("a number is known only once its item is stored")
    }
}

impl<T> Grown<T> {
    fn new(base: u32) -> Box<Self> {
        Box::new(Self {
            base,
            shelves: [const { OnceLock::new() }; 32],
            blocks: CachePadded::default(),
            reserved: (0..lane_count()).map(|_| CachePadded::default()).collect(),
        })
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
