//! The chain of tokens through which a task learns that it has been cancelled.
//!
//! A token stands for one thing that can be cancelled, and links to the next one further out.
//! Cancelling marks one token and raises a process-wide epoch. A task that asks walks its chain, unless
//! it has already found that clean in this epoch.

use std::iter::successors;
use std::sync::Arc;
use std::{fmt, ptr};

use ws_sched::{RequestRef, Scheduler, SchedulerRef, Service};
use ws_sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

ws_sync::shared_static! {
    /// Counts cancellations. It starts above a new token's note.
    static EPOCH: AtomicU64 = AtomicU64::new(1);
}

/// The note of a token through which a task has been told of a cancellation. It is above every epoch,
/// so a task that has heard yes never hears no.
const TOLD: u64 = u64::MAX;

const CANCELLED: u8 = 1;
/// The code that it stands for has ended.
const RETIRED: u8 = 1 << 1;
/// A deadline or a pool can cancel it even after that.
const PINNED: u8 = 1 << 2;

/// Call after cancelling a token or a pool.
pub fn publish_cancellation() {
    // Release: pairs with the load in `Token::is_cancelled`, and shows what was cancelled.
    EPOCH.fetch_add(1, Ordering::Release);
}

/// Shuts a pool down, cancels every token that has it, and discards what has not started.
pub fn shutdown_now(pool: &Scheduler) {
    pool.cancel(&|| {
        publish_cancellation();
        pool.service::<Watchers>().unpark_all();
    });
}

/// A number that changes when any task may have become cancelled, and is never 0.
#[inline]
pub(crate) fn cancellation_epoch() -> u64 {
    // Relaxed: it only tells the caller to ask again.
    EPOCH.load(Ordering::Relaxed)
}

/// One link in the chain. Detached tasks hold one, so it may outlive what it stands for.
pub struct Token {
    /// Relaxed: the epoch publishes a cancellation, and retirement carries no data.
    state: AtomicU8,
    /// The latest epoch in which the whole chain was clean, or [`TOLD`].
    note: AtomicU64,
    outer: Mutex<Option<Arc<Token>>>,
    /// The pool whose `shutdown_now` cancels it, unless a token further out has that pool.
    pool: Option<SchedulerRef>,
    watchers: Watchers,
    /// Relaxed: it is read once the request's pool is quiescent, and set by one of that pool's tasks.
    has_left_pool: AtomicBool,
    /// Relaxed: it matters to the thread that read the deadline.
    has_shown_deadline: AtomicBool,
    // These are copied inwards, since retired tokens are unlinked.
    request: Option<RequestRef>,
    deadline: Deadline,
    is_shielded: bool,
}

/// What a new token adds to its chain.
#[derive(Default)]
pub(super) struct Link<'a> {
    pub(super) pool: Option<&'a Scheduler>,
    pub(super) request: Option<&'a RequestRef>,
    pub(super) deadline: Deadline,
    pub(super) is_shield: bool,
}

impl Token {
    pub(super) fn new(outer: Option<Arc<Self>>, link: Link<'_>) -> Arc<Self> {
        // A task that keeps forking its successor would otherwise build an endless chain.
        outer.as_ref().map(|outer| outer.next_needed());
        let pool = link.pool.filter(|pool| !pool.is_permanent()).map(SchedulerRef::new);
        let is_pinned = pool.is_some() || link.deadline != Deadline::NEVER;
        Arc::new(Self {
            state: AtomicU8::new(if is_pinned { PINNED } else { 0 }),
            note: AtomicU64::new(0),
            pool,
            watchers: Watchers::default(),
            has_left_pool: AtomicBool::new(false),
            has_shown_deadline: AtomicBool::new(false),
            request: link.request.cloned(),
            deadline: outer.as_ref().map_or(link.deadline, |it| it.deadline.min(link.deadline)),
            is_shielded: link.is_shield || outer.as_ref().is_some_and(|it| it.is_shielded),
            outer: Mutex::new(outer),
        })
    }

    /// The token of a request that is submitted to `pool`. Its maker cancels it at the deadline.
    pub fn of_submission(pool: &Scheduler, request: &RequestRef, deadline: Deadline) -> Arc<Self> {
        let link = Link { pool: Some(pool), request: Some(request), deadline, is_shield: false };
        let token = Self::new(None, link);
        // The request's first task has a token of its own.
        token.retire();
        token
    }

    /// The request of the tasks that have it.
    #[inline]
    pub fn request(&self) -> Option<&RequestRef> {
        self.request.as_ref()
    }

    /// The earliest deadline in the chain, for users' code.
    pub fn show_deadline(&self) -> Deadline {
        if self.deadline != Deadline::NEVER {
            self.has_shown_deadline.store(true, Ordering::Relaxed);
        }
        self.deadline
    }

    /// Cancels the request whose time is up, if the task has been shown the deadline. Such a task may have
    /// stopped by the clock, and must hear yes although the timer thread has not woken yet.
    #[inline]
    pub fn catch_up_with_clock(self: &Arc<Self>) {
        if self.has_shown_deadline.load(Ordering::Relaxed) {
            self.expire();
        }
    }

    #[cold]
    fn expire(self: &Arc<Self>) {
        if self.deadline.has_passed() && !self.is_cancelled() {
            let owner = self.and_outer().take_while(|it| it.deadline == self.deadline).last();
            owner.inspect(|token| token.cancel());
        }
    }

    /// Whether the chain ends at an `uncancellable`.
    #[inline]
    pub fn is_shielded(&self) -> bool {
        self.is_shielded
    }

    /// Cancels every chain that it is in.
    pub fn cancel(&self) {
        self.state.fetch_or(CANCELLED, Ordering::Relaxed);
        publish_cancellation();
        self.watchers.unpark_all();
    }

    /// Says that the code which it stands for has ended.
    pub fn retire(&self) {
        self.state.fetch_or(RETIRED, Ordering::Relaxed);
    }

    fn state(&self) -> u8 {
        self.state.load(Ordering::Relaxed)
    }

    /// Whether this very token has been cancelled.
    pub fn is_raised(&self) -> bool {
        self.state() & CANCELLED != 0
    }

    /// Whether code inside it has heard that it is cancelled, by this token or one further out.
    pub fn was_told(&self) -> bool {
        // Relaxed: code whose result the caller has was told before it handed that over.
        self.note.load(Ordering::Relaxed) == TOLD
    }

    /// Whether any code in the chain has yet to end.
    pub fn has_running_code(self: &Arc<Self>) -> bool {
        self.and_outer().any(|token| token.state() & RETIRED == 0)
    }

    /// Whether a task with its deadline has entered another pool, where work may outlive this one.
    pub fn has_left_pool(&self) -> bool {
        self.has_left_pool.load(Ordering::Relaxed)
    }

    /// For a call into `pool`. Returns whether the chain has that pool already.
    pub(super) fn carry_into(self: &Arc<Self>, pool: &Scheduler) -> bool {
        self.and_outer().fold(false, |has_pool, token| {
            if token.deadline != Deadline::NEVER {
                token.has_left_pool.store(true, Ordering::Relaxed);
            }
            has_pool || token.pool.as_ref().is_some_and(|own| ptr::eq(&**own, pool))
        })
    }

    /// Only users' code asks this, so a yes means that the task [was told](Self::was_told).
    #[inline]
    pub fn is_cancelled(self: &Arc<Self>) -> bool {
        // Acquire: pairs with `publish_cancellation`.
        let epoch = EPOCH.load(Ordering::Acquire);
        self.noted_since(epoch).unwrap_or_else(|| self.walk(epoch))
    }

    #[inline]
    fn noted_since(&self, epoch: u64) -> Option<bool> {
        // Acquire: pairs with the store in `walk`, and shows the notes further out.
        let note = self.note.load(Ordering::Acquire);
        (note >= epoch).then_some(note == TOLD)
    }

    fn walk(self: &Arc<Self>, epoch: u64) -> bool {
        let (mut passed, mut is_cancelled) = (Vec::new(), false);
        for token in self.and_outer() {
            if let Some(noted) = token.noted_since(epoch) {
                is_cancelled = noted;
                break;
            }
            is_cancelled = token.is_raised()
                || token.pool.as_ref().is_some_and(|pool| pool.lifecycle.is_cancelled());
            passed.push(token);
            if is_cancelled {
                break;
            }
        }
        // From the outside in, so that a task which is told by a note finds its request's note set.
        for token in passed.iter().rev() {
            // Release: pairs with `noted_since`.
            token.note.fetch_max(if is_cancelled { TOLD } else { epoch }, Ordering::Release);
        }
        is_cancelled
    }

    /// Runs `wait`, during which a cancellation of the chain unparks `parker`.
    pub fn unparking<R>(self: &Arc<Self>, parker: &Arc<Parker>, wait: impl FnOnce() -> R) -> R {
        struct Watching<'a>(Vec<Arc<Token>>, &'a Arc<Parker>);
        impl Drop for Watching<'_> {
            fn drop(&mut self) {
                self.0.iter().flat_map(|it| it.all_watchers()).for_each(|it| it.remove(self.1));
            }
        }
        let watching = Watching(self.and_outer().collect(), parker);
        watching.0.iter().flat_map(|it| it.all_watchers()).for_each(|it| it.add(parker));
        wait()
    }

    fn all_watchers(&self) -> impl Iterator<Item = &Watchers> {
        [&self.watchers].into_iter().chain(self.pool.as_ref().map(|pool| pool.service()))
    }

    /// Unlinks the tokens that come next and can no longer cancel. Locks go from inner to outer.
    fn next_needed(&self) -> Option<Arc<Self>> {
        let mut link = self.outer.lock();
        while let Some(needless) = link.take_if(|outer| outer.state() == RETIRED) {
            *link = needless.outer.lock().clone();
        }
        link.clone()
    }

    fn and_outer(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        successors(Some(Arc::clone(self)), |token| token.next_needed())
    }
}

impl Drop for Token {
    /// A loop, since recursion over a long chain would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.outer.lock().take();
        while let Some(token) = next.and_then(Arc::into_inner) {
            next = token.outer.lock().take();
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}

/// The threads that sleep until a token or a pool is cancelled.
///
/// A sleeper asks after it has been added, and a canceller unparks after it has published. The lock
/// orders the two, so either the sleeper hears yes or it is unparked.
#[derive(Default)]
struct Watchers(Mutex<Vec<Arc<Parker>>>);

impl Service for Watchers {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::default()
    }
}

impl Watchers {
    fn add(&self, parker: &Arc<Parker>) {
        self.0.lock().push(Arc::clone(parker));
    }

    fn remove(&self, parker: &Arc<Parker>) {
        let mut parkers = self.0.lock();
        let own = parkers.iter().position(|other| Arc::ptr_eq(other, parker));
        drop(own.map(|own| parkers.swap_remove(own)));
    }

    fn unpark_all(&self) {
        self.0.lock().iter().for_each(|parker| parker.unpark());
    }
}
