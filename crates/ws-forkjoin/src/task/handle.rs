//! The handle's share of a task: a safe interface for the public handles to wrap.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Poll, Waker};

use ws_sched::{
    AbortOnUnwind, Arrival, Awaited, Frame, Local, RequestRef, Scheduler, TaskId, park_until,
    run_then_wait,
};
use ws_sync::Parker;
use ws_sync::clock::Deadline;

use super::graph;
use super::scoped::fork_in;
use super::{Body, Dropper, Kind, Node, NodeRef, ScopeLatch, Shared, Status, Task, TaskState, bit};
use crate::JoinError;
use crate::context::Token;
use crate::probe::waiting;

/// The key of the waker that a handle leaves when it is polled. Other keys are addresses.
pub(crate) const HANDLES_KEY: usize = 0;

pub(crate) struct Handle<'a, T, K: Kind> {
    task: NonNull<Task<T, dyn Body<T> + 'a, K>>,
}

// SAFETY: the closure and the value are `Send`, and the state word gives each to one thread.
unsafe impl<T: Send, K: Kind + Send + Sync> Send for Handle<'_, T, K> {}
// SAFETY: the state word gives the closure and the value to one thread, and no method lends either.
unsafe impl<T: Send, K: Kind + Send + Sync> Sync for Handle<'_, T, K> {}

impl<T> Handle<'static, T, Shared> {
    #[inline]
    pub(crate) fn node(&self) -> &Node {
        self.task()
    }

    /// A reference through which dependents may be added.
    #[inline]
    pub(crate) fn link(&self) -> NodeRef {
        self.try_link().expect("it has a node")
    }

    /// Waits until the task is done or the `caller`'s token is cancelled, running nothing if it can.
    pub(crate) fn finish_unless_cancelled(&self, caller: &Arc<Token>) {
        refuse_deadlock(self.id());
        self.observed(self.scheduler(), || graph::join(self.link(), Some(caller)));
    }

    /// Drops the handle, and leaves an outcome that it has not taken to one of the pool's threads.
    pub(crate) fn drop_elsewhere(self) {
        // SAFETY: the handle is not used or dropped again.
        unsafe { ManuallyDrop::new(self).release(Dropper::Pool) };
    }
}

impl<'scope, T: Send + 'scope> Handle<'scope, T, ()> {
    /// Waits until the task is done or the `caller`'s token is cancelled, running nothing if it can. It
    /// returns this handle, or that of another task which takes this one's outcome over.
    pub(crate) fn finish_unless_cancelled(self, caller: &Arc<Token>) -> Self {
        refuse_deadlock(self.id());
        let handle = if self.status().load() & (bit::CLAIMED | bit::CANCEL) == 0 {
            self.start_elsewhere()
        } else {
            self
        };
        let (pool, awaited) = (handle.scheduler(), OrCancelled(&handle, caller));
        let wait = || {
            let is_unclaimed = || handle.status().load() & bit::CLAIMED == 0;
            handle.drop_if_withdrawn();
            if is_unclaimed() && pool.park_unless_stalled(&awaited, Deadline::NEVER) {
                pool.enter_erased(&mut |local| handle.run_if_unclaimed(local));
            }
            park_until(&awaited, Deadline::NEVER);
        };
        handle.observed(pool, || handle.watching(|parker| caller.unparking(parker, wait)));
        handle
    }

    /// A scoped task has no node to make an errand of. So another task of its scope joins it.
    fn start_elsewhere(self) -> Self {
        // SAFETY: a task with a handle and no node has its scope for an origin, which outlives the handle.
        let scope = unsafe { &*self.task().origin().cast::<ScopeLatch<'_>>() };
        let join = move || {
            self.finish();
            self.into_outcome().expect("a scoped handle is joined once").into()
        };
        let start = |pool: &Scheduler, job| {
            let job =
                if pool.keeps_caller_outside() { Err(job) } else { pool.sleep.start_at_once(job) };
            job.unwrap_or_else(|job| pool.fork(job));
        };
        // SAFETY: a scoped handle is used only by its scope's body or tasks, for which the scope waits.
        // The new closure and handle have the lifetime and the value of the old ones.
        unsafe { fork_in(scope, join, start) }
    }
}

impl<'a, T, K: Kind> Handle<'a, T, K> {
    /// # Safety
    /// The caller gives up the task's `HANDLE` share.
    #[inline]
    pub(super) unsafe fn new(task: NonNull<Task<T, impl Body<T> + 'a, K>>) -> Self {
        Self { task }
    }

    #[inline]
    fn scheduler(&self) -> &Scheduler {
        let of_scope = || self.task().scope().expect("it is scoped or has a node").scheduler;
        K::node(self.task()).map_or_else(of_scope, Node::pool)
    }

    #[inline]
    fn try_link(&self) -> Option<NodeRef> {
        if K::node(self.task())?.status.load() & bit::LINKED == 0 {
            self.status().set(bit::LINKED);
        }
        // SAFETY: the task starts with a node, and our share keeps it alive.
        Some(unsafe { NodeRef::share(self.task.cast()) })
    }

    #[inline]
    fn as_deferred(&self) -> Option<NodeRef> {
        K::node(self.task()).filter(|node| node.status.load() & bit::DEFERRED != 0)?;
        self.try_link()
    }

    #[inline]
    fn task(&self) -> &Task<T, dyn Body<T> + 'a, K> {
        // SAFETY: our share keeps it alive.
        unsafe { self.task.as_ref() }
    }

    #[inline]
    fn status(&self) -> &Status {
        &self.task().status
    }

    pub(crate) fn state(&self) -> TaskState {
        self.status().state()
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.status().is_done()
    }

    /// Has `waker` woken at the end, in place of any other with this key, unless that has come.
    pub(crate) fn poll(&self, key: usize, waker: &Waker) -> Poll<()> {
        if !self.is_finished() {
            self.status().watch(key, waker.clone());
        }
        if self.is_finished() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub(crate) fn stop_polling(&self, key: usize) {
        // A waker's drop is users' code.
        self.scheduler().panics().contain(|| self.status().unwatch(key));
    }

    /// # Safety
    /// The handle is not used or dropped afterwards.
    #[inline]
    unsafe fn release(&mut self, dropper: Dropper) {
        let word = K::node(self.task()).map_or(bit::DONE, |node| node.status.load());
        let is_involved = word & bit::DONE == 0 && word & (bit::WATCHED | bit::RESUMABLE) != 0;
        let node = if is_involved { self.leave_running() } else { None };
        // SAFETY: we have this share, and no borrow of the task is left.
        unsafe { Task::disown(self.task, bit::HANDLE, dropper, None) };
        node.inspect(NodeRef::end_if_forgotten);
    }

    /// For a handle that is dropped before its task has ended. Returns the node of a deferred one.
    #[cold]
    fn leave_running(&self) -> Option<NodeRef> {
        self.stop_polling(HANDLES_KEY);
        self.as_deferred()
    }

    /// Returns once the task is done. Runs it if it has not started, and else helps with it.
    pub(crate) fn finish(&self) {
        let scheduler = self.scheduler();
        self.observed(scheduler, || {
            if let Some(node) = self.as_deferred() {
                return graph::join(node, None);
            }
            if !self.is_finished() {
                scheduler
                    .lending_priority(|| self.task().request(), || self.run_or_wait(scheduler));
            }
        });
    }

    #[inline(always)]
    fn run_or_wait(&self, scheduler: &Scheduler) {
        self.drop_if_withdrawn();
        let is_unclaimed = || self.status().load() & bit::CLAIMED == 0;
        if is_unclaimed()
            && (!scheduler.keeps_caller_outside()
                || scheduler.park_unless_stalled(self, Deadline::NEVER))
        {
            // A worker may run the task while the caller waits for room.
            let arrival = Arrival { until_done: Some(self), ..Arrival::default() };
            scheduler.enter(arrival, |local| self.run_if_unclaimed(local));
        }
        if !self.status().is_done() {
            refuse_deadlock(self.id());
            wait_in(scheduler, self);
        }
    }

    fn run_if_unclaimed(&self, local: &Local<'_>) {
        let (task, scheduler) = (self.task(), local.scheduler());
        let run = || {
            if task.status.claim() {
                task.status.drop_spent_jobs(scheduler);
                // SAFETY: we have claimed it, and an attachment implies a frame.
                let outcome =
                    local.as_task(|| unsafe { task.run(scheduler, Frame::current(), None) });
                task.complete(outcome, Some(scheduler.panics()), false);
            }
        };
        AbortOnUnwind::run(|| local.serve(task.request(), run));
    }

    /// Waits without running anything. Returns false at the deadline.
    pub(crate) fn wait_until(&self, deadline: Deadline) -> bool {
        self.observed(self.scheduler(), || self.watching(|_| park_until(self, deadline)))
    }

    /// Runs a wait that may end before the task does, and so must take its waker back.
    fn watching<R>(&self, wait: impl FnOnce(&Arc<Parker>) -> R) -> R {
        Frame::with_current(|frame| {
            let wait = || wait(frame.parker());
            let result = self.scheduler().lending_priority(|| self.task().request(), wait);
            self.status().unwatch(Arc::as_ptr(frame.parker()).addr());
            result
        })
    }

    fn observed<R>(&self, scheduler: &Scheduler, wait: impl FnOnce() -> R) -> R {
        waiting(scheduler, || self.status().probe().map_or(0, |probe| probe.ended.get()), wait)
    }

    /// Returns whether the task ends, or has ended, as cancelled.
    pub(crate) fn cancel(&self) -> bool {
        if let Some(node) = self.try_link() {
            return node.cancel();
        }
        let is_cancelled = self.status().request_cancel().map_or_else(|it| it, |_| true);
        // A closure that has destructors is left to whoever takes its job, which the scope waits for.
        if !self.task().body.disarm() {
            self.drop_if_withdrawn();
            self.status().drop_spent_jobs(self.scheduler());
        }
        is_cancelled
    }

    /// Ends a task that was cancelled before it started, on this thread, even if the pool takes no guests.
    #[inline]
    fn drop_if_withdrawn(&self) {
        let (task, scheduler) = (self.task(), self.scheduler());
        if task.status.load() & bit::WITHDRAWN != 0 && task.status.claim() {
            // SAFETY: we have claimed it.
            task.complete(
                unsafe { task.skip(Some(scheduler.panics())) },
                Some(scheduler.panics()),
                false,
            );
        }
    }

    /// The outcome, if the task is done and this is the first call since.
    pub(crate) fn take(&self) -> Option<Result<T, JoinError>> {
        let status = self.status();
        let word = status
            .is_done()
            .then(|| status.set(bit::TAKEN))
            .filter(|word| word & bit::TAKEN == 0)?;
        // SAFETY: the task is done, and we were the first to set `TAKEN`.
        unsafe { self.take_outcome(word) }
    }

    /// As [`take`](Self::take). A handle that is the only owner left need not change the word.
    #[inline]
    pub(crate) fn into_outcome(self) -> Option<Result<T, JoinError>> {
        let word = self.status().load();
        if word & (bit::DONE | bit::QUEUED | bit::TAKEN) != bit::DONE {
            return self.take();
        }
        let this = ManuallyDrop::new(self);
        // SAFETY: the task is done, and nobody has taken the outcome or is left to.
        let outcome = unsafe { this.take_outcome(word) };
        // SAFETY: ours is the last share, and the handle is not used or dropped again.
        unsafe { Task::free(this.task, word | bit::TAKEN, None) };
        outcome
    }

    /// # Safety
    /// These are the task's final bits, and this is the outcome's one taking.
    #[inline]
    unsafe fn take_outcome(&self, word: u32) -> Option<Result<T, JoinError>> {
        let task = self.task();
        Some(if word & (bit::CANCEL | bit::SKIPPED) != 0 {
            // SAFETY: as the caller says.
            unsafe { task.abandon(word & !bit::SKIPPED, Some(self.scheduler().panics())) };
            Err(if word & bit::TIMED_OUT != 0 { JoinError::TimedOut } else { JoinError::Cancelled })
        } else if word & bit::VALUE != 0 {
            // SAFETY: the outcome is a value, and the caller says that this is its one taking.
            Ok(unsafe { task.take_value() })
        } else {
            Err(JoinError::Panicked(task.status.take_panic()?))
        })
    }
}

/// Waits in the task's own pool if it can, where its parts are and its quiescence is judged.
pub(crate) fn wait_in(scheduler: &Scheduler, awaited: &dyn Awaited) {
    if Local::is_attached_to(scheduler) {
        scheduler.enter_erased(&mut |local| {
            local.note_overtaken();
            run_then_wait(|| (), awaited);
        });
    } else {
        run_then_wait(|| (), awaited);
    }
}

pub(crate) fn refuse_deadlock(task: TaskId) {
    let (is_own, is_covered) =
        Frame::with_current(|frame| (frame.is_within(task), frame.covers(task)));
    assert!(!is_own, "a task joined itself, or a task that waits for it");
    assert!(
        !is_covered,
        "a task joined another that is running it on the same thread, as `help_quiesce` does when \
         no other thread can be had"
    );
}

impl<T, K: Kind> Drop for Handle<'_, T, K> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { self.release(Dropper::Caller) };
    }
}

/// The end of a task, or the cancellation of its waiter.
struct OrCancelled<'a>(&'a dyn Awaited, &'a Arc<Token>);

impl Awaited for OrCancelled<'_> {
    fn id(&self) -> TaskId {
        self.0.id()
    }

    fn is_done(&self) -> bool {
        self.0.is_done() || self.1.is_cancelled()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.0.prepare_to_park(parker);
    }
}

impl<T, K: Kind> Awaited for Handle<'_, T, K> {
    fn id(&self) -> TaskId {
        TaskId::of(self.task.as_ptr())
    }

    fn is_nested(&self) -> bool {
        false
    }

    /// Only a task that has been claimed is waited for in the pool.
    fn is_under_way_in(&self, request: &RequestRef) -> bool {
        self.task().request().is_some_and(|own| Arc::ptr_eq(own, request))
    }

    fn is_done(&self) -> bool {
        self.status().is_done()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.status().watch(Arc::as_ptr(parker).addr(), Waker::from(Arc::clone(parker)));
    }
}
