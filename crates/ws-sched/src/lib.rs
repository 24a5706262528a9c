//! The scheduler inside ws-pool. Use it through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable. `docs/architecture.md` has the vocabulary.

mod config;
mod contain;
mod frame;
mod job;
mod local;
mod observer;
pub mod policy;
mod pool;
mod queue;
mod seat;
mod seat_set;
mod stats;

pub use config::{ConfigError, MAX_THREADS, Order};
pub use pool::{PoolState, RejectReason, WorkerThread};
pub use stats::{Counters, Stats, WorkerStats};

#[doc(hidden)]
pub use {
    config::Config,
    contain::{AbortOnUnwind, Payload, log_panic, panic_message, silently},
    frame::{Frame, TaskId},
    job::{Header, Job, Vtable},
    local::{Awaited, FastLane, Local, Mark, park_until, run_then_wait, suspended},
    observer::{Activity, Observer, SeatId},
    pool::{Admission, Scheduler},
};
