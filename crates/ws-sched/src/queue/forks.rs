//! The lane for scoped and detached forks, which need not be popped in the order they were pushed.
//!
//! Each scope or wait opens a *segment* on top of the lane, and pops only within it. A segment
//! holds jobs of one family. Otherwise a thread could start a job that blocks on a waiter's lock
//! while a job that this waiter needs lay beneath it, out of reach. Jobs that would break the
//! rule go to the pool's shelf, where their waiter finds them.

use std::cell::Cell;

use super::Lane;
use crate::job::Wanted;
use crate::{Job, Scheduler};

/// The part of the lane that the innermost loop may pop.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Segment {
    /// Pushes less pops. Some of these jobs may have been stolen.
    len: usize,
    family: usize,
    /// About how many have been run or cancelled through their handles.
    spent: usize,
}

pub(crate) struct ForkLane {
    pub(crate) lane: Lane,
    segment: Cell<Segment>,
    /// False where waiters run anything, which makes the whole lane one mixed segment.
    is_segmented: bool,
}

impl ForkLane {
    pub(crate) fn new(lane: Lane, is_segmented: bool) -> Self {
        Self { lane, segment: Cell::default(), is_segmented }
    }

    #[inline]
    pub(crate) fn push(&self, job: Job, scheduler: &Scheduler) {
        let family = job.family();
        if family != self.segment.get().family && self.is_segmented {
            self.hand_over(scheduler);
        }
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.saturating_add(1), family, ..segment });
        self.lane.push(job, scheduler);
    }

    /// The segment's newest job. If thieves emptied the deque, it may be an older segment's.
    #[inline]
    pub(crate) fn pop(&self, scheduler: &Scheduler) -> Option<Job> {
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.checked_sub(1)?, ..segment });
        self.lane.pop(scheduler).or_else(|| {
            self.segment.set(Segment::default());
            self.lane.view.reclaim_front(Wanted::Anything)
        })
    }

    /// Call when a handle has claimed its task, whose token may be anywhere in the segment.
    pub(crate) fn drop_spent(&self, scheduler: &Scheduler) {
        let Some(newest) = self.pop(scheduler) else { return };
        if newest.is_spent() {
            newest.discard(scheduler);
            // Handles joined oldest first have left their tokens beneath it.
            while let Some(job) = self.pop(scheduler) {
                if !job.is_spent() {
                    return self.push(job, scheduler);
                }
                job.discard(scheduler);
            }
            return;
        }
        self.push(newest, scheduler);
        let segment = self.segment.get();
        let spent = segment.spent + 1;
        // Sifting only when half are spent costs each claim a constant.
        let must_sift = spent > 32.max(segment.len / 2);
        self.segment.set(Segment { spent: if must_sift { 0 } else { spent }, ..segment });
        if must_sift {
            for job in self.drain(scheduler) {
                if job.is_spent() { job.discard(scheduler) } else { self.push(job, scheduler) }
            }
        }
    }

    /// Empties the segment, oldest first.
    fn drain(&self, scheduler: &Scheduler) -> impl ExactSizeIterator<Item = Job> {
        Vec::from_iter(std::iter::from_fn(|| self.pop(scheduler))).into_iter().rev()
    }

    /// For a thread that has no outer segment.
    pub(crate) fn pop_oldest(&self, scheduler: &Scheduler) -> Option<Job> {
        if self.segment.get().len == 0 {
            return None;
        }
        // The pop lets the deque give memory back.
        self.lane.take_oldest(scheduler).or_else(|| self.pop(scheduler))
    }

    /// Moves the segment's jobs to the shelf.
    #[inline]
    pub(crate) fn hand_over(&self, scheduler: &Scheduler) {
        if self.segment.get().len > 0 {
            self.shelve_segment(scheduler);
        }
    }

    #[cold]
    fn shelve_segment(&self, scheduler: &Scheduler) {
        let jobs = self.drain(scheduler);
        if jobs.len() > 0 {
            scheduler.shelve_forks(jobs);
        }
    }

    /// Call before running a job from elsewhere, which might never return.
    pub(crate) fn hand_over_awaited(&self, scheduler: &Scheduler) {
        if self.is_segmented && self.segment.get().family != 0 {
            self.hand_over(scheduler);
        }
    }

    /// Runs `code`, which must not unwind, in a new segment, and hands over what it leaves.
    #[inline]
    pub(crate) fn in_new_segment<R>(&self, scheduler: &Scheduler, code: impl FnOnce() -> R) -> R {
        let outer = self.is_segmented.then(|| self.segment.take());
        let result = code();
        if let Some(outer) = outer {
            self.hand_over(scheduler);
            self.segment.set(outer);
        }
        result
    }
}
