//! Tasks that wait without a thread. Use them through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable.
#![forbid(unsafe_code)]

mod after;
mod completer;
mod future;
pub mod graph;
mod promise;

pub use after::{all_of, any_of, fork_after};
pub use completer::Completer;
pub use future::fork_async;
pub use graph::Graph;
pub use promise::{Promise, promise};

// What the facade makes a method of.
pub use future::submit_future;
