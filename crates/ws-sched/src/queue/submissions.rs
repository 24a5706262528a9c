//! The queue for jobs from outside the pool.
//!
//! A job is *admitted* before it is made, so a refusal can hand the closure back. Admission and
//! closing change one word, and a pool does not terminate until it has taken as many jobs as it
//! admitted, so no job slips in behind a shutdown.

use std::collections::VecDeque;

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use crate::job::Job;

const CLOSED: u64 = 1 << 63;

/// One lost race can be chance, and two are a crowd.
const FAILURES_BEFORE_BATCH: u32 = 2;

/// A job, after the number of its admission.
type Numbered = (u64, Job);

#[derive(Default)]
pub(crate) struct Submissions {
    jobs: Injector<Numbered>,
    /// A count, and the `CLOSED` bit. Relaxed: this word's own order decides between admission and
    /// closing.
    admitted: CachePadded<AtomicU64>,
    /// Relaxed: those who wait on the count are woken after a fence.
    taken: CachePadded<AtomicU64>,
    /// What a purge took from `jobs` and found unclaimed, by number. These come first.
    survivors: Mutex<VecDeque<Numbered>>,
    /// Relaxed: written under that lock. A purge sets it before it takes from `jobs`, which
    /// shows it to whoever takes the next.
    has_survivors: AtomicBool,
    /// Claims by handles since the last purge.
    spent: CachePadded<AtomicUsize>,
}

/// Jobs come nearly in order, so this moves few.
fn insert(survivors: &mut VecDeque<Numbered>, job: Numbered) {
    survivors.insert(survivors.partition_point(|other| other.0 < job.0), job);
}

impl Submissions {
    /// Returns the number for a job, unless the queue is closed. The caller must push the job, or
    /// count it as taken.
    #[inline]
    pub(crate) fn admit(&self) -> Option<u64> {
        let next = |admitted| (admitted & CLOSED == 0).then_some(admitted + 1);
        self.admitted.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).ok()
    }

    /// As [`admit`](Self::admit), even if the queue is closed.
    pub(crate) fn admit_regardless(&self) -> u64 {
        self.admitted.fetch_add(1, Ordering::Relaxed) & !CLOSED
    }

    pub(crate) fn close(&self) {
        self.admitted.fetch_or(CLOSED, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn count_taken(&self, jobs: usize) {
        self.taken.fetch_add(jobs as u64, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::Relaxed) & !CLOSED
    }

    #[inline]
    pub(crate) fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }

    /// Counts admitted jobs too, whether or not they have been pushed.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.admitted().saturating_sub(self.taken()) as usize
    }

    #[inline]
    pub(crate) fn push(&self, number: u64, job: Job) {
        self.jobs.push((number, job));
    }

    /// With a `rest`, a thread that has lost a race takes several jobs, and adds all but the oldest
    /// to it. So many threads with short tasks come seldom enough not to get in each other's way.
    #[inline]
    fn steal(&self, mut rest: Option<&mut Vec<Numbered>>) -> Option<Numbered> {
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
        let next = self.steal(may_batch.then_some(&mut rest));
        let (_, job) = if self.has_survivors() { self.oldest_of(next, &mut rest) } else { next }?;
        self.count_taken(1 + rest.len());
        Some((job, rest))
    }

    pub(crate) fn take_one(&self) -> Option<Job> {
        self.take(false).map(|(job, _)| job)
    }

    /// Swaps jobs that were taken during or after a purge for the oldest survivor.
    #[cold]
    fn oldest_of(&self, later: Option<Numbered>, rest: &mut Vec<Numbered>) -> Option<Numbered> {
        let mut survivors = self.survivors.lock();
        later.into_iter().chain(rest.drain(..)).for_each(|job| insert(&mut survivors, job));
        let oldest = survivors.pop_front();
        if survivors.is_empty() {
            // Frees what a long queue needed.
            *survivors = VecDeque::new();
        }
        self.has_survivors.store(!survivors.is_empty(), Ordering::Relaxed);
        oldest
    }

    #[inline]
    fn has_survivors(&self) -> bool {
        self.has_survivors.load(Ordering::Relaxed)
    }

    /// Call when a handle has claimed a submitted task. Once half of the jobs may be such, this removes
    /// and returns them, which costs each claim a constant.
    pub(crate) fn note_spent(&self) -> Option<Vec<Job>> {
        let len = self.len();
        if len == 0 || 2 * (self.spent.fetch_add(1, Ordering::Release) + 1) < len {
            return None;
        }
        let mut survivors = self.survivors.try_lock()?;
        // Acquire: pairs with the addition above, and shows each claim that it forgets.
        self.spent.swap(0, Ordering::Acquire);
        self.has_survivors.store(true, Ordering::Relaxed);
        let (earlier, mut spent) = (std::mem::take(&mut *survivors), Vec::new());
        let later = std::iter::from_fn(|| self.steal(None)).take(self.len());
        for (number, job) in earlier.into_iter().chain(later) {
            if job.is_spent() { spent.push(job) } else { insert(&mut survivors, (number, job)) }
        }
        self.has_survivors.store(!survivors.is_empty(), Ordering::Relaxed);
        self.count_taken(spent.len());
        Some(spent)
    }

    /// It may miss jobs during a purge, so whoever purges notifies a thread of the survivors.
    #[inline]
    pub(crate) fn has_ready_job(&self) -> bool {
        !self.jobs.is_empty() || self.has_survivors()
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
struct Injector<T>(ws_sync::Mutex<std::collections::VecDeque<T>>, AtomicUsize);

#[cfg(loom)]
impl<T> Default for Injector<T> {
    fn default() -> Self {
        Self(Default::default(), AtomicUsize::new(0))
    }
}

#[cfg(loom)]
impl<T> Injector<T> {
    fn push(&self, item: T) {
        let mut items = self.0.lock();
        items.push_back(item);
        self.1.store(items.len(), Ordering::Relaxed);
    }

    fn steal(&self) -> Steal<T> {
        let mut items = self.0.lock();
        let item = items.pop_front();
        self.1.store(items.len(), Ordering::Relaxed);
        item.map_or(Steal::Empty, Steal::Success)
    }

    fn is_empty(&self) -> bool {
        self.1.load(Ordering::Relaxed) == 0
    }
}
