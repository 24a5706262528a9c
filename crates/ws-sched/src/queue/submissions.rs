//! The queue for jobs from outside the pool.

use std::collections::BTreeMap;

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::Intake;
use crate::sorted_map::SortedMap;
use crate::{Job, Priority, TaskId};

/// One lost race can be chance, and two are a crowd.
const FAILURES_BEFORE_BATCH: u32 = 2;

/// A job, after the number of its admission.
type Numbered = (u64, Job);

/// The plain jobs. Those of requests are on the board, and are only counted here.
#[derive(Default)]
pub(crate) struct Submissions {
    jobs: Injector<Numbered>,
    /// By priority.
    intakes: [Intake; 3],
    /// What a sifting took from `jobs` and found unclaimed. These come first.
    sifted: Mutex<Sifted>,
    /// Relaxed: written under that lock. A sifting sets it before it takes from `jobs`, which
    /// shows it to whoever takes the next.
    has_sifted: AtomicBool,
    /// Claims by handles since the last sifting.
    spent: CachePadded<AtomicUsize>,
}

#[derive(Default)]
struct Sifted {
    /// A withdrawn job leaves a gap until the next sifting. The first is never a gap.
    jobs: SortedMap<u64, Option<Job>>,
    /// Each job's number, by its task's id. It is kept only once a job has been withdrawn.
    numbers: Option<BTreeMap<usize, u64>>,
}

impl Sifted {
    fn insert(&mut self, (number, job): Numbered) {
        self.numbers.as_mut().map(|numbers| numbers.insert(job.id().0, number));
        self.jobs.insert(number, Some(job));
    }

    fn pop_first(&mut self) -> Option<Numbered> {
        let (number, job) = self.jobs.pop_first()?;
        let job = job.expect("the first is never a gap");
        // A task that has been woken again may have a later job.
        if let Some(numbers) =
            self.numbers.as_mut().filter(|it| it.get(&job.id().0) == Some(&number))
        {
            numbers.remove(&job.id().0);
        }
        self.trim();
        Some((number, job))
    }

    fn take_if_spent(&mut self, task: TaskId) -> Option<Job> {
        let numbered =
            self.jobs.iter().filter_map(|(number, job)| Some((job.as_ref()?.id().0, *number)));
        let numbers = self.numbers.get_or_insert_with(|| numbered.collect());
        let job = self.jobs.get_mut(*numbers.get(&task.0)?)?.take_if(|job| job.is_spent())?;
        numbers.remove(&task.0);
        self.trim();
        Some(job)
    }

    fn trim(&mut self) {
        while self.jobs.iter().next().is_some_and(|(_, job)| job.is_none()) {
            self.jobs.pop_first();
        }
        if self.jobs.is_empty() {
            // Frees what a long queue needed.
            *self = Self::default();
        }
    }
}

impl Submissions {
    #[inline]
    pub(crate) fn intake(&self, priority: Priority) -> &Intake {
        &self.intakes[priority as usize]
    }

    #[inline]
    fn plain(&self) -> &Intake {
        self.intake(Priority::Normal)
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
        self.plain().count_taken(1 + rest.len());
        Some((job, rest))
    }

    #[cold]
    fn take_sifted(
        &self,
        mut later: Option<Numbered>,
        rest: &mut Vec<Numbered>,
    ) -> Option<Numbered> {
        let mut sifted = self.sifted.lock();
        // Its task may have been withdrawn while we had it in hand, and then it must not go back.
        let spent = later.take_if(|(_, job)| job.is_spent());
        later.into_iter().chain(rest.drain(..)).for_each(|job| sifted.insert(job));
        let oldest = spent.or_else(|| sifted.pop_first());
        self.has_sifted.store(!sifted.jobs.is_empty(), Ordering::Relaxed);
        oldest
    }

    #[inline]
    fn has_sifted(&self) -> bool {
        self.has_sifted.load(Ordering::Relaxed)
    }

    /// Call when a handle has claimed a submitted task. Once half of the jobs may be such, it
    /// is time to [`sift`](Self::sift), which then costs each claim a constant.
    pub(crate) fn note_spent(&self) -> bool {
        let len = self.plain().len();
        len > 0 && 2 * (self.spent.fetch_add(1, Ordering::Release) + 1) >= len
    }

    /// Removes the jobs that handles have claimed. Unless it `must`, it gives way to another sifting.
    pub(crate) fn sift(&self, must: bool) -> Option<Vec<Job>> {
        let mut sifted = if must { self.sifted.lock() } else { self.sifted.try_lock()? };
        // Acquire: pairs with `note_spent`, and shows each claim that it forgets.
        self.spent.swap(0, Ordering::Acquire);
        let mut earlier = std::mem::take(&mut sifted.jobs);
        sifted.numbers = None;
        let mut earlier = std::iter::from_fn(|| earlier.pop_first())
            .filter_map(|(number, job)| Some((number, job?)));
        Some(self.sort_out(&mut sifted, &mut earlier, None))
    }

    /// Removes the job of a task that a handle has claimed. It looks at no other job twice, so that costs
    /// a constant on average.
    pub(crate) fn withdraw(&self, task: TaskId) -> Vec<Job> {
        self.sort_out(&mut self.sifted.lock(), &mut std::iter::empty(), Some(task))
    }

    /// Moves `earlier` and all of `jobs` to `sifted`. Returns those that are spent, and the job of `task`.
    fn sort_out(
        &self,
        sifted: &mut Sifted,
        earlier: &mut dyn Iterator<Item = Numbered>,
        task: Option<TaskId>,
    ) -> Vec<Job> {
        let (len, mut spent) = (self.plain().len(), Vec::new());
        self.has_sifted.store(true, Ordering::Relaxed);
        for (number, job) in
            earlier.chain(std::iter::from_fn(|| self.take_unsifted(None)).take(len))
        {
            if job.is_spent() { spent.push(job) } else { sifted.insert((number, job)) }
        }
        spent.extend(task.and_then(|task| sifted.take_if_spent(task)));
        self.has_sifted.store(!sifted.jobs.is_empty(), Ordering::Relaxed);
        self.plain().count_taken(spent.len());
        spent
    }

    /// It may miss jobs that are being sifted, so the sifter announces those that it leaves.
    #[inline]
    pub(crate) fn has_ready_job(&self) -> bool {
        !self.jobs.is_empty() || self.has_sifted()
    }

    /// Of all priorities.
    pub(crate) fn len(&self) -> usize {
        self.intakes.iter().map(Intake::len).sum()
    }

    pub(crate) fn close(&self) {
        self.intakes.iter().for_each(Intake::close);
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
