//! Tasks as types, in the manner of Java.

use crate::{JoinHandle, Scope, ScopedJoinHandle, fork, in_current_pool, invoke_all, join};

/// A task that returns a result, and splits itself into more of its kind.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// use ws_pool::RecursiveTask;
///
/// struct Sum<'a>(&'a [u64]);
///
/// impl RecursiveTask for Sum<'_> {
///     type Output = u64;
///
///     fn compute(self) -> u64 {
///         if self.0.len() <= 64 {
///             return self.0.iter().sum();
///         }
///         let (left, right) = self.0.split_at(self.0.len() / 2);
///         let (left, right) = Sum(left).join_with(Sum(right));
///         left + right
///     }
/// }
/// assert_eq!(Sum(&[2; 1000]).invoke(), 2000);
/// ```
pub trait RecursiveTask: Send + Sized {
    /// The result.
    type Output: Send;

    /// Does the work, directly or through subtasks.
    fn compute(self) -> Self::Output;

    /// Computes it on the calling thread, inside the current pool or else the global one.
    fn invoke(self) -> Self::Output {
        in_current_pool(|| self.compute())
    }

    /// Computes two tasks through [`join`], so they may borrow and nothing is allocated.
    #[inline]
    fn join_with<T: RecursiveTask>(self, other: T) -> (Self::Output, T::Output) {
        join(|| self.compute(), || other.compute())
    }

    /// Computes any number of tasks, and returns their results in order.
    ///
    /// # Panics
    /// If a task does, once all have ended.
    fn invoke_all(tasks: impl IntoIterator<Item = Self>) -> Vec<Self::Output> {
        invoke_all(tasks.into_iter().map(|task| || task.compute()))
    }

    /// Queues it as [`fork`] does.
    fn fork(self) -> JoinHandle<Self::Output>
    where
        Self: 'static,
    {
        fork(|| self.compute())
    }

    /// Queues it as [`Scope::fork`] does, so it may borrow.
    fn fork_in<'scope>(
        self,
        scope: &'scope Scope<'scope, '_>,
    ) -> ScopedJoinHandle<'scope, Self::Output>
    where
        Self: 'scope,
    {
        scope.fork(|| self.compute())
    }
}

/// A [`RecursiveTask`] without a result. The provided methods are that trait's.
pub trait RecursiveAction: Send + Sized {
    /// Does the work, directly or through subtasks.
    fn compute(self);

    /// See [`RecursiveTask::invoke`].
    fn invoke(self) {
        Action(self).invoke();
    }

    /// See [`RecursiveTask::join_with`].
    #[inline]
    fn join_with(self, other: impl RecursiveAction) {
        Action(self).join_with(Action(other));
    }

    /// See [`RecursiveTask::invoke_all`].
    fn invoke_all(actions: impl IntoIterator<Item = Self>) {
        Action::invoke_all(actions.into_iter().map(Action));
    }

    /// See [`RecursiveTask::fork`].
    fn fork(self) -> JoinHandle<()>
    where
        Self: 'static,
    {
        Action(self).fork()
    }

    /// See [`RecursiveTask::fork_in`].
    fn fork_in<'scope>(self, scope: &'scope Scope<'scope, '_>) -> ScopedJoinHandle<'scope, ()>
    where
        Self: 'scope,
    {
        Action(self).fork_in(scope)
    }
}

struct Action<A>(A);

impl<A: RecursiveAction> RecursiveTask for Action<A> {
    type Output = ();

    #[inline]
    fn compute(self) {
        self.0.compute();
    }
}
