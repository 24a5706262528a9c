//! Forks that are in no thread's deque. Unlike a deque, this queue can be searched.

use std::collections::{BTreeMap, VecDeque};

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::job::{Ancestry, Frame, Job, SharedAncestry, TaskId, Wanted};
use crate::util::opaque_debug;

/// Jobs that a waiter wants all or none of. Sorted by depth, so that a waiter never looks at what
/// the scopes around it have left here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The origin's, or zero for detached jobs.
    depth: usize,
    family: usize,
    /// The job itself, if it must be alone.
    only: usize,
}

#[derive(Default)]
struct Groups {
    /// Each is not empty, and has its ticket in `order`.
    by_key: BTreeMap<Key, (u64, VecDeque<Job>)>,
    /// The groups are served in rotation. Outdated tickets may linger, but never at the front.
    order: VecDeque<(u64, Key)>,
    tickets: u64,
    puts_since_purge: usize,
}

impl Groups {
    fn add(&mut self, key: Key, jobs: VecDeque<Job>) {
        if !jobs.is_empty() {
            self.tickets += 1;
            self.order.push_back((self.tickets, key));
            self.by_key.insert(key, (self.tickets, jobs));
        }
    }

    fn is_due(&self, (ticket, key): (u64, Key)) -> bool {
        self.by_key.get(&key).is_some_and(|group| group.0 == ticket)
    }

    fn remove(&mut self, key: Key) -> Option<VecDeque<Job>> {
        let (_, jobs) = self.by_key.remove(&key)?;
        // Only when most tickets are outdated, which costs each removal a constant.
        if self.order.len() > 2 * self.by_key.len() + 16 {
            for ticket in std::mem::take(&mut self.order) {
                if self.is_due(ticket) {
                    self.order.push_back(ticket);
                }
            }
        }
        while self.order.front().is_some_and(|&ticket| !self.is_due(ticket)) {
            self.order.pop_front();
        }
        Some(jobs)
    }

    fn find(&self, wanted: Wanted) -> Option<Key> {
        let Wanted::PartOf { depth, .. } = wanted else {
            return self.order.front().map(|&(_, key)| key);
        };
        let mut deep_enough = self.by_key.range(Key { depth: depth.max(1), family: 0, only: 0 }..);
        // A model must take the same steps each time, wherever its frames are in memory.
        if cfg!(loom) {
            let mut due =
                self.order.iter().filter(|&&ticket| self.is_due(ticket)).map(|&(_, key)| key);
            return due.find(|key| wanted.admits(&self.by_key[key].1[0]));
        }
        deep_enough.find(|(_, (_, jobs))| wanted.admits(&jobs[0])).map(|(key, _)| *key)
    }
}

/// A locked queue in which a waiter can find the jobs that it waits for.
#[derive(Default)]
pub struct SharedQueue {
    groups: CachePadded<Mutex<Groups>>,
    /// Relaxed: written under the lock, and ordered by `notify_push` for idle threads and by the
    /// parker for waiters.
    len: AtomicUsize,
    /// The ancestry of all its jobs since it was last empty. It is ordered as `len` is.
    ancestry: SharedAncestry,
}

opaque_debug!(SharedQueue);

impl SharedQueue {
    /// Whether it has no job just now.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// Keeps most waiters off the lock.
    #[inline]
    fn may_have(&self, wanted: Wanted) -> bool {
        !self.is_empty()
            && (wanted == Wanted::Anything || self.ancestry.may_include(&wanted.ancestry()))
    }

    /// Adds the job and wakes the thread that waits for it, which can run it with no other thread.
    ///
    /// A job that may be a join's must go `alone`: its waiter admits it but not its siblings.
    pub fn put(&self, job: Job, alone: bool) {
        let waiter = job.origin().map(|origin| origin.parker().clone());
        let depth = job.origin().map_or(0, |origin| origin.depth());
        let ancestry = |origin: &Frame| {
            origin.ancestry().and(Ancestry::of(if alone { job.id().0 } else { 0 }))
        };
        let ancestry = job.origin().map(ancestry).unwrap_or_default();
        let key = Key { depth, family: job.family(), only: if alone { job.id().0 } else { 0 } };
        let mut groups = self.groups.lock();
        match groups.by_key.get_mut(&key) {
            Some((_, jobs)) => jobs.push_back(job),
            None => groups.add(key, VecDeque::from([job])),
        }
        groups.puts_since_purge += 1;
        self.ancestry.set(if self.is_empty() {
            ancestry
        } else {
            ancestry.and(self.ancestry.get())
        });
        self.len.store(self.len() + 1, Ordering::Relaxed);
        drop(groups);
        if let Some(waiter) = waiter {
            waiter.unpark();
        }
    }

    /// Call after putting. Now and then it removes the jobs that handles have claimed, which would
    /// pile up while every worker is busy.
    pub fn purge(&self) -> Vec<Job> {
        let (mut spent, mut groups) = (Vec::new(), self.groups.lock());
        if groups.puts_since_purge > 64.max(self.len() / 2) {
            let mut old = std::mem::take(&mut *groups);
            while let Some(key) = old.find(Wanted::Anything) {
                let mut live = VecDeque::new();
                for job in old.remove(key).unwrap_or_default() {
                    if job.is_spent() { spent.push(job) } else { live.push_back(job) }
                }
                groups.add(key, live);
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
    pub fn take(&self, wanted: Wanted) -> Option<Job> {
        if self.may_have(wanted) { self.search(&|groups| groups.find(wanted)) } else { None }
    }

    /// Takes a job that was put `alone`, and none of its descendants.
    pub fn take_alone(&self, task: TaskId) -> Option<Job> {
        self.search(&|groups| groups.by_key.keys().copied().find(|key| key.only == task.0))
    }

    fn search(&self, find: &dyn Fn(&Groups) -> Option<Key>) -> Option<Job> {
        let mut groups = self.groups.lock();
        let key = find(&groups)?;
        let mut jobs = groups.remove(key)?;
        let job = jobs.pop_front();
        if jobs.len() < jobs.capacity() / 8 {
            jobs.shrink_to(2 * jobs.len());
        }
        groups.add(key, jobs);
        self.len.store(self.len() - 1, Ordering::Relaxed);
        job
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn outdated_tickets_neither_come_first_nor_pile_up() {
        let key = |family| Key { depth: 1, family, only: 0 };
        let mut groups = Groups::default();
        // As `add`, with no need for a job.
        let add = |groups: &mut Groups, family| {
            groups.tickets += 1;
            groups.order.push_back((groups.tickets, key(family)));
            groups.by_key.insert(key(family), (groups.tickets, VecDeque::new()));
        };
        (0..4).for_each(|family| add(&mut groups, family));
        for _ in 0..1000 {
            groups.remove(key(1));
            add(&mut groups, 1);
            assert!(groups.order.len() < 32);
        }
        let mut next = || groups.find(Wanted::Anything).inspect(|&key| drop(groups.remove(key)));
        assert!(std::iter::from_fn(&mut next).map(|key| key.family).eq([0, 2, 3, 1]));
    }
}
