//! Shows a run to a recorder: each node by name in the timeline, and as a task in the profile.

use std::collections::HashMap;
use std::sync::Arc;

use ws_forkjoin::{Instruments, NameObserver, Stamp, TaskObserver};
use ws_sync::Mutex;

pub(super) struct Watch {
    names: Arc<dyn NameObserver>,
    profile: Option<Profile>,
}

/// Its lock is taken for each node, but only in a profiled run, and outside the time that counts.
struct Profile {
    observer: Arc<dyn TaskObserver>,
    began: Stamp,
    stamps: Mutex<Stamps>,
}

#[derive(Default)]
struct Stamps {
    /// A node's end, or until then the latest end among its prerequisites.
    by_node: HashMap<u32, Stamp>,
    latest: Stamp,
}

impl Profile {
    fn stamp(&self, node: u32) -> Stamp {
        self.stamps.lock().by_node.get(&node).copied().unwrap_or(self.began)
    }

    fn raise(&self, node: u32, stamp: Stamp) {
        let stamps = &mut *self.stamps.lock();
        let own = stamps.by_node.entry(node).or_default();
        (*own, stamps.latest) = (stamp.max(*own), stamp.max(stamps.latest));
    }
}

impl Watch {
    /// `None` unless the current pool is recorded.
    pub(super) fn begin() -> Option<Self> {
        let Instruments { names, observer, .. } = Instruments::current();
        let profile = |observer: Arc<dyn TaskObserver>| Profile {
            began: observer.fork(),
            observer,
            stamps: Mutex::default(),
        };
        Some(Self { names: names?, profile: observer.map(profile) })
    }

    /// The task that runs nodes counts as waiting for them, so that their order is no chain.
    pub(super) fn between_nodes(&self) -> impl Sized {
        self.profile.as_ref().map(|profile| {
            profile.observer.wait();
            Resume(profile)
        })
    }

    /// Brackets a node's `call`, which does not unwind.
    #[cold]
    pub(super) fn around<R>(&self, node: u32, name: &str, call: impl FnOnce() -> R) -> R {
        self.names.begin(name);
        if let Some(profile) = &self.profile {
            profile.observer.enter(profile.stamp(node));
        }
        let result = call();
        if let Some(profile) = &self.profile {
            profile.raise(node, profile.observer.exit());
        }
        self.names.end();
        result
    }

    /// Notes that a node could not have begun before another, which has ended.
    #[cold]
    pub(super) fn follow(&self, before: u32, after: u32) {
        if let Some(profile) = &self.profile {
            profile.raise(after, profile.stamp(before));
        }
    }

    /// Notes that the running node has added one.
    #[cold]
    pub(super) fn grow(&self, node: u32) {
        if let Some(profile) = &self.profile {
            profile.raise(node, profile.observer.fork());
        }
    }
}

struct Resume<'a>(&'a Profile);

impl Drop for Resume<'_> {
    fn drop(&mut self) {
        let latest = self.0.stamps.lock().latest;
        self.0.observer.resume(latest);
    }
}
