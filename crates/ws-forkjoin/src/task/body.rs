//! A task's closure, which is called once or until it has an outcome.

use std::mem::ManuallyDrop;

use ws_sync::{Mutex, UnsafeCell};

use super::NodeRef;
use crate::Panic;

/// What came of calling a task's closure.
pub(crate) enum Step<T> {
    Value(T),
    /// It gave itself up, and ends as cancelled.
    Skipped,
    /// It ends as cancelled, by a deadline.
    TimedOut,
    /// It takes over a prerequisite's panic.
    Failed(Box<Panic>),
    /// It is to be called again. Only a [`Resumable`] says so.
    Pending,
}

/// The part of a task whose type a handle does not know.
pub(crate) trait Body<T>: Send {
    /// A deferred task is given its `own` node.
    ///
    /// # Safety
    /// The caller is the claimer, and every earlier call gave `Pending`.
    unsafe fn call(&self, own: Option<&NodeRef>) -> Step<T>;

    /// # Safety
    /// As for `call`, which it ends.
    unsafe fn discard(&self);
}

pub(crate) struct Closure<F>(UnsafeCell<ManuallyDrop<F>>);

impl<F> Closure<F> {
    #[inline]
    pub(crate) fn new(closure: F) -> Self {
        Self(UnsafeCell::new(ManuallyDrop::new(closure)))
    }

    /// # Safety
    /// It is called once, by the claimer.
    #[inline]
    unsafe fn take(&self) -> F {
        // SAFETY: as the caller says.
        self.0.with_mut(|closure| unsafe { closure.cast::<F>().read() })
    }
}

impl<T, F: FnOnce() -> Step<T> + Send> Body<T> for Closure<F> {
    #[inline]
    unsafe fn call(&self, _: Option<&NodeRef>) -> Step<T> {
        // SAFETY: as the caller says, since this never gives `Pending`.
        match unsafe { self.take() }() {
            Step::Pending => Step::Skipped,
            step => step,
        }
    }

    unsafe fn discard(&self) {
        // SAFETY: as the caller says.
        drop(unsafe { self.take() });
    }
}

/// A closure that is called until it has an outcome.
pub(crate) struct Resumable<F>(pub(crate) Mutex<Option<F>>);

impl<T, F: FnMut(&NodeRef) -> Step<T> + Send> Body<T> for Resumable<F> {
    unsafe fn call(&self, own: Option<&NodeRef>) -> Step<T> {
        let Some((mut closure, own)) = self.0.lock().take().zip(own) else { return Step::Skipped };
        let step = closure(own);
        if matches!(step, Step::Pending) {
            *self.0.lock() = Some(closure);
        }
        step
    }

    unsafe fn discard(&self) {
        // Dropped after the lock.
        let _closure = self.0.lock().take();
    }
}
