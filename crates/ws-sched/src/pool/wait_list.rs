//! A condition variable for conditions that no lock guards.

use std::sync::Arc;

use ws_sync::atomic::{AtomicBool, Ordering, fence};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

#[derive(Default)]
pub(super) struct WaitList {
    parkers: Mutex<Vec<Arc<Parker>>>,
    /// Relaxed: written under the lock, and ordered by the fences.
    is_occupied: AtomicBool,
}

impl WaitList {
    /// Sleeps until `check` gives a value or the deadline passes.
    pub(super) fn wait_for<T>(
        &self,
        deadline: Deadline,
        mut check: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let parker = Arc::<Parker>::default();
        self.edit(|parkers| parkers.push(Arc::clone(&parker)));
        // Pairs with the fence before `wake_all`: it sees us, or we see what it announces.
        fence(Ordering::SeqCst);
        let outcome = loop {
            match check() {
                None if !deadline.has_passed() => parker.park(deadline),
                outcome => break outcome,
            }
        };
        self.edit(|parkers| parkers.retain(|other| !Arc::ptr_eq(other, &parker)));
        outcome
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<Parker>>)) {
        let mut parkers = self.parkers.lock();
        change(&mut parkers);
        self.is_occupied.store(!parkers.is_empty(), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn is_occupied(&self) -> bool {
        self.is_occupied.load(Ordering::Relaxed)
    }

    /// The caller has changed the condition, and issued a `SeqCst` fence since.
    #[inline]
    pub(super) fn wake_all(&self) {
        if self.is_occupied() {
            self.parkers.lock().iter().for_each(|parker| parker.unpark());
        }
    }
}
