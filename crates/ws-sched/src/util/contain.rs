//! Keeps users' panics from unwinding through the scheduler.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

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
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        discard(payload);
    }
}

#[cold]
fn discard(payload: Payload) {
    // A payload can panic as it drops, and so can that panic's, without end. Text cannot.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
        && panic_message(&*second).is_none()
    {
        std::mem::forget(second);
    }
}

/// Where a pool's unjoined panics go.
#[derive(Clone)]
pub struct PanicHandler(Arc<dyn Fn(Payload) + Send + Sync>);

impl PanicHandler {
    /// Has `handler` get them.
    pub fn new(handler: impl Fn(Payload) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }

    /// It never unwinds.
    #[cold]
    pub fn report(&self, payload: Payload) {
        silently(|| self.0(payload));
    }

    /// Runs a user's hook, policy or deque. A panic is reported and gives `None`.
    #[inline]
    pub fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(code)).map_err(|payload| self.report(payload)).ok()
    }
}

impl fmt::Debug for PanicHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PanicHandler").finish_non_exhaustive()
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
