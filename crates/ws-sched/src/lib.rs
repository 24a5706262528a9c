//! The scheduler inside ws-pool. Use it through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable. The rest is the interface to the crates beside it:
//!
//! | To | Use |
//! |---|---|
//! | Make, stop and observe a pool | [`Config`], [`Scheduler`], [`Observer`] |
//! | Define a kind of work | [`Job`], [`Header`], [`Vtable`], [`Receipt`], [`Frame`] |
//! | Cancel it | [`Context`], [`Flag`], [`Token`] |
//! | Queue it | [`FastLane`], [`Local`], [`Scheduler::fork`], [`Scheduler::admit`], [`Scheduler::start_at_once`] |
//! | Keep it until it is ready | [`Dormant`], [`Timer`], [`Scheduler::readmit`] |
//! | Give it a priority or a limit | [`Request`], [`Local::serve`], [`Scheduler::lending_priority`] |
//! | Wait | [`Awaited`], [`run_then_wait`], [`park_until`], [`suspended`], [`waiting_aside`] |
//!
//! `docs/architecture.md` has the vocabulary and a map of the modules.

mod config;
mod contain;
mod context;
mod erase;
mod fork_mode;
mod frame;
mod here;
mod idle;
mod index_set;
mod job;
mod lineage;
mod local;
mod observer;
mod places;
pub mod policy;
mod pool;
mod queue;
mod request;
mod scheduler;
mod seat;
mod sorted_map;
mod stats;
mod table;
mod template;
mod thread_probe;

pub use config::{
    Config, ConfigError, Instrumented, MAX_THREADS, Order, check_duration, is_tracing,
};
pub use contain::{AbortOnUnwind, PanicHandler, Payload, log_panic, panic_message, silently};
pub use context::{Context, Flag, Token, cancellation_epoch, publish_cancellation};
pub use fork_mode::{FenceReason, ForkMode};
pub use frame::{Frame, TaskId};
pub use job::{Header, Job, Receipt, Vtable};
pub use local::{
    Awaited, FastLane, Local, Mark, SchedulerRef, park_until, run_then_wait, suspended,
    waiting_aside,
};
pub use observer::{Activity, Observer, SeatId};
pub use pool::{
    Admission, Alarm, Dormant, Ticket, Timer, TimerKey, WorkerThread, adopt_current_thread,
    process_generation,
};
pub use queue::RejectReason;
pub use request::{Priority, PriorityStats, Request};
pub use scheduler::{PoolState, Scheduler};
pub use stats::{Counters, Stats, WorkerStats};
#[doc(hidden)]
pub use template::Template;
pub use thread_probe::ThreadProbe;
