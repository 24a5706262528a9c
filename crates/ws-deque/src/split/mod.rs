//! The split deque. `docs/protocols/split-deque.md` explains why it is correct.
//!
//! Items have positions that rise with each push. While the deque is *shared*, thieves may take any
//! item, and the owner fences each pop. While it is *private*, they may take only those below
//! `split`, and the owner works above that with plain stores and one comparison. A thief that wants
//! more *asks*, by making the comparison fail. If the owner never answers, a process-wide barrier
//! proves that it cannot get past the comparison unseen, and the deque is shared again.
//!
//! With no barrier it is *quiet* rather than private. Thieves may take any item and pops are fenced,
//! but pushes still tell nobody.

mod nested;
mod owner;
mod plan;
mod ring;
mod spell;
mod stealer;

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicI64, AtomicU8, AtomicU64, Ordering};
use ws_sync::barrier::{self, Obstacle, Registration, Ticket};
use ws_sync::{Mutex, UnsafeCell};

pub use nested::{Mark, NestedOwner};
pub use owner::{OfferingOwner, SplitOwner};
use plan::Belief;
use ring::{Ring, Slots};
pub use stealer::{Attempt, InspectingStealer, Offer, SplitStealer};

use crate::Deque;

/// The default deque: pushes and pops cost no fence, yet every item can be stolen.
///
/// It fences while thieves are likely to come, and stops when its owner goes undisturbed. That
/// relies on a process-wide barrier, which Linux, Windows and FreeBSD have. Without one, each pop
/// costs a fence. So it does at first in a Linux process that already has threads, where getting the
/// barrier takes milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Split {
    always_fenced: bool,
}

impl Split {
    /// Uses the process-wide barrier where there is one.
    pub const fn new() -> Self {
        Self { always_fenced: false }
    }

    /// Never uses the barrier, which briefly interrupts every running thread of the process.
    pub const fn fenced() -> Self {
        Self { always_fenced: true }
    }
}

/// What keeps this deque's pops fenced, if anything. The first call finds out what the system offers.
#[doc(hidden)]
pub fn obstacle_for(deque: Split) -> Option<Obstacle> {
    if deque.always_fenced {
        return Some(Obstacle::Disabled);
    }
    barrier::prepare();
    barrier::obstacle()
}

impl Deque for Split {
    type Owner<T: Send + 'static> = SplitOwner<T>;
    type Stealer<T: Send + 'static> = SplitStealer<T>;

    fn create<T: Send + 'static>(&self) -> (SplitOwner<T>, SplitStealer<T>) {
        if !self.always_fenced {
            barrier::prepare();
        }
        let inner = Arc::new(Inner::new(self.always_fenced));
        (SplitOwner::new(Arc::clone(&inner)), SplitStealer::new(inner))
    }
}

/// Which items thieves may take.
mod mode {
    /// All. The bounds are poisoned, so the owner fences.
    pub(super) const SHARED: u8 = 0;
    /// Those below `split`.
    pub(super) const PRIVATE: u8 = 1;
    /// Those below `split`. The bounds are poisoned, but one operation may be past them, unseen.
    pub(super) const ASKED: u8 = 2;
    /// All. Only the bound on pops is poisoned.
    pub(super) const QUIET: u8 = 3;
    /// All. The bounds are poisoned, but one push may be past them, unseen.
    pub(super) const DOUBTED: u8 = 4;
}

struct Inner<T> {
    near: CachePadded<OwnerSide<T>>,
    far: CachePadded<ThiefSide<T>>,
}

/// All that an undisturbed push or pop touches.
struct OwnerSide<T> {
    /// Written only by the owner.
    bottom: AtomicI64,
    /// A push that brings `bottom` up to this leaves the fast path. Written under the lock.
    push_limit: AtomicI64,
    /// A pop of a position below this leaves the fast path. Written under the lock.
    pop_floor: AtomicI64,
    /// The owner's copy of the ring's address.
    slots: UnsafeCell<Slots<T>>,
    belief: UnsafeCell<Belief>,
}

/// The atomics here are written under the lock.
struct ThiefSide<T> {
    top: AtomicI64,
    /// `top`, plus the items that the thief with the lock may be about to take.
    claim: AtomicI64,
    split: AtomicI64,
    /// When a thief asked, in clock ticks.
    asked_at: AtomicU64,
    mode: AtomicU8,
    ledger: Mutex<Ledger<T>>,
}

struct Ledger<T> {
    ring: Ring<T>,
    /// While a thief has asked, the barrier that can stand in for the owner's answer.
    ticket: Option<Ticket>,
    /// Kept so that its thread ends before the deque does.
    registration: Option<Registration>,
}

// SAFETY: items move between threads, and the two cells are used by the one owner.
unsafe impl<T: Send> Send for Inner<T> {}
// SAFETY: one thread at a time has an item, even to look at, and only the owner uses the cells.
unsafe impl<T: Send> Sync for Inner<T> {}

impl<T> Inner<T> {
    fn new(always_fenced: bool) -> Self {
        let ring = Ring::minimal();
        Self {
            near: CachePadded::new(OwnerSide {
                bottom: AtomicI64::new(0),
                push_limit: AtomicI64::new(i64::MIN),
                pop_floor: AtomicI64::new(i64::MAX),
                slots: UnsafeCell::new(ring.slots()),
                belief: UnsafeCell::new(Belief::new(always_fenced)),
            }),
            far: CachePadded::new(ThiefSide {
                top: AtomicI64::new(0),
                claim: AtomicI64::new(0),
                split: AtomicI64::new(0),
                asked_at: AtomicU64::new(0),
                mode: AtomicU8::new(mode::SHARED),
                ledger: Mutex::new(Ledger { ring, ticket: None, registration: None }),
            }),
        }
    }

    #[inline]
    fn top(&self) -> i64 {
        // Relaxed: the lock orders every use through which an item is read.
        self.far.top.load(Ordering::Relaxed)
    }

    #[inline]
    fn split(&self) -> i64 {
        // Relaxed: a hint, unless the lock is held.
        self.far.split.load(Ordering::Relaxed)
    }

    #[inline]
    fn mode(&self) -> u8 {
        // Acquire: pairs with `set_mode`, and shows what the barrier showed of `bottom`.
        self.far.mode.load(Ordering::Acquire)
    }

    fn set_top(&self, _locked: &mut Ledger<T>, top: i64) {
        // Relaxed: the lock orders every use through which an item is read.
        self.far.top.store(top, Ordering::Relaxed);
        // Release: pairs with the load in `pop_shared`, so that a thief which looked at an item
        // and left it is done looking.
        self.far.claim.store(top, Ordering::Release);
    }

    fn set_mode(&self, _locked: &mut Ledger<T>, mode: u8) {
        // Release: pairs with `mode`.
        self.far.mode.store(mode, Ordering::Release);
    }

    fn set_bounds(&self, _locked: &mut Ledger<T>, push_limit: i64, pop_floor: i64) {
        // Relaxed: the owner reads its own, and a barrier or a long wait shows it a thief's.
        self.near.push_limit.store(push_limit, Ordering::Relaxed);
        self.near.pop_floor.store(pop_floor, Ordering::Relaxed);
    }

    fn poison_bounds(&self, locked: &mut Ledger<T>) {
        self.set_bounds(locked, i64::MIN, i64::MAX);
    }

    #[inline]
    fn len(&self) -> usize {
        let top = self.top();
        // Relaxed: a count, through which no item is read. A failing pop dips below `top`.
        usize::try_from(self.near.bottom.load(Ordering::Relaxed) - top).unwrap_or(0)
    }
}

impl<T> Drop for Inner<T> {
    fn drop(&mut self) {
        let (top, ledger) = (self.top(), self.far.ledger.lock());
        let left: Vec<T> = (top..top + self.len() as i64)
            // SAFETY: these positions hold items, and both ends are gone.
            .map(|position| unsafe { ledger.ring.slots().take(position) })
            .collect();
        // A vector goes on dropping the other items if one of them panics.
        drop(left);
    }
}
