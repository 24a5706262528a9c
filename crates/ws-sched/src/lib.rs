//! The scheduler inside ws-pool. Use it through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable. The rest is the interface to the crates above:
//!
//! | To | Use |
//! |---|---|
//! | Make, stop and observe a pool | [`Config`], [`Scheduler`], [`Observer`] |
//! | Define a kind of work | [`Job`], [`Header`], [`Vtable`], [`Frame`] |
//! | Queue it | [`JoinDeque`], [`Scheduler::fork`], [`Scheduler::admit`], [`Sleep::start_at_once`] |
//! | Wait | [`Awaited`], [`run_then_wait`], [`park_until`], [`suspended`] |
//! | Keep state for each pool, and hear of its shutdown | [`Service`] |
//! | Decide which work runs first | [`Arbiter`], [`Request`] |
//!
//! `docs/architecture.md` has the vocabulary. The modules are declared in layers: each imports only
//! from the groups before its own, which `tests/layers.rs` checks.

mod generation;
mod state;
mod template;
mod util;
mod worker_thread;

mod counters;
mod job;
pub mod policy;
mod turns;

mod indices;
mod observer;
mod queue;

mod config;

mod fork_mode;
mod seat;
mod threads;

mod queues;

mod line;

mod sleep;

mod lifecycle;

mod scheduler;

mod local;

mod pool;

pub use config::{
    Config, ConfigError, Instrumented, MAX_THREADS, Order, check_duration, is_tracing,
};
pub use counters::{Counters, WorkerStats};
pub use fork_mode::{FenceReason, ForkMode};
pub use generation::process_generation;
pub use job::{
    Frame, Header, Job, Priority, Receipt, Request, RequestRef, TaskId, Vtable, Wanted, address_of,
};
pub use lifecycle::Lifecycle;
pub use line::{Census, Patience, Watch};
pub use local::{
    Arrival, Awaited, JoinDeque, Local, SchedulerRef, park_until, run_then_wait, suspended,
    waiting_aside, waiting_for_room,
};
pub use observer::{Activity, Observer, SeatId};
pub use pool::adopt_current_thread;
pub use queue::SharedQueue;
pub use queues::{QueueId, Queues};
pub use scheduler::{Admission, Event, Refusal, Scheduler, Service, Snapshot};
pub use seat::Seat;
pub use sleep::{Absence, Arbiter, Entry, Sleep};
pub use state::PoolState;
#[doc(hidden)]
pub use template::Template;
pub use threads::Threads;
pub use turns::{Counts, Turns};
pub use util::{AbortOnUnwind, PanicHandler, Payload, Table, log_panic, panic_message, silently};
pub use worker_thread::WorkerThread;
pub use ws_deque::Mark as JoinPosition;
