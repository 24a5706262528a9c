//! What the tasks of one request share.

use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use ws_sched::{Priority, RequestRef, SharedQueue, address_of};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use ws_sync::clock::{self, Deadline};
use ws_timer::Alarm;

use crate::permits::Permits;
use crate::rank::Standing;

/// A request's place in the run queue. Within a priority, those that have run less come first, and then those
/// that were listed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) priority: Priority,
    pub(crate) weight: u32,
    pub(crate) ticket: u64,
}

/// A task and its descendants, with a priority, and perhaps a limit on its threads and a deadline.
pub struct Request {
    /// The number of its pool.
    pool: usize,
    pub(crate) priority: Priority,
    /// Its own, or one that it has inherited. Relaxed: written under the run queue's lock, and a label's
    /// lock orders it against the label's copy.
    pub(crate) in_effect: AtomicU8,
    /// See [`Standing`]. Relaxed: only ticks write it.
    usage: AtomicU32,
    made_at: Duration,
    pub(crate) deadline: Deadline,
    /// Whether its first task is in the run queue. Relaxed: written under that queue's lock.
    pub(crate) is_queued: AtomicBool,
    /// Locked only under the run queue's lock.
    pub(crate) key: Mutex<Option<Key>>,
    limit: Option<Limit>,
    /// The nearest request with a limit that it was invoked from.
    outer: Option<Arc<Request>>,
    /// Its jobs that are in no deque.
    pub(crate) backlog: SharedQueue,
    /// It is set for as long as any of its tasks, or a handle to one, is left.
    pub(crate) alarm: Mutex<Option<Alarm>>,
    /// Its share in the count of its pool's requests.
    pub(crate) alive: Option<Box<dyn Any + Send + Sync>>,
}

/// The `max_threads` of a request.
pub(crate) struct Limit {
    max_threads: usize,
    /// Unique in the process, and greater for a later one.
    pub(crate) number: usize,
    pub(crate) state: Mutex<LimitState>,
    /// Relaxed: written under the lock, and then copied to the seats under their labels' locks.
    pub(crate) is_full: AtomicBool,
    /// Relaxed: only a hint.
    pub(crate) is_crowded: AtomicBool,
}

pub(crate) struct LimitState {
    pub(crate) permits: Permits,
    /// The seats that work for the request, or for one inside it.
    pub(crate) seats: Vec<usize>,
    /// Those requests, if they have a backlog that is not listed for want of a permit.
    pub(crate) held_back: Vec<Arc<Request>>,
    pub(crate) held_addresses: HashSet<usize>,
}

impl Limit {
    fn new(max_threads: usize) -> Self {
        static LIMITS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let (seats, held_back, held_addresses, is_full, is_crowded) = Default::default();
        let state = Mutex::new(LimitState {
            permits: Permits::new(max_threads),
            seats,
            held_back,
            held_addresses,
        });
        // Relaxed: it carries no data.
        Self {
            max_threads,
            number: LIMITS.fetch_add(1, Ordering::Relaxed),
            state,
            is_full,
            is_crowded,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// Returns whether it is full. It then offers this request's backlog again once it is not.
    pub(crate) fn holds_back(&self, request: &Arc<Request>) -> bool {
        let mut state = self.state.lock();
        if self.is_full() && state.held_addresses.insert(address_of(Some(request))) {
            state.held_back.push(Arc::clone(request));
        }
        self.is_full()
    }
}

impl Request {
    /// Its threads count against the limits of its `caller` too.
    pub(crate) fn new(
        pool: usize,
        priority: Priority,
        max_threads: Option<usize>,
        caller: Option<&Arc<Self>>,
    ) -> Self {
        let outer = Self::limits(caller).next();
        // A limit that could never be the one to refuse would only lengthen the chain.
        let is_tighter = |own: &usize| outer.is_none_or(|(_, outer)| *own < outer.max_threads);
        Self {
            pool,
            priority,
            in_effect: AtomicU8::new(priority as u8),
            usage: AtomicU32::new(0),
            made_at: clock::now(),
            deadline: Deadline::NEVER,
            is_queued: AtomicBool::new(false),
            key: Mutex::new(None),
            limit: max_threads.filter(is_tighter).map(Limit::new),
            outer: outer.map(|(request, _)| Arc::clone(request)),
            backlog: SharedQueue::default(),
            alarm: Mutex::new(None),
            alive: None,
        }
    }

    /// The scheduler's view of it, with its type again.
    pub(crate) fn of(request: &RequestRef) -> &Self {
        (&**request as &dyn Any).downcast_ref().expect("no other crate makes requests")
    }

    /// As [`of`](Self::of), for an owner.
    pub(crate) fn share(request: &RequestRef) -> Arc<Self> {
        let request: Arc<dyn Any + Send + Sync> = request.clone();
        request.downcast().expect("no other crate makes requests")
    }

    /// The limits for which a thread needs a permit to work on a request, tightest first.
    pub(crate) fn limits(
        request: Option<&Arc<Self>>,
    ) -> impl Iterator<Item = (&Arc<Self>, &Limit)> {
        successors(request, |it| it.outer.as_ref()).filter_map(|it| Some((it, it.limit.as_ref()?)))
    }

    /// For a request that has one.
    pub(crate) fn own_limit(&self) -> &Limit {
        self.limit.as_ref().expect("only a request with a limit has permits")
    }

    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |it| it.outer.as_deref())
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

    /// For a tick that has found this many threads running it.
    pub(crate) fn charge(&self, threads: u32) {
        self.usage.store(self.standing().after_tick(threads).usage, Ordering::Relaxed);
    }

    pub(crate) fn forget_usage(&self) {
        self.usage.store(0, Ordering::Relaxed);
    }

    /// Whether more than half of the time to its deadline has gone.
    pub(crate) fn is_stale(&self) -> bool {
        self.deadline.remaining().is_some_and(|left| left < self.age())
    }
}

impl ws_sched::Request for Request {
    fn pool(&self) -> usize {
        self.pool
    }

    fn priority(&self) -> Priority {
        self.priority
    }

    fn limit(&self) -> Option<usize> {
        self.and_outer().find_map(|it| Some(it.limit.as_ref()?.max_threads))
    }

    fn is_limited_by(&self, address: usize) -> bool {
        self.and_outer().any(|it| std::ptr::from_ref(it).addr() == address)
    }

    fn is_crowded(&self) -> bool {
        self.and_outer().flat_map(|it| &it.limit).any(|it| it.is_crowded.load(Ordering::Relaxed))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("priority", &self.priority).finish_non_exhaustive()
    }
}
