//! Declared and detected blocking inside ws-pool. Use it through the `ws-pool` crate.
//!
//! Only what that crate re-exports is stable.

mod declared;
mod detected;
mod saturation;

pub use declared::{ManagedBlocker, blocking, managed_block, try_blocking, try_managed_block};
pub use detected::Detector;
pub use saturation::{Saturated, Saturation, saturations};
