//! Two-way forks.

use std::marker::PhantomData;

use ws_sched::Scheduler;

use crate::order::with_its_spawns;
use crate::pool::install;

/// What [`join_context`] tells each closure.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    this_thread_only: PhantomData<*const ()>,
}

impl FnContext {
    /// Whether the closure was stolen, or the join came from outside the pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs two closures in the pool, in parallel if a thread is free, and returns both results.
///
/// # Panics
/// If a closure panics, once both have run. If both do, the panic is `a`'s.
#[inline(always)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    let from_outside = |a, b| in_global_pool(move || ws_forkjoin::join_context(a, b));
    ws_forkjoin::join_or(move || with_its_spawns(a), move |_| b(), from_outside)
}

/// [`join`], where each closure learns whether it has moved to another thread.
#[inline(always)]
pub fn join_context<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let context = |migrated| FnContext { migrated, this_thread_only: PhantomData };
    let join = move |is_from_outside: bool| {
        ws_forkjoin::join_context(
            move || with_its_spawns(|| a(context(is_from_outside))),
            move |is_stolen| b(context(is_from_outside || is_stolen)),
        )
    };
    if ws_forkjoin::in_pool() { join(false) } else { in_global_pool(move || join(true)) }
}

#[cold]
#[inline(never)]
fn in_global_pool<R: Send>(join: impl FnOnce() -> R + Send) -> R {
    install(Scheduler::global(), join)
}
