//! Work-stealing deques: the trait that a pool runs on, and its implementations.

mod contract;

pub use contract::{Deque, Owner, Steal, Stealer};
