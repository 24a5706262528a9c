//! A task's state word, and the side table that few tasks need.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use ws_sched::{Flag, Local, Scheduler, Token, publish_cancellation};
use ws_sync::atomic::{AtomicU32, Ordering};
use ws_sync::{Mutex, OnceBox};

use super::arena::Home;
use crate::Panic;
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
    /// It was cancelled, and is not running.
    Cancelled,
}

/// The bits of the state word.
pub(crate) mod bit {
    /// A handle exists. It owns the memory together with `QUEUED`.
    pub(crate) const HANDLE: u32 = 1;
    /// The job token exists, or if the task is `DEFERRED`, it is not `DONE`.
    pub(crate) const QUEUED: u32 = 1 << 1;
    /// Someone has the right to call or drop the closure.
    pub(crate) const CLAIMED: u32 = 1 << 2;
    /// The closure is gone, and the bits below are final.
    pub(crate) const DONE: u32 = 1 << 3;
    /// `cancel` came before `DONE`. It overrides the outcome.
    pub(crate) const CANCEL: u32 = 1 << 4;
    /// The outcome is a value.
    pub(crate) const VALUE: u32 = 1 << 5;
    /// The outcome is a panic, in the side table.
    pub(crate) const PANIC: u32 = 1 << 6;
    /// The task was cut short by an ancestor's cancellation, which overrides the outcome too.
    pub(crate) const SKIPPED: u32 = 1 << 7;
    /// The side table has wakers or a token, which must hear of `DONE` and `CANCEL`.
    pub(crate) const WATCHED: u32 = 1 << 8;
    /// The handle has taken the outcome, or disposed of it.
    pub(crate) const TAKEN: u32 = 1 << 9;
    /// The token went to the submission queue.
    pub(crate) const SUBMITTED: u32 = 1 << 10;
    /// It was forked behind a shield, which hides its scope's or its pool's cancellation.
    pub(crate) const SHIELDED: u32 = 1 << 11;
    /// It was forked behind a soft screen inside its scope, or if detached, behind any screen.
    pub(crate) const SOFTENED: u32 = 1 << 12;
    /// The bits that say nothing of a task's progress.
    pub(crate) const FIXED: u32 = SUBMITTED | SHIELDED | SOFTENED;
    /// The node may have edges, which must hear of `DONE`.
    pub(crate) const LINKED: u32 = 1 << 13;
    /// The edges have joiners' marks.
    pub(crate) const MARKED: u32 = 1 << 14;
    /// It was made `WAITING`. Its jobs are references to its node, and any number may exist.
    pub(crate) const DEFERRED: u32 = 1 << 15;
    /// It is not ready. Whoever clears this queues a job.
    pub(crate) const WAITING: u32 = 1 << 16;
    /// The first prerequisite to end makes it ready.
    pub(crate) const NEEDS_ANY: u32 = 1 << 17;
    /// A prerequisite that fails makes it `DOOMED`.
    pub(crate) const NEEDS_SUCCESS: u32 = 1 << 18;
    /// It is to be skipped.
    pub(crate) const DOOMED: u32 = 1 << 19;
    /// It is never ready, and gets its value from outside.
    pub(crate) const PROMISED: u32 = 1 << 20;
    /// Its closure may ask to be called again.
    pub(crate) const RESUMABLE: u32 = 1 << 21;
    /// It has done so.
    pub(crate) const STARTED: u32 = 1 << 22;
    /// It was woken while it ran.
    pub(crate) const WOKEN: u32 = 1 << 23;
    /// Its ancestors' tokens list it.
    pub(crate) const IN_TOKENS: u32 = 1 << 24;
    /// Its pool lists it.
    pub(crate) const IN_POOL: u32 = 1 << 25;
    /// The bits that only say when a task runs and who hears of it. No `unsafe` relies on them.
    pub(crate) const STEERING: u32 = SUBMITTED
        | MARKED
        | WAITING
        | NEEDS_ANY
        | NEEDS_SUCCESS
        | DOOMED
        | PROMISED
        | RESUMABLE
        | WOKEN
        | IN_TOKENS
        | IN_POOL;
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
    /// Each with its waiter's key, so that one who gives up leaves nothing behind.
    wakers: Mutex<BTreeMap<usize, Waker>>,
    token: Mutex<Option<Arc<Token>>>,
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
    pub(crate) fn drop_spent_tokens(&self, scheduler: &Scheduler) {
        let word = self.load();
        if word & bit::SUBMITTED != 0 {
            scheduler.drop_spent_submissions();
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

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.load() & bit::DONE != 0
    }

    pub(crate) fn state(&self) -> TaskState {
        let word = self.load();
        match () {
            () if word & (bit::CLAIMED | bit::STARTED) == 0 => TaskState::Queued,
            () if word & bit::DONE == 0 => TaskState::Running,
            () if word & (bit::CANCEL | bit::SKIPPED) != 0 => TaskState::Cancelled,
            () if word & bit::PANIC != 0 => TaskState::Panicked,
            () => TaskState::Succeeded,
        }
    }

    /// For the claimer: publishes the outcome, and wakes the waiters.
    #[inline]
    pub(super) fn complete(&self, outcome: u32, scheduler: Option<&Scheduler>) {
        let word = self.set(bit::DONE | outcome);
        if word & bit::WATCHED != 0 {
            self.tell_watchers(word, scheduler);
        }
    }

    #[cold]
    pub(crate) fn tell_watchers(&self, word: u32, scheduler: Option<&Scheduler>) {
        self.settle_token(word & bit::CANCEL != 0).inspect(|token| token.release_dormant());
        let wakers = std::mem::take(&mut *self.extra().wakers.lock());
        for (_, waker) in wakers {
            let wake = std::panic::AssertUnwindSafe(|| waker.wake());
            std::panic::catch_unwind(wake)
                .unwrap_or_else(|payload| crate::error::report(payload, scheduler));
        }
    }

    /// Returns whether the task ends, or has ended, as cancelled.
    pub(crate) fn request_cancel(&self) -> bool {
        let unless_done = |word| (word & bit::DONE == 0).then_some(word | bit::CANCEL);
        match self.word.fetch_update(Ordering::AcqRel, Ordering::Acquire, unless_done) {
            Ok(word) => {
                let token = if word & bit::WATCHED == 0 { None } else { self.settle_token(true) };
                publish_cancellation();
                token.inspect(|token| token.release_dormant());
                true
            }
            Err(word) => word & (bit::CANCEL | bit::SKIPPED) != 0,
        }
    }

    fn extra(&self) -> &Extra {
        self.extra.get_or_init(Extra::default)
    }

    fn settle_token(&self, is_cancelled: bool) -> Option<Arc<Token>> {
        let slot = self.extra().token.lock();
        slot.clone().inspect(|token| token.settle(is_cancelled))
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
        let _waker = self.extra.get().and_then(|extra| extra.wakers.lock().remove(&key));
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

/// Only code that runs inside the task makes a token.
impl Flag for Status {
    fn is_raised(&self) -> bool {
        self.load() & bit::CANCEL != 0
    }

    fn existing_token(&self) -> Option<Arc<Token>> {
        self.extra.get()?.token.lock().clone()
    }

    fn token_under(&self, outer: Option<Arc<Token>>) -> Arc<Token> {
        let mut slot = self.extra().token.lock();
        let token = slot.get_or_insert_with(|| Token::new(outer));
        if self.set(bit::WATCHED) & bit::CANCEL != 0 {
            token.settle(true);
        }
        Arc::clone(token)
    }
}
