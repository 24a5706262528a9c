//! An adapter for crossbeam-deque.
#![forbid(unsafe_code)]

use crate::garbage::Garbage;
use crate::{Deque, Owner, Steal, Stealer};

/// crossbeam-deque's smallest buffer.
const MIN_CAPACITY: usize = 64;

/// The deque of the crossbeam-deque crate, which rayon runs on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crossbeam;

impl Deque for Crossbeam {
    type Owner<T: Send + 'static> = CrossbeamOwner<T>;
    type Stealer<T: Send + 'static> = CrossbeamStealer<T>;

    fn create<T: Send + 'static>(&self) -> (CrossbeamOwner<T>, CrossbeamStealer<T>) {
        let worker = crossbeam_deque::Worker::new_lifo();
        let stealer = CrossbeamStealer(worker.stealer());
        (CrossbeamOwner { worker, peak: 0, garbage: Garbage::default() }, stealer)
    }
}

/// The owner's end of a [`Crossbeam`] deque.
#[derive(Debug)]
pub struct CrossbeamOwner<T> {
    /// Holds `None` only during `shrink`.
    worker: crossbeam_deque::Worker<Option<T>>,
    /// The greatest length since the buffer was last at its smallest.
    peak: usize,
    garbage: Garbage,
}

impl<T: Send + 'static> Owner<T> for CrossbeamOwner<T> {
    #[inline]
    fn push(&mut self, item: T) {
        self.peak = self.peak.max(self.worker.len() + 1);
        self.worker.push(Some(item));
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let item = self.worker.pop().flatten();
        if item.is_none() {
            if self.peak > MIN_CAPACITY { self.shrink() } else { self.garbage.collect() }
        }
        item
    }
}

impl<T> CrossbeamOwner<T> {
    /// crossbeam-deque halves its buffer only in a pop that leaves an item behind, so one that
    /// thieves have drained stays large. Placeholders bring about such pops.
    #[cold]
    fn shrink(&mut self) {
        while self.peak > MIN_CAPACITY {
            self.worker.push(None);
            self.worker.push(None);
            self.worker.pop();
            if self.worker.pop().is_some() {
                self.peak = self.peak.div_ceil(2);
            }
        }
        self.garbage.track();
    }
}

/// The thieves' end of a [`Crossbeam`] deque.
#[derive(Debug)]
pub struct CrossbeamStealer<T>(crossbeam_deque::Stealer<Option<T>>);

impl<T: Send + 'static> Stealer<T> for CrossbeamStealer<T> {
    fn steal(&self) -> Steal<T> {
        match self.0.steal() {
            crossbeam_deque::Steal::Success(Some(item)) => Steal::Taken(item),
            crossbeam_deque::Steal::Empty => Steal::Empty,
            crossbeam_deque::Steal::Success(None) | crossbeam_deque::Steal::Retry => Steal::Retry,
        }
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}
