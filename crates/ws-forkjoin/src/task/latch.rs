//! What a scope's tasks share: a count of those still queued, and their unclaimed failures.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::thread;

use crossbeam_utils::CachePadded;
use ws_sched::{Awaited, Frame, Payload, Receipt, Scheduler, TaskId, run_then_wait};
use ws_sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use ws_sync::{Mutex, Parker};

use super::arena::Arena;
use crate::cancel::Cancelled;
use crate::context::Context;
use crate::error::{catch, report};
use crate::probe::{Latest, Waiting};

/// The jobs that exist number `own + shared`. The scope's thread counts in the first, with
/// no atomics, and all others in the second.
#[repr(C)]
pub(super) struct ScopeLatch<'a> {
    /// First, so that a task's origin is its scope too.
    frame: Frame,
    pub(super) scheduler: &'a Scheduler,
    own: CachePadded<Own>,
    shared: CachePadded<AtomicIsize>,
    first_panic: Mutex<Option<Payload>>,
    /// Relaxed: written before the task's job or handle is let go.
    has_skipped: AtomicBool,
    pub(super) latest: Latest,
}

#[derive(Default)]
struct Own {
    count: Cell<isize>,
    arena: Arena,
}

// SAFETY: only the frame's thread uses `own`. The frame is immutable, and so are its ancestors.
unsafe impl Sync for ScopeLatch<'_> {}

impl<'a> ScopeLatch<'a> {
    /// # Safety
    /// `outer` is the current frame, and outlives the scope, which stays on this thread.
    pub(super) unsafe fn new(scheduler: &'a Scheduler, outer: &Frame) -> Self {
        Self {
            // SAFETY: the caller keeps `outer` alive, and that keeps its context.
            frame: unsafe { Context::new_frame(outer, None, Context::of(outer)) },
            scheduler,
            own: CachePadded::default(),
            shared: CachePadded::new(AtomicIsize::new(0)),
            first_panic: Mutex::new(None),
            has_skipped: AtomicBool::new(false),
            latest: Latest::default(),
        }
    }

    #[inline]
    pub(super) fn context(&self) -> Option<&Context<'_>> {
        Context::of(&self.frame)
    }

    /// Counts one more job. The scope's own thread gets its arena.
    #[inline]
    pub(super) fn acquire(&self) -> Option<&Arena> {
        if self.frame.is_on_this_thread() {
            self.own.count.set(self.own.count.get() + 1);
            Some(&self.own.arena)
        } else {
            // Relaxed: the caller is inside the body or a counted task, whose end shows this.
            self.shared.fetch_add(1, Ordering::Relaxed);
            None
        }
    }

    /// Uncounts a job, at once on the scope's own thread, and else when the receipt is dropped.
    ///
    /// # Safety
    /// The caller has consumed a counted job. The scope may be gone once it is uncounted.
    #[inline]
    pub(super) unsafe fn release(this: NonNull<Self>) -> Option<Receipt> {
        // SAFETY: the count keeps it alive.
        let scope = unsafe { this.as_ref() };
        if scope.frame.is_on_this_thread() {
            scope.own.count.set(scope.own.count.get() - 1);
            return None;
        }
        // SAFETY: a scope starts with its frame, and lives until each receipt's job is uncounted.
        Some(unsafe { Receipt::new(this.cast(), Self::release_shared) })
    }

    /// # Safety
    /// The frame is a scope's, and the caller has consumed this many of its counted jobs.
    unsafe fn release_shared(frame: NonNull<Frame>, tokens: usize) {
        // SAFETY: the count keeps it alive, and this borrow ends before the subtraction below.
        let scope = unsafe { frame.cast::<Self>().as_ref() };
        let (shared, tokens): (&AtomicIsize, _) = (&scope.shared, tokens as isize);
        // The scope may be gone right after the subtraction. Cloning only if ours are the last would
        // take an exchange that fails over and over when many threads end together.
        let parker = Arc::clone(scope.frame.parker());
        // A sleeping owner has moved its part to `shared`, so the last jobs find only theirs.
        // Release: pairs with `is_done`, and shows all that the tasks did.
        if shared.fetch_sub(tokens, Ordering::Release) == tokens {
            parker.unpark();
        }
    }

    #[cold]
    pub(super) fn record_panic(&self, payload: Payload) {
        let mut first = self.first_panic.lock();
        if first.is_none() {
            *first = Some(payload);
        } else {
            drop(first);
            report(payload, Some(self.scheduler.panics()));
        }
    }

    /// Notes that a task which nobody joins has given up, so that its work is missing.
    #[cold]
    pub(super) fn record_skip(&self) {
        self.has_skipped.store(true, Ordering::Relaxed);
    }

    /// Runs `body` and waits for every task. The error is the panic to continue with, which is
    /// [`Cancelled`] if work is missing for no other reason.
    pub(super) fn run<R>(&self, body: impl FnOnce() -> R) -> thread::Result<R> {
        let mut _waiting = None;
        let run_body = || {
            let result = self.frame.enter(|| catch(body));
            _waiting = Waiting::begin(self.scheduler, || self.latest.get());
            result
        };
        self.outcome(run_then_wait(run_body, &Completion(self)))
    }

    /// What comes of the body's `result`, once every task has ended.
    #[inline]
    fn outcome<R>(&self, result: thread::Result<R>) -> thread::Result<R> {
        let skipped =
            || self.has_skipped.load(Ordering::Relaxed).then(|| Box::new(Cancelled) as Payload);
        let from_tasks = self.first_panic.lock().take().or_else(skipped);
        match (result, from_tasks) {
            (result, None) => result,
            (Err(payload), Some(second)) if !payload.is::<Cancelled>() => {
                report(second, Some(self.scheduler.panics()));
                Err(payload)
            }
            (unwanted, Some(payload)) => {
                catch(|| drop(unwanted))
                    .unwrap_or_else(|second| report(second, Some(self.scheduler.panics())));
                Err(payload)
            }
        }
    }
}

/// Used only on the scope's thread, after the body.
struct Completion<'a>(&'a ScopeLatch<'a>);

impl Awaited for Completion<'_> {
    fn id(&self) -> TaskId {
        self.0.frame.id()
    }

    fn pool(&self) -> Option<&Scheduler> {
        Some(self.0.scheduler)
    }

    fn is_done(&self) -> bool {
        // Acquire: pairs with the subtraction in `release_shared`. An old value cannot give a false zero:
        // it still counts the task that made any fork which it leaves out.
        self.0.own.count.get() + self.0.shared.load(Ordering::Acquire) == 0
    }

    fn prepare_to_park(&self, _: &Arc<Parker>) {
        // Relaxed: this word's own order decides who sees the last job.
        self.0.shared.fetch_add(self.0.own.count.take(), Ordering::Relaxed);
    }
}
