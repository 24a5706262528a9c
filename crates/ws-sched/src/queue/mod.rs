//! The kinds of queue. They know nothing of threads, and tell nobody of what they are given.

mod foreign;
mod inboxes;
mod intake;
mod lane;
mod shared;
mod submissions;

pub(crate) use inboxes::Inboxes;
pub(crate) use intake::Intake;
pub use intake::RejectReason;
pub(crate) use lane::{Lane, LaneMaker, LaneView, MOST_AT_ONCE, Portion, Pushed};
pub(crate) use shared::SharedQueue;
pub(crate) use submissions::Submissions;
