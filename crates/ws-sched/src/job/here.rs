//! The one thread-local that the scheduler's fast paths read.

use std::cell::Cell;
use std::ptr;

use ws_deque::NestedOwner;

use super::{Frame, Job};

/// It has no destructor, so reaching it is one instruction and works while the thread exits.
pub(crate) struct Here {
    /// `deque`, unless the pool carries spans. Joins may then use it only while no `tracing` subscriber exists.
    pub(crate) fast_deque: Cell<Option<NestedOwner<Job>>>,
    /// The current pool's join deque, if joins may use it inline.
    pub(crate) deque: Cell<Option<NestedOwner<Job>>>,
    pub(crate) frame: Cell<*const Frame>,
    /// The `Local` of the pool that free functions use.
    pub(crate) current: Cell<*const ()>,
    /// The head of the list of all the thread's `Local`s.
    pub(crate) newest: Cell<*const ()>,
    /// The seat that the thread last had as a guest, in whichever pool.
    pub(crate) usual_seat: Cell<usize>,
}

ws_sync::const_thread_local! {
    static HERE: Here = Here {
        fast_deque: Cell::new(None),
        deque: Cell::new(None),
        frame: Cell::new(ptr::null()),
        current: Cell::new(ptr::null()),
        newest: Cell::new(ptr::null()),
        usual_seat: Cell::new(0),
    };
}

#[inline(always)]
pub(crate) fn with_here<R>(read: impl FnOnce(&Here) -> R) -> R {
    // Unlike `with`, this is marked for inlining. Otherwise the access may remain a call, depending
    // on how the user's crate is cut into codegen units.
    HERE.try_with(read).expect("it has no destructor")
}
