//! Whom an idle thread steals from, how it pauses, and when it sleeps.
//!
//! A policy can make a pool slower, but cannot lose work or corrupt memory. If one panics, the
//! panic goes to the pool's handler and that thread does without it.

mod history;
mod idle;
mod victim;

pub(crate) use history::{SpinHistory, WAKE_UP, longest_spin};
pub use idle::{
    Adaptive, Backoff, Exponential, Idle, NeverPark, NoBackoff, ParkAtOnce, Parking, Spin,
    SpinThenPark,
};
pub use victim::{LastVictim, Probe, RandomStride, RoundRobin, VictimPolicy};
