//! Work-stealing deques: the trait that a pool runs on, and its implementations.
//!
//! | Deque | An undisturbed push and pop cost | A steal costs |
//! |---|---|---|
//! | [`Split`] | plain loads and stores, once thieves stay away; one fence on a system with no barrier | a lock, and rarely a process-wide barrier |
//! | [`ChaseLev`], [`Crossbeam`] | one fence | fences and a compare-and-swap |
//! | [`Locked`] | two locks | a lock |
//!
//! All grow as needed. They give the memory back as the owner pops, at the latest when it finds
//! the deque empty. To bring your own, implement [`Deque`] and test it with [`conformance`].

mod chase_lev;
pub mod conformance;
mod contract;
mod crossbeam;
mod garbage;
mod locked;
mod split;

pub use chase_lev::{ChaseLev, ChaseLevOwner, ChaseLevStealer};
pub use contract::{Deque, Owner, Steal, Stealer};
pub use crossbeam::{Crossbeam, CrossbeamOwner, CrossbeamStealer};
pub use locked::{Locked, LockedOwner, LockedStealer};
#[doc(hidden)]
pub use split::{
    Attempt, InspectingStealer, Mark, NestedOwner, Offer, OfferingOwner, obstacle_for,
};
pub use split::{Split, SplitOwner, SplitStealer};
