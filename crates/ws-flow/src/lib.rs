//! Tasks that wait without a thread. Use them through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable.
#![forbid(unsafe_code)]

mod completer;
pub mod graph;

pub use completer::Completer;
pub use graph::Graph;
