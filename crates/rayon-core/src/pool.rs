//! A pool's handle.

use std::sync::Arc;

use ws_forkjoin::{Call, invoke_as};
use ws_sched::{Arrival, Local, Scheduler};

use crate::broadcast::broadcast_in;
use crate::spawn::{spawn_broadcast_in, spawn_fifo_in, spawn_in};
use crate::{BroadcastContext, Scope, ScopeFifo, Yield};

/// A pool that runs a fixed number of tasks at once. Dropping it does not wait: its threads end once the
/// spawned tasks have.
#[derive(Debug)]
pub struct ThreadPool(pub(crate) Arc<Scheduler>);

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.scheduler().close_without_waiting();
    }
}

/// Runs `op` in the pool. A caller from outside runs it itself, unless the pool takes no guests.
#[inline]
pub(crate) fn install<R: Send>(pool: &Scheduler, op: impl FnOnce() -> R + Send) -> R {
    if pool.is_current() { op() } else { install_from_elsewhere(pool, op) }
}

fn install_from_elsewhere<R: Send>(pool: &Scheduler, op: impl FnOnce() -> R + Send) -> R {
    let call = Call { arrival: Arrival { is_in_order: true, ..Arrival::default() }, recall: None };
    let (mut op, mut result) = (Some(op), None);
    invoke_as(pool, call, &mut || result = op.take().map(|op| op()));
    result.expect("`invoke_as` calls its closure once")
}

impl ThreadPool {
    #[inline]
    fn scheduler(&self) -> &Scheduler {
        self.0.in_this_process()
    }

    /// Runs `op` inside the pool, so that the free functions use this one.
    ///
    /// The calling thread does the work, in place of one of the pool's. If the pool was built with a stack
    /// size, names or handlers, it leaves the work to the pool's own threads.
    ///
    /// # Panics
    /// If `op` does.
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        install(self.scheduler(), op)
    }

    /// [`join`](crate::join()) in this pool.
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join(a, b))
    }

    /// [`scope`](crate::scope()) in this pool.
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo) in this pool.
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope), spawning into this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::open(self.scheduler(), op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), spawning into this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::open(self.scheduler(), op)
    }

    /// [`spawn`](crate::spawn()) in this pool.
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn_in(self.scheduler(), op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo) in this pool.
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn_fifo_in(self.scheduler(), op);
    }

    /// [`broadcast`](crate::broadcast()) in this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast_in(self.scheduler(), &op)
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) in this pool.
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        spawn_broadcast_in(self.scheduler(), op);
    }

    /// How many tasks the pool runs at once.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.scheduler().thread_indices()
    }

    /// The running task's index, if the calling thread is inside this pool.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.scheduler().is_current().then(crate::current_thread_index)?
    }

    /// Whether the calling thread has jobs queued, if it is inside this pool.
    #[inline]
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        Local::with_attached_to(self.scheduler(), |local| Some(local?.queued() > 0))
    }

    /// [`yield_now`](crate::yield_now), if the calling thread is inside this pool.
    pub fn yield_now(&self) -> Option<Yield> {
        Local::is_attached_to(self.scheduler()).then(|| self.install(crate::yield_now))?
    }

    /// [`yield_local`](crate::yield_local), if the calling thread is inside this pool.
    pub fn yield_local(&self) -> Option<Yield> {
        Local::is_attached_to(self.scheduler()).then(|| self.install(crate::yield_local))?
    }
}
