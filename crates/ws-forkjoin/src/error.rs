//! Why a task gave no result, or was not taken.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use ws_sched::{PanicHandler, Payload, Refusal, log_panic, panic_message};

use crate::cancel::{Cancelled, NEEDED_CANCELLED, unwind_cancelled};

/// Why a task has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The task was cancelled, or gave up because one that it descends from was. From `join_cancellable`,
    /// it can also mean that the caller is cancelled.
    #[error("the task was cancelled")]
    Cancelled,
    /// The task panicked.
    #[error("{0}")]
    Panicked(Panic),
    /// The task's deadline passed before it started, or it was told of that as it ran.
    #[error("the task timed out")]
    TimedOut,
    /// The task was never started. Only `TaskBuilder::invoke` gives this.
    #[error("the task was refused: {0}")]
    Rejected(RejectReason),
}

// An `io::Error` is only read here.
impl std::panic::UnwindSafe for JoinError {}
impl std::panic::RefUnwindSafe for JoinError {}

impl JoinError {
    #[cold]
    #[track_caller]
    pub(crate) fn unwind(self) -> ! {
        match self {
            Self::Cancelled | Self::Rejected(_) => unwind_cancelled(NEEDED_CANCELLED),
            Self::TimedOut => unwind_cancelled("needed the result of a task that timed out"),
            Self::Panicked(panic) => panic.resume(),
        }
    }
}

impl From<Cancelled> for JoinError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// Runs users' code, and catches its unwinding.
#[inline]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> std::thread::Result<R> {
    catch_unwind(AssertUnwindSafe(code))
}

/// Runs `code` here as a task would be run, and gives a panic or a cancellation as an error.
#[inline]
pub fn attempt<R>(code: impl FnOnce() -> R) -> Result<R, JoinError> {
    catch(code).map_err(|payload| match payload.is::<Cancelled>() {
        true => JoinError::Cancelled,
        false => JoinError::Panicked(Panic::new(payload)),
    })
}

/// A task's panic, as an error that threads can share.
#[derive(thiserror::Error)]
#[error("the task panicked{}", .message.as_ref().map_or(String::new(), |it| format!(": {it}")))]
pub struct Panic {
    message: Option<Box<str>>,
    /// Never locked: it makes the payload `Sync`.
    payload: Mutex<Payload>,
}

impl Panic {
    pub(crate) fn new(payload: Payload) -> Self {
        Self { message: panic_message(&*payload).map(Box::from), payload: Mutex::new(payload) }
    }

    /// The panic's text, if its payload is a string.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The value that the task panicked with.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.payload.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Continues the panic on the calling thread.
    pub fn resume(self) -> ! {
        resume_unwind(self.into_payload())
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panic").field("message", &self.message).finish_non_exhaustive()
    }
}

/// Passes on a panic that has no joiner. A cancellation is no failure.
#[cold]
pub(crate) fn report(payload: Payload, handler: Option<&PanicHandler>) {
    match handler {
        _ if payload.is::<Cancelled>() => {}
        Some(handler) => handler.report(payload),
        None => log_panic(payload),
    }
}

/// A panic that was joined ahead of its turn. If it is dropped, it goes to the handler of the pool that was
/// current then.
#[derive(Debug)]
pub struct HeldPanic(Option<Payload>, PanicHandler);

impl HeldPanic {
    /// Holds `payload`.
    pub fn new(payload: Payload) -> Self {
        Self(Some(payload), crate::current::with_current_scheduler(|pool| pool.panics().clone()))
    }

    /// Lets the panic continue.
    pub fn resume(mut self) -> ! {
        std::panic::resume_unwind(self.0.take().expect("only this takes the payload"))
    }
}

impl Drop for HeldPanic {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|payload| report(payload, Some(&self.1)));
    }
}

/// Why a pool did not take a task.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RejectReason {
    /// The pool has been shut down.
    #[error("the pool has been shut down")]
    ShutDown,
    /// The submission queue is at its capacity.
    #[error("the submission queue is full")]
    Full,
    /// The pool has no thread, and could not start one.
    #[error("the pool has no thread, and could not start one: {0}")]
    NoThread(io::Error),
    /// A periodic task was given a period of zero.
    #[error("the period must be longer than zero")]
    ZeroPeriod,
    /// A task was given a `max_threads` of zero.
    #[error("`max_threads` must be at least 1")]
    ZeroThreads,
    /// The task's timeout passed while it waited for room.
    #[error("it timed out waiting for room in the queue")]
    TimedOut,
}

#[doc(hidden)]
impl From<Refusal> for RejectReason {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::ShutDown => Self::ShutDown,
            Refusal::NoThread(error) => Self::NoThread(error),
        }
    }
}

/// A task that a pool did not take, and the reason.
#[derive(thiserror::Error)]
#[error("the task was refused: {reason}")]
pub struct Rejected<F> {
    reason: RejectReason,
    /// Never locked: it makes the error `Sync`, so that `?` can box it.
    task: Mutex<F>,
}

impl<F> Rejected<F> {
    #[doc(hidden)]
    pub fn new(task: F, reason: RejectReason) -> Self {
        Self { reason, task: Mutex::new(task) }
    }

    /// Why it was refused.
    pub fn reason(&self) -> &RejectReason {
        &self.reason
    }

    /// The closure, which has not been called.
    pub fn into_task(self) -> F {
        self.task.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("reason", &self.reason).finish_non_exhaustive()
    }
}
