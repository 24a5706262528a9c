//! A handle whose value comes from outside the pool.

use std::fmt;

use ws_forkjoin::{Fulfiller, JoinHandle, promised};

/// Makes a handle that has no task, and the right to give it its value.
///
/// The handle belongs to the current pool, else to the global one. That pool's `shutdown_now` cancels it,
/// unless the task that made it is still running. Cancelling that task does not.
///
/// ```
/// # use ws_flow as ws_pool;
/// let (promise, handle) = ws_pool::promise::<u32>();
/// let doubled = handle.then(|n| 2 * n);
/// std::thread::spawn(move || promise.complete(21));
/// assert_eq!(doubled.join(), 42);
/// ```
#[doc(alias = "CompletableFuture", alias = "oneshot")]
pub fn promise<T: Send + 'static>() -> (Promise<T>, JoinHandle<T>) {
    let (fulfiller, handle) = promised();
    (Promise(fulfiller), handle)
}

/// The right to give the handle of a [`promise`] its value. Dropping it cancels the handle.
pub struct Promise<T>(Fulfiller<T>);

impl<T> Promise<T> {
    /// Gives the handle its value, from any thread. Dependents are queued, and never run by this call.
    ///
    /// Hands the value back if the handle has been cancelled.
    pub fn complete(self, value: T) -> Option<T> {
        self.0.fulfil(value).err()
    }

    /// Whether the handle has been cancelled, so that the value is not wanted.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl<T> fmt::Debug for Promise<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Promise").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

impl<T> std::panic::UnwindSafe for Promise<T> {}
impl<T> std::panic::RefUnwindSafe for Promise<T> {}
