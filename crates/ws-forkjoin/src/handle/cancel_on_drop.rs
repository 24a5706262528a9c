use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::{JoinError, JoinHandle};

const HELD: &str = "only a method that consumes the guard takes its handle";

/// A [`JoinHandle`] that cancels its task when it is dropped. It is a [`Future`] as the handle is.
#[must_use = "dropping it cancels the task"]
pub struct CancelOnDrop<T>(Option<JoinHandle<T>>);

impl<T> JoinHandle<T> {
    /// Ties the task to the guard: if that is dropped first, the task is [cancelled](Self::cancel).
    ///
    /// The drop does not wait for the task, and runs none of its destructors. The pool drops its closure,
    /// or an outcome that has not been taken. Only once the pool has terminated does the guard do that itself.
    ///
    /// Once the task has returned, the guard cancels nothing, so fork in a scope what must stop
    /// with it.
    ///
    /// ```
    /// # use ws_forkjoin as ws_pool;
    /// let endless = ws_pool::fork(|| while !ws_pool::is_cancelled() {}).cancel_on_drop();
    /// let completion = endless.completion();
    /// drop(endless);
    /// # while !completion.is_finished() { std::thread::yield_now() }
    /// # assert_eq!(completion.state(), ws_pool::TaskState::Cancelled);
    /// ```
    #[doc(alias = "abort_on_drop")]
    pub fn cancel_on_drop(self) -> CancelOnDrop<T> {
        CancelOnDrop(Some(self))
    }
}

impl<T> CancelOnDrop<T> {
    /// See [`JoinHandle::join`].
    #[track_caller]
    pub fn join(self) -> T {
        self.into_inner().join()
    }

    /// See [`JoinHandle::try_join`].
    pub fn try_join(self) -> Result<T, JoinError> {
        self.into_inner().try_join()
    }

    /// See [`JoinHandle::join_cancellable`]. If the caller stops waiting, the task is cancelled.
    pub fn join_cancellable(self) -> Result<T, JoinError> {
        if self.finish_unless_cancelled() { self.try_join() } else { Err(JoinError::Cancelled) }
    }

    /// See [`JoinHandle::join_timeout`].
    pub fn join_timeout(self, timeout: std::time::Duration) -> Result<Result<T, JoinError>, Self> {
        self.into_inner().join_timeout(timeout).map_err(JoinHandle::cancel_on_drop)
    }

    /// Lets the task outlive its handle again.
    pub fn into_inner(mut self) -> JoinHandle<T> {
        self.0.take().expect(HELD)
    }
}

impl<T> Deref for CancelOnDrop<T> {
    type Target = JoinHandle<T>;

    fn deref(&self) -> &JoinHandle<T> {
        self.0.as_ref().expect(HELD)
    }
}

impl<T> Future for CancelOnDrop<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.get_mut().0.as_mut().expect(HELD)).poll(context)
    }
}

impl<T> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        if let Some(handle) = self.0.take() {
            handle.cancel();
            handle.task.drop_elsewhere();
        }
    }
}

impl<T> fmt::Debug for CancelOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelOnDrop").field("state", &self.state()).finish()
    }
}
