//! Telling that a generic type is a standard one, with which more can be done in parallel.

use std::hash::RandomState;

pub(crate) fn as_random_state<S>(hasher: &S) -> Option<&RandomState> {
    // SAFETY: `S` is `RandomState`, which has no lifetimes.
    let cast = || unsafe { &*std::ptr::from_ref(hasher).cast() };
    (typeid::of::<S>() == typeid::of::<RandomState>()).then(cast)
}
