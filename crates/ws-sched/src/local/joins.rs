//! Pushing a join's second half, and taking it back.

use std::mem;

use ws_deque::{Mark, NestedOwner};

use super::Local;
use crate::config::{Instrumented, is_tracing};
use crate::job::{Frame, Job, TaskId, with_here};
use crate::queues::QueueId;
use crate::util::AbortOnUnwind;

/// The current pool's join deque, when it is a split deque.
///
/// It stays valid until the call that got it returns. Each [`push`](Self::push) must be followed by
/// its [`retract`](Self::retract), in strictly nested order.
#[derive(Clone, Copy, Debug)]
pub struct JoinDeque(NestedOwner<Job>);

impl JoinDeque {
    /// `None` outside a pool, and wherever joins must take the general path.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        with_here(|here| here.fast_deque.get()).map(Self).or_else(|| {
            ws_sync::unlikely();
            // Only the carrying of spans withholds a deque that is offered.
            Self::offered().filter(|_| !is_tracing())
        })
    }

    /// Whether or not joins may use it just now.
    #[inline(always)]
    fn offered() -> Option<Self> {
        with_here(|here| here.deque.get()).map(Self)
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn push(self, job: Job) -> Mark {
        // SAFETY: the deque is this thread's, and its seat outlives the caller.
        let (mark, is_unfinished) = unsafe { self.0.push(job) };
        if is_unfinished {
            // SAFETY: the deque is still current, and its last push asked for this.
            unsafe { Self::finish_push() };
        }
        mark
    }

    /// `extern "C"` tells callers that it cannot unwind, so they need no landing pad.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn finish_push() {
        let Some(deque) = Self::offered() else { return };
        // SAFETY: the current deque's last push asked for this.
        unsafe { deque.0.finish_push() };
        Local::with_current(|local| {
            let Some(local) = local else { return };
            let joins = &local.own.joins;
            joins.note_origin(Frame::with_current(Frame::ancestry));
            local.notify_push(joins, QueueId::Joins(local.seat_id().index));
            local.give_way();
        });
    }

    /// Forgets the job at `mark`, if that is quick. Otherwise [`finish_retract`](Self::finish_retract)
    /// must be the next call.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn retract(self, mark: Mark) -> bool {
        // SAFETY: nothing else pops this deque, and the caller nests its calls.
        unsafe { self.0.retract(mark) }
    }

    /// Forgets the job at `mark` and returns true, unless it was stolen.
    ///
    /// # Safety
    /// [`retract`](Self::retract) has just returned false for `mark`.
    pub unsafe fn finish_retract(self, mark: Mark) -> bool {
        // SAFETY: as the caller says.
        let job = AbortOnUnwind::run(|| unsafe { self.0.finish_retract(mark) });
        // With the job in its hand, the thread is not to pause before its next push.
        Local::with_current(|local| {
            local.filter(|it| it.seat.is_interrupted()).map(|it| it.own.joins.share())
        });
        job.map(mem::forget).is_some()
    }

    /// Whether thieves have taken every job. Recent steals may be missed.
    #[inline(always)]
    pub fn current_is_empty() -> Option<bool> {
        // SAFETY: the current deque is alive and this thread's.
        Self::offered().map(|deque| unsafe { deque.0.is_empty() })
    }
}

impl Local<'_> {
    /// Lets the current pool's joins use the inlined path, if it can be had.
    #[inline]
    pub(super) fn offer_join_deque(&self) {
        let instrumented = self.scheduler.config.instrumented;
        let deque = self.own.joins.nested().filter(|_| instrumented != Instrumented::Always);
        with_here(|here| {
            here.deque.set(deque);
            here.fast_deque.set(deque.filter(|_| instrumented == Instrumented::No));
        });
    }

    /// Pushes a join's job, whatever the deque.
    ///
    /// # Safety
    /// This is the current attachment. One [`retract_join`](Self::retract_join) follows, in strictly
    /// nested order with the inlined path's calls.
    #[inline]
    pub unsafe fn push_join(&self, job: Job) {
        self.push((&self.own.joins, QueueId::Joins(self.seat_id().index)), job);
        self.give_way();
    }

    /// Forgets the job and returns true, unless it was stolen.
    ///
    /// # Safety
    /// See [`push_join`](Self::push_join).
    #[inline]
    pub unsafe fn retract_join(&self, id: TaskId) -> bool {
        match self.own.joins.pop() {
            Some(job) if job.id() == id => {
                mem::forget(job);
                true
            }
            // Only a deque that breaks its contract gives a different one.
            other => {
                other.into_iter().for_each(|job| self.scheduler.post(job));
                false
            }
        }
    }

    /// Whether thieves have taken every join job. Recent steals may be missed.
    pub fn has_no_join_queued(&self) -> bool {
        self.own.joins.view.len() == 0
    }
}
