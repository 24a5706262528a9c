//! The split deque. `docs/protocols/split-deque.md` explains why it is correct.
//!
//! Items have positions that rise with each push. Those in `top..split` are public: they change
//! hands under the ledger's lock. Those in `split..bottom` are private: the owner pushes and pops
//! them with plain stores, then compares one bound. A thief that wants a private item *closes the
//! gate* by making both bounds fail. The owner's next operation then takes the lock and shares
//! half. If there is no next operation, a process-wide barrier proves that the owner cannot get
//! past the gate unseen, and the thief helps itself.

mod owner;
mod ring;
mod stealer;

use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU64, Ordering};
use ws_sync::barrier::{self, Ticket};
use ws_sync::{Mutex, UnsafeCell};

pub use owner::{Mark, SplitOwner, UnfencedOwner};
use ring::{Ring, Slots};
pub use stealer::{SplitStealer, Watch};

use crate::Deque;

/// How long a thief waits for the owner to share before it pays for a barrier.
const PATIENCE: Duration = Duration::from_micros(if cfg!(loom) { 0 } else { 20 });

/// The default deque: pushes and pops cost no fence, yet every item can be stolen.
///
/// It relies on a process-wide barrier (`membarrier` on Linux). Where there is none, and for the
/// few milliseconds that registering it takes, it fences each push and pop instead.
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

impl Deque for Split {
    type Owner<T: Send + 'static> = SplitOwner<T>;
    type Stealer<T: Send + 'static> = SplitStealer<T>;

    fn create<T: Send + 'static>(&self) -> (SplitOwner<T>, SplitStealer<T>) {
        if !self.always_fenced {
            barrier::register_in_background();
        }
        let shared = Arc::new(Shared::new(self.always_fenced));
        (SplitOwner::new(Arc::clone(&shared)), SplitStealer::new(shared))
    }
}

/// Whether the owner may act without the lock.
mod gate {
    /// It may.
    pub(super) const OPEN: u8 = 0;
    /// The bounds are poisoned, but one operation may already be past them, unseen.
    pub(super) const CLOSING: u8 = 1;
    /// It may not, and `bottom` shows all that it did before.
    pub(super) const CLOSED: u8 = 2;
    /// Closed and empty: nothing changes until a push, which reports that it was awaited.
    pub(super) const QUIET: u8 = 3;
}

struct Shared<T> {
    near: CachePadded<OwnerSide<T>>,
    far: CachePadded<ThiefSide<T>>,
}

/// All that an undisturbed push or pop touches.
struct OwnerSide<T> {
    /// Written only by the owner.
    bottom: AtomicI64,
    /// A push that brings `bottom` up to this takes the lock. Written under the lock.
    push_limit: AtomicI64,
    /// A pop of a position below this takes the lock. Written under the lock.
    pop_floor: AtomicI64,
    /// The owner's copy of the ring's address.
    slots: UnsafeCell<Slots<T>>,
    /// Written only by the owner, under the lock.
    fenced: AtomicBool,
    always_fenced: bool,
}

/// The atomics here are written under the lock. Read without it they are hints, except `QUIET`.
struct ThiefSide<T> {
    ledger: Mutex<Ledger<T>>,
    top: AtomicI64,
    split: AtomicI64,
    gate: AtomicU8,
    /// When the gate began closing, in clock nanoseconds.
    asked_at: AtomicU64,
}

struct Ledger<T> {
    ring: Ring<T>,
    /// While the gate is closing, the barrier that will have closed it.
    ticket: Option<Ticket>,
}

// SAFETY: items move between threads and are never shared. `slots` is used by the one owner.
unsafe impl<T: Send> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    fn new(always_fenced: bool) -> Self {
        let ring = Ring::minimal();
        Self {
            near: CachePadded::new(OwnerSide {
                bottom: AtomicI64::new(0),
                push_limit: AtomicI64::new(i64::MIN),
                pop_floor: AtomicI64::new(i64::MAX),
                slots: UnsafeCell::new(ring.slots()),
                fenced: AtomicBool::new(always_fenced || !barrier::is_ready()),
                always_fenced,
            }),
            far: CachePadded::new(ThiefSide {
                ledger: Mutex::new(Ledger { ring, ticket: None }),
                top: AtomicI64::new(0),
                split: AtomicI64::new(0),
                gate: AtomicU8::new(gate::QUIET),
                asked_at: AtomicU64::new(0),
            }),
        }
    }

    // Relaxed, in these accessors: the ledger's lock orders every use that is not a hint.

    #[inline]
    fn top(&self) -> i64 {
        self.far.top.load(Ordering::Relaxed)
    }

    #[inline]
    fn split(&self) -> i64 {
        self.far.split.load(Ordering::Relaxed)
    }

    #[inline]
    fn gate(&self) -> u8 {
        self.far.gate.load(Ordering::Relaxed)
    }

    fn set_public(&self, _locked: &mut Ledger<T>, top: i64, split: i64) {
        self.far.top.store(top, Ordering::Relaxed);
        self.far.split.store(split, Ordering::Relaxed);
    }

    fn set_gate(&self, _locked: &mut Ledger<T>, gate: u8) {
        self.far.gate.store(gate, Ordering::Relaxed);
    }

    fn set_bounds(&self, _locked: &mut Ledger<T>, push_limit: i64, pop_floor: i64) {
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

impl<T> Drop for Shared<T> {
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
