//! The queue for jobs from outside the pool.
//!
//! A job is admitted before it is made, so a refusal can hand the closure back. Admission and
//! closing change one word, and a pool does not terminate until it has taken as many jobs as it
//! admitted, so no job slips in behind a shutdown.

use std::{fmt, io};

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use crate::Job;
use crate::sorted_map::SortedMap;

const CLOSED: u64 = 1 << 63;
/// One lost race can be chance, and two are a crowd.
const FAILURES_BEFORE_BATCH: u32 = 2;

/// A job, after the number of its admission.
type Numbered = (u64, Job);

/// Why a pool did not take a task.
#[derive(Debug)]
#[non_exhaustive]
pub enum RejectReason {
    /// The pool has been shut down.
    ShutDown,
    /// The submission queue is at its capacity.
    Full,
    /// The pool has no thread, and could not start one.
    NoThread(io::Error),
    /// A periodic task was given a period of zero.
    ZeroPeriod,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShutDown => f.write_str("the pool has been shut down"),
            Self::Full => f.write_str("the submission queue is full"),
            Self::ZeroPeriod => f.write_str("the period must be longer than zero"),
            Self::NoThread(error) => {
                write!(f, "the pool has no thread, and could not start one: {error}")
            }
        }
    }
}

impl std::error::Error for RejectReason {}

#[derive(Default)]
pub(crate) struct Submissions {
    jobs: Injector<Numbered>,
    /// A count, and the `CLOSED` bit.
    admitted: CachePadded<AtomicU64>,
    taken: CachePadded<AtomicU64>,
    /// What a sifting took from `jobs` and found unclaimed. These come first.
    sifted: Mutex<SortedMap<u64, Job>>,
    /// Relaxed: written under that lock. A sifting sets it before it takes from `jobs`, which
    /// shows it to whoever takes the next.
    has_sifted: AtomicBool,
    /// Claims by handles since the last sifting. Relaxed: it only decides when to sift.
    spent: CachePadded<AtomicUsize>,
}

impl Submissions {
    /// Reserves a place, whose number the caller must give to [`push`](Self::push).
    #[inline]
    pub(crate) fn admit(&self, capacity: Option<usize>) -> Result<u64, RejectReason> {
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
                Ok(_) => return Ok(admitted),
                Err(newer) => admitted = newer,
            }
        }
    }

    /// As [`admit`](Self::admit), whether or not the queue is full or closed.
    #[inline]
    pub(crate) fn admit_regardless(&self) -> u64 {
        // Relaxed: only a count.
        self.admitted.fetch_add(1, Ordering::Relaxed) & !CLOSED
    }

    #[inline]
    pub(crate) fn push(&self, number: u64, job: Job) {
        self.jobs.push((number, job));
    }

    /// With a `rest`, a thread that has lost a race takes several jobs, and adds all but the oldest
    /// to it. So many threads with short tasks come seldom enough not to get in each other's way.
    #[inline]
    fn take_unsifted(&self, mut rest: Option<&mut Vec<Numbered>>) -> Option<Numbered> {
        let mut failures = 0;
        loop {
            let stolen = match rest.as_deref_mut().filter(|_| failures >= FAILURES_BEFORE_BATCH) {
                Some(rest) => steal_several(&self.jobs, rest),
                None => self.jobs.steal(),
            };
            match stolen {
                Steal::Success(numbered) => return Some(numbered),
                Steal::Empty => return None,
                Steal::Retry => ws_sync::back_off(failures),
            }
            failures += 1;
        }
    }

    /// The oldest job, and if `may_batch`, perhaps those after it.
    #[inline]
    pub(crate) fn take(&self, may_batch: bool) -> Option<(Job, Vec<Numbered>)> {
        let mut rest = Vec::new();
        let next = self.take_unsifted(may_batch.then_some(&mut rest));
        let (_, job) = if self.has_sifted() { self.take_sifted(next, &mut rest) } else { next }?;
        self.count_taken(1 + rest.len());
        Some((job, rest))
    }

    #[cold]
    fn take_sifted(&self, later: Option<Numbered>, rest: &mut Vec<Numbered>) -> Option<Numbered> {
        let mut sifted = self.sifted.lock();
        if let Some((number, job)) = later {
            sifted.insert(number, job);
        }
        for (number, job) in rest.drain(..) {
            sifted.insert(number, job);
        }
        let oldest = sifted.pop_first();
        if sifted.is_empty() {
            // Frees what a long queue needed.
            *sifted = SortedMap::default();
        }
        self.has_sifted.store(!sifted.is_empty(), Ordering::Relaxed);
        oldest
    }

    #[inline]
    fn has_sifted(&self) -> bool {
        self.has_sifted.load(Ordering::Relaxed)
    }

    #[inline]
    fn count_taken(&self, jobs: usize) {
        // Relaxed: those who wait on the count are woken through a `WaitList`.
        self.taken.fetch_add(jobs as u64, Ordering::Relaxed);
    }

    /// Call when a handle has claimed a submitted task. Once half of the jobs may be such, it
    /// removes them, which costs each claim a constant.
    pub(crate) fn note_spent(&self) -> Option<Vec<Job>> {
        let len = self.len();
        if len == 0 || 2 * (self.spent.fetch_add(1, Ordering::Relaxed) + 1) < len {
            return None;
        }
        let mut sifted = self.sifted.try_lock()?;
        self.spent.store(0, Ordering::Relaxed);
        self.has_sifted.store(true, Ordering::Relaxed);
        let mut unsifted = std::iter::from_fn(|| self.take_unsifted(None)).take(len);
        let (mut earlier, mut spent) = (std::mem::take(&mut *sifted), Vec::new());
        while let Some((number, job)) = earlier.pop_first().or_else(|| unsifted.next()) {
            if job.is_spent() { spent.push(job) } else { _ = sifted.insert(number, job) }
        }
        self.has_sifted.store(!sifted.is_empty(), Ordering::Relaxed);
        self.count_taken(spent.len());
        Some(spent)
    }

    /// It may miss jobs that are being sifted, so the sifter announces those that it leaves.
    #[inline]
    pub(crate) fn has_ready_job(&self) -> bool {
        !self.jobs.is_empty() || self.has_sifted()
    }

    /// Counts admitted jobs too, whether or not they have been pushed.
    pub(crate) fn len(&self) -> usize {
        self.not_taken(self.admitted.load(Ordering::Relaxed))
    }

    fn not_taken(&self, admitted: u64) -> usize {
        (admitted & !CLOSED).saturating_sub(self.taken.load(Ordering::Relaxed)) as usize
    }

    pub(crate) fn close(&self) {
        // Relaxed: this word's own order decides between admission and closing.
        self.admitted.fetch_or(CLOSED, Ordering::Relaxed);
    }
}

#[cfg(not(loom))]
use crossbeam_deque::Injector;

#[cfg(not(loom))]
#[cold]
fn steal_several<T>(from: &Injector<T>, rest: &mut Vec<T>) -> Steal<T> {
    let batch = crossbeam_deque::Worker::new_fifo();
    let oldest = from.steal_batch_and_pop(&batch);
    rest.extend(std::iter::from_fn(|| batch.pop()));
    oldest
}

#[cfg(loom)]
fn steal_several<T>(from: &Injector<T>, _: &mut Vec<T>) -> Steal<T> {
    from.steal()
}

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
