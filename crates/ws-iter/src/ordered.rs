//! A parallel map over a sequential iterator that keeps the order and bounds the memory.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use ws_forkjoin::{JoinHandle, Scope, ScopedJoinHandle, cancellation_point, fork};

/// Provides `par_map_ordered` on iterators.
pub trait ParallelMapOrdered: Iterator + Sized {
    /// Maps the items in parallel, and yields the results in order as a sequential iterator.
    ///
    /// At most `window` items have been read and not yet yielded, so the source may be endless.
    /// The source is read by whoever calls `next`, which fills the window before it yields and
    /// resumes a panic of `f` in its turn. Dropping the iterator cancels the items in the window.
    ///
    /// Tasks go to the pool that is current at each `next`, so consume it inside `invoke`.
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// use ws_pool::prelude::*;
    ///
    /// let squares = (1_u64..).par_map_ordered(16, |n| n * n);
    /// assert!(squares.take(4).eq([1, 4, 9, 16]));
    /// ```
    ///
    /// # Panics
    /// If `window` is 0.
    #[track_caller]
    fn par_map_ordered<F, R>(self, window: usize, f: F) -> impl Iterator<Item = R>
    where
        Self::Item: Send + 'static,
        F: Fn(Self::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        let calls = self.zip(iter::repeat(Arc::new(f)));
        join_in_order(calls.map(|(item, f)| fork(move || f(item))), window)
    }

    /// Like `par_map_ordered`, for items, results and closures that borrow.
    #[track_caller]
    fn par_map_ordered_in<'scope, F, R>(
        self,
        scope: &'scope Scope<'scope, '_>,
        window: usize,
        f: F,
    ) -> impl Iterator<Item = R>
    where
        Self::Item: Send + 'scope,
        F: Fn(Self::Item) -> R + Send + Sync + 'scope,
        R: Send + 'scope,
    {
        let calls = self.zip(iter::repeat(Arc::new(f)));
        join_in_order(calls.map(|(item, f)| scope.fork(move || f(item))), window)
    }
}

impl<I: Iterator> ParallelMapOrdered for I {}

/// Joins the tasks that `forks` starts, with `window` of them started ahead.
#[track_caller]
fn join_in_order<T: Task>(
    forks: impl Iterator<Item = T>,
    window: usize,
) -> impl Iterator<Item = T::Output> {
    assert!(window > 0, "the window must hold at least 1 item");
    let mut forks = forks.fuse();
    let mut pending = Pending(VecDeque::new());
    iter::from_fn(move || {
        cancellation_point();
        let Pending(tasks) = &mut pending;
        for task in forks.by_ref().take(window - tasks.len()) {
            tasks.push_back(task);
        }
        // If no worker has started the task, joining runs it here.
        tasks.pop_front().map(T::join)
    })
}

struct Pending<T: Task>(VecDeque<T>);

impl<T: Task> Drop for Pending<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(T::cancel);
    }
}

/// Either kind of handle.
trait Task {
    type Output;
    fn join(self) -> Self::Output;
    fn cancel(&self);
}

macro_rules! impl_task {
    ($($handle:ty),*) => {$(
        impl<R> Task for $handle {
            type Output = R;

            fn join(self) -> R {
                self.join()
            }

            fn cancel(&self) {
                self.cancel();
            }
        }
    )*};
}

impl_task!(JoinHandle<R>, ScopedJoinHandle<'_, R>);
