//! The lane for scoped and detached forks, which need not be popped in the order they were pushed.
//!
//! Each scope or wait opens a *segment* on top of the lane, and pops only within it. A segment
//! holds jobs of one family. Otherwise a thread could start a job that blocks on a waiter's lock
//! while a job that this waiter needs lay beneath it, out of reach. Jobs that would break the
//! rule go to the shared queue, where their waiter finds them.

use std::sync::atomic::Ordering::Relaxed;

use super::Local;
use crate::job::Wanted;
use crate::places::Place;
use crate::queue::Lane;
use crate::{Job, Order, PoolState};

/// The part of the lane that the innermost loop may pop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segment {
    /// Pushes less pops. Some of these jobs may have been stolen.
    len: usize,
    family: usize,
    /// About how many have been run or cancelled through their handles.
    spent: usize,
}

impl Local<'_> {
    /// Where waiters run anything, the whole lane is one mixed segment.
    #[inline]
    fn is_segmented(&self) -> bool {
        !self.scheduler.config.help_with_anything
    }

    #[inline]
    pub(crate) fn push_fork(&self, job: Job) {
        let family = job.family();
        self.hand_over_unless_of(family);
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.saturating_add(1), family, ..segment });
        self.push((&self.seat.forks, Place::Forks(self.seat_id().index)), job);
    }

    /// Queues a new fork. Only one of the thread's own request goes in its lane.
    pub(crate) fn fork_among_requests(&self, job: Job) {
        if self.serves_job(&job) {
            self.push_fork(job);
        } else {
            self.set_aside(&mut std::iter::once(job));
        }
        self.give_way();
    }

    /// For a worker whose lanes may close. A batch can have brought other requests' jobs.
    pub(super) fn post_foreign_forks(&self) {
        let (own, foreign): (Vec<_>, Vec<_>) =
            self.drain_segment().partition(|job| self.serves_job(job));
        own.into_iter().for_each(|job| self.push_fork(job));
        self.set_aside(&mut foreign.into_iter());
    }

    /// Moves every job out of the thread's lanes, as if it had been stolen.
    pub(super) fn evacuate_lanes(&self) {
        let drain = |lane: &Lane| {
            let oldest =
                || (lane.view.len() > 0).then(|| self.with_haul(|haul| lane.take_oldest(haul)))?;
            Vec::from_iter(std::iter::from_fn(oldest))
        };
        drain(&self.seat.joins).into_iter().for_each(|job| self.scheduler.post(job));
        self.set_aside(&mut drain(&self.seat.forks).into_iter());
    }

    /// The segment's newest job. If thieves emptied the deque, it may be an older segment's.
    #[inline]
    pub(super) fn pop_fork(&self) -> Option<Job> {
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.checked_sub(1)?, ..segment });
        self.seat.forks.pop().or_else(|| {
            self.segment.set(Segment::default());
            self.seat.view.joins_in_order.store(false, Relaxed);
            self.seat.forks.reclaim_front(Wanted::Anything)
        })
    }

    /// The next in the pool's order. Only for a thread that has no outer segment.
    #[inline]
    pub(super) fn next_fork(&self) -> Option<Job> {
        let is_fifo = self.scheduler.config.order == Order::Fifo && self.segment.get().len > 0;
        let oldest = || self.with_haul(|haul| self.seat.forks.take_oldest(haul));
        // The pop lets the deque give memory back.
        is_fifo.then(oldest).flatten().or_else(|| self.pop_fork())
    }

    /// Call when a handle has claimed its task, whose token may be anywhere in the segment. It keeps
    /// tokens with nothing to run from piling up.
    pub fn drop_spent_forks(&self) {
        let Some(newest) = self.pop_fork() else { return };
        if newest.is_spent() {
            newest.discard(self.scheduler);
            // Handles joined oldest first have left their tokens beneath it.
            while let Some(job) = self.pop_fork() {
                if !job.is_spent() {
                    return self.push_fork(job);
                }
                job.discard(self.scheduler);
            }
            return;
        }
        self.push_fork(newest);
        let segment = self.segment.get();
        let spent = segment.spent + 1;
        // Sifting only when half are spent costs each claim a constant.
        let must_sift = spent > 32.max(segment.len / 2);
        self.segment.set(Segment { spent: if must_sift { 0 } else { spent }, ..segment });
        if must_sift {
            for job in self.drain_segment() {
                if job.is_spent() { job.discard(self.scheduler) } else { self.push_fork(job) }
            }
        }
    }

    /// Call before waiting for a handle whose task another thread is running.
    ///
    /// A thread that joins its forks oldest first would meet the thief at every one, and may run no
    /// other meanwhile. So thieves are asked to start from the newest.
    #[inline]
    pub fn note_overtaken(&self) {
        if self.segment.get().len > 0 {
            self.seat.view.joins_in_order.store(true, Relaxed);
        }
    }

    /// Empties the segment, oldest first.
    fn drain_segment(&self) -> impl ExactSizeIterator<Item = Job> {
        Vec::from_iter(std::iter::from_fn(|| self.pop_fork())).into_iter().rev()
    }

    /// Moves the segment's jobs to the shared queue.
    #[inline]
    pub(super) fn hand_over_forks(&self) {
        if self.segment.get().len > 0 {
            self.post_segment();
        }
    }

    #[cold]
    fn post_segment(&self) {
        self.set_aside(&mut self.drain_segment());
    }

    fn set_aside(&self, jobs: &mut dyn ExactSizeIterator<Item = Job>) {
        if self.scheduler.life.state() == PoolState::Terminated {
            for job in jobs {
                if job.origin().is_some() {
                    self.scheduler.post_forks([job])
                } else {
                    self.adopt_orphan(job)
                }
            }
        } else if jobs.len() > 0 {
            self.scheduler.post_forks(jobs);
        }
    }

    /// For a waiter that is about to sleep. A user's deque that has reordered its jobs or panicked may
    /// hold the awaited one, where no other thread might ever come for it.
    pub(super) fn empty_foreign_lanes(&self, wanted: Wanted) {
        self.seat.joins.empty_if_foreign().into_iter().for_each(|job| self.scheduler.post(job));
        if self.seat.forks.view.may_have_parts(&wanted.lineage()) {
            self.set_aside(&mut self.seat.forks.empty_if_foreign().into_iter());
        }
    }

    #[inline]
    fn hand_over_unless_of(&self, family: usize) {
        if family != self.segment.get().family && self.is_segmented() {
            self.hand_over_forks();
        }
    }

    /// Call before running a job from elsewhere, which might never return.
    #[inline]
    pub(super) fn make_way_for(&self, job: &Job) {
        if self.segment.get().family != 0 {
            self.hand_over_unless_of(job.family());
        }
    }

    /// Runs `code`, which must not unwind, in a new segment, and hands over what it leaves.
    #[inline]
    pub(super) fn in_new_segment<R>(&self, code: impl FnOnce() -> R) -> R {
        let outer = self.is_segmented().then(|| self.segment.take());
        let result = code();
        if let Some(outer) = outer {
            self.hand_over_forks();
            self.segment.set(outer);
        }
        result
    }
}
