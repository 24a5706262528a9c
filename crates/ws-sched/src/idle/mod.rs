//! Who is idle, and who may run. These types know nothing of queues: a place is a number to them.
//!
//! `docs/protocols/sleep.md` explains how they fit together.

mod crew;
mod habits;
mod idlers;
mod turns;
mod wait_list;
mod waiters;

pub(crate) use crew::{Crew, Demand, Hire};
pub(crate) use habits::{Habits, WAKE_UP, longest_spin};
pub(crate) use idlers::{Bell, Idlers};
pub(crate) use turns::{SeatTurn, Turns};
pub(crate) use wait_list::WaitList;
pub(crate) use waiters::Waiters;
