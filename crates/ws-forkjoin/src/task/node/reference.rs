//! Counted references to a node, of which a deferred task's job is one.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use ws_sched::{AbortOnUnwind, Job, Vtable};
use ws_sync::atomic::Ordering;

use super::{Erased, Node, bit};
use crate::task::graph::{self, Cause, Errand};

/// Leaves room for every thread to add one before any of them aborts.
const MOST_REFERENCES: u32 = u32::MAX / 2;

/// Owns a node's memory, as an `Arc` would. It has no right to the task's outcome.
pub(crate) struct NodeRef(pub(super) NonNull<Node>);

// SAFETY: a node is `Sync`, the closure and the value are `Send`, and the state word gives each to
// one thread.
unsafe impl Send for NodeRef {}
// SAFETY: a node is `Sync`, and no method lends the closure or the value.
unsafe impl Sync for NodeRef {}

/// A deferred task's job is one of its references.
pub(super) static DEFERRED_JOB: Vtable = Vtable {
    run: |header| {
        AbortOnUnwind::run(|| graph::run_job(NodeRef(header.cast())));
        None
    },
    discard: |header, pool| {
        AbortOnUnwind::run(|| graph::discard_job(NodeRef(header.cast()), pool.is_some()));
    },
    is_spent: |header| {
        let word = ManuallyDrop::new(NodeRef(header.cast())).status.load();
        word & (bit::WAITING | bit::CLAIMED | bit::WITHDRAWN) != 0
    },
    request: |header| {
        ManuallyDrop::new(NodeRef(header.cast())).request().map_or(ptr::null(), ptr::from_ref)
    },
};

impl NodeRef {
    /// # Safety
    /// The pointer is to a whole task, and the caller gives up one of its references.
    #[inline]
    pub(in crate::task) unsafe fn from_raw(node: NonNull<Node>) -> Self {
        Self(node)
    }

    /// # Safety
    /// The pointer is to a whole task, which is alive.
    #[inline]
    pub(in crate::task) unsafe fn share(node: NonNull<Node>) -> Self {
        Self::clone(&ManuallyDrop::new(Self(node)))
    }

    #[inline]
    pub(super) fn task(&self) -> &dyn Erased {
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

    /// See [`Body::disarm`](crate::task::Body::disarm).
    pub(crate) fn disarm(&self) -> bool {
        self.task().disarm()
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.status.load() & (bit::WAITING | bit::CLAIMED) == 0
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
        #[cfg(loom)]
        self.shared.memory.with(|_| ());
        // Acquire and AcqRel: they pair with the subtraction, so that whoever frees the task follows
        // every use of it. A sole reference cannot be joined by another.
        if references.load(Ordering::Acquire) == 1 || references.fetch_sub(1, Ordering::AcqRel) == 1
        {
            #[cfg(loom)]
            self.shared.memory.with_mut(|_| ());
            let task = (self.shared.widen)(self.0);
            // SAFETY: a task with a node is always boxed, and that was its last reference.
            unsafe { Box::from_raw(task.as_ptr()) }.destroy();
        }
    }
}

/// An outcome that has lost its last owner. Dropping this disposes of it.
pub(crate) struct Remains(NodeRef, u32);

impl Remains {
    /// # Safety
    /// These are the task's final bits, and nobody else takes or abandons the outcome.
    pub(in crate::task) unsafe fn new(node: NodeRef, word: u32) -> Self {
        Self(node, word)
    }

    /// Has one of the pool's threads drop it.
    #[cold]
    pub(in crate::task) fn dispose(self) {
        graph::dispose(self.0.clone().pool(), Cause::Cancel, Errand::Drop(self));
    }
}

impl Drop for Remains {
    fn drop(&mut self) {
        // SAFETY: `new` requires it.
        unsafe { self.0.task().abandon(self.1) };
    }
}

/// References that a new task has counted already. Any that are not taken leak it.
pub(crate) struct References {
    pub(super) node: NonNull<Node>,
    pub(super) left: u32,
}

impl References {
    pub(crate) fn into_one(mut self) -> NodeRef {
        self.next().expect("a new task has one")
    }
}

impl Iterator for References {
    type Item = NodeRef;

    #[inline]
    fn next(&mut self) -> Option<NodeRef> {
        self.left = self.left.checked_sub(1)?;
        Some(NodeRef(self.node))
    }
}
