//! A scoped or detached task: one allocation that holds the closure and then its result.
//!
//! The job and the handle own it together, and the last of the two frees it. Either may
//! *claim* the closure, so a handle can run its task wherever the job is queued.

mod arena;
pub(crate) mod bit;
mod body;
mod descent;
#[forbid(unsafe_code)]
mod graph;
mod handle;
mod job;
mod latch;
mod node;
mod scoped;
mod status;
mod wakers;

use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;

use arena::DetachedArenas;
pub(crate) use body::{Body, Closure, Resumable, Step};
pub(crate) use descent::Descent;
pub(crate) use graph::{Due, Few, note_awaited};
pub use graph::{Resume, Resumer, run_soon};
pub(crate) use handle::{HANDLES_KEY, Handle, refuse_deadlock, wait_in};
use job::new_task;
pub(crate) use job::{new_errand_job, new_unowned_task};
use latch::ScopeLatch;
pub use node::Fulfiller;
pub(crate) use node::{
    Claim, Node, NodeRef, References, Remains, Shared, new_deferred_task, new_detached_task,
};
pub use scoped::{Scope, TryScope};
pub(crate) use scoped::{open_scope, open_try_scope};
use status::Status;
pub use status::{Queued, TaskState};
use ws_sched::{Frame, Header, PanicHandler, Payload, RequestRef, Scheduler, TaskId};
use ws_sync::UnsafeCell;
use ws_sync::atomic::Ordering;

use crate::Panic;
use crate::cancel::Cancelled;
use crate::context::{Context, Flag};
use crate::error::{catch, report};
use crate::probe::{Probe, instruments};

/// What a task has besides its status: [`Shared`] if it is detached and has a handle, and else nothing.
pub(crate) trait Kind: Sized {
    fn node(head: &Head<Self>) -> Option<&Node>;
}

impl Kind for () {
    #[inline(always)]
    fn node(_: &Head<Self>) -> Option<&Node> {
        None
    }
}

/// Who drops an outcome that nobody has taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dropper {
    Caller,
    /// One of the pool's threads, since the caller may hold a lock that a destructor takes.
    Pool,
}

/// The start of a task, which does not depend on its closure or its value.
#[repr(C)]
pub(crate) struct Head<K> {
    header: Header,
    pub(crate) status: Status,
    pub(crate) shared: K,
}

#[repr(C)]
struct Task<T, B: ?Sized, K> {
    head: Head<K>,
    value: UnsafeCell<MaybeUninit<T>>,
    body: B,
}

impl<T, B: ?Sized, K> Deref for Task<T, B, K> {
    type Target = Head<K>;

    #[inline(always)]
    fn deref(&self) -> &Head<K> {
        &self.head
    }
}

impl<T, B: Body<T> + ?Sized, K: Kind> Task<T, B, K> {
    #[inline]
    fn origin(&self) -> *const Frame {
        // Relaxed: never changed.
        self.header.origin.load(Ordering::Relaxed)
    }

    #[inline]
    fn scope(&self) -> Option<&ScopeLatch<'_>> {
        // SAFETY: a task's origin is its scope, which outlives both the job and the handle.
        unsafe { self.origin().cast::<ScopeLatch<'_>>().as_ref() }
    }

    #[inline]
    fn request(&self) -> Option<&RequestRef> {
        match K::node(self) {
            Some(node) => node.request(),
            None => self.scope()?.context()?.request(),
        }
    }

    /// For the claimer of a task that is not deferred: publishes the outcome. If it `may_go_on`, it
    /// may be given a dependent that is ready, in place of that being queued.
    #[inline]
    fn complete(
        &self,
        outcome: u32,
        panics: Option<&PanicHandler>,
        may_go_on: bool,
    ) -> Option<Due> {
        let Some(node) = K::node(self) else {
            self.status.complete(outcome, panics);
            return None;
        };
        let word = self.status.end(outcome, 0) | outcome;
        let may_go_on = may_go_on && !Self::needs_disposal(outcome);
        node.announce_end(word, &|next| may_go_on && next.is_in(node.pool()))
    }

    /// Whether to [`abandon`](Self::abandon) this outcome would run users' code.
    #[inline]
    fn needs_disposal(outcome: u32) -> bool {
        outcome & bit::PANIC != 0 || outcome & bit::VALUE != 0 && std::mem::needs_drop::<T>()
    }

    /// Calls the closure unless the task is cancelled. Returns the outcome's bits, of which there are
    /// none if it is to be called again.
    ///
    /// # Safety
    /// The caller is the claimer, and has a frame. `parent` is null or outlives the call.
    #[inline]
    unsafe fn run(
        &self,
        scheduler: &Scheduler,
        parent: *const Frame,
        own_node: Option<&NodeRef>,
    ) -> u32 {
        let word = self.status.load();
        // A submission or a timer, which descends from no task.
        let is_root = word & bit::FORKED == 0 && self.origin().is_null();
        if word & bit::CANCEL != 0 || is_root && scheduler.lifecycle.is_cancelled() {
            // SAFETY: as the caller says.
            return unsafe { self.skip(Some(scheduler.panics())) };
        }
        if word & bit::WATCHES_QUEUE != 0 && !self.status.leave_queue(true) {
            self.status.raise(bit::TIMED_OUT);
            // SAFETY: as the caller says.
            return unsafe { self.skip(Some(scheduler.panics())) };
        }
        // With no handle or dependent, nobody can cancel it by itself or learn how it ended.
        let flag = (word & (bit::HANDLE | bit::LINKED) != 0).then_some(&self.status as &dyn Flag);
        let own;
        let context = match self.scope() {
            Some(scope) if word & (bit::HANDLE | bit::SHIELDED) == 0 => scope.context(),
            Some(scope) => {
                own = Context::within(scope.context(), word & bit::SHIELDED != 0, flag);
                Some(&own)
            }
            None => {
                let token = K::node(self).and_then(|node| node.shared.token.as_ref());
                own = Context::detached(scheduler, token, flag);
                Some(&own)
            }
        };
        // SAFETY: the frame is a local, inside `context` and `parent`.
        let frame = unsafe { Context::new_frame(parent, Some(TaskId::of(self)), context) };
        let probe = self.status.probe();
        // SAFETY: as the caller says.
        let call = || unsafe { self.body.call(own_node) };
        let call = || match instruments(scheduler) {
            None => call(),
            Some(_) => {
                Probe::run_step(probe, scheduler, word & bit::RESUMABLE != 0, call, |step| {
                    matches!(step, Step::Pending)
                })
            }
        };
        let result = frame.enter(|| catch(call));
        // SAFETY: as the caller says.
        unsafe { self.store_outcome(result, is_root) }
    }

    /// For the thread that has run the task. Returns the outcome's bits.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    unsafe fn store_outcome(&self, result: std::thread::Result<Step<T>>, is_root: bool) -> u32 {
        if let Some((scope, probe)) = self.scope().zip(self.status.probe()) {
            scope.latest.raise(probe.ended.get());
        }
        match result {
            Ok(Step::Value(value)) => {
                // SAFETY: nobody reads the slot before `DONE`.
                self.value.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(value)) });
                // A task that was told may have returned half a result. A fork keeps it all the same,
                // since its joiner shares the cancellation and can ask.
                bit::VALUE | if is_root && self.status.was_told() { self.cut_short() } else { 0 }
            }
            Err(payload) if !payload.is::<Cancelled>() => {
                self.status.store_panic(Panic::new(payload));
                bit::PANIC
            }
            Ok(Step::Failed(panic)) => {
                self.status.store_panic(*panic);
                bit::PANIC
            }
            Ok(Step::Pending) => 0,
            Ok(Step::TimedOut) => {
                self.status.raise(bit::TIMED_OUT);
                bit::SKIPPED
            }
            Ok(Step::Skipped) => bit::SKIPPED,
            Err(_) => self.cut_short(),
        }
    }

    /// The outcome of a task that has stopped for a cancellation.
    #[cold]
    fn cut_short(&self) -> u32 {
        let request = K::node(self).and_then(|node| node.shared.token.as_ref());
        if self.status.load() & (bit::FIRST | bit::CANCEL) == bit::FIRST
            && request.is_some_and(|token| token.is_raised())
        {
            self.status.raise(bit::TIMED_OUT);
        }
        bit::SKIPPED
    }

    /// Drops the closure. Returns the outcome's bits.
    ///
    /// # Safety
    /// The caller is the claimer.
    #[cold]
    unsafe fn skip(&self, panics: Option<&PanicHandler>) -> u32 {
        self.status.leave_queue(false);
        // SAFETY: as the caller says.
        catch(|| unsafe { self.body.discard() })
            .unwrap_or_else(|payload| self.pass_on(payload, panics));
        if let Some(probe) = self.status.probe() {
            catch(|| probe.close_span()).unwrap_or_else(|payload| self.pass_on(payload, panics));
        }
        bit::SKIPPED
    }

    /// For a panic that no joiner will see.
    #[cold]
    fn pass_on(&self, payload: Payload, panics: Option<&PanicHandler>) {
        match self.scope() {
            Some(scope) => scope.record_panic(payload),
            None => report(payload, K::node(self).map(|node| node.pool().panics()).or(panics)),
        }
    }

    /// # Safety
    /// The outcome has `VALUE`, and this is its one taking.
    #[inline]
    unsafe fn take_value(&self) -> T {
        // SAFETY: as the caller says.
        self.value.with_mut(|slot| unsafe { slot.cast::<T>().read() })
    }

    /// Disposes of an outcome that nobody wants.
    ///
    /// # Safety
    /// These are the task's final bits, and the outcome has not been taken.
    #[inline]
    unsafe fn abandon(&self, word: u32, panics: Option<&PanicHandler>) {
        if word & bit::VALUE != 0 && std::mem::needs_drop::<T>() {
            // SAFETY: as the caller says.
            let value = unsafe { self.take_value() };
            catch(|| drop(value)).unwrap_or_else(|payload| self.pass_on(payload, panics));
        }
        if word & bit::PANIC != 0
            && let Some(panic) = self.status.take_panic()
        {
            self.pass_on(panic.into_payload(), panics);
        }
        if word & (bit::SKIPPED | bit::CANCEL) == bit::SKIPPED
            && let Some(scope) = self.scope()
        {
            scope.record_skip();
        }
    }

    /// Gives up a share, and frees the task if that was the last.
    ///
    /// # Safety
    /// The caller has this owner's share, and no borrow of the task.
    #[inline]
    unsafe fn disown(this: NonNull<Self>, owner: u32, by: Dropper, panics: Option<&PanicHandler>) {
        // SAFETY: the share keeps it alive.
        let status = unsafe { &raw const (*this.as_ptr()).head.status };
        // SAFETY: as the caller says.
        let word = unsafe { Status::disown(status, owner) };
        if word & (bit::HANDLE | bit::QUEUED) != owner {
            return;
        }
        // SAFETY: the last share keeps it alive.
        let has_node = K::node(unsafe { this.as_ref() }).is_some();
        if by == Dropper::Pool && has_node && word & bit::TAKEN == 0 && Self::needs_disposal(word) {
            // SAFETY: that was the last share, and the two shares had one reference between them.
            let node = unsafe { NodeRef::from_raw(this.cast()) };
            // SAFETY: a word with an outcome is final, and no other owner is left to dispose of that.
            return unsafe { Remains::new(node, word) }.dispose();
        }
        // SAFETY: that was the last share. A claimer that has a share sets `DONE` before it lets go. If the
        // claimer has only a reference, the word has no outcome yet, and that claimer will dispose of it.
        unsafe { Self::free(this, word, panics) };
    }

    /// # Safety
    /// The caller is the last owner, and these are the outcome's bits. The closure is gone, unless there
    /// is no outcome yet and a [`NodeRef`] has claimed or withdrawn it.
    #[inline]
    unsafe fn free(this: NonNull<Self>, word: u32, panics: Option<&PanicHandler>) {
        // SAFETY: the last share keeps it alive.
        let task = unsafe { this.as_ref() };
        if word & bit::TAKEN == 0 {
            // SAFETY: as the caller says.
            unsafe { task.abandon(word, panics) };
        }
        if K::node(task).is_some() {
            // SAFETY: the two shares had one reference between them, and our borrow has ended.
            return drop(unsafe { NodeRef::from_raw(this.cast()) });
        }
        let (home, scope) = (task.status.home, task.origin().cast::<ScopeLatch<'_>>());
        // SAFETY: it was placed there, and our borrow has ended.
        let free = || unsafe { home.free(this) };
        // Its side table can hold users' wakers and spans.
        catch(free).unwrap_or_else(|payload| {
            // SAFETY: a task's scope outlives both the job and the handle.
            report(
                payload,
                unsafe { scope.as_ref() }.map(|scope| scope.scheduler.panics()).or(panics),
            );
        });
    }
}
