//! Keeping a value that is not `Send` in a place that all threads can reach.

use std::mem::ManuallyDrop;
use std::thread::{self, ThreadId};

/// The calling thread. No other ever has the same id.
pub(super) fn this_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

/// A value that only the thread that put it here can take out or drop. Any other leaks it.
pub(super) struct ThreadBound<T> {
    owner: ThreadId,
    value: ManuallyDrop<Option<Box<T>>>,
}

// SAFETY: the value stays where it is, in its box, and `take` lets only its own thread reach it.
unsafe impl<T> Send for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    pub(super) fn new(value: Option<Box<T>>) -> Self {
        ThreadBound { owner: this_thread(), value: ManuallyDrop::new(value) }
    }

    pub(super) fn is_mine(&self) -> bool {
        self.owner == this_thread()
    }

    pub(super) fn take(&mut self) -> Option<Box<T>> {
        if self.is_mine() { self.value.take() } else { None }
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        drop(self.take());
    }
}
