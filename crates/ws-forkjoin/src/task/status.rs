//! A task's state word, and the side table that few tasks need.

use std::sync::Arc;
use std::task::Waker;

use ws_sched::{Local, PanicHandler, Scheduler};
use ws_sync::atomic::{AtomicU32, Ordering};
use ws_sync::{Mutex, OnceBox};

use super::arena::Home;
use super::bit;
use super::wakers::Wakers;
use crate::Panic;
use crate::context::{Flag, Token};
use crate::error::{catch, report};
use crate::probe::Probe;

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskState {
    /// It has not started, and may be waiting for a prerequisite, a promise or a timer.
    Queued,
    /// It has started and not ended. A cancelled task stays here until its closure returns, and
    /// so does a future between polls, or a periodic task between runs.
    Running,
    /// It returned a value.
    Succeeded,
    /// It panicked.
    Panicked,
    /// It was cancelled, and is not running. Its closure may be dropped a moment later.
    Cancelled,
}

/// Changes to the word are `AcqRel` and loads `Acquire`. So `DONE` shows the outcome, `WATCHED`
/// shows the side table, and the last owner to leave sees all that the other did.
pub(crate) struct Status {
    word: AtomicU32,
    /// Here only because it fits in the padding.
    pub(super) home: Home,
    extra: OnceBox<Extra>,
}

#[derive(Default)]
struct Extra {
    probe: Option<Box<Probe>>,
    panic: Mutex<Option<Panic>>,
    wakers: Mutex<Wakers>,
    token: Mutex<Option<Arc<Token>>>,
    queued: Mutex<Option<Box<dyn Queued>>>,
}

/// What a submitted task holds until it starts or is cancelled, such as its room in a bounded queue.
pub trait Queued: Send {
    /// The task is about to start if it `would_start`, and times out instead if this returns false. It
    /// must not unwind.
    fn leave(self: Box<Self>, would_start: bool) -> bool;
}

impl Status {
    #[inline]
    pub(super) fn new(owners: u32, probe: Option<Box<Probe>>) -> Self {
        let extra = OnceBox::default();
        if probe.is_some() {
            extra.get_or_init(|| Extra { probe, ..Extra::default() });
        }
        Self { word: AtomicU32::new(owners), home: Home::default(), extra }
    }

    #[inline]
    pub(super) fn at(self, home: Home) -> Self {
        Self { home, ..self }
    }

    #[inline]
    pub(crate) fn load(&self) -> u32 {
        self.word.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn set(&self, bits: u32) -> u32 {
        self.word.fetch_or(bits, Ordering::AcqRel)
    }

    #[inline]
    pub(super) fn update(&self, change: impl FnMut(u32) -> Option<u32>) -> Result<u32, u32> {
        self.word.fetch_update(Ordering::AcqRel, Ordering::Acquire, change)
    }

    /// For code outside this module, which can set only [`STEERING`](bit::STEERING) bits.
    #[inline]
    pub(crate) fn raise(&self, bits: u32) -> u32 {
        self.set(bits & bit::STEERING)
    }

    /// For code outside this module, which can change only [`STEERING`](bit::STEERING) bits.
    #[inline]
    pub(crate) fn steer(&self, change: impl Fn(u32) -> Option<u32>) -> Result<u32, u32> {
        self.update(|word| Some(word & !bit::STEERING | change(word)? & bit::STEERING))
    }

    /// For the claimer: sets `DONE` and the outcome, gives up `share`, and returns the word as it was.
    #[inline]
    pub(super) fn end(&self, outcome: u32, share: u32) -> u32 {
        self.word.fetch_add((bit::DONE | outcome) - share, Ordering::AcqRel)
    }

    /// Call when a joiner or a canceller has claimed the task, and so left its job with nothing to run.
    pub(crate) fn drop_spent_jobs(&self, scheduler: &Scheduler) {
        let word = self.load();
        if word & bit::SUBMITTED != 0 {
            scheduler.note_spent_submission();
        }
        // One that has had several jobs may have left them in both places.
        if word & bit::SUBMITTED == 0 || word & bit::STARTED != 0 {
            Local::with_attached_to(scheduler, |local| local.map(Local::drop_spent_forks));
        }
    }

    /// Gives up one owner's share, and returns the word as it was.
    ///
    /// # Safety
    /// The caller has that share, which keeps the status alive until the change and no longer.
    #[inline]
    pub(super) unsafe fn disown(this: *const Self, owner: u32) -> u32 {
        // SAFETY: as the caller says.
        unsafe { &(*this).word }.fetch_sub(owner, Ordering::AcqRel)
    }

    #[inline]
    pub(super) fn claim(&self) -> bool {
        self.set(bit::CLAIMED) & bit::CLAIMED == 0
    }

    /// As [`claim`](Self::claim), but not if one of these bits is set.
    #[inline]
    pub(super) fn claim_unless(&self, bits: u32) -> bool {
        self.update(|word| (word & (bit::CLAIMED | bits) == 0).then_some(word | bit::CLAIMED))
            .is_ok()
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.load() & bit::DONE != 0
    }

    pub(crate) fn state(&self) -> TaskState {
        let word = self.load();
        match () {
            () if word & bit::WITHDRAWN != 0 => TaskState::Cancelled,
            () if word & (bit::CLAIMED | bit::STARTED) == 0 => TaskState::Queued,
            () if word & bit::DONE == 0 => TaskState::Running,
            () if word & (bit::CANCEL | bit::SKIPPED) != 0 => TaskState::Cancelled,
            () if word & bit::PANIC != 0 => TaskState::Panicked,
            () => TaskState::Succeeded,
        }
    }

    /// For the claimer: publishes the outcome, and wakes the waiters.
    #[inline]
    pub(super) fn complete(&self, outcome: u32, panics: Option<&PanicHandler>) {
        let word = self.set(bit::DONE | outcome);
        if word & bit::WATCHED != 0 {
            self.tell_watchers(word, panics);
        }
    }

    #[cold]
    pub(crate) fn tell_watchers(&self, word: u32, panics: Option<&PanicHandler>) {
        if let Some(token) = self.token() {
            // The canceller may not have come to the token yet, and a retired one is unlinked.
            if word & bit::CANCEL != 0 && !token.is_raised() {
                token.cancel();
            }
            token.retire();
        }
        let wakers = std::mem::take(&mut *self.extra().wakers.lock());
        for waker in wakers.into_all() {
            catch(|| waker.wake()).unwrap_or_else(|payload| report(payload, panics));
        }
    }

    /// Returns the word as it was. If the task has ended or been cancelled already, the error says whether
    /// it counts as cancelled.
    pub(crate) fn request_cancel(&self) -> Result<u32, bool> {
        let cancel = |word| match word & (bit::DONE | bit::CANCEL | bit::CLAIMED) {
            0 => Some(withdrawn(word)),
            bit::CLAIMED => Some(word | bit::CANCEL),
            _ => None,
        };
        let outcome = self.update(cancel);
        // A second canceller does this too, so that the task can see it by the time that either returns.
        if outcome.unwrap_or_else(|word| word) & (bit::WATCHED | bit::DONE) == bit::WATCHED {
            self.token().inspect(|token| token.cancel());
        }
        outcome.map_err(|word| word & (bit::CANCEL | bit::SKIPPED) != 0)
    }

    /// Cancels it for a deadline, unless it has been claimed or cancelled. Returns the word as it was.
    pub(crate) fn time_out(&self) -> Option<u32> {
        let is_untouched = |word| word & (bit::CLAIMED | bit::CANCEL) == 0;
        self.update(|word| is_untouched(word).then_some(withdrawn(word) | bit::TIMED_OUT)).ok()
    }

    /// Whether code inside the task has heard of a cancellation that reaches the task itself.
    #[inline]
    pub(super) fn was_told(&self) -> bool {
        self.load() & bit::WATCHED != 0 && self.token().is_some_and(|token| token.was_told())
    }

    /// For the maker of a task that is not queued yet.
    #[inline]
    pub(crate) fn hold_while_queued(&self, queued: Option<Box<dyn Queued>>) {
        if queued.is_some() {
            *self.extra().queued.lock() = queued;
            self.set(bit::WATCHES_QUEUE);
        }
    }

    /// See [`Queued::leave`].
    #[cold]
    pub(crate) fn leave_queue(&self, would_start: bool) -> bool {
        let queued = self.extra.get().and_then(|extra| extra.queued.lock().take());
        queued.is_none_or(|queued| queued.leave(would_start))
    }

    fn extra(&self) -> &Extra {
        self.extra.get_or_init(Extra::default)
    }

    /// Has `waker` woken at completion, in place of any other with this key. The caller looks at
    /// [`is_done`](Self::is_done) afterwards.
    pub(crate) fn watch(&self, key: usize, waker: Waker) {
        // Dropped after the lock, since a waker's drop is users' code.
        let _replaced = self.extra().wakers.lock().insert(key, waker);
        self.set(bit::WATCHED);
    }

    pub(crate) fn unwatch(&self, key: usize) {
        // Dropped after the lock, since a waker's drop is users' code.
        let _waker = self.extra.get().and_then(|extra| extra.wakers.lock().remove(key));
    }

    #[inline]
    pub(crate) fn probe(&self) -> Option<&Probe> {
        self.extra.get()?.probe.as_deref()
    }

    pub(crate) fn store_panic(&self, panic: Panic) {
        *self.extra().panic.lock() = Some(panic);
    }

    pub(crate) fn take_panic(&self) -> Option<Panic> {
        self.extra.get()?.panic.lock().take()
    }
}

/// A task that is cancelled while nobody has claimed it is ready at once, to be skipped.
fn withdrawn(word: u32) -> u32 {
    word & !bit::WAITING | bit::CANCEL | bit::WITHDRAWN | bit::DOOMED
}

/// Only code that runs inside the task makes a token.
impl Flag for Status {
    fn token(&self) -> Option<Arc<Token>> {
        self.extra.get()?.token.lock().clone()
    }

    fn adopt(&self, token: Arc<Token>) -> Arc<Token> {
        let mut slot = self.extra().token.lock();
        // A canceller that comes after this change finds the token, once the lock is free.
        if slot.is_none() && self.set(bit::WATCHED) & bit::CANCEL != 0 {
            token.cancel();
        }
        Arc::clone(slot.get_or_insert(token))
    }
}
