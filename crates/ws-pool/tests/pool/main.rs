//! Tasks, handles, the pool's life, and blocking, as a user sees them.
#![cfg(not(loom))]

mod asking;
#[cfg(target_os = "linux")]
mod attributes;
mod blocking;
mod bounds;
mod bulk;
mod cancellation;
mod cliffs;
mod completers;
mod destructors;
mod futures;
mod global;
mod graph;
mod guest_hooks;
mod handles;
#[cfg(target_os = "linux")]
mod inheritance;
#[cfg(target_os = "linux")]
mod linux;
mod memory;
mod order;
mod quiescence;
mod recursive;
mod refused_threads;
mod requests;
mod resizing;
mod saturation;
mod shutdown;
mod stats;
mod submission;
mod support;
mod threads;
mod unasked;
mod unjoined_panics;
mod waiting;
