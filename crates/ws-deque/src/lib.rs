//! Work-stealing deques: the trait that a pool runs on, and its implementations.

mod contract;
mod split;

pub use contract::{Deque, Owner, Steal, Stealer};
#[doc(hidden)]
pub use split::{Mark, UnfencedOwner, Watch};
pub use split::{Split, SplitOwner, SplitStealer};
