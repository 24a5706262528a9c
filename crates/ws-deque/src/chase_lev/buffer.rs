//! Storage for a Chase-Lev deque.

use std::mem::MaybeUninit;
use std::ops::Range;

use ws_sync::UnsafeCell;
use ws_sync::atomic::{AtomicBool, Ordering};

/// Small in models, so that they grow and shrink.
const MIN_CAPACITY: i64 = if cfg!(loom) { 2 } else { 64 };

/// A power-of-two number of slots, addressed by position modulo their number. It drops no items.
pub(super) struct Buffer<T>(Box<[Slot<T>]>);

impl<T> Buffer<T> {
    /// An empty buffer that `items` would at most half fill.
    pub(super) fn with_room_for(items: i64) -> Box<Self> {
        let capacity = ((2 * items).max(MIN_CAPACITY) as u64).next_power_of_two();
        Box::new(Self((0..capacity).map(|_| Slot::vacant()).collect()))
    }

    #[inline]
    pub(super) fn is_too_large_for(&self, items: i64) -> bool {
        let capacity = self.0.len() as i64;
        capacity > MIN_CAPACITY && items * 8 < capacity
    }

    #[inline]
    pub(super) fn slot(&self, position: i64) -> &Slot<T> {
        &self.0[position as usize & (self.0.len() - 1)]
    }

    /// Copies `positions` to a new buffer. Whoever claims one of them may take either copy.
    ///
    /// # Safety
    /// The caller is the owner.
    pub(super) unsafe fn refitted(&self, positions: Range<i64>) -> Box<Self> {
        let fitted = Self::with_room_for(positions.end - positions.start);
        for position in positions {
            // SAFETY: only the owner writes, so at worst this overlaps a thief's read. The bytes
            // are not treated as an item, since that thief may have dropped it by now.
            let bytes = self.slot(position).item.with(|item| unsafe { item.read() });
            // SAFETY: the new buffer is unshared.
            unsafe { fitted.slot(position).put(bytes) };
        }
        fitted
    }
}

/// Tells loom that freeing conflicts with a thief's read.
#[cfg(loom)]
impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.iter().for_each(|slot| slot.item.with_mut(|_| {}));
        }
    }
}

pub(super) struct Slot<T> {
    /// Stays set from the write until the read is over, which is later than the claim.
    occupied: AtomicBool,
    item: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    fn vacant() -> Self {
        Self { occupied: AtomicBool::new(false), item: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline]
    pub(super) fn is_occupied(&self) -> bool {
        // Acquire: pairs with `take`, so that a thief's read is over before the next write.
        self.occupied.load(Ordering::Acquire)
    }

    /// # Safety
    /// The caller is the owner, and the slot is not occupied.
    #[inline]
    pub(super) unsafe fn put(&self, item: MaybeUninit<T>) {
        // SAFETY: the last reader has finished, and the next cannot claim the slot yet.
        self.item.with_mut(|slot| unsafe { slot.write(item) });
        // Relaxed: published with the item.
        self.occupied.store(true, Ordering::Relaxed);
    }

    /// # Safety
    /// The caller has claimed the item in this slot.
    #[inline]
    pub(super) unsafe fn take(&self) -> T {
        // SAFETY: the item is the caller's, and an occupied slot is not written.
        let item = self.item.with(|slot| unsafe { slot.cast::<T>().read() });
        // Release: pairs with `is_occupied`.
        self.occupied.store(false, Ordering::Release);
        item
    }
}
