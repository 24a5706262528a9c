//! Exactly-once accounting, in constant memory.
//!
//! Each closure, result and panic holds a random number, which is added to a balance when it is
//! made and subtracted when it ends. So one that is lost cannot make up for one that ends twice.

use std::any::Any;
use std::panic::resume_unwind;

use crate::tally::Tally;
use crate::watchdog::fail;

static CLOSURES: Tally = Tally::new();
static RESULTS: Tally = Tally::new();
static PANICS: Tally = Tally::new();

static RUN: Tally = Tally::new();
static SKIPPED: Tally = Tally::new();
static JOINED_PANICS: Tally = Tally::new();
static HANDLED_PANICS: Tally = Tally::new();

struct Entry {
    balance: &'static Tally,
    id: u64,
}

impl Entry {
    fn open(balance: &'static Tally, id: u64) -> Self {
        balance.add(id);
        Self { balance, id }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.balance.subtract(self.id);
    }
}

/// Travels in a closure.
pub(crate) struct Ticket {
    _entry: Entry,
    may_be_skipped: bool,
    has_run: bool,
}

impl Ticket {
    pub(crate) fn new(id: u64, may_be_skipped: bool) -> Self {
        Self { _entry: Entry::open(&CLOSURES, id), may_be_skipped, has_run: false }
    }

    pub(crate) fn punch(mut self) {
        self.has_run = true;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        match (self.has_run, self.may_be_skipped) {
            (true, _) => RUN.add(1),
            (false, true) => SKIPPED.add(1),
            (false, false) => fail("a closure that nobody cancelled was dropped without running"),
        }
    }
}

/// A task's result.
pub(crate) struct Sum {
    pub(crate) value: u64,
    _entry: Entry,
}

impl Sum {
    pub(crate) fn new(id: u64, value: u64) -> Self {
        Self { value, _entry: Entry::open(&RESULTS, id) }
    }
}

/// A panic's payload. It has no destructor, so only a joiner or the handler can settle it.
struct Planted(u64);

pub(crate) fn raise_panic(id: u64) -> ! {
    PANICS.add(id);
    resume_unwind(Box::new(Planted(id)))
}

pub(crate) fn joiner_got(payload: Box<dyn Any + Send>) {
    receive(payload, &JOINED_PANICS);
}

pub(crate) fn handler_got(payload: Box<dyn Any + Send>) {
    receive(payload, &HANDLED_PANICS);
}

fn receive(payload: Box<dyn Any + Send>, count: &Tally) {
    if let Some(Planted(id)) = payload.downcast_ref() {
        PANICS.subtract(*id);
        count.add(1);
    } else if payload.is::<ws_pool::Cancelled>() {
        fail("a cancellation was reported as a panic");
    }
    // The panic hook has vetted any other.
}

/// How many closures have ended.
pub(crate) fn tasks() -> u64 {
    RUN.sum() + SKIPPED.sum()
}

/// Call when no task is left.
pub(crate) fn audit() -> Result<(), String> {
    let accounts = [(&CLOSURES, "closure"), (&RESULTS, "result"), (&PANICS, "panic")];
    match accounts.iter().find(|(balance, _)| balance.sum() != 0) {
        Some((_, kind)) => Err(format!("a {kind} was lost, is still alive, or ended twice")),
        None => Ok(()),
    }
}

pub(crate) fn summary() -> String {
    let [run, skipped, joined, handled] =
        [&RUN, &SKIPPED, &JOINED_PANICS, &HANDLED_PANICS].map(Tally::sum);
    format!("closures: {run} run, {skipped} cancelled; panics: {joined} joined, {handled} handled")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_audit_notices_whatever_is_outstanding() {
        let ticket = Ticket::new(3, false);
        assert!(audit().unwrap_err().contains("closure"));
        ticket.punch();
        let sum = Sum::new(5, 0);
        assert!(audit().unwrap_err().contains("result"));
        drop(sum);
        drop(std::panic::catch_unwind(|| raise_panic(7)));
        assert!(audit().unwrap_err().contains("panic"));
        handler_got(Box::new(Planted(7)));
        assert_eq!(audit(), Ok(()));
        joiner_got(Box::new(Planted(7)));
        assert!(audit().is_err());
    }
}
