//! A deque and a victim policy for ws-pool, in safe Rust. See `docs/swapping.md`.
#![forbid(unsafe_code)]

mod metered;
mod nearest;

pub use metered::{Metered, MeteredEnd, Traffic};
pub use nearest::NearestFirst;

/// The guide's examples are tested here.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/swapping.md")]
mod guide {}
