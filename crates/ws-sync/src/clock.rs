//! A monotonic clock whose readings fit in an atomic.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Time since the first reading in this process.
///
/// It stands still on bare WebAssembly, which has no clock. In a loom model, which must replay exactly, it
/// moves only when the model says so.
#[inline]
pub fn now() -> Duration {
    #[cfg(loom)]
    return model::now();
    #[cfg(not(loom))]
    start().map_or(Duration::ZERO, |start| start.elapsed())
}

#[cfg(loom)]
#[path = "model_clock.rs"]
pub mod model;

#[inline]
fn start() -> Option<Instant> {
    static START: OnceLock<Instant> = OnceLock::new();
    let stands_still = cfg!(any(loom, all(target_family = "wasm", target_os = "unknown")));
    (!stands_still).then(|| *START.get_or_init(Instant::now))
}

/// [`now`] in nanoseconds, which lasts for 584 years.
#[inline]
pub fn nanos() -> u64 {
    now().as_nanos() as u64
}

/// [`nanos`] for spins and other short waits, which must end even if the clock is coarse or frozen.
/// Readings that find it standing still move it on, for all threads.
#[inline]
pub fn ticks() -> u64 {
    /// No working clock gives this many equal readings.
    const REPEATS: u32 = 32;
    /// About what a turn of a spin takes.
    const NANOS_PER_READING: u64 = 50;
    /// Relaxed: it orders nothing, and never falls.
    static ADDED: AtomicU64 = AtomicU64::new(0);
    std::thread_local! { static LAST: Cell<(u64, u32)> = const { Cell::new((0, 0)) }; }

    if cfg!(loom) {
        return 0;
    }
    let (now, (last, repeats)) = (nanos(), LAST.get());
    let repeats = if now == last { repeats + 1 } else { 0 };
    LAST.set((now, repeats % REPEATS));
    if repeats == REPEATS {
        ADDED.fetch_add(u64::from(REPEATS) * NANOS_PER_READING, Relaxed);
    }
    now + ADDED.load(Relaxed)
}

/// Spaces out something that any thread may do. Unlike a lock it frees itself, so a thread that is
/// lost to a `fork(2)` cannot keep it. Relaxed: it guards no data.
pub(crate) struct Gap {
    ends_at: AtomicU64,
}

impl Gap {
    pub(crate) const fn new() -> Self {
        Self { ends_at: AtomicU64::new(0) }
    }

    /// Begins a gap of `nanos`, unless one is under way.
    pub(crate) fn try_begin(&self, nanos: u64) -> bool {
        let now = ticks();
        let renew = |ends_at| (now >= ends_at).then_some(now + nanos);
        self.ends_at.fetch_update(Relaxed, Relaxed, renew).is_ok()
    }

    pub(crate) fn end_in(&self, nanos: u64) {
        self.ends_at.store(ticks() + nanos, Relaxed);
    }
}

/// The moment at which a wait gives up. The default is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deadline(Option<Duration>);

impl Deadline {
    /// A wait without limit.
    pub const NEVER: Self = Self(None);

    /// `timeout` from now. One too long to represent never ends.
    pub fn after(timeout: Duration) -> Self {
        Self(now().checked_add(timeout))
    }

    /// At this instant.
    pub fn at(instant: Instant) -> Self {
        Self(start().map(|start| instant.saturating_duration_since(start)))
    }

    /// The earlier of the two.
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self([self.0, other.0].into_iter().flatten().min())
    }

    /// As a reading of [`now`], or `None` if there is no limit.
    pub fn reading(self) -> Option<Duration> {
        self.0
    }

    /// As an instant, or `None` if there is no limit or no clock.
    pub fn instant(self) -> Option<Instant> {
        start()?.checked_add(self.0?)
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
