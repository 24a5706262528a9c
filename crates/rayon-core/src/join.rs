//! Two-way forks.

use std::marker::PhantomData;

use crate::global::with_scheduler;
use crate::pool::install;
use crate::worker::{current_thread_index, is_at_home};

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
    if is_at_home() {
        ws_forkjoin::join(a, b)
    } else {
        from_elsewhere(move |_| ws_forkjoin::join(a, b))
    }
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
            move || a(context(is_from_outside)),
            move |is_stolen| b(context(is_from_outside || is_stolen)),
        )
    };
    if is_at_home() { join(false) } else { from_elsewhere(join) }
}

/// Runs `join` in the pool, and tells it whether that took another thread.
#[cold]
#[inline(never)]
fn from_elsewhere<R: Send>(join: impl FnOnce(bool) -> R + Send) -> R {
    with_scheduler(|scheduler| {
        let is_from_outside = current_thread_index().is_none();
        install(scheduler, || join(is_from_outside))
    })
}
