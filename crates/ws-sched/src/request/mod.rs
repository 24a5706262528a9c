//! A request is a task and its descendants, with a priority and perhaps a limit on its threads.
//!
//! All other work is *plain*, and counts as one request of normal priority. Until a pool has had a
//! request, all of this costs it a look at one flag. `docs/protocols/requests.md` has the rules.

mod board;
mod label;
mod loans;
mod rank;
mod team;
mod waits;

use std::fmt;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering};
use ws_sync::{Mutex, clock};

pub(crate) use board::Board;
pub(crate) use label::{Label, Question};
pub use rank::Priority;
pub(crate) use rank::{Promotion, Rank, Standing};
pub(crate) use team::{Absence, Team};
pub use waits::PriorityStats;
pub(crate) use waits::Waits;

use crate::queue::SharedQueue;
use crate::{Alarm, Scheduler};

/// What the tasks of one request share.
pub struct Request {
    /// The number of its pool. It means nothing to any other.
    pool: usize,
    priority: Priority,
    /// Its own, or one that it has been lent. Relaxed: written under the board's lock, and a label's
    /// lock orders it against the label's copy.
    in_effect: AtomicU8,
    /// See [`Standing`]. Relaxed: only reviews write it.
    usage: AtomicU32,
    made_at: Duration,
    /// Whether its first task is on the board. Relaxed: written under the board's lock.
    is_queued: AtomicBool,
    /// Where it is on the board. Locked only under the board's lock.
    listing: Mutex<Option<board::Key>>,
    team: Option<Team>,
    /// The nearest request with a limit that it was invoked from.
    outer: Option<Arc<Request>>,
    /// Its jobs that are in no lane.
    pub(crate) backlog: SharedQueue,
    deadline: Mutex<Option<Alarm>>,
}

impl Request {
    /// A request that at most `max_threads` threads of `pool` work on. They count against the limits
    /// of its `caller` too.
    pub fn new(
        pool: &Scheduler,
        priority: Priority,
        max_threads: Option<usize>,
        caller: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        pool.requests.note_use();
        let outer =
            Self::teams(caller.filter(|it| it.is_in(pool))).next().map(|(it, _)| Arc::clone(it));
        // A team that could never be the one to refuse would only lengthen the chain.
        let is_tighter =
            |limit: &usize| Request::teams(outer.as_ref()).all(|(_, team)| *limit < team.limit);
        let max_threads = max_threads.filter(is_tighter);
        Arc::new(Self { outer, ..Self::in_pool(pool.number, priority, max_threads) })
    }

    /// The teams in which a thread needs a berth to work for a request, innermost first.
    pub(crate) fn teams(request: Option<&Arc<Self>>) -> impl Iterator<Item = (&Arc<Self>, &Team)> {
        successors(request, |it| it.outer.as_ref()).filter_map(|it| Some((it, it.team.as_ref()?)))
    }

    fn in_pool(pool: usize, priority: Priority, max_threads: Option<usize>) -> Self {
        Self {
            pool,
            priority,
            in_effect: AtomicU8::new(priority as u8),
            usage: AtomicU32::new(0),
            made_at: clock::now(),
            is_queued: AtomicBool::new(false),
            listing: Mutex::new(None),
            team: max_threads.map(Team::new),
            outer: None,
            backlog: SharedQueue::default(),
            deadline: Mutex::new(None),
        }
    }

    /// The priority that it was given.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// Keeps `alarm` set for as long as any of its tasks, or a handle to one, is left.
    pub fn keep(&self, alarm: Alarm) {
        // Dropped after the lock.
        let _earlier = self.deadline.lock().replace(alarm);
    }

    #[inline]
    pub(crate) fn is_in(&self, pool: &Scheduler) -> bool {
        self.pool == pool.number
    }

    pub(crate) fn age(&self) -> Duration {
        clock::now().saturating_sub(self.made_at)
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.is_queued.load(Ordering::Relaxed)
    }

    pub(crate) fn standing(&self) -> Standing {
        let priority = Priority::ALL[usize::from(self.in_effect.load(Ordering::Relaxed))];
        Standing { priority, usage: self.usage.load(Ordering::Relaxed) }
    }

    /// For a review that has found this many threads running it.
    pub(crate) fn charge(&self, threads: u32) {
        self.usage.store(self.standing().after_review(threads).usage, Ordering::Relaxed);
    }

    pub(crate) fn forget_usage(&self) {
        self.usage.store(0, Ordering::Relaxed);
    }

    /// Whether more than half of the time to its deadline has gone.
    fn is_stale(&self) -> bool {
        let allowed = |alarm: &Alarm| alarm.due().saturating_sub(self.made_at);
        self.deadline.lock().as_ref().is_some_and(|alarm| self.age() > allowed(alarm) / 2)
    }

    /// Zero stands for plain work.
    #[inline]
    pub(crate) fn address(request: Option<&Arc<Self>>) -> usize {
        request.map_or(0, |request| Arc::as_ptr(request).addr())
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("priority", &self.priority).finish_non_exhaustive()
    }
}

/// What a pool keeps for its requests.
pub(crate) struct Requests {
    /// Never cleared. Relaxed, and left out of models: whoever has a request's job has seen it, and a
    /// thread that has not is called to that job as to any other.
    is_used: std::sync::atomic::AtomicBool,
    /// Stands for all plain work. It has no jobs of its own.
    pub(crate) plain: Arc<Request>,
    /// The jobs in all backlogs. Relaxed: it is counted before a job is put and after it is taken, by
    /// threads that quiescence waits for.
    backlogged: CachePadded<AtomicUsize>,
    pub(crate) promotion: Promotion,
    pub(crate) waits: CachePadded<[Waits; 3]>,
}

impl Requests {
    pub(crate) fn new() -> Self {
        Self {
            is_used: false.into(),
            plain: Arc::new(Request::in_pool(0, Priority::Normal, None)),
            backlogged: CachePadded::default(),
            promotion: Promotion::default(),
            waits: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    pub(crate) fn note_use(&self) {
        if !self.is_used() {
            self.is_used.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn backlogged(&self) -> usize {
        if self.is_used() { self.backlogged.load(Ordering::Relaxed) } else { 0 }
    }

    pub(crate) fn count_in(&self) {
        self.backlogged.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn count_out(&self, jobs: usize) {
        if jobs > 0 {
            self.backlogged.fetch_sub(jobs, Ordering::Relaxed);
        }
    }

    /// `None` stands for plain work.
    pub(crate) fn rank(&self, standing: Option<Standing>) -> Rank {
        self.promotion.rank(standing.unwrap_or_else(|| self.plain.standing()))
    }
}
