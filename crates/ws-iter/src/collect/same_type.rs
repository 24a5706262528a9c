//! Telling that a generic collection is a `Vec`, which can then be filled in parallel.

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
