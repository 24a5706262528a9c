//! Those who wait for a task's end.

use std::collections::BTreeMap;
use std::task::Waker;

/// Each with its waiter's key, so that one who gives up leaves nothing behind.
#[derive(Default)]
pub(super) struct Wakers {
    /// Most tasks have one at most, which is not worth a tree's node.
    first: Option<(usize, Waker)>,
    others: BTreeMap<usize, Waker>,
}

impl Wakers {
    /// Returns the one that had this key.
    pub(super) fn insert(&mut self, key: usize, waker: Waker) -> Option<Waker> {
        let replaced = self.remove(key);
        match self.first {
            None => self.first = Some((key, waker)),
            Some(_) => _ = self.others.insert(key, waker),
        }
        replaced
    }

    pub(super) fn remove(&mut self, key: usize) -> Option<Waker> {
        let first = self.first.take_if(|(own, _)| *own == key);
        first.map(|(_, waker)| waker).or_else(|| self.others.remove(&key))
    }

    pub(super) fn into_all(self) -> impl Iterator<Item = Waker> {
        self.first.into_iter().chain(self.others).map(|(_, waker)| waker)
    }
}
