//! The kinds of queue. They know nothing of threads, and tell nobody of what they are given.

mod deque;
mod foreign;
mod inboxes;
mod shared;
mod submissions;

pub(crate) use deque::{DequeMaker, LocalDeque, MOST_AT_ONCE, Portion, Pushed, RemoteDeque};
pub(crate) use inboxes::{Delivery, Inboxes};
pub use shared::SharedQueue;
pub(crate) use submissions::Submissions;
