//! The berths that a thread holds: one in each team whose work is on its stack.

use std::sync::Arc;

use super::{Local, suspend_each};
use crate::request::Absence;
use crate::{Activity, Request};

/// A berth that a thread must have before it goes on.
pub(super) struct Due<'a> {
    local: &'a Local<'a>,
    request: Arc<Request>,
    /// `None` if it is no member yet.
    absence: Option<Absence>,
}

/// Every thread waits for the oldest team first, so no two wait for each other's berths.
#[cold]
pub(super) fn wait_for_berths(dues: Vec<Due<'_>>) {
    let number =
        |due: &&Due<'_>| Request::teams(Some(&due.request)).next().map(|(_, team)| team.number);
    let mut last = None;
    while let Some(due) = dues.iter().filter(|due| number(due) > last).min_by_key(number) {
        due.local.scheduler.wait_for_berth(&due.request, due.local.seat_id().index, due.absence);
        last = number(&due);
    }
    dues.into_iter().for_each(|due| due.local.seat.serving.berths.borrow_mut().push(due.request));
}

impl Local<'_> {
    /// Takes those that it lacks for a request, and returns how many. It waits for them if it `must`,
    /// and otherwise takes all or none.
    pub(super) fn take_berths(&self, request: Option<&Arc<Request>>, must: bool) -> Option<usize> {
        let (berths, mut taken, mut dues) = (&self.seat.serving.berths, 0, Vec::new());
        for (limited, _) in Request::teams(request) {
            if berths.borrow().iter().any(|it| Arc::ptr_eq(it, limited)) {
                continue;
            } else if self.scheduler.try_take_berth(limited) {
                berths.borrow_mut().push(Arc::clone(limited));
            } else if must {
                dues.push(Due { local: self, request: Arc::clone(limited), absence: None });
            } else {
                self.free_newest_berths(taken);
                return None;
            }
            taken += 1;
        }
        if !dues.is_empty() {
            Local::with_all(|all| {
                suspend_each(all, Absence::Stranded, Activity::Parked, dues, &mut || ())
            });
        }
        Some(taken)
    }

    pub(super) fn free_newest_berths(&self, most: usize) {
        let newest = std::iter::from_fn(|| self.seat.serving.berths.borrow_mut().pop());
        newest.take(most).for_each(|request| self.scheduler.free_berth(&request, None));
    }

    /// For a thread that is about to sleep in a join.
    #[inline]
    pub(super) fn vacate_berths(&self, absence: Absence) -> Vec<Due<'_>> {
        let berths = self.seat.serving.berths.take();
        if berths.is_empty() { Vec::new() } else { self.vacate(berths, absence) }
    }

    #[cold]
    fn vacate(&self, berths: Vec<Arc<Request>>, absence: Absence) -> Vec<Due<'_>> {
        let own = self.request();
        let vacate = |request| {
            let is_own = Request::teams(own.as_ref()).any(|(it, _)| Arc::ptr_eq(it, &request));
            let absence = if is_own { absence } else { absence.among_strangers() };
            self.scheduler.free_berth(&request, Some(absence));
            Due { local: self, request, absence: Some(absence) }
        };
        berths.into_iter().map(vacate).collect()
    }
}
