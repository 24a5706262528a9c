//! Which processors share a cache or a NUMA node, and a victim policy that steals nearby first.
//!
//! Use it through `ws_pool::topology`.
#![cfg_attr(not(windows), forbid(unsafe_code))]
#![cfg_attr(windows, deny(unsafe_code))]

mod error;
mod policy;
mod system;
mod topology;

pub use error::TopologyError;
pub use policy::NearestFirst;
pub use topology::{Processor, Topology};
