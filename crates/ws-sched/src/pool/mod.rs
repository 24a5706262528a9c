//! What is done to a pool as a whole: starting its threads, submitting to it, and ending it.

mod dormant;
mod forked;
mod global;
mod lifecycle;
mod quiescence;
mod room;
mod submit;
mod threads;
mod timers;

pub use dormant::Dormant;
pub(crate) use dormant::Dormitory;
pub use forked::process_generation;
pub(crate) use forked::watch_for_forks;
pub(crate) use quiescence::Quiescers;
pub(crate) use room::Line;
pub use room::Ticket;
pub use submit::Admission;
pub(crate) use threads::Threads;
pub use threads::{WorkerThread, adopt_current_thread};
pub(crate) use timers::Timers;
pub use timers::{Alarm, Timer, TimerKey};
