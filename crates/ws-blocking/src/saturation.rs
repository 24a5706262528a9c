//! What happens when a worker blocks and no spare thread is left to stand in.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use ws_sched::{Local, Scheduler, Service, silently};

/// What [`blocking`](crate::blocking) and [`managed_block`](crate::managed_block) do when the
/// pool has no spare left. Either way it is counted and logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Saturation {
    /// Block anyway, and run with fewer threads meanwhile.
    #[default]
    Block,
    /// Panic instead of blocking, as Java throws.
    Fail,
}

/// A block that was refused because the pool has no spare left.
#[derive(thiserror::Error)]
#[error("cannot block: the pool has used all its spare threads (`max_spares`)")]
pub struct Saturated<F = ()> {
    /// Never locked: it makes the error `Sync`, so that `?` can box it.
    task: Mutex<F>,
}

impl<F> Saturated<F> {
    pub(crate) fn new(task: F) -> Self {
        Self { task: Mutex::new(task) }
    }

    /// The closure, which has not been called.
    pub fn into_task(self) -> F {
        self.task.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Saturated<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Saturated").finish_non_exhaustive()
    }
}

/// If the calling thread blocked now, would its pool fall short? Gives the pool's policy if so.
///
/// A guest needs no spare, and nor does a worker that has given its turn back already.
pub(crate) fn check() -> Option<Saturation> {
    Local::with_current(|local| {
        let local =
            local.filter(|local| local.worker_index().is_some() && !local.is_suspended())?;
        let scheduler = local.scheduler();
        is_saturated(scheduler).then(|| scheduler.extension().copied().unwrap_or_default())
    })
}

/// Counts and logs it if one more blocked worker would leave too few threads.
pub(crate) fn is_saturated(scheduler: &Scheduler) -> bool {
    let parallelism = scheduler.turns.parallelism();
    let needed =
        scheduler.config().min_runnable.map_or(parallelism, |least| least.min(parallelism));
    let blocked = scheduler.turns.blocked_workers() + 1;
    let is_saturated = blocked + needed > scheduler.threads.limit();
    if is_saturated {
        scheduler.service::<Saturations>().0.fetch_add(1, Relaxed);
        silently(
            || tracing::debug!(target: "ws_pool", blocked, "saturated: no spare thread is left"),
        );
    }
    is_saturated
}

/// Relaxed: only a count.
struct Saturations(AtomicU64);

impl Service for Saturations {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::new(Self(AtomicU64::new(0)))
    }
}

/// How many blocks have found no spare left.
pub fn saturations(scheduler: &Scheduler) -> u64 {
    scheduler.existing_service::<Saturations>().map_or(0, |count| count.0.load(Relaxed))
}
