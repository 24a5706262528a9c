//! The places where a job can wait.

mod forks;
mod lane;
mod mail;
mod shelf;
mod submissions;

pub(crate) use forks::ForkLane;
pub(crate) use lane::{Lane, LaneMaker, LaneView};
pub(crate) use mail::Mail;
pub(crate) use shelf::Shelf;
pub(crate) use submissions::Submissions;
