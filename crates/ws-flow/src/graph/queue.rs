//! Ready nodes, in the order in which they are to run.

use std::collections::{BinaryHeap, VecDeque};
use std::mem;

/// A ready node. The greatest runs first, which among equal ranks is the one that was added first.
/// That also walks the graph's memory forwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(pub(super) u64);

impl Entry {
    /// It is greater than the default, which stands for no node.
    #[inline]
    pub(super) fn new(node: u32, rank: u32) -> Self {
        Self(u64::from(rank) << 32 | u64::from(!node))
    }

    #[inline]
    pub(super) fn node(self) -> u32 {
        !(self.0 as u32)
    }

    #[inline]
    pub(super) fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// Those that came in order, as a node's dependents mostly do. They cost a constant each.
    sorted: VecDeque<Entry>,
    others: BinaryHeap<Entry>,
}

impl Queue {
    #[inline]
    pub(super) fn add(&mut self, entries: &mut Vec<Entry>) {
        for &entry in &*entries {
            match self.sorted.back() {
                Some(&last) if last < entry => self.others.push(entry),
                _ => self.sorted.push_back(entry),
            }
        }
        entries.clear();
    }

    #[inline]
    pub(super) fn best(&self) -> Option<Entry> {
        self.sorted.front().max(self.others.peek()).copied()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Entry> {
        match self.sorted.front() > self.others.peek() {
            true => self.sorted.pop_front(),
            false => self.others.pop(),
        }
    }

    /// About half of the nodes, with the best.
    pub(super) fn take_half(&mut self) -> Vec<Entry> {
        let mut taken = Vec::from_iter(self.pop());
        taken.extend(self.sorted.drain(self.sorted.len().div_ceil(2)..));
        // What is left at the front of a heap is a heap.
        let mut others = mem::take(&mut self.others).into_vec();
        taken.extend(others.drain(others.len().div_ceil(2)..));
        self.others = others.into();
        taken
    }
}
