//! Makes a future yield although all that it awaits is ready.
//!
//! A pool can run other tasks, or drop a cancelled future, only between polls. So each poll has a budget,
//! and once the handles that it awaits have used that up, they wake the future and say `Pending`.
//!
//! An executor inside the poll would answer that by polling again, for ever. So the refusals end too, and
//! spells of awaits and of refusals take turns. Each is twice as long as the last, so the refusals soon outlast
//! a combinator of any width, and an executor wastes only a constant for each await.

use std::cell::Cell;
use std::task::{Context, Poll, ready};

/// Enough that the trip through the queue costs little beside the awaits. It is also tokio's.
const FIRST_SPELL: u64 = 128;

ws_sync::const_thread_local! {
    // The awaits and refusals so far, if this thread is polling a future of the pool's.
    static SPENT: Cell<Option<u64>> = Cell::new(None);
}

/// Runs `poll`, which polls a future of the pool's.
pub fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
    struct Restore(Option<u64>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SPENT.with(|spent| spent.set(self.0));
        }
    }
    let _outer = Restore(SPENT.with(|spent| spent.replace(Some(0))));
    poll()
}

/// Calls `poll` unless the budget is used up, and charges for an outcome.
pub fn budgeted<T>(context: &Context<'_>, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    let Some(spent) = SPENT.with(Cell::get) else { return poll() };
    let outcome = if (spent / FIRST_SPELL + 1).ilog2().is_multiple_of(2) {
        Poll::Ready(ready!(poll()))
    } else {
        context.waker().wake_by_ref();
        Poll::Pending
    };
    SPENT.with(|cell| cell.set(Some(spent + 1)));
    outcome
}
