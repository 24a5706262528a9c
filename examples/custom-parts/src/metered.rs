//! A locked deque that counts what passes through it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, TryLockError};

use ws_pool::deque::{Deque, Owner, Steal, Stealer};

const UNPOISONED: &str = "nothing panics under the lock";

/// A kind of deque. All that it and its clones create add to the same counts.
#[derive(Clone, Debug, Default)]
pub struct Metered(Arc<Meter>);

/// Relaxed: the counts order nothing.
#[derive(Debug, Default)]
struct Meter {
    pushed: AtomicUsize,
    popped: AtomicUsize,
    stolen: AtomicUsize,
}

/// How many items have gone each way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traffic {
    /// Added by owners.
    pub pushed: usize,
    /// Taken back by owners.
    pub popped: usize,
    /// Taken by thieves.
    pub stolen: usize,
}

impl Metered {
    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        Traffic {
            pushed: self.0.pushed.load(Relaxed),
            popped: self.0.popped.load(Relaxed),
            stolen: self.0.stolen.load(Relaxed),
        }
    }
}

/// Either end of a [`Metered`] deque.
#[derive(Debug)]
pub struct MeteredEnd<T> {
    items: Arc<Mutex<VecDeque<T>>>,
    meter: Arc<Meter>,
}

impl Deque for Metered {
    type Owner<T: Send + 'static> = MeteredEnd<T>;
    type Stealer<T: Send + 'static> = MeteredEnd<T>;

    fn create<T: Send + 'static>(&self) -> (MeteredEnd<T>, MeteredEnd<T>) {
        let items = Arc::default();
        let end = || MeteredEnd { items: Arc::clone(&items), meter: Arc::clone(&self.0) };
        (end(), end())
    }
}

impl<T: Send + 'static> Owner<T> for MeteredEnd<T> {
    fn push(&mut self, item: T) {
        self.meter.pushed.fetch_add(1, Relaxed);
        self.items.lock().expect(UNPOISONED).push_back(item);
    }

    fn pop(&mut self) -> Option<T> {
        let item = self.items.lock().expect(UNPOISONED).pop_back()?;
        self.meter.popped.fetch_add(1, Relaxed);
        Some(item)
    }
}

impl<T: Send + 'static> Stealer<T> for MeteredEnd<T> {
    fn steal(&self) -> Steal<T> {
        let oldest = match self.items.try_lock() {
            Ok(mut items) => items.pop_front(),
            // The thief can try another victim meanwhile. `Empty` might send it to sleep.
            Err(TryLockError::WouldBlock) => return Steal::Retry,
            Err(TryLockError::Poisoned(_)) => unreachable!("{UNPOISONED}"),
        };
        let Some(item) = oldest else { return Steal::Empty };
        self.meter.stolen.fetch_add(1, Relaxed);
        Steal::Taken(item)
    }

    fn len(&self) -> usize {
        self.items.lock().expect(UNPOISONED).len()
    }
}
