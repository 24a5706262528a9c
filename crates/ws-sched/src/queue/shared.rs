//! Forks that are in no thread's lane. Unlike a deque, this queue can be searched.

use std::collections::{BTreeMap, VecDeque};

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::job::Wanted;
use crate::lineage::{Lineage, SharedLineage};
use crate::{Frame, Job, TaskId};

/// Jobs that a waiter wants all or none of. Sorted by depth, so that a waiter never looks at what
/// the scopes around it have left here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kin {
    /// The origin's, or zero for detached jobs.
    depth: usize,
    family: usize,
    /// The job itself, if it must be alone.
    only: usize,
}

#[derive(Default)]
struct Groups {
    /// Each is not empty, and has its turn in `order`.
    by_kin: BTreeMap<Kin, (u64, VecDeque<Job>)>,
    /// The groups take turns. Turns that are over may linger, but never at the front.
    order: VecDeque<(u64, Kin)>,
    turns: u64,
    puts_since_sifting: usize,
}

impl Groups {
    fn add(&mut self, kin: Kin, jobs: VecDeque<Job>) {
        if !jobs.is_empty() {
            self.turns += 1;
            self.order.push_back((self.turns, kin));
            self.by_kin.insert(kin, (self.turns, jobs));
        }
    }

    fn is_due(&self, (turn, kin): (u64, Kin)) -> bool {
        self.by_kin.get(&kin).is_some_and(|group| group.0 == turn)
    }

    fn remove(&mut self, kin: Kin) -> Option<VecDeque<Job>> {
        let (_, jobs) = self.by_kin.remove(&kin)?;
        // Only when most turns are over, which costs each removal a constant.
        if self.order.len() > 2 * self.by_kin.len() + 16 {
            for turn in std::mem::take(&mut self.order) {
                if self.is_due(turn) {
                    self.order.push_back(turn);
                }
            }
        }
        while self.order.front().is_some_and(|&turn| !self.is_due(turn)) {
            self.order.pop_front();
        }
        Some(jobs)
    }

    fn find(&self, wanted: Wanted) -> Option<Kin> {
        let Wanted::PartOf { depth, .. } = wanted else {
            return self.order.front().map(|&(_, kin)| kin);
        };
        let mut deep_enough = self.by_kin.range(Kin { depth: depth.max(1), family: 0, only: 0 }..);
        // A model must take the same steps each time, wherever its frames are in memory.
        if cfg!(loom) {
            let mut due = self.order.iter().filter(|&&turn| self.is_due(turn)).map(|&(_, kin)| kin);
            return due.find(|kin| wanted.admits(&self.by_kin[kin].1[0]));
        }
        deep_enough.find(|(_, (_, jobs))| wanted.admits(&jobs[0])).map(|(kin, _)| *kin)
    }
}

#[derive(Default)]
pub(crate) struct SharedQueue {
    groups: CachePadded<Mutex<Groups>>,
    /// Relaxed: written under the lock, and ordered by `announce` for idle threads and by the
    /// parker for waiters.
    len: AtomicUsize,
    /// The lineage of all its jobs since it was last empty. It is ordered as `len` is.
    lineage: SharedLineage,
}

impl SharedQueue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// Keeps most waiters off the lock.
    #[inline]
    fn may_have(&self, wanted: Wanted) -> bool {
        self.len() > 0
            && (wanted == Wanted::Anything || self.lineage.may_include(&wanted.lineage()))
    }

    /// Adds the job and wakes the thread that waits for it, which needs no turn to run it.
    ///
    /// A job that may be a join's must go `alone`: its waiter admits it but not its siblings.
    pub(crate) fn put(&self, job: Job, alone: bool) {
        let waiter = job.origin().map(|origin| origin.parker().clone());
        let depth = job.origin().map_or(0, |origin| origin.depth());
        let lineage =
            |origin: &Frame| origin.lineage().and(Lineage::of(if alone { job.id().0 } else { 0 }));
        let lineage = job.origin().map(lineage).unwrap_or_default();
        let kin = Kin { depth, family: job.family(), only: if alone { job.id().0 } else { 0 } };
        let mut groups = self.groups.lock();
        match groups.by_kin.get_mut(&kin) {
            Some((_, jobs)) => jobs.push_back(job),
            None => groups.add(kin, VecDeque::from([job])),
        }
        groups.puts_since_sifting += 1;
        self.lineage.set(if self.len() == 0 { lineage } else { lineage.and(self.lineage.get()) });
        self.len.store(self.len() + 1, Ordering::Relaxed);
        drop(groups);
        if let Some(waiter) = waiter {
            waiter.unpark();
        }
    }

    /// Call after putting. Now and then it removes the jobs that handles have claimed, which would
    /// pile up while every worker is busy.
    pub(crate) fn sift(&self) -> Vec<Job> {
        let (mut spent, mut groups) = (Vec::new(), self.groups.lock());
        if groups.puts_since_sifting > 64.max(self.len() / 2) {
            let mut unsifted = std::mem::take(&mut *groups);
            while let Some(kin) = unsifted.find(Wanted::Anything) {
                let mut live = VecDeque::new();
                for job in unsifted.remove(kin).unwrap_or_default() {
                    if job.is_spent() { spent.push(job) } else { live.push_back(job) }
                }
                groups.add(kin, live);
            }
            self.len.store(self.len() - spent.len(), Ordering::Relaxed);
        }
        spent
    }

    pub(crate) fn has(&self, wanted: Wanted) -> bool {
        self.may_have(wanted) && self.groups.lock().find(wanted).is_some()
    }

    /// The oldest wanted job of one family.
    #[inline]
    pub(crate) fn take(&self, wanted: Wanted) -> Option<Job> {
        if self.may_have(wanted) { self.search(&|groups| groups.find(wanted)) } else { None }
    }

    /// Takes a job that was put `alone`, and none of its descendants.
    pub(crate) fn take_alone(&self, task: TaskId) -> Option<Job> {
        self.search(&|groups| groups.by_kin.keys().copied().find(|kin| kin.only == task.0))
    }

    fn search(&self, find: &dyn Fn(&Groups) -> Option<Kin>) -> Option<Job> {
        let mut groups = self.groups.lock();
        let kin = find(&groups)?;
        let mut jobs = groups.remove(kin)?;
        let job = jobs.pop_front();
        if jobs.len() < jobs.capacity() / 8 {
            jobs.shrink_to(2 * jobs.len());
        }
        groups.add(kin, jobs);
        self.len.store(self.len() - 1, Ordering::Relaxed);
        job
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn turns_that_are_over_neither_come_first_nor_pile_up() {
        let kin = |family| Kin { depth: 1, family, only: 0 };
        let mut groups = Groups::default();
        // As `add`, with no need for a job.
        let add = |groups: &mut Groups, family| {
            groups.turns += 1;
            groups.order.push_back((groups.turns, kin(family)));
            groups.by_kin.insert(kin(family), (groups.turns, VecDeque::new()));
        };
        (0..4).for_each(|family| add(&mut groups, family));
        for _ in 0..1000 {
            groups.remove(kin(1));
            add(&mut groups, 1);
            assert!(groups.order.len() < 32);
        }
        let mut next = || groups.find(Wanted::Anything).inspect(|&kin| drop(groups.remove(kin)));
        assert!(std::iter::from_fn(&mut next).map(|kin| kin.family).eq([0, 2, 3, 1]));
    }
}
