//! Joins, scopes, handles and cancellation inside ws-pool. Use them through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable.

// Only the job on the stack, and the task on the heap with its scope's latch, need it.
#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod stack_job;
#[allow(unsafe_code)]
mod task;

#[forbid(unsafe_code)]
mod budget;
#[forbid(unsafe_code)]
mod bulk;
#[forbid(unsafe_code)]
mod cancel;
#[forbid(unsafe_code)]
mod current;
#[forbid(unsafe_code)]
mod deferred;
#[forbid(unsafe_code)]
mod detached;
#[forbid(unsafe_code)]
mod error;
#[forbid(unsafe_code)]
mod handle;
#[forbid(unsafe_code)]
mod invoke;
#[forbid(unsafe_code)]
mod join;
#[forbid(unsafe_code)]
mod probe;
#[forbid(unsafe_code)]
mod recursive;
#[forbid(unsafe_code)]
mod request;
#[forbid(unsafe_code)]
mod scope;
#[forbid(unsafe_code)]
mod spans;
#[forbid(unsafe_code)]
mod switch;

pub use bulk::{InvokeAnyError, invoke_all, invoke_all_settled, invoke_any};
pub use cancel::{
    Cancelled, cancellation_point, check_cancelled, deadline, is_cancelled, uncancellable,
};
pub use current::{current_parallelism, in_pool, should_split, surplus, worker_index};
pub use deferred::Completion;
pub use detached::fork;
pub use error::{JoinError, Panic, Rejected};
pub use handle::{CancelOnDrop, JoinHandle, ScopedJoinHandle, SharedHandle};
pub use join::{join, try_join};
pub use recursive::{RecursiveAction, RecursiveTask};
pub use request::Submission;
pub use scope::{scope, try_scope};
pub use task::{Scope, TaskState, TryScope};

// The interface to the crates beside this one, which the facade does not export.
pub use budget::with_budget;
pub use cancel::CancellationWatch;
pub use current::{in_current_pool, must_work_alone, with_current_scheduler};
pub use deferred::{
    Needs, Resume, Resumer, after, outcome, promised, race, resumable, submit_resumable,
};
pub use detached::{detached_job, execute, submit};
pub use error::attempt;
pub use invoke::{close, invoke};
pub use join::join_context;
pub use probe::{Instruments, NameObserver, Stamp, TaskObserver, note_taken_back};
pub use request::{Terms, invoke_request, submit_request};
pub use scope::{fork_on, scope_in};
pub use task::{DetachedArenas, Fulfiller};
pub use ws_sched::waiting_aside;
