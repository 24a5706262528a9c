//! A detached task as other tasks see it: a counted *node* whose closure and value have no type.
//!
//! This is all the `unsafe` that waiting needs, and `docs/protocols/waiting.md` has the argument.
//! Two rules carry it:
//!
//! - Memory goes with the last reference. `HANDLE` and `QUEUED` have one between them.
//! - Only whoever sets `CLAIMED` touches the closure or writes the value. A [`Claim`] is the proof.

mod claim;
mod fulfiller;
mod reference;

use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub(crate) use claim::Claim;
pub use fulfiller::Fulfiller;
use reference::DEFERRED_JOB;
pub(crate) use reference::{NodeRef, References, Remains};
use ws_sched::{Frame, Header, Job, RequestRef, Scheduler, SchedulerRef, TaskId};
use ws_sync::atomic::AtomicU32;
use ws_sync::{SpinLock, UnsafeCell};

use super::{Body, Closure, Descent, Handle, Head, Kind, Status, Step, Task, bit, new_task};
use crate::context::Token;
use crate::probe::Probe;
use crate::task::graph::Edges;

pub(crate) type Node = Head<Shared>;

/// What an edge touches comes first, to share a cache line with the status.
#[repr(C)]
pub(crate) struct Shared {
    references: AtomicU32,
    /// The prerequisites that have not succeeded, or for a resumable task, a count of its wakes.
    pub(crate) count: AtomicU32,
    pool: SchedulerRef,
    pub(crate) edges: SpinLock<Edges>,
    /// Finds the task's type again.
    widen: fn(NonNull<Node>) -> NonNull<dyn Erased>,
    /// Its ancestry.
    pub(crate) token: Option<Arc<Token>>,
    /// For loom, which cannot see memory being freed, this stands for the whole node: each reference
    /// reads it, and the last one writes it.
    #[cfg(loom)]
    memory: UnsafeCell<()>,
}

// SAFETY: its only field that is not `Sync` is a cell that holds nothing.
#[cfg(loom)]
unsafe impl Sync for Shared {}

impl Kind for Shared {
    #[inline(always)]
    fn node(head: &Node) -> Option<&Node> {
        Some(head)
    }
}

impl Shared {
    /// Also gives the fixed bits of a task of this descent.
    #[inline]
    fn new<T: 'static, B: Body<T> + 'static>(
        _body: &B,
        pool: &Scheduler,
        descent: Descent<'_>,
        references: u32,
        count: u32,
    ) -> (u32, Self) {
        let (bits, token) = descent.bequest();
        let widen = |node: NonNull<Node>| node.cast::<Task<T, B, Self>>() as NonNull<dyn Erased>;
        let (references, pool) = (AtomicU32::new(references), SchedulerRef::new(pool));
        let (count, edges) = (AtomicU32::new(count), SpinLock::default());
        (
            bits,
            Self {
                references,
                count,
                pool,
                edges,
                widen,
                token,
                #[cfg(loom)]
                memory: UnsafeCell::new(()),
            },
        )
    }
}

/// A new detached task that is ready.
#[inline]
pub(crate) fn new_detached_task<T: Send + 'static>(
    pool: &Scheduler,
    descent: Descent<'_>,
    probe: Option<Box<Probe>>,
    closure: impl FnOnce() -> T + Send + 'static,
) -> (Job, Handle<'static, T, Shared>) {
    let body = Closure::new(|| Step::Value(closure()));
    let (bits, shared) = Shared::new(&body, pool, descent, 1, 0);
    // SAFETY: the closure and its value are `'static`.
    unsafe { new_task(bits, probe, None, shared, body) }
}

/// A new task that is not ready, with a reference for each prerequisite or one for none. `rules` are
/// the bits that say when it will be ready.
#[inline]
pub(crate) fn new_deferred_task<T: Send + 'static>(
    pool: &Scheduler,
    descent: Descent<'_>,
    probe: Option<Box<Probe>>,
    rules: u32,
    prerequisites: usize,
    body: impl Body<T> + 'static,
) -> (References, Handle<'static, T, Shared>) {
    assert!(prerequisites <= 1 << 30, "a task can have at most 2^30 prerequisites");
    let (prerequisites, left) = (prerequisites as u32, prerequisites.max(1) as u32);
    let (bits, shared) = Shared::new(&body, pool, descent, left + 1, prerequisites);
    let bits =
        bits | rules & bit::STEERING | bit::QUEUED | bit::LINKED | bit::DEFERRED | bit::WAITING;
    let header = Header::new(&DEFERRED_JOB, ptr::null());
    let head = Head { header, status: Status::new(bits | bit::HANDLE, probe), shared };
    let value = UnsafeCell::new(MaybeUninit::uninit());
    let task = NonNull::from(Box::leak(Box::new(Task { head, value, body })));
    // SAFETY: this is the `HANDLE` share.
    (References { node: task.cast(), left }, unsafe { Handle::new(task) })
}

/// The methods of [`Task`], on the same conditions.
trait Erased {
    unsafe fn run(&self, own: &NodeRef, parent: *const Frame) -> u32;
    unsafe fn skip(&self) -> u32;
    unsafe fn abandon(&self, word: u32);
    fn needs_disposal(&self, outcome: u32) -> bool;
    fn disarm(&self) -> bool;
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

    fn disarm(&self) -> bool {
        self.body.disarm()
    }

    fn destroy(self: Box<Self>) {
        let Head { status, shared, .. } = self.head;
        // Its side table can hold users' wakers and spans.
        shared.pool.panics().contain(|| drop(status));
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

    #[inline]
    pub(crate) fn request(&self) -> Option<&RequestRef> {
        self.shared.token.as_ref()?.request()
    }

    /// Whether a thread of this request has claimed it.
    pub(crate) fn is_under_way_in(&self, request: &RequestRef) -> bool {
        self.status.load() & bit::CLAIMED != 0
            && self.request().is_some_and(|it| Arc::ptr_eq(it, request))
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId::of(self)
    }
}
