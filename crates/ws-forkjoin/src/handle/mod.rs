//! Handles to tasks.

mod cancel_on_drop;
mod completion;
mod shared;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

pub use cancel_on_drop::CancelOnDrop;
pub use completion::{Completion, time_out};
pub use shared::SharedHandle;
use ws_sync::clock::Deadline;

use crate::budget::budgeted;
use crate::context::Token;
use crate::task::{HANDLES_KEY, Handle, Shared, note_awaited};
use crate::{JoinError, TaskState};

const GIVEN_ALREADY: &str = "the handle has given its result already";

/// The right to a detached task's result. Dropping it lets the task run on.
///
/// It is also a [`Future`] of what [`try_join`](Self::try_join) gives, for any executor. Polling
/// never runs the task, and dropping the future does not cancel it. In async code, put parallel
/// work inside a task and await that: a direct `join` or stream would run on the executor's thread.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let endless = ws_pool::fork(|| while !ws_pool::is_cancelled() {});
/// assert!(endless.cancel());
/// assert!(matches!(endless.try_join(), Err(ws_pool::JoinError::Cancelled)));
/// ```
pub struct JoinHandle<T> {
    pub(crate) task: Handle<'static, T, Shared>,
}

/// The right to a scoped task's result. Dropping it lets the task run on, until the scope ends.
pub struct ScopedJoinHandle<'scope, T> {
    pub(crate) task: Handle<'scope, T, ()>,
}

macro_rules! handle_methods {
    ($name:ident $(, $scope:lifetime)?) => {
        impl<T> $name<$($scope,)? T> {
            /// Waits for the result. If the task has not started, the caller runs it, and first any
            /// prerequisites. So handles can be joined in any order, from any thread.
            ///
            /// # Panics
            /// If the task panicked, with its payload. Also if it was cancelled, or is waiting
            /// for the caller.
            #[track_caller]
            pub fn join(self) -> T {
                match self.try_join() {
                    Ok(value) => value,
                    Err(error) => error.unwind(),
                }
            }

            /// Waits as [`join`](Self::join) does, and gives a panic or a cancellation as an error.
            pub fn try_join(self) -> Result<T, JoinError> {
                self.task.finish();
                self.into_outcome()
            }

            /// As [`try_join`](Self::try_join), but gives the handle back after `timeout`. To
            /// keep that deadline, the caller runs nothing meanwhile.
            pub fn join_timeout(self, timeout: Duration) -> Result<Result<T, JoinError>, Self> {
                let is_done = self.task.wait_until(Deadline::after(timeout));
                if is_done { Ok(self.into_outcome()) } else { Err(self) }
            }

            /// Cancels the task. Returns whether it ends, or has ended, as
            /// [`Cancelled`](TaskState::Cancelled).
            ///
            /// If it has not started, it never does, and the pool drops its closure. A running one and its
            /// descendants go on until they [ask](crate::check_cancelled), and its result is discarded.
            /// Either way a join waits for that. This call runs none of the task's destructors.
            pub fn cancel(&self) -> bool {
                self.task.cancel()
            }

            /// Where the task is in its life.
            pub fn state(&self) -> TaskState {
                self.task.state()
            }

            /// Whether a join would return at once.
            pub fn is_finished(&self) -> bool {
                self.task.is_finished()
            }

            #[inline]
            pub(crate) fn into_outcome(self) -> Result<T, JoinError> {
                self.task.into_outcome().expect(GIVEN_ALREADY)
            }
        }

        impl<T> fmt::Debug for $name<$($scope,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("state", &self.state()).finish()
            }
        }

        impl<T> Unpin for $name<$($scope,)? T> {}
        impl<T> std::panic::UnwindSafe for $name<$($scope,)? T> {}
        impl<T> std::panic::RefUnwindSafe for $name<$($scope,)? T> {}
    };
}

handle_methods!(JoinHandle);
handle_methods!(ScopedJoinHandle, '_);

impl<T> JoinHandle<T> {
    /// As [`try_join`](Self::try_join), but stops waiting when the caller is cancelled, and gives
    /// [`JoinError::Cancelled`]. The task runs on. A cancelled task gives the same error, and
    /// [`is_cancelled`](crate::is_cancelled) tells the two apart.
    ///
    /// To be free to leave, the caller has another thread run the task, unless the pool has none to give.
    ///
    /// ```
    /// # use ws_forkjoin as ws_pool;
    /// let (release, released) = std::sync::mpsc::channel::<()>();
    /// let slow = ws_pool::fork(move || released.recv());
    /// let outcome = ws_pool::try_scope(|scope| {
    ///     scope.fork(|| Err::<(), _>("failed"));
    ///     Ok(slow.join_cancellable())
    /// });
    /// assert_eq!(outcome.err(), Some("failed"));
    /// ```
    pub fn join_cancellable(self) -> Result<T, JoinError> {
        if self.finish_unless_cancelled() { self.into_outcome() } else { Err(JoinError::Cancelled) }
    }

    /// A handle that can be cloned, so that many waiters get the same result or failure.
    pub fn shared(self) -> SharedHandle<T> {
        SharedHandle::new(self)
    }

    fn take(&self) -> Result<T, JoinError> {
        self.task.take().expect(GIVEN_ALREADY)
    }

    fn poll_with_key(&self, key: usize, context: &Context<'_>) -> Poll<()> {
        budgeted(context, || {
            let poll = self.task.poll(key, context.waker());
            if poll.is_pending() {
                note_awaited(&|| self.task.link());
            }
            poll
        })
    }

    /// Returns whether the task has ended, rather than the caller having been cancelled.
    fn finish_unless_cancelled(&self) -> bool {
        with_callers_token(|caller| match caller {
            _ if self.is_finished() => {}
            Some(caller) => self.task.finish_unless_cancelled(caller),
            None => self.task.finish(),
        });
        self.is_finished()
    }
}

impl<'scope, T: Send + 'scope> ScopedJoinHandle<'scope, T> {
    /// See [`JoinHandle::join_cancellable`]. The scope still waits for the task.
    pub fn join_cancellable(self) -> Result<T, JoinError> {
        with_callers_token(|caller| {
            let Some(caller) = caller else { return self.try_join() };
            let handle = Self { task: self.task.finish_unless_cancelled(caller) };
            if handle.is_finished() { handle.into_outcome() } else { Err(JoinError::Cancelled) }
        })
    }
}

/// There is none outside every task, where nothing can cancel the caller.
fn with_callers_token<R>(code: impl FnOnce(Option<&Arc<Token>>) -> R) -> R {
    crate::context::Context::with_current(|context| code(context.map(|context| context.token())))
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_with_key(HANDLES_KEY, context).map(|()| self.take())
    }
}
