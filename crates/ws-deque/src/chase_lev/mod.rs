//! The lock-free deque of Chase and Lev, with the fences of Lê, Pop, Cohen and Zappa Nardelli.
//!
//! The items are at positions `top..bottom`. In the papers a thief reads a slot and then claims
//! it, so a losing thief's read can race with the owner's next write. That is undefined for an
//! arbitrary `T`. Here a thief claims first and reads afterwards, and the slot stays marked as
//! occupied until it has. An owner that meets an occupied slot moves to a new buffer, whether the
//! old one is full or a thief is merely slow.

mod buffer;
#[cfg(loom)]
mod model_epoch;

use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

#[cfg(not(loom))]
use crossbeam_epoch::pin;
use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicI64, AtomicPtr, Ordering, fence};

use crate::garbage::Garbage;
use crate::{Deque, Owner, Steal, Stealer};
use buffer::Buffer;
#[cfg(loom)]
use model_epoch::pin;

/// The classic lock-free deque: every item is public at once, and each pop pays for a fence.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChaseLev;

impl Deque for ChaseLev {
    type Owner<T: Send + 'static> = ChaseLevOwner<T>;
    type Stealer<T: Send + 'static> = ChaseLevStealer<T>;

    fn create<T: Send + 'static>(&self) -> (ChaseLevOwner<T>, ChaseLevStealer<T>) {
        let shared = Arc::new(Shared {
            top: CachePadded::new(AtomicI64::new(0)),
            bottom: CachePadded::new(AtomicI64::new(0)),
            buffer: AtomicPtr::new(Box::into_raw(Buffer::with_room_for(0))),
        });
        let stealer = ChaseLevStealer(Arc::clone(&shared));
        (ChaseLevOwner { shared, garbage: Garbage::default() }, stealer)
    }
}

struct Shared<T> {
    /// Only rises. Whoever moves it past a position has claimed that item.
    top: CachePadded<AtomicI64>,
    /// Written only by the owner.
    bottom: CachePadded<AtomicI64>,
    /// A box. Only the owner replaces it, and the old one outlives every pinned thief.
    buffer: AtomicPtr<Buffer<T>>,
}

impl<T> Shared<T> {
    #[inline]
    fn claim_oldest(&self, top: i64) -> bool {
        // SeqCst: takes its place among the fences in `pop` and `steal`.
        self.top.compare_exchange(top, top + 1, Ordering::SeqCst, Ordering::Relaxed).is_ok()
    }

    /// `top` and `bottom`. To the owner, `top` can only seem too low.
    #[inline]
    fn ends(&self) -> (i64, i64) {
        // Relaxed: no item is claimed on the strength of these.
        (self.top.load(Ordering::Relaxed), self.bottom.load(Ordering::Relaxed))
    }

    fn len(&self) -> usize {
        let (top, bottom) = self.ends();
        // A failing pop dips below `top`.
        usize::try_from(bottom - top).unwrap_or(0)
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: it is a box, and both ends are gone. Relaxed: `&mut self` follows their use.
        let buffer = unsafe { Box::from_raw(self.buffer.load(Ordering::Relaxed)) };
        let (top, bottom) = self.ends();
        // SAFETY: nobody claimed these items, and nobody else can now.
        let left = (top..bottom).map(|position| unsafe { buffer.slot(position).take() });
        // A vector goes on dropping the other items if one of them panics.
        drop(Vec::from_iter(left));
    }
}

/// The owner's end of a [`ChaseLev`] deque.
pub struct ChaseLevOwner<T> {
    shared: Arc<Shared<T>>,
    garbage: Garbage,
}

impl<T: Send + 'static> Owner<T> for ChaseLevOwner<T> {
    #[inline]
    fn push(&mut self, item: T) {
        // Relaxed: read by its only writer.
        let position = self.shared.bottom.load(Ordering::Relaxed);
        if self.buffer().slot(position).is_occupied() {
            self.refit();
        }
        // SAFETY: the slot was vacant, or is in a new buffer that is at most half full.
        unsafe { self.buffer().slot(position).put(MaybeUninit::new(item)) };
        self.set_bottom(position + 1);
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let (top, bottom) = self.shared.ends();
        let item = if top < bottom { self.take(bottom - 1) } else { None };
        let left = if item.is_some() { bottom - 1 - top } else { 0 };
        if self.buffer().is_too_large_for(left) {
            self.refit();
        } else if item.is_none() {
            self.garbage.collect();
        }
        item
    }
}

impl<T: Send + 'static> ChaseLevOwner<T> {
    #[inline]
    fn buffer(&self) -> &Buffer<T> {
        // SAFETY: only `refit` retires it, which takes `&mut self`. Relaxed: read by its writer.
        unsafe { &*self.shared.buffer.load(Ordering::Relaxed) }
    }

    #[inline]
    fn set_bottom(&self, bottom: i64) {
        // Release: pairs with the load in `steal`, and shows the slots below. A pop needs it too,
        // since its store may be the one that the thief reads.
        self.shared.bottom.store(bottom, Ordering::Release);
    }

    #[inline]
    fn take(&mut self, newest: i64) -> Option<T> {
        self.set_bottom(newest);
        // Pairs with the fence in `steal`: a thief sees `bottom`, or we see the `top` that it saw.
        fence(Ordering::SeqCst);
        let top = self.shared.top.load(Ordering::Relaxed);
        if top >= newest {
            let won = top == newest && self.shared.claim_oldest(top);
            self.set_bottom(newest + 1);
            if !won {
                return None;
            }
        }
        // SAFETY: we won the last item, or any thief that comes this far will see `bottom`.
        Some(unsafe { self.buffer().slot(newest).take() })
    }

    /// Moves to a buffer that the items at most half fill.
    #[cold]
    fn refit(&mut self) {
        let (top, bottom) = self.shared.ends();
        // SAFETY: this is the owner.
        let fitted = Box::into_raw(unsafe { self.buffer().refitted(top..bottom) });
        // Release: pairs with the load in `steal`, and shows the copied items.
        let old = self.shared.buffer.swap(fitted, Ordering::Release);
        // SAFETY: it is a box, and only thieves that are pinned now can still reach it.
        let free = move || drop(unsafe { Box::from_raw(old) });
        // SAFETY: any thread may run `free` at any later time, since a buffer drops no items.
        unsafe { pin().defer_unchecked(free) };
        self.garbage.track();
    }
}

/// The thieves' end of a [`ChaseLev`] deque.
pub struct ChaseLevStealer<T>(Arc<Shared<T>>);

impl<T: Send + 'static> Stealer<T> for ChaseLevStealer<T> {
    fn steal(&self) -> Steal<T> {
        let shared = &*self.0;
        let top = shared.top.load(Ordering::Relaxed);
        // Pairs with the fence in `take`.
        fence(Ordering::SeqCst);
        // Acquire: pairs with `set_bottom`.
        if top >= shared.bottom.load(Ordering::Acquire) {
            return Steal::Empty;
        }
        let _pinned = pin();
        // Loaded before the claim, since a later buffer would leave the claimed item out.
        // SAFETY: the pin keeps it alive. Acquire: pairs with the swap in `refit`.
        let buffer = unsafe { &*shared.buffer.load(Ordering::Acquire) };
        if !shared.claim_oldest(top) {
            return Steal::Retry;
        }
        // SAFETY: the item is ours. It was unclaimed when we found the buffer, so it is in there.
        Steal::Taken(unsafe { buffer.slot(top).take() })
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T> fmt::Debug for ChaseLevOwner<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChaseLevOwner").field("len", &self.shared.len()).finish()
    }
}

impl<T> fmt::Debug for ChaseLevStealer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChaseLevStealer").field("len", &self.0.len()).finish()
    }
}
