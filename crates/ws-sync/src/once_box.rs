use std::marker::PhantomData;
use std::ptr;

use crate::atomic::{AtomicPtr, Ordering};

/// One word that gets a boxed value on first use, for state that most tasks never need.
#[derive(Debug)]
pub struct OnceBox<T: Send + Sync> {
    value: AtomicPtr<T>,
    owns: PhantomData<Box<T>>,
}

impl<T: Send + Sync> Default for OnceBox<T> {
    #[inline]
    fn default() -> Self {
        Self { value: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
    }
}

impl<T: Send + Sync> OnceBox<T> {
    /// The value, if it has been made.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // Acquire: pairs with the exchange in `get_or_init`, and shows the box's contents.
        let value = self.value.load(Ordering::Acquire);
        // SAFETY: a non-null pointer is a box that only `drop` frees.
        unsafe { value.as_ref() }
    }

    /// The value. Racing callers may each run `make`, and all get the winner's.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let ours = Box::into_raw(Box::new(make()));
        // Release: pairs with `get` and with a loser's Acquire here.
        let exchanged =
            self.value.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire);
        let winner = exchanged.map_or_else(
            |theirs| {
                // SAFETY: `ours` was never published.
                drop(unsafe { Box::from_raw(ours) });
                theirs
            },
            |_| ours,
        );
        // SAFETY: the published box is freed only by `drop`.
        unsafe { &*winner }
    }
}

impl<T: Send + Sync> Drop for OnceBox<T> {
    #[inline]
    fn drop(&mut self) {
        // Relaxed: `&mut self` already follows every other access.
        let value = self.value.load(Ordering::Relaxed);
        if !value.is_null() {
            // SAFETY: it came from `Box::into_raw`, and no borrow of it outlives `self`.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}
