//! The benchmark harness: it builds the contenders, runs each as a child process, interleaves
//! their samples, checks their answers and reports ratios. See `benches/README.md`.
//!
//! It links no runtime under test, so a change to ws-pool rebuilds one small program.

mod cargo;
mod chart;
mod child;
pub mod contender;
mod foreign;
pub mod measure;
mod options;
mod os;
pub mod report;
pub mod rows;
mod run;
pub mod service;
mod stats;
mod table;
mod whole;

pub use options::Options;
pub use run::run;
