//! A task with no closure, whose claimer brings the value.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use ws_sched::Scheduler;

use super::{Body, Descent, Handle, NodeRef, Shared, Step, Task, bit, new_deferred_task};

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

    fn disarm(&self) -> bool {
        false
    }
}

impl<T: Send + 'static> Fulfiller<T> {
    pub(crate) fn new(pool: &Scheduler) -> (Self, Handle<'static, T, Shared>) {
        let (node, handle) = new_deferred_task(pool, Descent::Promise, None, bit::PROMISED, 0, ());
        let node = node.into_one();
        (Self { typed: node.0.cast(), node }, handle)
    }
}

impl<T> Fulfiller<T> {
    /// Hands the value back if the task has been cancelled.
    pub fn fulfil(self, value: T) -> Result<(), T> {
        let claim = (!self.is_cancelled()).then(|| self.node.claim()).flatten();
        let Some(claim) = claim else { return Err(value) };
        // SAFETY: this is the task's type, and our reference keeps it alive.
        let task = unsafe { self.typed.as_ref() };
        // SAFETY: we are the claimer, and nobody reads the slot before `DONE`.
        task.value.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(value)) });
        claim.end(bit::VALUE, &|_| false);
        Ok(())
    }

    /// Whether the task has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        // While this exists, only a cancellation claims the task.
        self.node.status.load() & (bit::CANCEL | bit::CLAIMED) != 0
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
