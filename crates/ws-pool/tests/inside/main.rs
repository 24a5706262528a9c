//! Seeing inside a pool: spans, events, statistics and stall detection.

mod events;
mod log;
mod spans;
#[cfg(target_os = "linux")]
mod stalls;
mod stats;
