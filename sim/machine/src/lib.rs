//! Runs the program that links it on the computer of `ws-sim-model`. See `sim/README.md`.
//!
//! The program's threads become fibers on its one real thread. The compiler calls this library at
//! each basic block and atomic operation, and the dynamic linker finds its threads, futexes and
//! clocks before the C library's. It must be built without instrumentation, or it calls itself.
//!
//! It is empty on any system but x86-64 Linux with glibc.
#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
// A test program would have its own threads and clocks replaced.
#![cfg(not(test))]

mod fibers;
mod host;
mod instrumentation;
mod kernel;
mod state;
mod symbols;
