//! The thieves' end: take what is public, else ask for more, else force the matter.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::barrier::{self, Redeemed, Ticket};
use ws_sync::clock;

use super::ring::Slots;
use super::{Inner, Ledger, mode};
use crate::{Steal, Stealer};

/// How long a thief waits for the owner's answer before it pays for a barrier.
const PATIENCE_NANOS: u64 = if cfg!(loom) { 0 } else { 20_000 };

/// The thieves' end of a [`Split`](crate::Split) deque.
pub struct SplitStealer<T>(Arc<Inner<T>>);

/// What came of [`SplitStealer::take`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// Items were taken, and about this many public ones are left.
    Taken(usize),
    /// The oldest item was looked at, and left.
    Declined,
    /// There was nothing, public or private.
    Empty,
    /// Another thread had the lock.
    Contended,
    /// There may be items out of reach or not yet to be seen, and the owner has been asked to share.
    Private,
}

/// The oldest items of a deque, which nobody else can take meanwhile. There is at least one.
pub struct Offer<T> {
    slots: Slots<T>,
    positions: Range<i64>,
}

impl<T> Offer<T> {
    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        (self.positions.end - self.positions.start) as usize
    }

    /// Looks at one of them, counting from the oldest.
    #[inline]
    pub fn inspect<R>(&self, index: usize, look: impl FnOnce(&T) -> R) -> R {
        assert!(index < self.count());
        // SAFETY: an offer is lent only while its positions are full and claimed, under the lock.
        unsafe { self.slots.inspect(self.positions.start + index as i64, look) }
    }
}

impl<T> fmt::Debug for Offer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer").field("count", &self.count()).finish()
    }
}

impl<T: Send + 'static> Stealer<T> for SplitStealer<T> {
    fn steal(&self) -> Steal<T> {
        self.steal_counting(&mut |_| {})
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T> SplitStealer<T> {
    pub(super) fn new(inner: Arc<Inner<T>>) -> Self {
        Self(inner)
    }
}

/// What a scheduler needs of the thieves' end. It is a trait so that the facade does not offer it.
#[doc(hidden)]
pub trait InspectingStealer<T> {
    /// Steals one item, and tells `forced` if that took a barrier, and whose.
    fn steal_counting(&self, forced: &mut dyn FnMut(Redeemed)) -> Steal<T>;

    /// Gives `keep` the oldest items. `most` says how many to claim of those that are public, and
    /// `choose` how many of the claimed to take. All three run under the deque's lock, and the
    /// owner may be waiting for it. If one unwinds, later calls may find the deque contended.
    fn take(
        &self,
        most: impl FnOnce(usize) -> usize,
        choose: impl FnOnce(&Offer<T>) -> usize,
        keep: impl FnMut(T),
    ) -> Attempt;

    /// Issues or shares a barrier, if the owner has been asked and has not answered for too long.
    /// The next [`take`](Self::take) then finds everything public, unless the system refused.
    fn force(&self) -> Option<Redeemed>;

    /// Sends the owner's next push off the fast path, or a pop before that. The owner takes the lock
    /// before it returns to that path, and so sees what the caller did before this.
    fn interrupt(&self);

    /// Whether nothing can be taken until a push for which [`offer`](crate::OfferingOwner::offer)
    /// returns true. If the barrier is lost, the owner's next `share` may bring out more.
    ///
    /// The answer may be stale, so the caller and the owner need a `SeqCst` fence each.
    fn is_drained(&self) -> bool;
}

impl<T> InspectingStealer<T> for SplitStealer<T> {
    fn steal_counting(&self, forced: &mut dyn FnMut(Redeemed)) -> Steal<T> {
        let mut item = None;
        while self.0.len() > 0 {
            match self.take(|_| 1, Offer::count, |taken| item = Some(taken)) {
                Attempt::Private => match self.force().inspect(|&redeemed| forced(redeemed)) {
                    Some(Redeemed::Issued | Redeemed::Shared) => {}
                    Some(Redeemed::Refused) | None => return Steal::Retry,
                },
                Attempt::Contended => return Steal::Retry,
                Attempt::Taken(_) | Attempt::Declined | Attempt::Empty => break,
            }
        }
        item.map_or(Steal::Empty, Steal::Taken)
    }

    #[inline]
    fn take(
        &self,
        most: impl FnOnce(usize) -> usize,
        choose: impl FnOnce(&Offer<T>) -> usize,
        mut keep: impl FnMut(T),
    ) -> Attempt {
        let inner = &*self.0;
        // Failing to take the lock would still take its cache line from the holder, so thieves that
        // come in a crowd read first.
        match inner.mode() {
            mode::SHARED if inner.len() == 0 => return Attempt::Empty,
            // Not `bottom`, which would take the owner's cache line.
            mode::ASKED if inner.top() >= inner.split() && !inner.has_waited(PATIENCE_NANOS) => {
                return Attempt::Private;
            }
            mode::DOUBTED if inner.len() == 0 && !inner.has_waited(barrier::STORE_NANOS) => {
                return Attempt::Private;
            }
            // Relaxed: only a hint.
            _ if inner.far.claim.load(Ordering::Relaxed) > inner.top() => {
                return Attempt::Contended;
            }
            _ => {}
        }
        let Some(mut ledger) = inner.far.ledger.try_lock() else { return Attempt::Contended };
        let (positions, end) = match inner.claim(&mut ledger, most) {
            Ok(claimed) => claimed,
            Err(outcome) => return outcome,
        };
        let (top, offer) = (positions.start, Offer { slots: ledger.ring.slots(), positions });
        let taken = top..top + choose(&offer).min(offer.count()) as i64;
        // First, so that if `keep` unwinds the rest only leak. The owner writes these slots again
        // only after it has had the lock.
        inner.set_top(&mut ledger, taken.end);
        for position in taken.clone() {
            // SAFETY: the position was full and claimed, and is now below `top`, so it is ours.
            keep(unsafe { offer.slots.take(position) });
        }
        if taken.is_empty() {
            Attempt::Declined
        } else {
            Attempt::Taken((end - taken.end) as usize)
        }
    }

    #[cold]
    fn force(&self) -> Option<Redeemed> {
        let inner = &*self.0;
        if !(inner.mode() == mode::ASKED && inner.has_waited(PATIENCE_NANOS)) {
            return None;
        }
        let ticket = inner.far.ledger.try_lock()?.ticket;
        // The lock is free meanwhile, so an owner that comes back is not held up.
        ticket?.redeem_if_rested()
    }

    fn interrupt(&self) {
        let (inner, ledger) = (&*self.0, &mut *self.0.far.ledger.lock());
        match inner.mode() {
            mode::PRIVATE => _ = inner.ask(ledger),
            mode::QUIET => _ = inner.doubt(ledger),
            _ => {}
        }
    }

    #[inline]
    fn is_drained(&self) -> bool {
        let inner = &*self.0;
        match inner.mode() {
            mode::SHARED => inner.len() == 0,
            // The system refuses the barrier and its substitute, so what is private is out of reach.
            mode::ASKED => barrier::is_lost() && inner.top() >= inner.split(),
            _ => false,
        }
    }
}

impl<T> fmt::Debug for SplitStealer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitStealer").field("len", &self.0.len()).finish()
    }
}

impl<T> Inner<T> {
    fn bottom_for_thief(&self) -> i64 {
        // Acquire: pairs with `set_bottom`, and shows the slots below it.
        self.near.bottom.load(Ordering::Acquire)
    }

    pub(super) fn asked_at(&self) -> u64 {
        // Relaxed: only a hint, unless the lock is held.
        self.far.asked_at.load(Ordering::Relaxed)
    }

    fn has_waited(&self, nanos: u64) -> bool {
        clock::ticks() >= self.asked_at() + nanos
    }

    /// Positions that the owner will leave alone until the next `set_top`, and the end of those
    /// that are public.
    fn claim(
        &self,
        ledger: &mut Ledger<T>,
        most: impl FnOnce(usize) -> usize,
    ) -> Result<(Range<i64>, i64), Attempt> {
        let top = self.top();
        let up_to = |end: i64| top + (most((end - top) as usize) as i64).clamp(1, end - top);
        if matches!(self.mode(), mode::PRIVATE | mode::ASKED) {
            let split = self.split();
            // The owner needs our lock to pop below `split`.
            if top < split {
                return Ok((top..up_to(split), split));
            }
            if !self.ask(ledger) {
                return Err(if barrier::is_lost() { Attempt::Empty } else { Attempt::Private });
            }
        }
        let seen = self.bottom_for_thief();
        if seen > top {
            let claim = up_to(seen);
            // Release: pairs with the load in `pop_shared`, as the store in `set_top` before it did.
            self.far.claim.store(claim, Ordering::Release);
            // Pairs with the fence in `pop_shared`: the owner sees the claim, or we see its pop.
            fence(Ordering::SeqCst);
            let bottom = self.bottom_for_thief();
            if bottom > top {
                return Ok((top..claim.min(bottom), bottom));
            }
            self.set_top(ledger, top);
        }
        Err(if self.doubt(ledger) { Attempt::Private } else { Attempt::Empty })
    }

    /// For a deque that looks empty. Returns true while a push that tells nobody may be on its way.
    fn doubt(&self, ledger: &mut Ledger<T>) -> bool {
        match self.mode() {
            mode::QUIET => {
                self.poison_bounds(ledger);
                // It has no partner: the wait counts from when all can see the poison.
                fence(Ordering::SeqCst);
                self.note_time_of_asking();
                self.set_mode(ledger, mode::DOUBTED);
                true
            }
            mode::DOUBTED if self.has_waited(barrier::STORE_NANOS) => {
                barrier::assume_stores_arrived();
                self.set_mode(ledger, mode::SHARED);
                false
            }
            mode => mode == mode::DOUBTED,
        }
    }

    fn note_time_of_asking(&self) {
        // Relaxed: the mode or the lock shows it.
        self.far.asked_at.store(clock::ticks(), Ordering::Relaxed);
    }

    /// Returns true if a barrier has passed since an earlier call, which makes the deque shared.
    fn ask(&self, ledger: &mut Ledger<T>) -> bool {
        if self.mode() == mode::PRIVATE {
            self.poison_bounds(ledger);
            ledger.ticket = Some(Ticket::take());
            self.note_time_of_asking();
            self.set_mode(ledger, mode::ASKED);
            return false;
        }
        let is_forced = ledger.ticket.is_some_and(Ticket::is_redeemed);
        if is_forced {
            self.set_mode(ledger, mode::SHARED);
        }
        is_forced
    }
}
