//! The berths that a thread holds: one in each team whose work is on its stack.

use std::sync::Arc;

use super::{Local, suspended};
use crate::request::Absence;
use crate::{Activity, Request};

/// The berths of a thread that is blocked or asleep.
pub(super) type Vacated = Vec<(Arc<Request>, Absence)>;

impl Local<'_> {
    /// Takes those that it lacks for a request, and returns how many. It waits for them if it `must`,
    /// and otherwise takes all or none.
    pub(super) fn take_berths(&self, request: Option<&Arc<Request>>, must: bool) -> Option<usize> {
        let (scheduler, mut taken) = (self.scheduler, 0);
        for (limited, _) in Request::teams(request) {
            if self.seat.serving.berths.borrow().iter().any(|it| Arc::ptr_eq(it, limited)) {
                continue;
            } else if !scheduler.try_take_berth(limited) {
                if !must {
                    self.free_newest_berths(taken);
                    return None;
                }
                let wait = || scheduler.wait_for_berth(limited, self.seat_id().index, None);
                suspended(Activity::Parked, wait);
            }
            self.seat.serving.berths.borrow_mut().push(Arc::clone(limited));
            taken += 1;
        }
        Some(taken)
    }

    pub(super) fn free_newest_berths(&self, most: usize) {
        let newest = std::iter::from_fn(|| self.seat.serving.berths.borrow_mut().pop());
        newest.take(most).for_each(|request| self.scheduler.free_berth(&request, None));
    }

    /// For a thread that is about to block, or if it `dozes`, to sleep until its own request's threads
    /// have done their part.
    #[inline]
    pub(super) fn vacate_berths(&self, dozes: bool) -> Vacated {
        let berths = self.seat.serving.berths.take();
        if berths.is_empty() { Vec::new() } else { self.vacate(berths, dozes) }
    }

    #[cold]
    fn vacate(&self, berths: Vec<Arc<Request>>, dozes: bool) -> Vacated {
        let own = self.request().filter(|_| dozes);
        let vacate = |request| {
            let is_own = Request::teams(own.as_ref()).any(|(it, _)| Arc::ptr_eq(it, &request));
            let absence = if is_own { Absence::Dozing } else { Absence::Blocked };
            self.scheduler.free_berth(&request, Some(absence));
            (request, absence)
        };
        berths.into_iter().map(vacate).collect()
    }

    #[inline]
    pub(super) fn return_to_berths(&self, vacated: Vacated) {
        for (request, absence) in vacated {
            self.scheduler.wait_for_berth(&request, self.seat_id().index, Some(absence));
            self.seat.serving.berths.borrow_mut().push(request);
        }
    }
}
