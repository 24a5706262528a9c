//! Makes a future yield although all that it awaits is ready.
//!
//! A pool can run other tasks, or drop a cancelled future, only between polls. So each poll has a budget,
//! and once the handles that it awaits have used that up, they wake the future and say `Pending`.

use std::cell::Cell;
use std::task::{Context, Poll, Waker, ready};

/// Enough that the trip through the queue costs little beside the awaits. It is also tokio's.
const AWAITS_PER_POLL: u32 = 128;

#[derive(Clone, Copy)]
struct Budget {
    left: u32,
    /// The address of the waker of the future that is being polled.
    waker: usize,
}

ws_sync::const_thread_local! {
    static BUDGET: Cell<Option<Budget>> = Cell::new(None);
}

/// Runs `poll`, which polls a future of the pool's with `waker`.
pub fn with_budget<R>(waker: &Waker, poll: impl FnOnce() -> R) -> R {
    struct Restore(Option<Budget>);
    impl Drop for Restore {
        fn drop(&mut self) {
            BUDGET.with(|budget| budget.set(self.0));
        }
    }
    let fresh = Budget { left: AWAITS_PER_POLL, waker: waker.data().addr() };
    let _outer = Restore(BUDGET.with(|budget| budget.replace(Some(fresh))));
    poll()
}

/// Calls `poll` unless the budget is used up, and charges for an outcome.
pub(crate) fn budgeted<T>(context: &Context<'_>, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    let Some(budget) = BUDGET.with(Cell::get) else { return poll() };
    let set_left = |left| BUDGET.with(|cell| cell.set(Some(Budget { left, ..budget })));
    if budget.left == 0 {
        // Another waker may be that of an executor inside the poll, which would spin for ever.
        if context.waker().data().addr() != budget.waker {
            set_left(AWAITS_PER_POLL);
        }
        context.waker().wake_by_ref();
        return Poll::Pending;
    }
    let outcome = ready!(poll());
    set_left(budget.left - 1);
    Poll::Ready(outcome)
}
