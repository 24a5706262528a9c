use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ws_sync::clock::Deadline;

use crate::{Completion, JoinError, JoinHandle, TaskState};

/// A handle that lends a task's result, or its failure, to any number of waiters.
///
/// Clones refer to the same task. If none of them waits, a panic goes to the pool's handler.
pub struct SharedHandle<T>(Arc<Shared<T>>);

struct Shared<T> {
    handle: JoinHandle<T>,
    outcome: OnceLock<Result<T, JoinError>>,
}

impl<T> SharedHandle<T> {
    pub(super) fn new(handle: JoinHandle<T>) -> Self {
        Self(Arc::new(Shared { handle, outcome: OnceLock::new() }))
    }

    /// Waits as [`JoinHandle::try_join`] does.
    pub fn try_join(&self) -> Result<&T, &JoinError> {
        self.0.handle.task.finish();
        self.outcome()
    }

    /// Waits as [`JoinHandle::join_cancellable`] does. Other waiters are not affected.
    pub fn join_cancellable(&self) -> Result<&T, &JoinError> {
        static CANCELLED: JoinError = JoinError::Cancelled;
        if self.0.handle.finish_unless_cancelled() { self.outcome() } else { Err(&CANCELLED) }
    }

    /// Waits as [`JoinHandle::join_timeout`] does, and gives `None` after `timeout`.
    #[must_use = "the wait may have timed out"]
    pub fn join_timeout(&self, timeout: Duration) -> Option<Result<&T, &JoinError>> {
        self.0.handle.task.wait_until(Deadline::after(timeout)).then(|| self.outcome())
    }

    /// Waits on any executor, without running the task.
    pub async fn finished(&self) -> Result<&T, &JoinError> {
        /// Its address is the key of this future's waker.
        struct Watcher<'a, T>(&'a JoinHandle<T>);
        impl<T> Drop for Watcher<'_, T> {
            fn drop(&mut self) {
                self.0.task.stop_polling(std::ptr::from_ref(self).addr());
            }
        }
        let handle = &self.0.handle;
        let watcher = Watcher(handle);
        poll_fn(|context| handle.poll_with_key(std::ptr::from_ref(&watcher).addr(), context)).await;
        self.outcome()
    }

    /// See [`JoinHandle::completion`].
    pub fn completion(&self) -> Completion {
        self.0.handle.completion()
    }

    /// See [`JoinHandle::cancel`].
    pub fn cancel(&self) -> bool {
        self.0.handle.cancel()
    }

    /// Where the task is in its life.
    pub fn state(&self) -> TaskState {
        self.0.handle.state()
    }

    /// Whether a join would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.handle.is_finished()
    }

    fn outcome(&self) -> Result<&T, &JoinError> {
        self.0.outcome.get_or_init(|| self.0.handle.take()).as_ref()
    }
}

impl<T> Clone for SharedHandle<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for SharedHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedHandle").field("state", &self.state()).finish()
    }
}
