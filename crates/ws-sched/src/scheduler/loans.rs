//! Lending a priority to the request that a task waits for.

use std::sync::Arc;

use crate::erase::erased;
use crate::{Local, Request, Scheduler};

impl Scheduler {
    /// Runs `wait` while the `borrower` has at least the priority of the calling task. A thread outside
    /// the pool has none to lend.
    #[inline(always)]
    pub fn lending_priority<'a, R>(
        &self,
        borrower: impl FnOnce() -> Option<&'a Arc<Request>>,
        wait: impl FnOnce() -> R,
    ) -> R {
        if self.has_requests() { erased(wait, |wait| self.lend(borrower(), wait)) } else { wait() }
    }

    #[cold]
    fn lend(&self, borrower: Option<&Arc<Request>>, wait: &mut dyn FnMut()) {
        let borrower = borrower.filter(|request| request.is_in(self));
        let lender = Local::with_attached_to(self, |local| {
            local.filter(|local| !local.serves(borrower)).map(Local::request)
        });
        let Some(lender) = lender else { return wait() };
        let plain = &self.requests.plain;
        let loan = Loan {
            pool: self,
            between: (lender.as_ref().unwrap_or(plain), borrower.unwrap_or(plain)),
        };
        loan.set(true);
        wait();
    }
}

struct Loan<'a> {
    pool: &'a Scheduler,
    between: (&'a Arc<Request>, &'a Arc<Request>),
}

impl Loan<'_> {
    fn set(&self, is_on: bool) {
        if self.pool.places.board.set_loan(self.between, is_on) {
            self.pool.seats_in_use().for_each(|seat| seat.label.refresh());
            self.pool.rebalance();
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.set(false);
    }
}
