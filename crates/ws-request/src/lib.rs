//! Priorities, thread limits, deadlines and back-pressure inside ws-pool. Use them through the `ws-pool` crate.
//!
//! A *request* is a task and its descendants. All other work is *plain*, and counts as one request of normal
//! priority. This crate is the scheduler's [`Arbiter`](ws_sched::Arbiter) while a pool has any request.
//! `docs/protocols/requests.md` has the rules.
//!
//! Only what the facade re-exports is stable. The modules are declared in layers: each imports only from the
//! groups before its own.

#![forbid(unsafe_code)]

mod permits;
mod rank;

mod capacity;
mod request;
mod waits;

mod expiry;
mod inheritance;

mod run_queue;

mod arbiter;

mod submit;

mod invoke;
mod submission;

#[cfg(loom)]
pub use arbiter::tick;
pub use arbiter::{new_request, priority_stats, queue_first_job, withdraw};
pub use capacity::SubmissionCapacity;
pub use invoke::invoke_request;
pub use request::Request;
pub use submission::Submission;
pub use submit::{Terms, admit, submit_request};
pub use waits::PriorityStats;
