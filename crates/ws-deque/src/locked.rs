//! The simplest deque that keeps the contract.
#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Deque, Owner, Steal, Stealer};

/// Shrinking stops here, so that ordinary use does not allocate.
const KEPT_CAPACITY: usize = 64;

/// A `VecDeque` behind a mutex: the baseline that the others are measured against.
#[derive(Clone, Copy, Debug, Default)]
pub struct Locked;

impl Deque for Locked {
    type Owner<T: Send + 'static> = LockedOwner<T>;
    type Stealer<T: Send + 'static> = LockedStealer<T>;

    fn create<T: Send + 'static>(&self) -> (LockedOwner<T>, LockedStealer<T>) {
        let items = Arc::new(Mutex::new(VecDeque::with_capacity(KEPT_CAPACITY)));
        (LockedOwner(Arc::clone(&items)), LockedStealer(items))
    }
}

/// The owner's end of a [`Locked`] deque.
#[derive(Debug)]
pub struct LockedOwner<T>(Arc<Mutex<VecDeque<T>>>);

impl<T: Send + 'static> Owner<T> for LockedOwner<T> {
    fn push(&mut self, item: T) {
        self.0.lock().push_back(item);
    }

    fn pop(&mut self) -> Option<T> {
        let mut items = self.0.lock();
        let item = items.pop_back();
        let len = items.len();
        if len < items.capacity() / 8 {
            items.shrink_to(KEPT_CAPACITY.max(2 * len));
        }
        item
    }
}

/// The thieves' end of a [`Locked`] deque.
#[derive(Debug)]
pub struct LockedStealer<T>(Arc<Mutex<VecDeque<T>>>);

impl<T: Send + 'static> Stealer<T> for LockedStealer<T> {
    fn steal(&self) -> Steal<T> {
        self.0.lock().pop_front().map_or(Steal::Empty, Steal::Taken)
    }

    fn len(&self) -> usize {
        self.0.lock().len()
    }
}
