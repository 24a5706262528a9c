//! The benchmark's workloads, each written once, and the loop that serves samples of them.
//!
//! Every program in `src/bin` adapts one runtime to the traits here. `ips4o/`, `java/`, `openmp/` and `tbb/` hold ports
//! that speak the same [`protocol`].

pub mod adapters;
mod allocations;
pub mod flows;
pub mod fork;
pub mod fork_join;
pub mod loops;
pub mod protocol;
pub mod readers;
pub mod recursions;
pub mod service;
pub mod sorts;
pub mod streams;
pub mod tasks;
mod timing;
pub mod work;
