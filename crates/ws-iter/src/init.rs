//! The two ways to give a stream its initial values: a closure, or a value to clone.

use ws_sync::Mutex;

use crate::lock::lock_patiently;

/// Makes initial values, on any thread.
pub trait Init: Send + Sync {
    /// What it makes.
    type Value;

    /// Makes one.
    fn make(&self) -> Self::Value;

    /// Makes many, for one thread.
    fn maker(&self) -> impl Fn() -> Self::Value {
        || self.make()
    }
}

impl<T, F: Fn() -> T + Send + Sync> Init for F {
    type Value = T;

    fn make(&self) -> T {
        self()
    }
}

/// The value of a `_with` form. It need not be `Sync`, so threads take turns to clone it.
pub struct Seed<T>(Mutex<T>);

opaque_debug!(Seed<T>);

impl<T> Seed<T> {
    pub(crate) fn new(value: T) -> Self {
        Seed(Mutex::new(value))
    }
}

impl<T: Clone + Send> Init for Seed<T> {
    type Value = T;

    fn make(&self) -> T {
        lock_patiently(&self.0).clone()
    }

    fn maker(&self) -> impl Fn() -> T {
        let own = self.make();
        move || own.clone()
    }
}

impl<T: Clone> Clone for Seed<T> {
    fn clone(&self) -> Self {
        Seed::new(self.0.lock().clone())
    }
}
