//! Detached tasks as the nodes of a graph: their edges, and how they become ready, are joined and are cancelled.
//!
//! All of it is safe code on top of [`NodeRef`](super::NodeRef). `docs/protocols/waiting.md` explains it.

mod cancel;
mod errands;
mod few;
mod helping;
mod links;
mod marks;
mod outside;
mod ready;
mod resumer;

pub use errands::run_soon;
pub(crate) use errands::{Cause, Errand, dispose};
pub(crate) use few::Few;
pub(crate) use helping::join;
pub(crate) use links::{Due, Edges};
pub(crate) use ready::{discard_job, in_job, run_job, run_successors};
pub use resumer::{Resume, Resumer};
pub(crate) use resumer::{note_awaited, resume_step};
