//! Any number of tasks that borrow from the caller.
//!
//! rayon's scopes have one lifetime, which outlasts the call, so the references in them claim more
//! than is true. That is sound because a scope is only ever lent, to its body or to one of its
//! tasks, and what it refers to outlives them all.

use std::sync::Arc;
use std::{fmt, ptr};

use ws_forkjoin::{fork_with, scope_from_here, with_current_scheduler};
use ws_sched::{Local, Scheduler};

use crate::BroadcastContext;
use crate::fifo::Fifo;
use crate::order::Spawn;
use crate::pool::install;

/// Spawns tasks that may borrow for `'scope`. A worker runs its own newest first.
pub struct Scope<'scope> {
    forks: &'scope ws_forkjoin::Scope<'scope, 'scope>,
    scheduler: &'scope Scheduler,
}

/// As [`Scope`], but the tasks that one thread spawns start oldest first.
pub struct ScopeFifo<'scope> {
    scope: Scope<'scope>,
    queues: &'scope Fifo<FifoTask<'scope>>,
}

type FifoTask<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

/// Runs `op` in the pool, and returns once every task spawned in its scope has ended.
///
/// # Panics
/// If `op` or a task panics. Every task still runs first.
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    with_current_scheduler(|scheduler| install(scheduler, || Scope::open(scheduler, op)))
}

/// [`scope`] with a [`ScopeFifo`].
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    with_current_scheduler(|scheduler| install(scheduler, || ScopeFifo::open(scheduler, op)))
}

/// As [`scope`], but `op` itself runs on the calling thread.
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    with_current_scheduler(|scheduler| Scope::open(scheduler, op))
}

/// As [`scope_fifo`], but `op` itself runs on the calling thread.
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    with_current_scheduler(|scheduler| ScopeFifo::open(scheduler, op))
}

impl<'scope> Scope<'scope> {
    pub(crate) fn open<R>(scheduler: &Scheduler, body: impl FnOnce(&Self) -> R) -> R {
        scope_from_here(scheduler, |forks| {
            // SAFETY: see the module. Tasks borrow for `'scope`, which outlasts this call.
            let forks = unsafe { &*ptr::from_ref(forks).cast() };
            // SAFETY: see the module.
            let scheduler = unsafe { &*ptr::from_ref(scheduler) };
            body(&Self { forks, scheduler })
        })
    }

    /// A copy for one of the scope's tasks to borrow.
    fn for_task(&self) -> Self {
        Self { ..*self }
    }

    /// Queues a task, which may spawn more through its argument.
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        let (scope, spawn) = (self.for_task(), Spawn::new(self.scheduler));
        let task = move || {
            spawn.start();
            body(&scope);
        };
        fork_with(self.forks, task, |pool, job| spawn.queue(pool, job));
    }

    /// Queues one call of `body` for each thread of the pool.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let body = Arc::new(body);
        for index in 0..self.scheduler.thread_indices() {
            let (body, scope) = (Arc::clone(&body), self.for_task());
            let call = move || BroadcastContext::call(index, |thread| body(&scope, thread));
            fork_with(self.forks, call, |pool, job| pool.send_to(index, job));
        }
    }
}

impl<'scope> ScopeFifo<'scope> {
    pub(crate) fn open<R>(scheduler: &Scheduler, body: impl FnOnce(&Self) -> R) -> R {
        let queues = Fifo::new(scheduler);
        // SAFETY: see the module. The call below waits for every task.
        let queues = unsafe { &*ptr::from_ref(&queues) };
        Scope::open(scheduler, |scope| body(&Self::around(scope, queues)))
    }

    fn around(scope: &Scope<'scope>, queues: &'scope Fifo<FifoTask<'scope>>) -> Self {
        Self { scope: scope.for_task(), queues }
    }

    /// Queues a task, which may spawn more through its argument.
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        let queues = self.queues;
        if Local::is_attached_to(self.scope.scheduler) {
            let ticket = queues.push(self.scope.scheduler, Box::new(body));
            self.scope.spawn(move |scope| queues.redeem(ticket)(&Self::around(scope, queues)));
        } else {
            // Forks from outside the pool start oldest first as it is.
            self.scope.spawn(move |scope| body(&Self::around(scope, queues)));
        }
    }

    /// Queues one call of `body` for each thread of the pool.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let queues = self.queues;
        self.scope.spawn_broadcast(move |scope, thread| body(&Self::around(scope, queues), thread));
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", self.scheduler).finish_non_exhaustive()
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").field("pool", self.scope.scheduler).finish_non_exhaustive()
    }
}
