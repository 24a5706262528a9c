//! Seeing inside a pool: spans, events, statistics, stall detection and recording.

mod events;
mod log;
mod spans;
#[cfg(target_os = "linux")]
mod stalls;
mod stats;
