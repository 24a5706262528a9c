//! Joins, scopes, handles and cancellation inside ws-pool. Use them through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable. The modules are declared in layers: each imports only from
//! the groups before its own.

// Only a context's frame, the job on the stack, and the task on the heap with its scope's latch, need it.
#![deny(unsafe_code)]

mod budget;
#[allow(unsafe_code)]
mod context;
mod current;
mod spans;

mod cancel;
mod probe;
mod switch;

mod error;

#[allow(unsafe_code)]
mod stack_job;
#[allow(unsafe_code)]
mod task;

mod handle;
mod invoke;

mod detached;
mod join;
mod scope;

mod bulk;
mod deferred;

mod recursive;

pub use bulk::{InvokeAnyError, invoke_all, invoke_all_settled, invoke_any};
pub use cancel::{
    Cancelled, cancellation_point, check_cancelled, deadline, is_cancelled, uncancellable,
};
pub use current::{current_parallelism, in_pool, should_split, surplus, worker_index};
pub use detached::fork;
pub use error::{JoinError, Panic, RejectReason, Rejected};
pub use handle::{CancelOnDrop, Completion, JoinHandle, ScopedJoinHandle, SharedHandle};
pub use join::{join, try_join};
pub use recursive::{RecursiveAction, RecursiveTask};
pub use scope::{scope, try_scope};
pub use task::{Scope, TaskState, TryScope};

// The interface to the crates above, which the facade does not export.
pub use budget::{budgeted, with_budget};
pub use cancel::{CancellationWatch, with_own_context};
pub use context::{Context, Token, publish_cancellation, shutdown_now};
pub use current::{must_work_alone, with_current_scheduler};
pub use deferred::{
    Needs, after, drop_skipped, outcome, promised, race, resumable, submit_resumable,
};
pub use detached::{Admitted, Provenance, detached_job, execute, new_request_task, submit};
pub use error::{HeldPanic, attempt};
pub use handle::time_out;
pub use invoke::{Call, close, in_current_pool, invoke, invoke_as};
pub use join::{join_context, join_or, join_share};
pub use probe::{Instruments, NameObserver, Stamp, TaskObserver, note_taken_back};
pub use scope::{fork_with, scope_from_here, scope_in};
pub use task::{Fulfiller, Queued, Resume, Resumer, run_soon};
pub use ws_sched::waiting_aside;
