//! Whether all items before a batch have been delivered.

use std::sync::Arc;

use ws_sync::atomic::{AtomicU64, Ordering};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

/// After a panic, no ticket is due.
const ABANDONED: u64 = u64::MAX;

/// Says which ticket is due, as in a ticket lock.
pub(super) struct Sequencer {
    /// Changed only under the lock of `sleepers`.
    due: AtomicU64,
    sleepers: Mutex<Vec<(u64, Arc<Parker>)>>,
}

impl Sequencer {
    pub(super) fn new() -> Self {
        Sequencer { due: AtomicU64::new(0), sleepers: Mutex::new(Vec::new()) }
    }

    #[inline]
    fn due(&self) -> u64 {
        // Acquire: pairs with the store in `change`, and shows what the earlier batches did.
        self.due.load(Ordering::Acquire)
    }

    pub(super) fn advance(&self) {
        self.change(|due| due.saturating_add(1));
    }

    pub(super) fn abandon(&self) {
        self.change(|_| ABANDONED);
    }

    fn change(&self, next: impl FnOnce(u64) -> u64) {
        let mut sleepers = self.sleepers.lock();
        let due = next(self.due());
        // Release: pairs with `due`.
        self.due.store(due, Ordering::Release);
        sleepers.extract_if(.., |it| it.0 <= due).for_each(|it| it.1.unpark());
    }
}

/// A batch's place in the order. It is *due* once all earlier items have been delivered.
#[derive(Clone, Copy)]
pub(crate) struct Ticket<'a>(Option<(&'a Sequencer, u64)>);

impl<'a> Ticket<'a> {
    /// That of a whole stream, which nothing comes before.
    pub(crate) const FIRST: Ticket<'static> = Ticket(None);

    pub(super) fn new(sequencer: &'a Sequencer, number: u64) -> Self {
        Ticket(Some((sequencer, number)))
    }

    pub(super) fn is_of_batch(self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(super) fn is_due(self) -> bool {
        self.0.is_none_or(|(sequencer, number)| sequencer.due() == number)
    }

    /// Sleeps until it is due, or never will be.
    pub(super) fn sleep(self) {
        let Some((sequencer, number)) = self.0 else { return };
        let parker = Arc::new(Parker::default());
        sequencer.sleepers.lock().push((number, Arc::clone(&parker)));
        while sequencer.due() < number {
            parker.park(Deadline::NEVER);
        }
    }
}
