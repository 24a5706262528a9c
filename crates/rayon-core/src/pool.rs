//! A pool's handle, and what the adapter keeps beside its scheduler.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process;
use std::sync::{Arc, Weak};

use ws_sched::{AbortOnUnwind, Config, Payload, Scheduler};

use crate::broadcast::broadcast_in;
use crate::fifo::Fifo;
use crate::global::with_scheduler;
use crate::spawn::{spawn_broadcast_in, spawn_fifo_in, spawn_in};
use crate::{BroadcastContext, Scope, ScopeFifo, Yield, worker};

/// A fixed set of threads. Dropping it does not wait: they end once the spawned tasks have.
#[derive(Debug)]
pub struct ThreadPool(Arc<Lease>);

/// Keeps a pool's threads. The handle and each spawned task have a share in it.
#[derive(Debug)]
pub(crate) struct Lease(Arc<Scheduler>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.shutdown();
    }
}

pub(crate) type PanicHandler = Box<dyn Fn(Payload) + Send + Sync>;

/// The adapter's part of a pool, which tasks reach through the scheduler.
pub(crate) struct Extension {
    pub(crate) lease: Weak<Lease>,
    pub(crate) fifo: Fifo<Box<dyn FnOnce() + Send>>,
    /// Not the scheduler's handler, which also hears of a join's or a scope's second panic.
    panic_handler: Option<PanicHandler>,
}

impl Extension {
    pub(crate) fn of(scheduler: &Scheduler) -> &Self {
        scheduler.extension().expect("every rayon pool is built with one")
    }

    pub(crate) fn with_current<R>(code: impl FnOnce(&Self) -> R) -> R {
        with_scheduler(|scheduler| code(Self::of(scheduler)))
    }

    /// Runs code whose panic can go only to the handler.
    pub(crate) fn run_unawaited(&self, code: impl FnOnce()) {
        let Err(payload) = catch_unwind(AssertUnwindSafe(code)) else { return };
        AbortOnUnwind::run(|| match &self.panic_handler {
            Some(handler) => handler(payload),
            None => {
                eprintln!("aborting: nobody waits for that panic, and the pool has no handler");
                process::abort();
            }
        });
    }
}

/// Runs `op` on one of the pool's threads.
pub(crate) fn install<R: Send>(scheduler: &Scheduler, op: impl FnOnce() -> R + Send) -> R {
    /// Every join in a program can come this way, so the scheduler's part is compiled only once.
    fn invoke(scheduler: &Scheduler, op: &mut (dyn FnMut() + Send)) {
        ws_forkjoin::invoke(scheduler, op);
    }
    // Nested scopes come here at each level, and `invoke` would add to their stack.
    if worker::is_at_home() && worker::index_in(scheduler).is_some() {
        return op();
    }
    let (mut op, mut result) = (Some(op), None);
    invoke(scheduler, &mut || result = op.take().map(|op| op()));
    result.expect("`invoke` calls its closure once")
}

impl ThreadPool {
    /// A pool whose threads have yet to be started.
    pub(crate) fn assemble(
        threads: usize,
        mut config: Config,
        panic_handler: Option<PanicHandler>,
    ) -> Self {
        config.parallelism = Some(threads);
        Self(Arc::new_cyclic(|lease| {
            let (lease, fifo) = (Weak::clone(lease), Fifo::new(threads));
            config.extensions.push(Box::new(Extension { lease, fifo, panic_handler }));
            Lease(Scheduler::new(config).expect("the builder keeps the thread count in range"))
        }))
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.0.0
    }

    /// Runs `op` on one of the pool's threads, where the free functions use this pool. A caller
    /// that works for another rayon pool runs that pool's jobs while it waits.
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

    /// How many threads the pool has.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.scheduler().parallelism()
    }

    /// The calling thread's index, if it works for this pool.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        worker::index_in(self.scheduler())
    }

    /// Whether the calling thread has jobs queued, if it works for this pool.
    #[inline]
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.current_thread_index().and_then(|_| worker::current_thread_has_pending_tasks())
    }

    /// [`yield_now`](crate::yield_now), if the calling thread works for this pool.
    pub fn yield_now(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| worker::yield_now())
    }

    /// [`yield_local`](crate::yield_local), if the calling thread works for this pool.
    pub fn yield_local(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| worker::yield_local())
    }
}
