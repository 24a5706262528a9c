//! A computer with a core for every thread, in virtual time. See `sim/README.md`.
//!
//! This is only the bookkeeping: who runs next, and what each step costs. `ws-sim-machine` makes
//! a real program follow it. Times are nanoseconds throughout.
#![forbid(unsafe_code)]

mod agenda;
mod cache;
mod computer;
mod costs;
mod ledger;
mod occupancy;
pub mod protocol;
mod threads;

pub use cache::Access;
pub use computer::Computer;
pub use costs::Costs;
pub use ledger::Ledger;
pub use threads::Event;

/// A thread's number, in order of starting. The program's main thread is 0.
pub type ThreadId = usize;

/// How many threads a program can start in all, those that have ended included.
pub const MAX_THREADS: usize = 1024;

/// A time that never comes, about 208 days on. It leaves room in a word for a [`ThreadId`].
pub const NEVER: u64 = u64::MAX / MAX_THREADS as u64;
