//! What crossbeam-epoch promises, in terms that loom can see, freeing as early as it allows.

use ws_sync::atomic::{AtomicUsize, Ordering};

ws_sync::shared_static! { static PINNED: AtomicUsize = AtomicUsize::new(0); }

pub(super) struct Guard;

pub(super) fn pin() -> Guard {
    // Acquire: pairs with `defer_unchecked`, so that what it freed is out of reach.
    PINNED.fetch_add(1, Ordering::Acquire);
    Guard
}

impl Guard {
    /// Runs `free` at once if no other thread is pinned, and otherwise never.
    ///
    /// # Safety
    /// Nothing is required: this only mirrors crossbeam-epoch's signature.
    pub(super) unsafe fn defer_unchecked(&self, free: impl FnOnce()) {
        // AcqRel: pairs with earlier unpins and later pins.
        if PINNED.fetch_add(0, Ordering::AcqRel) == 1 {
            free();
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // A failed model has no execution left to touch.
        if !std::thread::panicking() {
            // Release: pairs with `defer_unchecked`.
            PINNED.fetch_sub(1, Ordering::Release);
        }
    }
}
