//! The requests that have jobs in no deque, best first, and the priorities that they lend each other.
//!
//! Its lock is taken when a request is submitted and when a thread comes to one from here. A thread
//! that works on a request takes from its backlog directly.

use std::collections::BTreeMap;
use std::sync::Arc;

use ws_sched::{Job, Priority, Queues};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU64, Ordering};

use crate::inheritance::Loans;
use crate::rank::{PRIORITIES, Standing, priorities};
use crate::request::{Key, Request};

impl Key {
    fn first_of(priority: Priority) -> Self {
        Self { priority, weight: 0, ticket: 0 }
    }
}

pub(crate) struct Listing {
    pub(crate) request: Arc<Request>,
    /// The job of its first task, if that has not started. Otherwise it is listed for its backlog.
    pub(crate) first: Option<Job>,
}

#[derive(Default)]
struct Lists {
    listed: BTreeMap<Key, Listing>,
    tickets: u64,
    loans: Loans,
    /// The listed requests that have not started, by the priority that they were given.
    unstarted: [usize; PRIORITIES],
}

pub(crate) struct RunQueue {
    /// They must know whether this has a job.
    queues: Arc<Queues>,
    lists: Mutex<Lists>,
    /// The standing of each priority's first. Relaxed: written under the lock, and ordered by the
    /// fences of notifications.
    firsts: [AtomicU64; PRIORITIES],
}

impl RunQueue {
    pub(crate) fn new(queues: Arc<Queues>) -> Self {
        Self { queues, lists: Mutex::default(), firsts: Default::default() }
    }

    pub(crate) fn unstarted(&self, priority: Priority) -> usize {
        self.lists.lock().unstarted[priority as usize]
    }

    pub(crate) fn firsts(&self) -> impl Iterator<Item = Standing> {
        self.firsts.iter().filter_map(|first| Standing::unpack(first.load(Ordering::Relaxed)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.firsts().next().is_none()
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Lists) -> R) -> R {
        let mut lists = self.lists.lock();
        let result = change(&mut lists);
        self.publish(&lists);
        result
    }

    fn publish(&self, lists: &Lists) {
        for (priority, published) in priorities().zip(&self.firsts) {
            let first =
                lists.first_of(priority).map(|key| Standing { priority, usage: key.weight });
            if published.load(Ordering::Relaxed) != Standing::pack(first) {
                published.store(Standing::pack(first), Ordering::Relaxed);
            }
        }
        self.queues.set_has_request_job(!lists.listed.is_empty());
    }

    /// Lists a request, unless it is listed already. Only a new one has a `first` job.
    pub(crate) fn list(&self, request: &Arc<Request>, first: Option<Job>) {
        self.edit(|lists| {
            if request.key.lock().is_none() {
                lists.tickets += 1;
                lists.unstarted[request.priority as usize] += usize::from(first.is_some());
                lists.insert(Listing { request: Arc::clone(request), first }, lists.tickets);
            }
        });
    }

    pub(crate) fn take(&self, priority: Priority) -> Option<Listing> {
        self.edit(|lists| lists.remove(lists.next_of(priority)?))
    }

    /// Takes a request's listing, if it has one and `is_meant` says so under the lock.
    pub(crate) fn unlist_if(
        &self,
        request: &Request,
        is_meant: fn(&Request) -> bool,
    ) -> Option<Listing> {
        self.edit(|lists| {
            let key = (*request.key.lock()).filter(|_| is_meant(request));
            lists.remove(key?)
        })
    }

    /// Takes all that have not started.
    pub(crate) fn take_unstarted(&self) -> Vec<Listing> {
        self.edit(|lists| {
            let unstarted = lists.listed.iter().filter(|(_, listing)| listing.first.is_some());
            let keys = Vec::from_iter(unstarted.map(|(key, _)| *key));
            keys.into_iter().filter_map(|key| lists.remove(key)).collect()
        })
    }

    /// Those whose usage counts against them.
    pub(crate) fn weighty(&self) -> Vec<Arc<Request>> {
        let lists = self.lists.lock();
        let of = |priority| {
            let onwards = lists.listed.range(Key { weight: 1, ..Key::first_of(priority) }..);
            onwards.take_while(move |(key, _)| key.priority == priority)
        };
        priorities().flat_map(of).map(|(_, it)| Arc::clone(&it.request)).collect()
    }

    /// Call after the standing of these has changed.
    pub(crate) fn refresh<'a>(&self, requests: impl Iterator<Item = &'a Arc<Request>>) {
        self.edit(|lists| requests.for_each(|request| lists.relist(request)));
    }

    /// Begins or ends a loan. Returns whether that changed any priority.
    pub(crate) fn set_loan(&self, loan: (&Arc<Request>, &Arc<Request>), is_on: bool) -> bool {
        self.edit(|lists| {
            let change = if is_on { Loans::begin } else { Loans::end };
            let changed = change(&mut lists.loans, loan.0, loan.1);
            changed.iter().for_each(|request| lists.relist(request));
            !changed.is_empty()
        })
    }
}

impl Lists {
    fn first_of(&self, priority: Priority) -> Option<Key> {
        let (key, _) = self.listed.range(Key::first_of(priority)..).next()?;
        (key.priority == priority).then_some(*key)
    }

    /// The first, unless it is stale and the newest is not. In an overloaded pool each request would otherwise
    /// start just before its deadline, and none would finish.
    fn next_of(&self, priority: Priority) -> Option<Key> {
        let mut weightless = self
            .listed
            .range(Key::first_of(priority)..Key { weight: 1, ..Key::first_of(priority) });
        match weightless.next().zip(weightless.next_back()) {
            Some(((_, oldest), (key, newest)))
                if oldest.first.is_some()
                    && oldest.request.is_stale()
                    && !newest.request.is_stale() =>
            {
                Some(*key)
            }
            _ => self.first_of(priority),
        }
    }

    fn insert(&mut self, listing: Listing, ticket: u64) {
        let standing = listing.request.standing();
        let key = Key { priority: standing.priority, weight: standing.weight(), ticket };
        *listing.request.key.lock() = Some(key);
        listing.request.is_queued.store(listing.first.is_some(), Ordering::Relaxed);
        self.listed.insert(key, listing);
    }

    fn remove(&mut self, key: Key) -> Option<Listing> {
        let listing = self.listed.remove(&key)?;
        self.unstarted[listing.request.priority as usize] -= usize::from(listing.first.is_some());
        *listing.request.key.lock() = None;
        listing.request.is_queued.store(false, Ordering::Relaxed);
        Some(listing)
    }

    fn relist(&mut self, request: &Request) {
        let key = *request.key.lock();
        if let Some(key) = key
            && let Some(listing) = self.listed.remove(&key)
        {
            self.insert(listing, key.ticket);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use ws_sched::Priority::{High, Low, Normal};
    use ws_sched::{Config, Scheduler};

    use super::*;

    #[test]
    fn a_loan_passes_along_a_chain_and_round_a_cycle_until_it_ends() {
        let queue = RunQueue::new(Scheduler::new(Config::default()).unwrap().queues.clone());
        let all = [High, Low, Low, Normal].map(|it| Arc::new(Request::new(1, it, None, None)));
        let [high, first, second, normal] = &all;
        let priorities = || all.each_ref().map(|request| request.standing().priority);
        queue.list(second, None);
        assert!(!queue.set_loan((first, second), true) && !queue.set_loan((second, first), true));
        assert!(queue.set_loan((normal, second), true) && queue.set_loan((high, first), true));
        assert_eq!(priorities(), [High, High, High, Normal]);
        assert!(queue.firsts().map(|it| it.priority).eq([High]));
        assert!(queue.set_loan((high, first), false));
        assert_eq!(priorities(), [High, Normal, Normal, Normal]);
        assert!(queue.set_loan((normal, second), false));
        assert_eq!(priorities(), [High, Low, Low, Normal]);
    }
}
