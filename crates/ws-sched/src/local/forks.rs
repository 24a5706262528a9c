//! The deque for scoped and detached forks, which need not be popped in the order they were pushed.
//!
//! Each scope or wait opens a *segment* on top of the deque, and pops only within it. A segment
//! holds jobs of one family. Otherwise a thread could start a job that blocks on a waiter's lock
//! while a job that this waiter needs lay beneath it, out of reach. Jobs that would break the
//! rule go to the shared queue, where their waiter finds them.

use std::sync::atomic::Ordering::Relaxed;

use super::{Awaited, Local};
use crate::config::Order;
use crate::job::{Job, Wanted};
use crate::queue::LocalDeque;
use crate::queues::QueueId;

/// The family of a segment whose jobs are run newest first, whoever waits for them.
/// See [`Local::fork_in_order`].
const IN_ORDER: usize = usize::MAX;

/// The part of the deque that the innermost loop may pop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segment {
    /// Pushes less pops. Some of these jobs may have been stolen.
    len: usize,
    family: usize,
    /// About how many have been run or cancelled through their handles.
    spent: usize,
}

impl Local<'_> {
    #[inline]
    pub(super) fn push_fork(&self, job: Job) {
        self.push_fork_of(job.family(), job);
    }

    #[inline]
    fn push_fork_of(&self, family: usize, job: Job) {
        self.hand_over_unless_of(family);
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.saturating_add(1), family, ..segment });
        self.push((&self.own.forks, QueueId::Forks(self.seat.id.index)), job);
    }

    /// Queues a new fork. Only one of the thread's own request goes in its deque.
    #[inline]
    pub fn fork(&self, job: Job) {
        if self.sleep.has_requests() { self.fork_among_requests(job) } else { self.push_fork(job) }
    }

    fn fork_among_requests(&self, job: Job) {
        if self.serves_job(&job) {
            self.push_fork(job);
        } else {
            self.set_aside(&mut std::iter::once(job));
        }
        self.give_way();
    }

    /// As [`fork`](Self::fork), but a scope that the thread is inside runs the job if it is newer than one of
    /// that scope's own. On one thread, that is the order which rayon's programs can rely on.
    pub fn fork_in_order(&self, job: Job) {
        if self.serves_job(&job) { self.push_fork_of(IN_ORDER, job) } else { self.fork(job) }
    }

    /// Such forks also come before every job from outside.
    pub(super) fn has_forks_in_order(&self) -> bool {
        self.segment.get().family == IN_ORDER && self.segment.get().len > 0
    }

    /// The newest fork, if a thread that waits for `awaited` may run it.
    #[inline]
    pub(super) fn pop_wanted(&self, awaited: &dyn Awaited, wanted: Wanted) -> Option<Job> {
        if self.segment.get().family == IN_ORDER {
            return if awaited.is_done() { None } else { self.pop_fork() };
        }
        let job = self.pop_fork()?;
        if wanted.admits(&job) {
            return Some(job);
        }
        // The rest of the segment is of the same family.
        self.push_fork(job);
        self.hand_over_forks();
        None
    }

    /// For a worker whose deques may close. A batch can have brought other requests' jobs.
    pub(super) fn post_foreign_forks(&self) {
        let (own, foreign): (Vec<_>, Vec<_>) =
            self.drain_segment().partition(|job| self.serves_job(job));
        own.into_iter().for_each(|job| self.push_fork(job));
        self.set_aside(&mut foreign.into_iter());
    }

    /// Moves every job out of the thread's deques, as if it had been stolen.
    pub(super) fn empty_deques(&self) {
        let drain = |deque: &LocalDeque| {
            let oldest = || {
                (deque.view.len() > 0).then(|| self.with_batch(|batch| deque.take_oldest(batch)))?
            };
            Vec::from_iter(std::iter::from_fn(oldest))
        };
        drain(&self.own.joins).into_iter().for_each(|job| self.scheduler.post(job));
        self.set_aside(&mut drain(&self.own.forks).into_iter());
    }

    /// The segment's newest job. If thieves emptied the deque, it may be an older segment's.
    #[inline]
    pub(super) fn pop_fork(&self) -> Option<Job> {
        let segment = self.segment.get();
        self.segment.set(Segment { len: segment.len.checked_sub(1)?, ..segment });
        self.own.forks.pop().or_else(|| {
            self.segment.set(Segment::default());
            self.seat.joins_in_order.store(false, Relaxed);
            self.own.forks.reclaim_front(Wanted::Anything)
        })
    }

    /// The next in the pool's order. Only for a thread that has no outer segment.
    #[inline]
    pub(super) fn next_fork(&self) -> Option<Job> {
        let is_fifo = self.scheduler.config.order == Order::Fifo && self.segment.get().len > 0;
        let oldest = || self.with_batch(|batch| self.own.forks.take_oldest(batch));
        // The pop lets the deque give memory back.
        is_fifo.then(oldest).flatten().or_else(|| self.pop_fork())
    }

    /// Call when a handle has claimed its task, whose job may be anywhere in the segment. It keeps
    /// jobs with nothing to run from piling up.
    pub fn drop_spent_forks(&self) {
        // Pushing such a job back would move it out of its order.
        let newest = (self.segment.get().family != IN_ORDER).then(|| self.pop_fork());
        let Some(newest) = newest.flatten() else { return };
        if newest.is_spent() {
            newest.discard(self.scheduler.panics());
            // Handles joined oldest first have left their jobs beneath it.
            while let Some(job) = self.pop_fork() {
                if !job.is_spent() {
                    return self.push_fork(job);
                }
                job.discard(self.scheduler.panics());
            }
            return;
        }
        self.push_fork(newest);
        let segment = self.segment.get();
        let spent = segment.spent + 1;
        // Purging only when half are spent costs each claim a constant.
        let must_purge = spent > 32.max(segment.len / 2);
        self.segment.set(Segment { spent: if must_purge { 0 } else { spent }, ..segment });
        if must_purge {
            for job in self.drain_segment() {
                if job.is_spent() {
                    job.discard(self.scheduler.panics())
                } else {
                    self.push_fork(job)
                }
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
            self.seat.joins_in_order.store(true, Relaxed);
        }
    }

    /// Empties the segment, oldest first.
    fn drain_segment(&self) -> impl ExactSizeIterator<Item = Job> + DoubleEndedIterator {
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
        // The shared queue gives its oldest job first.
        match self.segment.get().family {
            IN_ORDER => self.set_aside(&mut self.drain_segment().rev()),
            _ => self.set_aside(&mut self.drain_segment()),
        }
    }

    fn set_aside(&self, jobs: &mut dyn ExactSizeIterator<Item = Job>) {
        if self.scheduler.lifecycle.has_terminated() {
            for job in jobs {
                if job.origin().is_some() {
                    self.scheduler.post_forks(&mut std::iter::once(job))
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
    pub(super) fn empty_foreign_deques(&self, wanted: Wanted) {
        self.own.joins.empty_if_foreign().into_iter().for_each(|job| self.scheduler.post(job));
        if self.own.forks.view.may_have_parts(&wanted.ancestry()) {
            self.set_aside(&mut self.own.forks.empty_if_foreign().into_iter());
        }
    }

    #[inline]
    fn hand_over_unless_of(&self, family: usize) {
        if family != self.segment.get().family {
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

    /// Begins a new segment, and returns the outer one.
    #[inline]
    pub(super) fn open_segment(&self) -> Segment {
        self.segment.take()
    }

    /// Hands over what is left in the segment, and goes back to the `outer` one.
    #[inline]
    pub(super) fn close_segment(&self, outer: Segment) {
        if self.segment.get().len > 0 {
            self.close_nonempty_segment(outer);
        } else {
            self.segment.set(outer);
        }
    }

    #[cold]
    fn close_nonempty_segment(&self, outer: Segment) {
        let is_in_order = self.segment.get().family == IN_ORDER;
        let mut left = self.drain_segment();
        self.segment.set(outer);
        if is_in_order {
            left.for_each(|job| self.fork_in_order(job))
        } else {
            self.set_aside(&mut left)
        }
    }
}
