//! Telling that a generic type is a standard one, with which more can be done in parallel.

use std::hash::RandomState;
use std::mem::{self, ManuallyDrop};

/// The collection of `items`. If that is a `Vec`, it is `items` itself, and nothing is copied.
pub(super) fn from_vec<T, C: Default + Extend<T>>(items: Vec<T>) -> C {
    if is_vec::<T, C>() {
        // SAFETY: `C` is `Vec<U>`, where `U` differs from `T` in lifetimes at most. Impls may not differ
        // in lifetimes alone, so `C: Extend<T>` is the standard `Vec<T>: Extend<T>`, and `U` is `T`.
        // The original is not dropped.
        return unsafe { mem::transmute_copy(&ManuallyDrop::new(items)) };
    }
    let mut collection = C::default();
    collection.extend(items);
    collection
}

/// Whether `C` is `Vec<T>`, lifetimes aside.
pub(super) fn is_vec<T, C>() -> bool {
    typeid::of::<C>() == typeid::of::<Vec<T>>()
}

pub(crate) fn as_random_state<S>(hasher: &S) -> Option<&RandomState> {
    // SAFETY: `S` is `RandomState`, which has no lifetimes.
    let cast = || unsafe { &*std::ptr::from_ref(hasher).cast() };
    (typeid::of::<S>() == typeid::of::<RandomState>()).then(cast)
}
