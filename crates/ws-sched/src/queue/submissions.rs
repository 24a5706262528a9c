//! The queue for jobs from outside the pool.
//!
//! A job is admitted before it is made, so a refusal can hand the closure back. Admission and
//! closing change one word, and a pool does not terminate until it has taken as many jobs as it
//! admitted, so no job slips in behind a shutdown.

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicU64, Ordering};

use crate::{Job, RejectReason};

const CLOSED: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Submissions {
    jobs: Injector<Job>,
    /// A count, and the `CLOSED` bit.
    admitted: CachePadded<AtomicU64>,
    taken: CachePadded<AtomicU64>,
}

impl Submissions {
    /// Reserves a place, which the caller must fill with [`push`](Self::push).
    #[inline]
    pub(crate) fn admit(&self, capacity: Option<usize>) -> Result<(), RejectReason> {
        // Relaxed: this word's own order decides between admission and closing.
        let mut admitted = self.admitted.load(Ordering::Relaxed);
        loop {
            if admitted & CLOSED != 0 {
                return Err(RejectReason::ShutDown);
            }
            if capacity.is_some_and(|capacity| self.not_taken(admitted) >= capacity) {
                return Err(RejectReason::Full);
            }
            let (next, relaxed) = (admitted + 1, Ordering::Relaxed);
            match self.admitted.compare_exchange(admitted, next, relaxed, relaxed) {
                Ok(_) => return Ok(()),
                Err(newer) => admitted = newer,
            }
        }
    }

    #[inline]
    pub(crate) fn push(&self, job: Job) {
        self.jobs.push(job);
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<Job> {
        // Unlike a steal, this look costs no fence.
        while self.has_ready_job() {
            if let Steal::Success(job) = self.jobs.steal() {
                // Relaxed: those who wait on the count are woken through a `WaitList`.
                self.taken.fetch_add(1, Ordering::Relaxed);
                return Some(job);
            }
        }
        None
    }

    #[inline]
    pub(crate) fn has_ready_job(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Counts admitted jobs too, whether or not they have been pushed.
    pub(crate) fn len(&self) -> usize {
        self.not_taken(self.admitted.load(Ordering::Relaxed))
    }

    fn not_taken(&self, admitted: u64) -> usize {
        (admitted & !CLOSED).saturating_sub(self.taken.load(Ordering::Relaxed)) as usize
    }

    pub(crate) fn close(&self) {
        // Relaxed: as in `admit`.
        self.admitted.fetch_or(CLOSED, Ordering::Relaxed);
    }
}

#[cfg(not(loom))]
use crossbeam_deque::Injector;

/// Loom cannot see into crossbeam. This has the same interface, and promises as little: its length
/// is ordered only by the fences around it.
#[cfg(loom)]
struct Injector<T>(ws_sync::Mutex<std::collections::VecDeque<T>>, AtomicU64);

#[cfg(loom)]
impl<T> Default for Injector<T> {
    fn default() -> Self {
        Self(Default::default(), AtomicU64::new(0))
    }
}

#[cfg(loom)]
impl<T> Injector<T> {
    fn push(&self, item: T) {
        let mut items = self.0.lock();
        items.push_back(item);
        self.1.store(items.len() as u64, Ordering::Relaxed);
    }

    fn steal(&self) -> Steal<T> {
        let mut items = self.0.lock();
        let item = items.pop_front();
        self.1.store(items.len() as u64, Ordering::Relaxed);
        item.map_or(Steal::Empty, Steal::Success)
    }

    fn is_empty(&self) -> bool {
        self.1.load(Ordering::Relaxed) == 0
    }
}
