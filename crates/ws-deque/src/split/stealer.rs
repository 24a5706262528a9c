//! The thieves' end: take a public item, else ask for one, else force one.

use std::fmt;
use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::barrier::{Redeemed, Ticket};
use ws_sync::clock;

use super::{Ledger, PATIENCE, Shared, gate};
use crate::{Steal, Stealer};

/// The thieves' end of a [`Split`](crate::Split) deque.
pub struct SplitStealer<T>(Arc<Shared<T>>);

/// What a thread that would like to sleep learns from a deque.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// It is empty, and the next push will report that it was awaited.
    Quiet,
    /// It has items.
    Work,
    /// It looks empty, but a push may be under way. Redeem the ticket and ask again.
    Unsure(Ticket),
}

impl<T: Send + 'static> Stealer<T> for SplitStealer<T> {
    fn steal(&self) -> Steal<T> {
        self.steal_counting(&mut |_| {})
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

// The scheduler's interface, which is not stable.
#[doc(hidden)]
impl<T> SplitStealer<T> {
    pub(super) fn new(shared: Arc<Shared<T>>) -> Self {
        Self(shared)
    }

    /// Steals, and tells `forced` if that took a barrier, and whose.
    #[inline]
    pub fn steal_counting(&self, forced: &mut dyn FnMut(Redeemed)) -> Steal<T> {
        let shared = &*self.0;
        let seen = shared.gate();
        if seen == gate::QUIET {
            return Steal::Empty;
        }
        if shared.top() >= shared.split() {
            // Waits without reading `bottom`, which would take the owner's cache line.
            if seen == gate::CLOSING && !shared.is_out_of_patience() {
                return Steal::Retry;
            }
            if shared.len() == 0 {
                return Steal::Empty;
            }
        }
        shared.steal_locked(forced)
    }

    /// Closes the gate of an empty deque, so that its owner reports the next push.
    ///
    /// The caller first announces that it sleeps, with a `SeqCst` fence. An owner that is told of
    /// an awaited push issues one too before it looks for sleepers.
    pub fn watch(&self) -> Watch {
        let shared = &*self.0;
        if shared.gate() == gate::QUIET {
            return Watch::Quiet;
        }
        if shared.len() > 0 {
            return Watch::Work;
        }
        let ledger = &mut *shared.far.ledger.lock();
        match shared.close_gate(ledger) {
            Err(ticket) => Watch::Unsure(ticket),
            Ok(()) if shared.len() > 0 => Watch::Work,
            Ok(()) => {
                shared.set_gate(ledger, gate::QUIET);
                Watch::Quiet
            }
        }
    }
}

impl<T> fmt::Debug for SplitStealer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitStealer").field("len", &self.0.len()).finish()
    }
}

impl<T> Shared<T> {
    fn bottom_for_thief(&self) -> i64 {
        // Acquire: pairs with `set_bottom`, and shows the slots below it.
        self.near.bottom.load(Ordering::Acquire)
    }

    fn is_out_of_patience(&self) -> bool {
        // Relaxed: only decides when to pay for a barrier.
        let asked_at = self.far.asked_at.load(Ordering::Relaxed);
        clock::nanos() >= asked_at + PATIENCE.as_nanos() as u64
    }

    fn steal_locked(&self, forced: &mut dyn FnMut(Redeemed)) -> Steal<T> {
        let ticket = match self.try_take() {
            Ok(outcome) => return outcome,
            Err(_) if !self.is_out_of_patience() => return Steal::Retry,
            Err(ticket) => ticket,
        };
        // The lock is free meanwhile, so an owner that comes back is not held up.
        let redeemed = ticket.redeem();
        forced(redeemed);
        match redeemed {
            // What is private stays out of reach until the owner's next push or pop.
            Redeemed::Refused => Steal::Empty,
            Redeemed::Issued | Redeemed::Shared => self.try_take().unwrap_or(Steal::Retry),
        }
    }

    /// Fails if the oldest item is private and the gate is still closing.
    fn try_take(&self) -> Result<Steal<T>, Ticket> {
        let Some(mut ledger) = self.far.ledger.try_lock() else { return Ok(Steal::Retry) };
        let (top, split) = (self.top(), self.split());
        if top >= split {
            if self.len() == 0 {
                return Ok(Steal::Empty);
            }
            self.close_gate(&mut ledger)?;
            if top >= self.bottom_for_thief() {
                return Ok(Steal::Empty);
            }
        }
        // SAFETY: the position is full, and the owner needs our lock to reach it: it is public, or
        // the gate is closed and `bottom` shows every pop that got past the gate.
        let item = unsafe { ledger.ring.slots().take(top) };
        self.set_public(&mut ledger, top + 1, split.max(top + 1));
        Ok(Steal::Taken(item))
    }

    /// Succeeds once the gate is closed, and else names the barrier that will close it.
    fn close_gate(&self, ledger: &mut Ledger<T>) -> Result<(), Ticket> {
        match (self.gate(), ledger.ticket) {
            (gate::OPEN, _) if self.is_fenced() => {
                self.poison_bounds(ledger);
                // Pairs with the owner's fence: it sees the poison, or we see its `bottom`.
                fence(Ordering::SeqCst);
            }
            (gate::OPEN, _) => {
                self.poison_bounds(ledger);
                let ticket = *ledger.ticket.insert(Ticket::take());
                self.far.asked_at.store(clock::nanos(), Ordering::Relaxed);
                self.set_gate(ledger, gate::CLOSING);
                return Err(ticket);
            }
            (gate::CLOSING, Some(ticket)) if !ticket.is_redeemed() => return Err(ticket),
            (gate::CLOSING, _) => {}
            _already_closed => return Ok(()),
        }
        self.set_gate(ledger, gate::CLOSED);
        Ok(())
    }
}
