//! The one list of the queues where jobs wait, and which of them may have any.
//!
//! A queue that has jobs is *marked*. Whoever adds a job marks it afterwards, and whoever finds it
//! empty unmarks it and looks again. Each has a `SeqCst` fence in between, so the mark survives.

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};

use crate::job::Wanted;
use crate::queue::{Inboxes, RemoteDeque, SharedQueue, Submissions};
use crate::seat::{Seat, Seats};
use crate::util::{IndexSet, opaque_debug};

/// A queue that any thread may take from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueId {
    /// The forks that are in no deque.
    Shared,
    /// The jobs from outside the pool.
    Submissions,
    /// The jobs of requests that are in no deque. The arbiter has them.
    Requests,
    /// The scoped and detached forks of the thread in this seat.
    Forks(usize),
    /// The joins of the thread in this seat.
    Joins(usize),
}

impl QueueId {
    #[inline]
    pub(crate) fn number(self) -> usize {
        match self {
            Self::Shared => 0,
            Self::Submissions => 1,
            Self::Requests => 2,
            Self::Forks(seat) => 3 + 2 * seat,
            Self::Joins(seat) => 4 + 2 * seat,
        }
    }

    #[inline]
    pub(crate) fn numbered(number: usize) -> Self {
        match number {
            0 => Self::Shared,
            1 => Self::Submissions,
            2 => Self::Requests,
            _ if number.is_multiple_of(2) => Self::Joins(number / 2 - 2),
            _ => Self::Forks(number / 2 - 1),
        }
    }

    /// The seat, if it is a deque.
    #[inline]
    pub fn seat(self) -> Option<usize> {
        if let Self::Forks(seat) | Self::Joins(seat) = self { Some(seat) } else { None }
    }
}

/// What came of [`Queues::unmark_if_empty`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unmarking {
    /// There is no job, and whoever adds the next will mark the queue.
    Unmarked,
    HasJobs,
    /// A job came just then. The queue is marked again, and the caller must notify a thread.
    Remarked,
}

/// All of a pool's queues, and their marks.
pub struct Queues {
    pub(crate) seats: Seats,
    pub(crate) shared: CachePadded<SharedQueue>,
    pub(crate) submissions: Submissions,
    /// These have no `QueueId`, since only one thread may take from each.
    pub(crate) inboxes: Inboxes,
    /// Whether the arbiter has a job that any thread may take. It is ordered by the fences of marks.
    has_request_job: CachePadded<AtomicBool>,
    /// All the jobs that the arbiter has. Relaxed: each is counted before it is queued and after it is
    /// taken, by threads that quiescence waits for.
    request_jobs: CachePadded<AtomicUsize>,
    marked: IndexSet,
}

opaque_debug!(Queues);

impl Queues {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(usual_seats: usize, parallelism: usize) -> Self {
        Self {
            seats: Seats::new(usual_seats, parallelism),
            shared: CachePadded::default(),
            submissions: Submissions::default(),
            inboxes: Inboxes::default(),
            has_request_job: CachePadded::default(),
            request_jobs: CachePadded::default(),
            marked: IndexSet::new(QueueId::Forks(usual_seats).number()),
        }
    }

    /// The seat with this number.
    ///
    /// # Panics
    /// If no thread has had it.
    #[inline]
    pub fn seat(&self, index: usize) -> &Seat {
        self.seats.get(index).expect("seats are never freed")
    }

    #[inline]
    pub(crate) fn deque(&self, queue: QueueId) -> Option<&RemoteDeque> {
        let seat = self.seats.get(queue.seat()?)?;
        Some(if matches!(queue, QueueId::Joins(_)) { &seat.joins } else { &seat.forks })
    }

    /// Whether nothing can be taken from the queue before it is next marked.
    #[inline]
    pub fn is_empty(&self, queue: QueueId) -> bool {
        match queue {
            QueueId::Shared => self.shared.is_empty(),
            QueueId::Submissions => !self.submissions.has_ready_job(),
            QueueId::Requests => !self.has_request_job.load(Ordering::Relaxed),
            _ => self.deque(queue).is_none_or(RemoteDeque::is_drained),
        }
    }

    /// About how many jobs are there. It runs no users' code unless the queue is a deque.
    pub(crate) fn len(&self, queue: QueueId) -> usize {
        match queue {
            QueueId::Shared => self.shared.len(),
            QueueId::Submissions => self.submissions.len(),
            QueueId::Requests => usize::from(!self.is_empty(queue)),
            _ => self.deque(queue).map_or(0, RemoteDeque::len),
        }
    }

    /// False if the queue surely has nothing for a thread that wants this.
    pub(crate) fn may_have(&self, queue: QueueId, wanted: Wanted) -> bool {
        match queue {
            QueueId::Shared => self.shared.has(wanted),
            QueueId::Submissions | QueueId::Requests => wanted == Wanted::Anything,
            _ => self.deque(queue).is_some_and(|deque| deque.may_have_parts(&wanted.ancestry())),
        }
    }

    /// All jobs but the submissions. It relies on no mark.
    pub(crate) fn queued_tasks(&self) -> usize {
        let elsewhere =
            self.shared.len() + self.inboxes.len() + self.request_jobs.load(Ordering::Relaxed);
        self.seats.iter().fold(elsewhere, |sum, seat| sum.saturating_add(seat.queued()))
    }

    /// Whether any job waits anywhere.
    pub fn has_jobs(&self) -> bool {
        self.submissions.len() > 0 || self.queued_tasks() > 0
    }

    /// For the arbiter, before it queues jobs, or with a negative number after it has taken some.
    pub fn count_request_jobs(&self, change: isize) {
        if change != 0 {
            self.request_jobs.fetch_add(change as usize, Ordering::Relaxed);
        }
    }

    /// For the arbiter: says whether [`QueueId::Requests`] has a job. Its calls must not overlap.
    pub fn set_has_request_job(&self, has_job: bool) {
        if self.has_request_job.load(Ordering::Relaxed) != has_job {
            self.has_request_job.store(has_job, Ordering::Relaxed);
        }
    }

    /// Call after adding a job. Returns true if the queue was unmarked, and so has nobody on the way.
    #[inline]
    pub fn mark(&self, queue: QueueId) -> bool {
        // Pairs with the fence in `unmark_if_empty`: it sees the job, or we see the mark go.
        fence(Ordering::SeqCst);
        !self.is_marked(queue) && self.marked.insert(queue.number())
    }

    #[inline]
    pub(crate) fn is_marked(&self, queue: QueueId) -> bool {
        self.marked.contains(queue.number())
    }

    #[inline]
    pub(crate) fn unmark_if_empty(&self, queue: QueueId) -> Unmarking {
        if !self.is_marked(queue) {
            return Unmarking::Unmarked;
        }
        if !self.is_empty(queue) {
            return Unmarking::HasJobs;
        }
        self.marked.remove(queue.number());
        // Pairs with the fence in `mark`.
        fence(Ordering::SeqCst);
        if !self.is_empty(queue) && self.marked.insert(queue.number()) {
            Unmarking::Remarked
        } else {
            Unmarking::Unmarked
        }
    }

    /// The first marked queue for which `is_it` holds. Deques come in the order of their seats.
    #[inline]
    pub(crate) fn find_marked(&self, mut is_it: impl FnMut(QueueId) -> bool) -> Option<QueueId> {
        self.marked.find(|number| is_it(QueueId::numbered(number))).map(QueueId::numbered)
    }

    /// Visits each marked queue.
    #[inline]
    pub fn for_each_marked(&self, mut visit: impl FnMut(QueueId)) {
        self.marked.for_each(|number| visit(QueueId::numbered(number)));
    }

    #[inline]
    pub(crate) fn has_marked(&self) -> bool {
        !self.marked.is_empty()
    }
}
