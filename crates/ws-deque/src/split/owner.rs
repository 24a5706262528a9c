//! The owner's end: two stores and a comparison, unless a bound sends it further.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};
use ws_sync::barrier::{self, Registration};

use super::plan::{Belief, Plan, Situation, Stance, Step};
use super::ring::Slots;
use super::spell::Spell;
use super::{Inner, Ledger, NestedOwner, mode};
use crate::Owner;

/// The owner's end of a [`Split`](crate::Split) deque.
pub struct SplitOwner<T> {
    inner: Arc<Inner<T>>,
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

impl<T> SplitOwner<T> {
    pub(super) fn new(inner: Arc<Inner<T>>) -> Self {
        Self { inner, one_thread: PhantomData }
    }

    #[inline]
    fn with_belief<R>(&self, change: impl FnOnce(&mut Belief) -> R) -> R {
        // SAFETY: this is the only owner, on one thread, and no caller's closure uses the deque.
        unsafe { self.inner.with_belief(change) }
    }
}

/// What a scheduler needs of the owner's end. It is a trait so that the facade does not offer it.
#[doc(hidden)]
pub trait OfferingOwner<T> {
    /// Pushes. Returns true if a thread may have found the deque [drained], and must be told.
    ///
    /// [drained]: crate::InspectingStealer::is_drained
    #[must_use]
    fn offer(&self, item: T) -> bool;

    /// Pops.
    fn take_newest(&self) -> Option<T>;

    /// Starts a spell of sharing. Call it before new work, and before being away, so that no thief
    /// needs a barrier.
    fn share(&self);

    /// Makes every [`offer`](Self::offer) return true. Call it on a new deque.
    fn share_for_good(&self);

    /// Lets the present spell of sharing cover any number of items.
    fn expect_thieves(&self);

    /// For an owner with time to spare. See `barrier::recheck`.
    fn recheck_barrier(&self);

    /// A faster view of this end.
    fn nested(&self) -> NestedOwner<T>;
}

impl<T> OfferingOwner<T> for SplitOwner<T> {
    #[inline]
    fn offer(&self, item: T) -> bool {
        // SAFETY: this is the only owner, on one thread.
        let (_, is_unfinished) = unsafe { self.inner.begin_push(item) };
        if is_unfinished {
            // SAFETY: this is the only owner, on one thread.
            unsafe { self.inner.finish_push() };
        }
        is_unfinished
    }

    #[inline]
    fn take_newest(&self) -> Option<T> {
        let inner = &*self.inner;
        let position = inner.own_bottom() - 1;
        // SAFETY: this is the only owner, on one thread.
        let slots = unsafe { inner.own_slots() };
        // Only the owner lowers `top`, so a stale value cannot make the deque look empty.
        if inner.is_below_floor(position) && position < inner.top() && slots.is_minimal() {
            return None;
        }
        // SAFETY: this is the only owner, and the position is that of the newest push.
        if unsafe { inner.begin_pop(position) } {
            // SAFETY: no thief has the item, and one that claims it or forces its way in will
            // see that `bottom` excludes it.
            Some(unsafe { slots.take(position) })
        } else {
            // SAFETY: this is the only owner, and `bottom` is at the position.
            unsafe { inner.finish_pop(position) }
        }
    }

    #[inline]
    fn share(&self) {
        let (was_shared, is_large) = self.with_belief(|belief| {
            belief.spell = Spell::SHALLOW;
            (belief.stance == Stance::Shared, belief.shrink_below > 0)
        });
        if !was_shared || is_large {
            // SAFETY: this is the only owner, on one thread.
            unsafe { self.inner.rebalance(&mut self.inner.far.ledger.lock(), Step::Share) };
        }
    }

    fn share_for_good(&self) {
        self.with_belief(|belief| belief.is_always_shared = true);
    }

    #[inline]
    fn expect_thieves(&self) {
        self.with_belief(|belief| belief.spell.deepen());
    }

    fn recheck_barrier(&self) {
        if !self.with_belief(|belief| belief.is_always_fenced) {
            barrier::recheck();
        }
    }

    #[inline]
    fn nested(&self) -> NestedOwner<T> {
        NestedOwner::new(&self.inner)
    }
}

impl<T> fmt::Debug for SplitOwner<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitOwner").field("len", &self.inner.len()).finish()
    }
}

impl<T> Inner<T> {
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
    fn is_below_floor(&self, position: i64) -> bool {
        // Relaxed: the light fence before it does the ordering.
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
    /// The caller is the owner, and `change` does not call this.
    #[inline(always)]
    unsafe fn with_belief<R>(&self, change: impl FnOnce(&mut Belief) -> R) -> R {
        // SAFETY: only the owner touches this cell, and only here.
        self.near.belief.with_mut(|belief| change(unsafe { &mut *belief }))
    }

    /// Returns the item's position, and whether `finish_push` must be the next call.
    ///
    /// # Safety
    /// The caller is the owner, and has finished every earlier push.
    #[inline(always)]
    pub(super) unsafe fn begin_push(&self, item: T) -> (i64, bool) {
        let position = self.own_bottom();
        // SAFETY: the caller is the owner.
        let slots = unsafe { self.own_slots() };
        // SAFETY: the limits leave one slot free after each push. A thief that took from it let go
        // of the lock before they were set, and one that only looked did so before our pop of it.
        unsafe { slots.put(position, item) };
        self.set_bottom(position + 1);
        // Pairs with the barrier that stands in for an answer.
        barrier::light();
        // Relaxed: the light fence does the ordering.
        (position, position + 1 >= self.near.push_limit.load(Ordering::Relaxed))
    }

    /// # Safety
    /// The caller is the owner.
    #[inline]
    pub(super) unsafe fn finish_push(&self) {
        // SAFETY: the caller is the owner.
        let (stance, limit) = unsafe { self.with_belief(|belief| (belief.stance, belief.limit)) };
        if stance != Stance::Shared || self.own_bottom() >= limit {
            // SAFETY: the caller is the owner.
            unsafe { self.rebalance(&mut self.far.ledger.lock(), Step::Push) };
        }
    }

    /// Returns true if the item is the owner's. Otherwise `finish_pop` must be the next call.
    ///
    /// # Safety
    /// The caller is the owner, and `position` is that of its newest push that has had no pop.
    #[inline(always)]
    pub(super) unsafe fn begin_pop(&self, position: i64) -> bool {
        self.set_bottom(position);
        // Pairs with the barrier that stands in for an answer.
        barrier::light();
        !self.is_below_floor(position) || {
            ws_sync::unlikely();
            // SAFETY: the caller is the owner.
            let margin = unsafe { self.with_belief(Belief::count_quiet_pop) };
            margin.is_some_and(|margin| self.pop_shared(position, margin))
        }
    }

    /// # Safety
    /// The caller is the owner, and has lowered `bottom` to `position`.
    #[inline]
    pub(super) unsafe fn finish_pop(&self, position: i64) -> Option<T> {
        // SAFETY: the caller is the owner.
        let (stance, margin) =
            unsafe { self.with_belief(|belief| (belief.stance, belief.shrink_below)) };
        if stance == Stance::Private || !self.pop_shared(position, margin) {
            // SAFETY: the caller is the owner, and has lowered `bottom` to `position`.
            return unsafe { self.pop_locked(position) };
        }
        // SAFETY: the caller is the owner.
        let slots = unsafe { self.own_slots() };
        // SAFETY: no thief has claimed the item, and one that does will see `bottom`.
        let item = unsafe { slots.take(position) };
        // SAFETY: the caller is the owner.
        if unsafe { self.with_belief(Belief::count_slow_pop) } {
            // SAFETY: the caller is the owner.
            unsafe { self.look_for_barrier() };
        }
        Some(item)
    }

    /// Lets a quiet deque go private if the barrier has come, and asks for it once that would pay.
    ///
    /// # Safety
    /// The caller is the owner.
    #[cold]
    unsafe fn look_for_barrier(&self) {
        // SAFETY: the caller is the owner.
        let has_paid_enough = unsafe { self.with_belief(|belief| belief.has_paid_for_barrier()) };
        if let Some(registration) = has_paid_enough.then(Registration::start).flatten() {
            // Joined once the lock is free.
            let _earlier = self.far.ledger.lock().registration.replace(registration);
        }
        if barrier::is_ready() {
            // SAFETY: the caller is the owner.
            unsafe { self.rebalance(&mut self.far.ledger.lock(), Step::Pop) };
        }
    }

    /// Whether the item at `position`, and `margin` below it, are unclaimed.
    #[inline(always)]
    fn pop_shared(&self, position: i64, margin: i64) -> bool {
        // Pairs with the fence in `claim`: the thief sees `bottom`, or we see its claim.
        fence(Ordering::SeqCst);
        // Acquire: pairs with `set_top`.
        position - margin >= self.far.claim.load(Ordering::Acquire)
    }

    /// # Safety
    /// The caller is the owner, and has lowered `bottom` to `position`.
    #[cold]
    unsafe fn pop_locked(&self, position: i64) -> Option<T> {
        let ledger = &mut *self.far.ledger.lock();
        let top = self.top();
        // SAFETY: no thief has taken the item, and none can while we hold the lock.
        let item = (position >= top).then(|| unsafe { ledger.ring.slots().take(position) });
        // An emptied deque restarts at `position`, which keeps older marks below `top`.
        self.set_top(ledger, top.min(position));
        // SAFETY: the caller is the owner.
        unsafe { self.rebalance(ledger, Step::Pop) };
        item
    }

    /// Fits the ring to its items, chooses the mode, and sets the bounds to match.
    ///
    /// # Safety
    /// The caller is the owner.
    #[cold]
    unsafe fn rebalance(&self, ledger: &mut Ledger<T>, step: Step) {
        let (top, bottom) = (self.top(), self.own_bottom());
        let len = bottom - top;
        if len >= ledger.ring.capacity() || len < ledger.ring.shrink_below() {
            // SAFETY: these are the full positions, and thieves use the ring only under the lock.
            unsafe { ledger.ring.refit(top..bottom) };
            // SAFETY: only the owner touches this cell.
            self.near.slots.with_mut(|slots| unsafe { *slots = ledger.ring.slots() });
        }
        let (mode, public) = (self.mode(), (self.split() - top).max(0));
        let situation = Situation { step, mode, len, public, asked_at: self.asked_at() };
        let (full, shrink_below) = (top + ledger.ring.capacity(), ledger.ring.shrink_below());
        let revise = |belief: &mut Belief| {
            let plan = belief.revise(situation);
            belief.shrink_below = shrink_below;
            belief.limit = full.min(top + belief.spell.depth() + 1);
            plan
        };
        // SAFETY: the caller is the owner, and `revise` does not use the deque.
        match unsafe { self.with_belief(revise) } {
            Plan::Private { public } => {
                // Relaxed: thieves rely on it only under the lock.
                self.far.split.store(top + public, Ordering::Relaxed);
                self.set_mode(ledger, mode::PRIVATE);
                self.set_bounds(ledger, full, top + public.max(shrink_below));
            }
            Plan::Quiet => {
                self.set_mode(ledger, mode::QUIET);
                self.set_bounds(ledger, full, i64::MAX);
            }
            Plan::Shared => {
                self.poison_bounds(ledger);
                self.set_mode(ledger, mode::SHARED);
            }
        }
    }
}
