use std::fmt;

use crate::UnsafeCell;
use crate::atomic::{AtomicBool, Ordering};

/// A lock that costs one read-modify-write, where a mutex costs two: it keeps no list of sleepers, so a
/// plain store frees it. For data that is seldom wanted by two threads, and never for long.
pub struct SpinLock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lends the value to one thread at a time.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    /// Calls `code` with the lock held.
    #[inline]
    pub fn with<R>(&self, code: impl FnOnce(&mut T) -> R) -> R {
        struct Unlock<'a>(&'a AtomicBool);
        impl Drop for Unlock<'_> {
            #[inline]
            fn drop(&mut self) {
                // Release: pairs with `try_lock`, and shows the value.
                self.0.store(false, Ordering::Release);
            }
        }
        if !self.try_lock() {
            self.lock_contended();
        }
        let _unlock = Unlock(&self.is_held);
        // SAFETY: we hold the lock for as long as the borrow lasts.
        self.value.with_mut(|value| code(unsafe { &mut *value }))
    }

    #[inline]
    fn try_lock(&self) -> bool {
        // Acquire: pairs with the store that frees it.
        self.is_held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn lock_contended(&self) {
        let mut failures = 0_u32;
        // Relaxed: only a hint.
        while self.is_held.load(Ordering::Relaxed) || !self.try_lock() {
            pause(failures);
            failures = failures.saturating_add(1);
        }
    }
}

fn pause(failures: u32) {
    match failures {
        _ if cfg!(loom) => crate::thread::yield_now(),
        ..8 => crate::back_off(failures),
        8..16 => std::thread::yield_now(),
        // The holder has been preempted, and a yield does nothing for one of lower priority.
        _ => std::thread::sleep(std::time::Duration::from_micros(50)),
    }
}

impl<T: Default> Default for SpinLock<T> {
    #[inline]
    fn default() -> Self {
        Self { is_held: AtomicBool::new(false), value: UnsafeCell::new(T::default()) }
    }
}

impl<T> fmt::Debug for SpinLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpinLock").finish_non_exhaustive()
    }
}
