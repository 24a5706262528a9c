//! What other threads know of the work in a seat.

use std::sync::Arc;

use ws_sched::{Seat, address_of};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU64, Ordering};

use crate::rank::Standing;
use crate::request::Request;

/// A permit that a seat's thread has, or has been promised.
pub(super) struct Permit {
    pub(super) of: Arc<Request>,
    pub(super) is_promised: bool,
}

/// Says which request the occupant runs, and so whose jobs its deques hold. That is only a guide to
/// thieves: a job names its own request.
#[derive(Default)]
pub(super) struct Label {
    /// `None` for plain work.
    request: Mutex<Option<Arc<Request>>>,
    /// A copy of the request's. Relaxed: written under that lock, and ordered by the fences of notifications.
    standing: AtomicU64,
    /// The request's address, or zero. Only a hint, so models leave it out.
    address: std::sync::atomic::AtomicUsize,
    /// One more than the processor that it was last seen on, or zero. Only a hint, so models leave it out.
    processor: std::sync::atomic::AtomicU32,
    /// One for each limit that covers work on the occupant's stack, oldest first. Only the occupant uses
    /// them, so models leave the lock out.
    permits: std::sync::Mutex<Vec<Permit>>,
}

impl Label {
    /// Returns the old request, to be dropped after the lock.
    pub(super) fn set(&self, seat: &Seat, request: Option<Arc<Request>>) -> Option<Arc<Request>> {
        let mut slot = self.request.lock();
        self.copy(seat, request.as_ref());
        self.address.store(address_of(request.as_ref()), Ordering::Relaxed);
        std::mem::replace(&mut *slot, request)
    }

    /// Call after a request's standing has changed, or its last permit has been taken or freed.
    pub(super) fn refresh(&self, seat: &Seat) {
        self.copy(seat, self.request.lock().as_ref());
    }

    fn copy(&self, seat: &Seat, request: Option<&Arc<Request>>) {
        let full = Request::limits(request).find(|(_, limit)| limit.is_full());
        seat.reserve_for(address_of(full.map(|(request, _)| request)));
        let word = Standing::pack(request.map(|it| it.standing()));
        if self.standing.load(Ordering::Relaxed) != word {
            self.standing.store(word, Ordering::Relaxed);
        }
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.address.load(Ordering::Relaxed) == other.address.load(Ordering::Relaxed)
    }

    pub(super) fn request(&self) -> Option<Arc<Request>> {
        self.request.lock().clone()
    }

    /// `None` for plain work.
    #[inline]
    pub(super) fn standing(&self) -> Option<Standing> {
        Standing::unpack(self.standing.load(Ordering::Relaxed))
    }

    pub(super) fn permits(&self) -> std::sync::MutexGuard<'_, Vec<Permit>> {
        self.permits.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// For the occupant.
    pub(super) fn note_processor(&self) {
        let here = ws_sync::processor().map_or(0, |number| number + 1);
        if self.processor.load(Ordering::Relaxed) != here {
            self.processor.store(here, Ordering::Relaxed);
        }
    }

    pub(super) fn was_on(&self, processor: Option<u32>) -> bool {
        processor.is_some_and(|number| self.processor.load(Ordering::Relaxed) == number + 1)
    }
}
