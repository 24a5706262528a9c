//! A task's closure, which is called once or until it has an outcome.

use std::mem::ManuallyDrop;

use ws_sync::{Mutex, UnsafeCell};

use super::NodeRef;
use crate::error::{JoinError, Panic};
use crate::task::graph::{Resume, resume_step};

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

    /// For a task that has been cancelled and is not running: lets go of what only the runtime holds.
    /// Returns whether `discard` may still run users' code.
    fn disarm(&self) -> bool;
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

    fn disarm(&self) -> bool {
        std::mem::needs_drop::<F>()
    }
}

/// A closure that is called until it has an outcome.
pub(crate) struct Resumable<R>(pub(crate) Mutex<Option<R>>);

impl<T, R: Resume<T>> Body<T> for Resumable<R> {
    unsafe fn call(&self, own: Option<&NodeRef>) -> Step<T> {
        let Some((mut closure, own)) = self.0.lock().take().zip(own) else { return Step::Skipped };
        let step = resume_step(&mut closure, own);
        if matches!(step, Step::Pending) {
            *self.0.lock() = Some(closure);
        }
        step
    }

    unsafe fn discard(&self) {
        // Dropped after the lock.
        let _closure = self.0.lock().take();
    }

    fn disarm(&self) -> bool {
        self.0.lock().as_mut().is_some_and(R::disarm)
    }
}

impl<T> From<Result<T, JoinError>> for Step<T> {
    #[inline]
    fn from(outcome: Result<T, JoinError>) -> Self {
        match outcome {
            Ok(value) => Self::Value(value),
            Err(JoinError::Cancelled | JoinError::Rejected(_)) => Self::Skipped,
            Err(JoinError::TimedOut) => Self::TimedOut,
            Err(JoinError::Panicked(panic)) => Self::Failed(Box::new(panic)),
        }
    }
}
