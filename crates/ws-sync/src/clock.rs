//! A monotonic clock whose readings fit in an atomic.

use std::time::Duration;

/// Time since the first reading in this process.
///
/// It stands still in loom models, which must replay exactly, and on bare WebAssembly, which
/// has no clock.
#[inline]
pub fn now() -> Duration {
    if cfg!(any(loom, all(target_family = "wasm", target_os = "unknown"))) {
        return Duration::ZERO;
    }
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed()
}

/// [`now`] in nanoseconds, which lasts for 584 years.
#[inline]
pub fn nanos() -> u64 {
    now().as_nanos() as u64
}

/// The moment at which a wait gives up.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Duration>);

impl Deadline {
    /// A wait without limit.
    pub const NEVER: Self = Self(None);

    /// `timeout` from now. One too long to represent never ends.
    pub fn after(timeout: Duration) -> Self {
        Self(now().checked_add(timeout))
    }

    /// The time left, or `None` if there is no limit.
    pub fn remaining(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_sub(now()))
    }

    /// Whether no time is left.
    pub fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }
}
