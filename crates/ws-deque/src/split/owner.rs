//! The owner's end: two stores and a comparison, unless a bound sends it to the lock.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::barrier;

use super::ring::Slots;
use super::{Ledger, Shared, gate};
use crate::Owner;

/// The owner's end of a [`Split`](crate::Split) deque.
pub struct SplitOwner<T> {
    shared: Arc<Shared<T>>,
    /// Not `Sync`: the `&self` methods assume one thread.
    one_thread: PhantomData<Cell<()>>,
}

impl<T: Send + 'static> Owner<T> for SplitOwner<T> {
    #[inline]
    fn push(&mut self, item: T) {
        let _nobody_sleeps = self.offer(item);
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        self.take_newest()
    }
}

// The scheduler's interface, which is not stable.
#[doc(hidden)]
impl<T> SplitOwner<T> {
    pub(super) fn new(shared: Arc<Shared<T>>) -> Self {
        Self { shared, one_thread: PhantomData }
    }

    /// Pushes. Returns whether another thread asked to hear of it.
    #[inline]
    #[must_use]
    pub fn offer(&self, item: T) -> bool {
        let shared = &*self.shared;
        // SAFETY: this is the only owner, on one thread.
        let position = unsafe { shared.store_item(item) };
        self.fence();
        // SAFETY: as above.
        shared.is_at_limit(position) && unsafe { shared.finish_push() }
    }

    /// Pops.
    #[inline]
    pub fn take_newest(&self) -> Option<T> {
        let shared = &*self.shared;
        let position = shared.own_bottom() - 1;
        // SAFETY: this is the only owner, on one thread.
        let slots = unsafe { shared.own_slots() };
        // Only the owner lowers `top`, so a stale value cannot make the deque look empty.
        if shared.is_below_floor(position) && position < shared.top() && slots.is_minimal() {
            return None;
        }
        shared.set_bottom(position);
        self.fence();
        if shared.is_below_floor(position) {
            // SAFETY: as above.
            return unsafe { shared.finish_pop(position) };
        }
        // SAFETY: the position is private, and any thief that closes the gate from now on will
        // see that `bottom` excludes it.
        Some(unsafe { slots.take(position) })
    }

    /// Shares everything and closes the gate, so that no thief or sleeper needs a barrier while
    /// the owner is away.
    pub fn step_away(&self) {
        let shared = &*self.shared;
        // Only the owner changes a quiet gate.
        if shared.gate() != gate::QUIET {
            shared.share_all(&mut shared.far.ledger.lock());
        }
    }

    /// The number of items. Recent steals may be missed.
    #[inline]
    pub fn queued(&self) -> usize {
        self.shared.len()
    }

    /// A faster view of this end, once the barrier is in use.
    #[inline]
    pub fn unfenced(&self) -> Option<UnfencedOwner<T>> {
        (!self.shared.is_fenced()).then(|| UnfencedOwner(NonNull::from(&*self.shared)))
    }

    /// Orders the store to `bottom` before the load of a bound. Pairs with the fence or the
    /// barrier that closes the gate.
    #[inline]
    fn fence(&self) {
        if self.shared.is_fenced() {
            fence(Ordering::SeqCst);
            if !self.shared.near.always_fenced && barrier::is_ready() {
                self.stop_fencing();
            }
        } else {
            barrier::light();
        }
    }

    #[cold]
    fn stop_fencing(&self) {
        let _locked = self.shared.far.ledger.lock();
        // Relaxed: thieves read it under the lock.
        self.shared.near.fenced.store(false, Ordering::Relaxed);
    }
}

impl<T> fmt::Debug for SplitOwner<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitOwner").field("len", &self.queued()).finish()
    }
}

/// Where [`UnfencedOwner::push`] put an item.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Mark(i64);

/// A [`SplitOwner`] for strictly nested pushes and pops, as one word that fits a thread-local.
///
/// Every method requires that the `SplitOwner` is alive and belongs to the calling thread.
#[doc(hidden)]
#[derive(Debug)]
pub struct UnfencedOwner<T>(NonNull<Shared<T>>);

impl<T> Clone for UnfencedOwner<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for UnfencedOwner<T> {}

impl<T> UnfencedOwner<T> {
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn shared(&self) -> &Shared<T> {
        // SAFETY: the `SplitOwner` keeps it alive.
        unsafe { self.0.as_ref() }
    }

    /// Pushes, and says whether [`finish_push`](Self::finish_push) must be the next call.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn push(self, item: T) -> (Mark, bool) {
        // SAFETY: the caller is the owner.
        let shared = unsafe { self.shared() };
        // SAFETY: as above.
        let position = unsafe { shared.store_item(item) };
        // Pairs with the barrier that closes the gate.
        barrier::light();
        (Mark(position), shared.is_at_limit(position))
    }

    /// Returns whether another thread asked to hear of the push.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn finish_push(self) -> bool {
        // SAFETY: the caller is the owner.
        let shared = unsafe { self.shared() };
        // SAFETY: as above.
        unsafe { shared.finish_push() }
    }

    /// Removes and forgets the item at `mark`. After `false`, the next call must be
    /// [`finish_retract`](Self::finish_retract), which decides.
    ///
    /// # Safety
    /// See the type. Each push after the one that gave `mark` has had its one pop or retraction,
    /// and there have been no other pops.
    #[inline(always)]
    pub unsafe fn retract(self, mark: Mark) -> bool {
        // SAFETY: the caller is the owner.
        let shared = unsafe { self.shared() };
        // Using the mark spares a load that would wait for the previous store.
        shared.set_bottom(mark.0);
        // Pairs with the barrier that closes the gate.
        barrier::light();
        !shared.is_below_floor(mark.0)
    }

    /// Returns the item at `mark`, unless it was stolen.
    ///
    /// # Safety
    /// See the type. [`retract`](Self::retract) has just returned `false` for `mark`.
    pub unsafe fn finish_retract(self, mark: Mark) -> Option<T> {
        // SAFETY: the caller is the owner.
        let shared = unsafe { self.shared() };
        // SAFETY: as above, and `bottom` is at the mark.
        unsafe { shared.finish_pop(mark.0) }
    }

    /// Whether thieves have taken everything. Recent steals may be missed.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn is_empty(self) -> bool {
        // SAFETY: the caller is the owner.
        unsafe { self.shared() }.len() == 0
    }
}

impl<T> Shared<T> {
    #[inline(always)]
    pub(super) fn is_fenced(&self) -> bool {
        // Relaxed: read by its writer, or under the lock.
        self.near.fenced.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn own_bottom(&self) -> i64 {
        // Relaxed: read by its only writer.
        self.near.bottom.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn set_bottom(&self, bottom: i64) {
        // Release: pairs with the load in `bottom_for_thief`, and shows the slots below. A pop
        // needs it too, since its store may be the one that the thief reads.
        self.near.bottom.store(bottom, Ordering::Release);
    }

    #[inline(always)]
    fn is_at_limit(&self, position: i64) -> bool {
        // Relaxed: the fence before it does the ordering.
        position + 1 >= self.near.push_limit.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn is_below_floor(&self, position: i64) -> bool {
        // Relaxed: the fence before it does the ordering.
        position < self.near.pop_floor.load(Ordering::Relaxed)
    }

    /// # Safety
    /// The caller is the owner.
    #[inline(always)]
    unsafe fn own_slots(&self) -> Slots<T> {
        // SAFETY: only the owner touches this cell.
        self.near.slots.with(|slots| unsafe { *slots })
    }

    /// # Safety
    /// The caller is the owner, and every earlier push that reached the limit was finished.
    #[inline(always)]
    unsafe fn store_item(&self, item: T) -> i64 {
        let position = self.own_bottom();
        // SAFETY: the caller is the owner.
        let slots = unsafe { self.own_slots() };
        // SAFETY: the limit leaves one slot free after each push, and the thief that last read
        // that slot let go of the lock before the limit was set.
        unsafe { slots.put(position, item) };
        self.set_bottom(position + 1);
        position
    }

    /// # Safety
    /// The caller is the owner.
    #[cold]
    unsafe fn finish_push(&self) -> bool {
        let ledger = &mut *self.far.ledger.lock();
        let awaited = self.gate() != gate::OPEN;
        // SAFETY: the caller is the owner.
        unsafe { self.rebalance(ledger, awaited) };
        awaited
    }

    /// # Safety
    /// The caller is the owner, and has lowered `bottom` to `position`.
    #[cold]
    unsafe fn finish_pop(&self, position: i64) -> Option<T> {
        let ledger = &mut *self.far.ledger.lock();
        let top = self.top();
        // SAFETY: no thief has taken the item, and none can while we hold the lock.
        let item = (position >= top).then(|| unsafe { ledger.ring.slots().take(position) });
        // An emptied deque restarts at `position`, which keeps older marks below `top`.
        let top = top.min(position);
        // Taking back half of what is public keeps the next pops off the lock.
        let split = if position < self.split() { top + (position - top) / 2 } else { self.split() };
        self.set_public(ledger, top, split);
        // SAFETY: the caller is the owner.
        unsafe { self.rebalance(ledger, self.gate() != gate::OPEN) };
        item
    }

    /// Fits the ring to its items, shares half of them if asked, and sets the gate and bounds.
    ///
    /// # Safety
    /// The caller is the owner.
    unsafe fn rebalance(&self, ledger: &mut Ledger<T>, asked: bool) {
        let (top, bottom) = (self.top(), self.own_bottom());
        let len = bottom - top;
        if len >= ledger.ring.capacity() || len < ledger.ring.shrink_below() {
            // SAFETY: these are the full positions, and thieves use the ring only under the lock.
            unsafe { ledger.ring.refit(top..bottom) };
            // SAFETY: only the owner touches this cell.
            self.near.slots.with_mut(|slots| unsafe { *slots = ledger.ring.slots() });
        }
        // A sleeper relies on an empty deque staying closed. If the system has withdrawn the
        // barrier, a gate that opened could never be closed again.
        if (asked && len == 0) || !(self.is_fenced() || barrier::is_ready()) {
            return self.share_all(ledger);
        }
        let split = if asked { self.split().max(top + (len + 1) / 2) } else { self.split() };
        self.set_public(ledger, top, split);
        self.set_gate(ledger, gate::OPEN);
        let floor = split.max(top + ledger.ring.shrink_below());
        let limit = top + ledger.ring.capacity();
        self.set_bounds(ledger, limit, floor);
    }

    fn share_all(&self, ledger: &mut Ledger<T>) {
        let (top, bottom) = (self.top(), self.own_bottom());
        self.poison_bounds(ledger);
        self.set_public(ledger, top, bottom);
        self.set_gate(ledger, if top == bottom { gate::QUIET } else { gate::CLOSED });
    }
}
