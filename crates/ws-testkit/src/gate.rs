//! Waits that a pool is not told about, so that the waiting task keeps its turn.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

/// Holds threads until it has been counted down to zero. Clones share the count.
#[derive(Clone, Debug)]
pub struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    /// A latch that opens after `count` calls of [`count_down`](Self::count_down).
    pub fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    /// Takes one off the count, unless it is zero.
    pub fn count_down(&self) {
        let (count, opened) = &*self.0;
        let mut count = count.lock();
        *count = count.saturating_sub(1);
        if *count == 0 {
            opened.notify_all();
        }
    }

    /// Blocks until the count is zero.
    pub fn wait(&self) {
        let (count, opened) = &*self.0;
        opened.wait_while(&mut count.lock(), |count| *count > 0);
    }

    /// Counts down and waits, as at a barrier.
    pub fn meet(&self) {
        self.count_down();
        self.wait();
    }

    /// What is left of the count.
    pub fn remaining(&self) -> usize {
        *self.0.0.lock()
    }
}

/// Holds threads until it is opened, and then stays open. Clones are the same gate.
#[derive(Clone, Debug)]
pub struct Gate(Latch);

impl Gate {
    /// A shut gate.
    pub fn new() -> Self {
        Self(Latch::new(1))
    }

    /// Lets every waiter through, now and later.
    pub fn open(&self) {
        self.0.count_down();
    }

    /// Blocks until the gate is open.
    pub fn wait(&self) {
        self.0.wait();
    }

    /// Whether it has been opened.
    pub fn is_open(&self) -> bool {
        self.0.remaining() == 0
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

/// Yields until `condition` holds. It has no limit, so call it under a watchdog.
pub fn spin_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        std::thread::yield_now();
    }
}
