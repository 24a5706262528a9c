//! Keeps users' panics from unwinding through the scheduler.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Scheduler;

/// What a panic carries.
pub type Payload = Box<dyn Any + Send>;

/// The text of a panic, if it has any.
pub fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(owned)
}

/// The default panic handler.
pub fn log_panic(payload: Payload) {
    let panic = panic_message(&*payload);
    silently(|| tracing::error!(target: "ws_pool", panic, "nobody joined a task that panicked"));
    silently(|| drop(payload));
}

/// Runs code whose panic has nowhere to go: a panic handler, or a tracing subscriber.
pub fn silently(code: impl FnOnce()) {
    // A payload can panic as it drops, and so can that panic's, without end. Text cannot.
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code))
        && let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
        && panic_message(&*second).is_none()
    {
        std::mem::forget(second);
    }
}

impl Scheduler {
    /// Passes a panic that nobody joins to the pool's handler. It never unwinds.
    #[cold]
    pub fn report_panic(&self, payload: Payload) {
        silently(|| (self.config.panic_handler)(payload));
    }

    /// Runs a user's hook, policy or deque. A panic goes to the handler and gives `None`.
    #[inline]
    pub fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(code)).map_err(|payload| self.report_panic(payload)).ok()
    }
}

/// Aborts if a bug in the runtime unwinds while other threads may use this thread's stack.
#[derive(Debug)]
pub struct AbortOnUnwind;

impl AbortOnUnwind {
    /// Runs `code`, which must not unwind.
    #[inline(always)]
    pub fn run<R>(code: impl FnOnce() -> R) -> R {
        let guard = Self;
        let result = code();
        std::mem::forget(guard);
        result
    }
}

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        // A model reports its failure by unwinding.
        if !cfg!(loom) {
            std::process::abort();
        }
    }
}
