//! The lock of the models.

use std::ops::{Deref, DerefMut};

use ws_sync::loom;
use ws_sync::loom::sync::Condvar;

/// Loom's own `try_lock` can block, if another thread takes the lock just before it.
#[derive(Default)]
pub(crate) struct Mutex<T> {
    is_held: loom::sync::Mutex<bool>,
    released: Condvar,
    value: std::sync::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T>(&'a Mutex<T>, Option<std::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Mutex { is_held: Default::default(), released: Condvar::new(), value: value.into() }
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let was_held = std::mem::replace(&mut *self.is_held.lock().unwrap(), true);
        (!was_held).then(|| MutexGuard(self, self.value.try_lock().ok()))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let mut is_held = self.is_held.lock().unwrap();
        while std::mem::replace(&mut *is_held, true) {
            is_held = self.released.wait(is_held).unwrap();
        }
        MutexGuard(self, self.value.try_lock().ok())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.1.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.1.as_mut().unwrap()
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.1 = None;
        if !std::thread::panicking() {
            *self.0.is_held.lock().unwrap() = false;
            self.0.released.notify_one();
        }
    }
}
