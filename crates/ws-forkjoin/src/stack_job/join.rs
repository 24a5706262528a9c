//! A join's job, from its push until it is taken back or has been run.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use ws_sched::{AbortOnUnwind, JoinDeque, JoinPosition, Local, Payload};

use super::{Draft, StackJob};
use crate::error::{catch, report};
use crate::probe::{Probe, Waiting};
use crate::with_current_scheduler;

/// Joins on the join deque if that can be used, and else calls `otherwise`.
#[inline(always)]
pub(crate) fn join_fast_or<A, B, RA, RB>(
    a: A,
    b: B,
    otherwise: impl FnOnce(A, B) -> (RA, RB),
) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    // Out of line, either callee becomes the recursive function, with the caller's base case
    // inlined into it. Inlined, its frame would be set up for every leaf too.
    if const { size_of::<B>() <= 2 * size_of::<usize>() } {
        join_in_registers(a, b, otherwise)
    } else {
        // SAFETY: the draft is new.
        unsafe { join_in_place(a, &mut Draft::new(b), otherwise) }
    }
}

#[inline(never)]
fn join_in_registers<A, B, RA, RB>(a: A, b: B, otherwise: impl FnOnce(A, B) -> (RA, RB)) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let Some(deque) = JoinDeque::current() else { return otherwise(a, b) };
    // SAFETY: the deque is current, and the job is new.
    unsafe { join_on(deque, a, &StackJob::new(b)) }
}

/// # Safety
/// The draft has not been used.
#[inline(never)]
unsafe fn join_in_place<A, B, RA, RB>(
    a: A,
    b: &mut Draft<B, RB>,
    otherwise: impl FnOnce(A, B) -> (RA, RB),
) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let job = b.complete();
    match JoinDeque::current() {
        // SAFETY: the deque is current, and the job is new.
        Some(deque) => unsafe { join_on(deque, a, job) },
        // SAFETY: no token has been made.
        None => otherwise(a, unsafe { job.take_closure() }),
    }
}

/// # Safety
/// The deque is the current one. The job was made under the current frame, and has not been used.
#[inline(always)]
unsafe fn join_on<A, B, RA, RB>(deque: JoinDeque, a: A, job: &StackJob<B, RB>) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    // SAFETY: a join deque implies a frame. Every path below retracts the token or waits.
    let token = unsafe { job.token() };
    // SAFETY: the deque is current, and the joins inside `a` end before ours.
    let position = unsafe { deque.push(token) };
    let from_a = match contain(a) {
        Ok(from_a) => from_a,
        // SAFETY: this is the push's one retraction.
        Err(payload) => unsafe { finish_then_resume(job, deque, position, payload) },
    };
    // SAFETY: this is the push's one retraction.
    if !unsafe { deque.retract(position) } {
        // SAFETY: the retraction has just failed.
        if let Some(from_b) = unsafe { retract_or_wait(job, deque, position) } {
            return merge(Ok(from_a), from_b);
        }
    }
    // SAFETY: the token is back.
    let b = unsafe { job.take_closure() };
    // If `b` panics, a panic in `from_a`'s destructor must not abort.
    if std::mem::needs_drop::<RA>() {
        merge(Ok(from_a), call_contained(b))
    } else {
        (from_a, b(false))
    }
}

/// `None` means that the closure is the caller's again.
///
/// # Safety
/// `deque.retract(position)` has just failed, for this job's token.
#[cold]
#[inline(never)]
unsafe fn retract_or_wait<B, R>(
    job: &StackJob<B, R>,
    deque: JoinDeque,
    position: JoinPosition,
) -> Option<thread::Result<R>>
where
    B: FnOnce(bool) -> R + Send,
    R: Send,
{
    // SAFETY: as the caller says.
    if unsafe { deque.finish_retract(position) } {
        return None;
    }
    // SAFETY: a thief has the token.
    unsafe { job.wait() }
}

/// # Safety
/// The job's token was pushed at `position`, and every later push has been retracted.
#[cold]
#[inline(never)]
unsafe fn finish_then_resume<B, R>(
    job: &StackJob<B, R>,
    deque: JoinDeque,
    position: JoinPosition,
    payload: Payload,
) -> !
where
    B: FnOnce(bool) -> R + Send,
    R: Send,
{
    // SAFETY: as the caller says.
    let is_back = unsafe { deque.retract(position) };
    // SAFETY: the retraction has just failed.
    let stolen = if is_back { None } else { unsafe { retract_or_wait(job, deque, position) } };
    // SAFETY: with no result, the token is back.
    resume_first(payload, stolen.unwrap_or_else(|| call_contained(unsafe { job.take_closure() })))
}

#[inline]
fn call_contained<R>(closure: impl FnOnce(bool) -> R) -> thread::Result<R> {
    contain(|| closure(false))
}

/// `catch_unwind` moves its argument through a union, in whole words. Loading a word that was just
/// stored in smaller fields stalls the processor for longer than a join takes, so it gets a borrow.
#[inline(always)]
fn contain<R>(closure: impl FnOnce() -> R) -> thread::Result<R> {
    let mut closure = Some(closure);
    catch_unwind(AssertUnwindSafe(|| closure.take().expect("it is called once")()))
}

#[inline]
fn merge<RA, RB>(from_a: thread::Result<RA>, from_b: thread::Result<RB>) -> (RA, RB) {
    match (from_a, from_b) {
        (Ok(from_a), Ok(from_b)) => (from_a, from_b),
        (Err(payload), other) => resume_first(payload, other),
        (other, Err(payload)) => resume_first(payload, other),
    }
}

/// Disposes of the other result first, since a panic in its drop during the unwinding would abort.
#[cold]
fn resume_first<R>(payload: Payload, other: thread::Result<R>) -> ! {
    if let Err(second) = other.and_then(|value| catch(|| drop(value))) {
        with_current_scheduler(|scheduler| report(second, Some(scheduler.panics())));
    }
    resume_unwind(payload)
}

/// The general path, with instruments.
///
/// # Panics
/// Outside every pool.
#[inline(always)]
pub(crate) fn join_on_any_deque<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    Local::with_current(|local| {
        let local = local.expect("the caller is inside a pool");
        let scheduler = local.scheduler();
        let probe = Probe::at_call(scheduler);
        let probe = probe.as_ref();
        let _waiting = Waiting::begin(scheduler, || probe.map_or(0, |probe| probe.ended.get()));

        let job = StackJob::new(move |stolen| Probe::run(probe, scheduler, stolen, || b(stolen)));
        // SAFETY: an attachment implies a frame, and we retract the token or wait.
        let token = unsafe { job.token() };
        // SAFETY: the attachment is current, and the joins inside `a` end before ours.
        AbortOnUnwind::run(|| unsafe { local.push_join(token) });
        let from_a = catch(|| Probe::run(probe, scheduler, false, a));
        // SAFETY: this is the push's one retraction.
        let is_back = AbortOnUnwind::run(|| unsafe { local.retract_join(job.id()) });
        // SAFETY: someone else has the token.
        let stolen = if is_back { None } else { unsafe { job.wait() } };
        // SAFETY: with no result, the token is back.
        merge(from_a, stolen.unwrap_or_else(|| catch(|| unsafe { job.take_closure() }(false))))
    })
}

/// A join whose second closure goes straight to the worker that stands by for this `share`, if there is one.
/// Otherwise it is `otherwise`.
#[inline(always)]
pub(crate) fn join_dealt_or<A, B, RA, RB>(
    (local, share): (&Local<'_>, usize),
    a: A,
    b: B,
    otherwise: impl FnOnce(A, B) -> (RA, RB),
) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce(bool) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let job = StackJob::new(b);
    // SAFETY: an attachment implies a frame. Every path below forgets the token or waits.
    if let Err(token) = local.deal(share, unsafe { job.token() }) {
        std::mem::forget(token);
        // SAFETY: the token is back.
        return otherwise(a, unsafe { job.take_closure() });
    }
    let from_a = contain(a);
    let is_back = local.recall(share, &job.latch());
    // The worker has copies of these frames, which the caller is about to write again.
    ws_sync::prefetch_frames(std::ptr::from_ref(&job).addr(), true);
    // SAFETY: the worker has taken the token.
    let stolen = if is_back { None } else { unsafe { job.wait() } };
    // SAFETY: with no result, the token is back.
    merge(from_a, stolen.unwrap_or_else(|| call_contained(unsafe { job.take_closure() })))
}
