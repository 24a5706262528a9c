//! The clock of a loom model, and the timeouts that it fires.
//!
//! A model's threads take turns on one real thread. So a real thread-local is shared by them all, and loom
//! does not see it. What a timeout races with is the `unpark` that fires it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use crate::Parker;
use crate::atomic::{AtomicU8, Ordering};
use crate::clock::Deadline;

/// Later deadlines, such as a worker's keep-alive, are never fired. That spares most models their cost.
const HORIZON: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Clock {
    now: Duration,
    /// The threads that are parked with a deadline, and whether each is being woken.
    alarms: Vec<(Duration, *const Parker, bool)>,
    /// Setting an alarm releases it, and firing one acquires it, so that the parker is seen to exist.
    order: Option<Rc<AtomicU8>>,
}

fn synchronize(ordering: Ordering) {
    CLOCK.with_borrow(|clock| clock.order.clone()).map(|order| order.fetch_add(1, ordering));
}

std::thread_local! { static CLOCK: RefCell<Clock> = RefCell::default(); }

pub(super) fn now() -> Duration {
    CLOCK.with_borrow(|clock| clock.now)
}

/// Call at the start of each run of a model.
pub fn reset() {
    CLOCK.set(Clock { order: Some(Rc::default()), ..Clock::default() });
}

/// Moves the clock on, and wakes nobody.
pub fn advance(by: Duration) {
    CLOCK.with_borrow_mut(|clock| clock.now += by);
}

/// Moves the clock to the earliest deadline of a parked thread, and wakes that thread. Returns false if no
/// deadline is `within` this time from now.
pub fn fire_next(within: Duration) -> bool {
    let next = CLOCK.with_borrow_mut(|clock| {
        let first = clock.alarms.iter_mut().min_by_key(|alarm| alarm.0)?;
        (first.0 <= clock.now + within).then(|| {
            (clock.now, first.2) = (clock.now.max(first.0), true);
            first.1
        })
    });
    let Some(parker) = next else { return false };
    synchronize(Ordering::Acquire);
    // SAFETY: its `Alarm` borrows the parker, and is not dropped while it is marked as being woken.
    unsafe { &*parker }.unpark();
    CLOCK.with_borrow_mut(|clock| clock.alarms.retain(|alarm| alarm.1 != parker));
    true
}

pub(crate) struct Alarm<'a>(&'a Parker);

/// Returns the deadline for the real wait.
pub(crate) fn set_alarm(parker: &Parker, deadline: Deadline) -> (Alarm<'_>, Deadline) {
    if let Some(due) = deadline.reading().filter(|&due| due <= now() + HORIZON) {
        synchronize(Ordering::Release);
        CLOCK.with_borrow_mut(|clock| clock.alarms.push((due, parker, false)));
    }
    if deadline.has_passed() {
        parker.unpark();
    }
    (Alarm(parker), Deadline::NEVER)
}

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        let is_left = |clock: &mut Clock| {
            clock.alarms.retain(|alarm| !std::ptr::eq(alarm.1, self.0) || alarm.2);
            clock.alarms.iter().any(|alarm| std::ptr::eq(alarm.1, self.0))
        };
        while CLOCK.with_borrow_mut(is_left) {
            crate::thread::yield_now();
        }
    }
}
