//! Limits on how many nodes of a kind run at once.

use ws_sync::Mutex;

use super::queue::{Entry, Queue};

/// One limit, during a run. A node that finds it full waits here, and holds no thread.
pub(super) struct Permits(Mutex<(usize, Queue)>);

impl Permits {
    pub(super) fn new(count: usize) -> Self {
        Self(Mutex::new((count, Queue::default())))
    }

    /// Calls `work` with a permit, or else keeps the node until one is given back. Returns a waiting node that is to
    /// try again. If another takes the permit first, that one will wake it in turn.
    pub(super) fn with_permit(&self, entry: Entry, work: impl FnOnce()) -> Option<Entry> {
        if !self.take(entry) {
            return None;
        }
        work();
        self.give_back()
    }

    fn take(&self, entry: Entry) -> bool {
        let (free, waiting) = &mut *self.0.lock();
        let has_one = *free > 0;
        if has_one {
            *free -= 1;
        } else {
            waiting.add(&mut vec![entry]);
        }
        has_one
    }

    fn give_back(&self) -> Option<Entry> {
        let (free, waiting) = &mut *self.0.lock();
        *free += 1;
        waiting.pop()
    }
}
