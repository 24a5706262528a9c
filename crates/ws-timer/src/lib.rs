//! The timer thread and scheduled tasks inside ws-pool. Use them through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable. `docs/protocols/waiting.md` explains timers.

#![forbid(unsafe_code)]

mod agenda;

mod overdue;

mod schedule;

pub use agenda::{Alarm, CancelOnShutdown, Timeout, set_alarm, set_lasting_alarm, timers};
pub use schedule::{Repeat, schedule, schedule_repeatedly};
