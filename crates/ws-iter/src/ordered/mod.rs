//! A parallel map over a sequential iterator that keeps the order and bounds the memory.

mod batch;
mod contest;
mod window;

use std::iter;
use std::sync::{Arc, Mutex, PoisonError};

use ws_forkjoin::{Scope, fork};

use batch::{Task, Tray};
use window::Window;

/// Provides `par_map_ordered` on iterators.
pub trait ParallelMapOrdered: Iterator + Sized {
    /// Maps the items in parallel, and yields the results in order as a sequential iterator.
    ///
    /// At most `window` items have been read and not yet yielded, so the source may be endless.
    /// The source is read by whoever calls `next`, which resumes a panic of `f` in its turn.
    /// Dropping the iterator cancels the items in the window.
    ///
    /// Cheap items are mapped in batches, for which the window should hold 1,000 or more, or by the
    /// caller of `next` if that proves quicker. So `f` must not wait for a later item.
    ///
    /// No result is yielded while the source waits for input. For such a source, use `par_bridge` and
    /// [`for_each_ordered`](crate::ParallelIterator::for_each_ordered).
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
        in_order(self, window, f, |tray, f| fork(move || tray.map(&*f)))
    }

    /// Like [`par_map_ordered`](Self::par_map_ordered), for items, results and closures that borrow.
    ///
    /// # Panics
    /// If `window` is 0.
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
        in_order(self, window, f, |tray, f| scope.fork(move || tray.map(&*f)))
    }
}

impl<I: Iterator> ParallelMapOrdered for I {}

/// Yields the results of the tasks that `fork` starts for the items of `source`.
#[track_caller]
fn in_order<T, R, F: Fn(T) -> R, H: Task>(
    mut source: impl Iterator<Item = T>,
    window: usize,
    f: F,
    fork: impl Fn(Arc<Tray<T, R>>, Arc<F>) -> H,
) -> impl Iterator<Item = R> {
    assert!(window > 0, "the window must hold at least 1 item");
    let here = Arc::new(f);
    let there = Arc::clone(&here);
    let (map, fork) = (move |item| here(item), move |tray| fork(tray, Arc::clone(&there)));
    // Never locked: the box and the mutex make the iterator `Unpin` and `Sync` for any items.
    let mut window = Box::new(Mutex::new(Window::new(window, map, fork)));
    iter::from_fn(move || {
        window.get_mut().unwrap_or_else(PoisonError::into_inner).next(&mut source)
    })
}
