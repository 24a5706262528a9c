//! A condition variable for conditions that no lock guards.

use std::sync::Arc;

use ws_sync::atomic::{AtomicBool, Ordering, fence};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

#[derive(Default)]
pub(crate) struct WaitList {
    parkers: Mutex<Vec<Arc<Parker>>>,
    /// Relaxed: written under the lock, and ordered by the fences.
    is_occupied: AtomicBool,
}

impl WaitList {
    /// Parks on `parker` until `is_over`, or the deadline passes. Returns whether it is over.
    pub(crate) fn wait_until(
        &self,
        parker: &Arc<Parker>,
        deadline: Deadline,
        is_over: &mut dyn FnMut() -> bool,
    ) -> bool {
        self.edit(|parkers| parkers.push(Arc::clone(parker)));
        let is_over = loop {
            // Pairs with the fence before each waking: it sees us, or we see what it announces.
            fence(Ordering::SeqCst);
            let is_over = is_over();
            if is_over || deadline.has_passed() {
                break is_over;
            }
            parker.park(deadline);
        };
        self.edit(|parkers| {
            let own = parkers.iter().position(|other| Arc::ptr_eq(other, parker));
            drop(own.map(|own| parkers.swap_remove(own)));
        });
        is_over
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<Parker>>)) {
        let mut parkers = self.parkers.lock();
        change(&mut parkers);
        self.is_occupied.store(!parkers.is_empty(), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_occupied(&self) -> bool {
        self.is_occupied.load(Ordering::Relaxed)
    }

    /// The caller has changed the condition, and issued a `SeqCst` fence since.
    #[inline]
    pub(crate) fn wake_all(&self) {
        if self.is_occupied() {
            self.unpark_all();
        }
    }

    fn unpark_all(&self) {
        self.parkers.lock().iter().for_each(|parker| parker.unpark());
    }
}
