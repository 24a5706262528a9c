//! An asymmetric pair of fences: free on the side that runs often, a system call on the other.
//!
//! [`light`] on one thread, and [`Ticket::take`] followed by [`Ticket::redeem`] on others, order
//! memory as two `SeqCst` fences would. `docs/protocols/split-deque.md` has the argument.
//!
//! Nothing here is a lock, so the child of a `fork(2)` inherits none.

mod os;
mod registration;
mod status;
mod ticket;

pub use registration::{Registration, prepare, recheck, register};
pub use status::{Obstacle, is_ready, obstacle};
pub use ticket::{Redeemed, Ticket, is_lost};

/// The frequent side's fence: it only stops the compiler from reordering.
#[inline(always)]
pub fn light() {
    #[cfg(not(loom))]
    std::sync::atomic::compiler_fence(crate::atomic::Ordering::SeqCst);
    #[cfg(loom)]
    os::meet();
}

/// How long after its own fence a thread may call [`assume_stores_arrived`].
///
/// It is a generous guess, and no bound: a store usually reaches the other cores far sooner. A thread
/// that is switched out leaves none behind.
pub const STORE_NANOS: u64 = if cfg!(loom) { 0 } else { 100_000 };

/// Lets time stand in for a barrier. No processor promises a bound, so this may decide who is
/// woken, and never who owns memory.
#[inline]
pub fn assume_stores_arrived() {
    #[cfg(loom)]
    os::meet();
}
