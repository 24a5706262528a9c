//! A detached task as other tasks see it: a counted *node* whose closure and value have no type.
//!
//! This is all the `unsafe` that waiting needs, and `docs/protocols/waiting.md` has the argument.
//! Two rules carry it:
//!
//! - Memory goes with the last reference. `HANDLE` and `QUEUED` have one between them.
//! - Only whoever sets `CLAIMED` touches the closure or writes the value. A [`Claim`] is the proof.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use ws_sched::{
    AbortOnUnwind, Context, Frame, Header, Job, Local, Scheduler, SchedulerRef, TaskId, Token,
    Vtable,
};
use ws_sync::UnsafeCell;
use ws_sync::atomic::{AtomicU32, Ordering};

use super::{Body, Closure, Handle, Head, Kind, Status, Step, Task, bit, new_task};
use crate::cancel::screen_here;
use crate::deferred::{self, Links};
use crate::probe::Probe;

/// Leaves room for every thread to add one before any of them aborts.
const MOST_REFERENCES: u32 = u32::MAX / 2;

pub(crate) type Node = Head<Shared>;

pub(crate) struct Shared {
    references: AtomicU32,
    /// Finds the task's type again.
    widen: fn(NonNull<Node>) -> NonNull<dyn Erased>,
    pool: SchedulerRef,
    /// Its ancestry.
    pub(crate) token: Option<Arc<Token>>,
    pub(crate) links: Links,
}

impl Kind for Shared {
    #[inline(always)]
    fn node(head: &Node) -> Option<&Node> {
        Some(head)
    }
}

/// Where a detached task comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Descent {
    /// The caller, with which it is cancelled.
    Fork,
    /// Nobody. It goes to the submission queue if it is `from_outside`.
    Submission { from_outside: bool },
}

impl Shared {
    /// Also gives the fixed bits of a task of this descent.
    #[inline]
    fn new<T: 'static, B: Body<T> + 'static>(
        _body: &B,
        pool: &Scheduler,
        descent: Descent,
        references: u32,
        links: Links,
    ) -> (u32, Self) {
        let (bits, token) = descent.bequest(pool);
        let widen = |node: NonNull<Node>| node.cast::<Task<T, B, Self>>() as NonNull<dyn Erased>;
        let (references, pool) = (AtomicU32::new(references), SchedulerRef::new(pool));
        (bits, Self { references, widen, pool, token, links })
    }
}

impl Descent {
    #[inline]
    fn bequest(self, pool: &Scheduler) -> (u32, Option<Arc<Token>>) {
        match self {
            Self::Submission { from_outside } => {
                (if from_outside { bit::SUBMITTED } else { 0 }, None)
            }
            Self::Fork if screen_here().is_some() => (bit::SHIELDED, None),
            Self::Fork => Context::with_current(|context| {
                let Some(context) = context else { return (0, None) };
                let (heeds_pool, token) = context.bequest(pool);
                let screened = if context.is_screened() { bit::SOFTENED } else { 0 };
                (if heeds_pool { screened } else { bit::SHIELDED }, token)
            }),
        }
    }
}

/// A new detached task that is ready.
#[inline]
pub(crate) fn new_detached_task<T: Send + 'static>(
    pool: &Scheduler,
    descent: Descent,
    probe: Option<Box<Probe>>,
    closure: impl FnOnce() -> T + Send + 'static,
) -> (Job, Handle<'static, T, Shared>) {
    let body = Closure::new(|| Step::Value(closure()));
    let (bits, shared) = Shared::new(&body, pool, descent, 1, Links::new(0));
    // SAFETY: the closure and its value are `'static`.
    unsafe { new_task(bits, probe, None, shared, body) }
}

/// A new task that is not ready. `rules` are the bits that say when it will be.
#[inline]
pub(crate) fn new_deferred_task<T: Send + 'static>(
    pool: &Scheduler,
    descent: Descent,
    probe: Option<Box<Probe>>,
    rules: u32,
    links: Links,
    body: impl Body<T> + 'static,
) -> (NodeRef, Handle<'static, T, Shared>) {
    let (bits, shared) = Shared::new(&body, pool, descent, 2, links);
    let bits = bits | rules | bit::QUEUED | bit::LINKED | bit::DEFERRED | bit::WAITING;
    let header = Header::new(&DEFERRED_JOB, ptr::null());
    let head = Head { header, status: Status::new(bits | bit::HANDLE, probe), shared };
    let value = UnsafeCell::new(MaybeUninit::uninit());
    let task = NonNull::from(Box::leak(Box::new(Task { head, value, body })));
    // SAFETY: this is the `HANDLE` share.
    (NodeRef(task.cast()), unsafe { Handle::new(task) })
}

/// The methods of [`Task`], on the same conditions.
trait Erased {
    unsafe fn run(&self, own: &NodeRef, parent: *const Frame) -> u32;
    unsafe fn skip(&self) -> u32;
    unsafe fn abandon(&self, word: u32);
    fn needs_disposal(&self, outcome: u32) -> bool;
    fn destroy(self: Box<Self>);
}

impl<T, B: Body<T>> Erased for Task<T, B, Shared> {
    unsafe fn run(&self, own: &NodeRef, parent: *const Frame) -> u32 {
        // SAFETY: as the caller says.
        unsafe { Task::run(self, self.pool(), parent, Some(own)) }
    }

    unsafe fn skip(&self) -> u32 {
        // SAFETY: as the caller says.
        unsafe { Task::skip(self, None) }
    }

    unsafe fn abandon(&self, word: u32) {
        // SAFETY: as the caller says.
        unsafe { Task::abandon(self, word, None) }
    }

    fn needs_disposal(&self, outcome: u32) -> bool {
        Self::needs_disposal(outcome)
    }

    fn destroy(self: Box<Self>) {
        let Head { status, shared, .. } = self.head;
        // Its side table can hold users' wakers and spans.
        shared.pool.contain(|| drop(status));
    }
}

impl Node {
    #[inline]
    pub(crate) fn pool(&self) -> &Scheduler {
        &self.shared.pool
    }

    #[inline]
    pub(crate) fn is_in(&self, pool: &Scheduler) -> bool {
        ptr::eq(self.pool(), pool)
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId::of(self)
    }

    /// Clears `WAITING`, and returns whether the caller must queue a job.
    #[inline]
    pub(crate) fn make_ready(&self) -> bool {
        let is_waiting = |word| word & (bit::WAITING | bit::CLAIMED) == bit::WAITING;
        self.status.update(|word| is_waiting(word).then_some(word & !bit::WAITING)).is_ok()
    }

    /// As [`make_ready`](Self::make_ready), and if it is running, it is ready again afterwards.
    pub(crate) fn rouse(&self) -> bool {
        // It always writes, so that the next call of the closure sees what the waker did.
        let rouse = |word| {
            Some(if word & bit::CLAIMED == 0 { word & !bit::WAITING } else { word | bit::WOKEN })
        };
        self.status
            .update(rouse)
            .is_ok_and(|word| word & (bit::WAITING | bit::CLAIMED) == bit::WAITING)
    }
}

/// Owns a node's memory, as an `Arc` would. It has no right to the task's outcome.
pub(crate) struct NodeRef(NonNull<Node>);

// SAFETY: a node is `Sync`, the closure and the value are `Send`, and the state word gives each to
// one thread.
unsafe impl Send for NodeRef {}
// SAFETY: a node is `Sync`, and no method lends the closure or the value.
unsafe impl Sync for NodeRef {}

/// A deferred task's job is one of its references.
static DEFERRED_JOB: Vtable = Vtable {
    run: |header, _| {
        AbortOnUnwind::run(|| deferred::run_job(NodeRef(header.cast())));
        None
    },
    discard: |header, pool| {
        AbortOnUnwind::run(|| deferred::discard_job(NodeRef(header.cast()), pool.is_some()));
    },
    is_spent: |header| !ManuallyDrop::new(NodeRef(header.cast())).is_ready(),
};

impl NodeRef {
    /// # Safety
    /// The pointer is to a whole task, and the caller gives up one of its references.
    #[inline]
    pub(super) unsafe fn from_raw(node: NonNull<Node>) -> Self {
        Self(node)
    }

    /// # Safety
    /// The pointer is to a whole task, which is alive.
    #[inline]
    pub(super) unsafe fn share(node: NonNull<Node>) -> Self {
        Self::clone(&ManuallyDrop::new(Self(node)))
    }

    #[inline]
    fn task(&self) -> &dyn Erased {
        // SAFETY: it is the task's own type, and our reference keeps it alive.
        unsafe { (self.shared.widen)(self.0).as_ref() }
    }

    /// # Panics
    /// If the task is not deferred.
    #[inline]
    pub(crate) fn into_job(self) -> Job {
        assert!(self.status.load() & bit::DEFERRED != 0);
        // SAFETY: the job takes over this reference, which is how `DEFERRED_JOB` treats it, and it
        // has no origin.
        unsafe { Job::new(ManuallyDrop::new(self).0.cast()) }
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.status.load() & (bit::WAITING | bit::CLAIMED) == 0
    }

    #[inline]
    pub(crate) fn claim_if_ready(&self) -> Option<Claim<'_>> {
        let claim =
            |word| (word & (bit::WAITING | bit::CLAIMED) == 0).then_some(word | bit::CLAIMED);
        self.status.update(claim).ok().map(|word| Claim { node: self, word })
    }

    /// Claims it whether or not it is ready.
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        let word = self.status.set(bit::CLAIMED);
        (word & bit::CLAIMED == 0).then_some(Claim { node: self, word })
    }
}

impl Deref for NodeRef {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        // SAFETY: our reference keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for NodeRef {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the caller's own reference keeps it alive.
        if self.shared.references.fetch_add(1, Ordering::Relaxed) > MOST_REFERENCES {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for NodeRef {
    #[inline]
    fn drop(&mut self) {
        let references = &self.shared.references;
        // Acquire and AcqRel: they pair with the subtraction, so that whoever frees the task follows
        // every use of it. A sole reference cannot be joined by another.
        if references.load(Ordering::Acquire) == 1 || references.fetch_sub(1, Ordering::AcqRel) == 1
        {
            let task = (self.shared.widen)(self.0);
            // SAFETY: a task with a node is always boxed, and that was its last reference.
            unsafe { Box::from_raw(task.as_ptr()) }.destroy();
        }
    }
}

/// The right and the duty to run or skip a task.
#[must_use]
pub(crate) struct Claim<'a> {
    node: &'a NodeRef,
    /// The state word before the claim.
    word: u32,
}

impl Claim<'_> {
    /// Runs it in its pool, which is the current one. A joiner runs it as a part of its own task.
    ///
    /// One dependent that becomes ready and `is_wanted` may be returned, in place of being queued.
    #[inline]
    pub(crate) fn run(
        self,
        local: &Local<'_>,
        is_joiner: bool,
        is_wanted: &dyn Fn(&Node) -> bool,
    ) -> Option<NodeRef> {
        let node = self.node;
        let parent = if is_joiner { Frame::current() } else { ptr::null() };
        AbortOnUnwind::run(|| {
            let outcome = if self.word & bit::DOOMED != 0 {
                self.drop_closure()
            } else {
                // SAFETY: we are the claimer, an attachment implies a frame, and that outlives the call.
                local.as_task(|| unsafe { node.task().run(node, parent) })
            };
            if outcome != 0 {
                return self.end(outcome, is_wanted);
            }
            self.suspend();
            None
        })
    }

    /// Ends it as cancelled.
    pub(crate) fn skip(self) {
        let outcome = self.drop_closure();
        self.end(outcome, &|_| false);
    }

    fn drop_closure(&self) -> u32 {
        // SAFETY: we are the claimer, and each caller ends the task next.
        unsafe { self.node.task().skip() }
    }

    /// Gives the claim back, unless the task has been cancelled meanwhile.
    fn suspend(self) {
        let unclaim = |word: u32| {
            let waiting = if word & bit::WOKEN == 0 { bit::WAITING } else { 0 };
            let word = word & !(bit::CLAIMED | bit::WOKEN) | bit::STARTED | waiting;
            (word & bit::CANCEL == 0).then_some(word)
        };
        match self.node.status.update(unclaim) {
            Ok(word) => self.node.announce_suspension(word & bit::WOKEN != 0),
            Err(_) => self.skip(),
        }
    }

    #[inline]
    fn end(self, outcome: u32, is_wanted: &dyn Fn(&Node) -> bool) -> Option<NodeRef> {
        let node = self.node;
        // Any other task's `QUEUED` share is its job's.
        let share = if self.word & bit::DEFERRED == 0 { 0 } else { bit::QUEUED };
        let word = node.status.end(outcome, share) | outcome;
        if (word - share) & (bit::HANDLE | bit::QUEUED) != 0 {
            return node.announce_end(word, is_wanted);
        }
        // A dependent does not wait in our hand for a destructor.
        let needs_disposal = node.task().needs_disposal(outcome);
        let successor = node.announce_end(word, &|next| !needs_disposal && is_wanted(next));
        if needs_disposal {
            // SAFETY: the bits are final, and both owners went before there was an outcome to take.
            unsafe { node.task().abandon(word) };
        }
        if share != 0 {
            // The reference of the two shares.
            drop(NodeRef(node.0));
        }
        successor
    }
}

/// The right to give a promised task its value. Dropping it ends the task as cancelled.
pub struct Fulfiller<T> {
    node: NodeRef,
    /// The same task. Its body has no size, and nothing to drop.
    typed: NonNull<Task<T, (), Shared>>,
}

// SAFETY: all that it does with a `T` is to send it to the handle.
unsafe impl<T: Send> Send for Fulfiller<T> {}
// SAFETY: a shared one can do nothing with a `T`.
unsafe impl<T: Send> Sync for Fulfiller<T> {}

impl<T> Body<T> for () {
    unsafe fn call(&self, _: Option<&NodeRef>) -> Step<T> {
        Step::Skipped
    }

    unsafe fn discard(&self) {}
}

impl<T: Send + 'static> Fulfiller<T> {
    pub(crate) fn new(pool: &Scheduler) -> (Self, Handle<'static, T, Shared>) {
        let (node, handle) =
            new_deferred_task(pool, Descent::Fork, None, bit::PROMISED, Links::new(0), ());
        (Self { typed: node.0.cast(), node }, handle)
    }
}

impl<T> Fulfiller<T> {
    /// Hands the value back if the task has been cancelled.
    pub fn fulfil(self, value: T) -> Result<(), T> {
        let Some(claim) = self.node.claim() else { return Err(value) };
        // SAFETY: this is the task's type, and our reference keeps it alive.
        let task = unsafe { self.typed.as_ref() };
        // SAFETY: we are the claimer, and nobody reads the slot before `DONE`.
        task.value.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(value)) });
        claim.end(bit::VALUE, &|_| false);
        Ok(())
    }

    /// Whether the task has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.node.status.load() & bit::CANCEL != 0
    }
}

impl<T> Drop for Fulfiller<T> {
    fn drop(&mut self) {
        if let Some(claim) = self.node.claim() {
            claim.skip();
        }
    }
}

impl<T> std::fmt::Debug for Fulfiller<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fulfiller").finish_non_exhaustive()
    }
}
