//! Whether all items before a batch have been delivered.

use std::sync::Arc;

use ws_sync::atomic::{AtomicU64, Ordering};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

/// After a panic, no ticket has its turn.
const ABANDONED: u64 = u64::MAX;

pub(super) struct Line {
    /// The ticket whose turn it is. Changed only under the lock of `sleepers`.
    current: AtomicU64,
    sleepers: Mutex<Vec<(u64, Arc<Parker>)>>,
}

impl Line {
    pub(super) fn new() -> Self {
        Line { current: AtomicU64::new(0), sleepers: Mutex::new(Vec::new()) }
    }

    #[inline]
    pub(super) fn current(&self) -> u64 {
        // Acquire: pairs with the store in `change`, and shows what the earlier batches did.
        self.current.load(Ordering::Acquire)
    }

    pub(super) fn advance(&self) {
        self.change(|current| current.saturating_add(1));
    }

    pub(super) fn abandon(&self) {
        self.change(|_| ABANDONED);
    }

    fn change(&self, next: impl FnOnce(u64) -> u64) {
        let mut sleepers = self.sleepers.lock();
        let current = next(self.current());
        // Release: pairs with `current`.
        self.current.store(current, Ordering::Release);
        sleepers.extract_if(.., |it| it.0 <= current).for_each(|it| it.1.unpark());
    }
}

/// A batch's place in its line.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a>(Option<(&'a Line, u64)>);

impl<'a> Turn<'a> {
    /// That of a whole stream, which nothing comes before.
    pub(crate) const ALWAYS: Turn<'static> = Turn(None);

    pub(super) fn new(line: &'a Line, ticket: u64) -> Self {
        Turn(Some((line, ticket)))
    }

    pub(super) fn is_of_batch(self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(super) fn has_come(self) -> bool {
        self.0.is_none_or(|(line, ticket)| line.current() == ticket)
    }

    /// Sleeps until it has come, or never will.
    pub(super) fn wait(self) {
        let Some((line, ticket)) = self.0 else { return };
        let parker = Arc::new(Parker::default());
        line.sleepers.lock().push((ticket, Arc::clone(&parker)));
        while line.current() < ticket {
            parker.park(Deadline::NEVER);
        }
    }
}
