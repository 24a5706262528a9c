//! Two-way fork and join, with no allocation.

use std::sync::atomic::{AtomicBool, Ordering};

use ws_sched::{Local, Scheduler};

use crate::probe::instruments;
use crate::stack_job::{join_dealt_or, join_fast_or, join_on_any_deque};

/// Runs two closures, in parallel if a thread is free, and returns both results.
///
/// The calling thread runs `a`, and then `b` unless another thread has stolen it. An unstolen
/// join costs a few nanoseconds, so recursion needs no cutoff. While it waits for a stolen `b`
/// the caller runs only parts of `b`, so it may hold a lock.
///
/// Both closures always run, even in a cancelled task. To make a recursion stoppable, call
/// [`check_cancelled`](crate::check_cancelled) in it and use [`try_join`].
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// fn fib(n: u32) -> u32 {
///     if n < 2 {
///         return n;
///     }
///     let (a, b) = ws_pool::join(|| fib(n - 1), || fib(n - 2));
///     a + b
/// }
/// assert_eq!(fib(20), 6765);
/// ```
///
/// # Panics
/// If a closure panics, once both have finished. If both do, `a`'s panic continues and `b`'s
/// goes to the pool's panic handler.
#[inline(always)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_context(a, move |_| b())
}

/// [`join`] for closures that can fail. If `a` fails before `b` has started, `b` is dropped
/// uncalled. If both fail, the error is `a`'s.
///
/// A closure that has started is not told of the other's failure, as it is in a
/// [`try_scope`](crate::try_scope).
#[inline]
pub fn try_join<A, B, RA, RB, E>(a: A, b: B) -> Result<(RA, RB), E>
where
    A: FnOnce() -> Result<RA, E> + Send,
    B: FnOnce() -> Result<RB, E> + Send,
    RA: Send,
    RB: Send,
    E: Send,
{
    // Relaxed: only saves work.
    let a_failed = AtomicBool::new(false);
    let (from_a, from_b) = join(
        || a().inspect_err(|_| a_failed.store(true, Ordering::Relaxed)),
        || (!a_failed.load(Ordering::Relaxed)).then(b),
    );
    Ok((from_a?, from_b.expect("`b` is skipped only if `a` failed")?))
}

/// [`join`], where `b` is told whether it was stolen.
#[inline(always)]
pub fn join_context<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_fast_or(a, b, join_out_of_line)
}

/// [`join_context`], where `b` is the share of a loop that has this number. A worker that runs it waits a
/// moment for the same share of the next loop, and gets that without a steal.
#[inline]
pub fn join_share<A, B, RA, RB>(share: usize, a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    Local::with_current(|local| {
        let Some(local) = local.filter(|local| instruments(local.scheduler()).is_none()) else {
            return join_context(a, b);
        };
        let b = move |is_stolen| {
            let result = b(is_stolen);
            if is_stolen {
                Local::with_current(|thief| thief.map(|thief| thief.stand_by_for(share)));
            }
            result
        };
        join_dealt_or((local, share), a, b, join_context)
    })
}

/// [`join_context`] for a caller that has its own way to enter a pool from `outside`.
#[inline(always)]
pub fn join_or<A, B, RA, RB>(a: A, b: B, outside: impl FnOnce(A, B) -> (RA, RB)) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_fast_or(a, b, |a, b| if crate::in_pool() { join_out_of_line(a, b) } else { outside(a, b) })
}

/// For a thread outside every pool, a deque other than `Split`, and an instrumented pool.
#[inline(never)]
fn join_out_of_line<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    Local::with_current(|local| match local {
        Some(_) => join_on_any_deque(a, b),
        None => join_from_outside(a, b),
    })
}

#[cold]
#[inline(never)]
fn join_from_outside<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    crate::invoke(Scheduler::global(), || join_out_of_line(a, b))
}
