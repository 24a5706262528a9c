use std::sync::Arc;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU8, AtomicU64, Ordering};

const LIVE: u8 = 0;
const CANCELLED: u8 = 1;
/// Its task has finished, so it can only pass on its ancestors' cancellation.
const RETIRED: u8 = 2;

/// A task's cancellation flag, for descendants that may outlive it.
pub(crate) struct Token {
    /// Relaxed: the epoch publishes a cancellation, and retirement carries no data.
    state: AtomicU8,
    /// An epoch at which it was not cancelled. Relaxed: a cache of what any thread could find.
    clean_at: AtomicU64,
    outer: Mutex<Option<Arc<Token>>>,
}

impl Token {
    pub(crate) fn new(outer: Option<Arc<Self>>) -> Arc<Self> {
        // A task that keeps forking its successor would otherwise build an endless chain.
        if let Some(outer) = &outer {
            outer.next_unretired();
        }
        Arc::new(Self {
            state: AtomicU8::new(LIVE),
            clean_at: AtomicU64::new(0),
            outer: Mutex::new(outer),
        })
    }

    pub(crate) fn settle(&self, is_cancelled: bool) {
        self.state.store(if is_cancelled { CANCELLED } else { RETIRED }, Ordering::Relaxed);
    }

    fn state(&self) -> u8 {
        self.state.load(Ordering::Relaxed)
    }

    /// Unlinks the retired tokens that come next. Locks go from inner to outer.
    fn next_unretired(&self) -> Option<Arc<Self>> {
        let mut link = self.outer.lock();
        while let Some(retired) = link.take_if(|outer| outer.state() == RETIRED) {
            *link = retired.outer.lock().clone();
        }
        link.clone()
    }

    pub(super) fn is_cancelled(self: &Arc<Self>, epoch: u64) -> bool {
        let is_cancelled =
            std::iter::successors(Some(Arc::clone(self)), |token| token.next_unretired())
                .take_while(|token| token.clean_at.load(Ordering::Relaxed) != epoch)
                .any(|token| token.state() == CANCELLED);
        if !is_cancelled {
            self.clean_at.store(epoch, Ordering::Relaxed);
        }
        is_cancelled
    }
}

impl Drop for Token {
    /// A loop, since recursion over a long chain would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.outer.lock().take();
        while let Some(token) = next.and_then(Arc::into_inner) {
            next = token.outer.lock().take();
        }
    }
}
