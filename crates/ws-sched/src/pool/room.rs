//! Waiting for room in a bounded queue, in the order of arrival.
//!
//! Nothing is reserved for those who wait. Each may take a place only if that leaves one for each ahead
//! of it. So one that gives up has nothing to give back, and cannot hold a shutdown up.
//!
//! While only threads wait, another thread may pass them. In strict order, each would sleep for every task.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};

use ws_sync::atomic::{AtomicUsize, Ordering, fence};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

use crate::{Activity, Priority, RejectReason, Scheduler, suspended};

/// Those who wait for room in one priority's queue.
#[derive(Default)]
pub(crate) struct Line {
    waiting: Mutex<Waiting>,
    /// Relaxed: written under the lock, and ordered by the fences.
    len: AtomicUsize,
    /// How many of them are futures. Relaxed, and left out of models: no wake depends on it.
    futures: std::sync::atomic::AtomicUsize,
}

#[derive(Default)]
struct Waiting {
    /// One that has been woken has no waker until it looks again.
    by_arrival: BTreeMap<u64, Option<Waker>>,
    arrivals: u64,
}

impl Line {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// Returns the number that the ticket had.
    fn take_back(&self, ticket: &mut Ticket) -> Option<u64> {
        let number = ticket.number.take()?;
        if ticket.is_future {
            self.futures.fetch_sub(1, Ordering::Relaxed);
        }
        Some(number)
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Waiting) -> R) -> R {
        let mut waiting = self.waiting.lock();
        let result = change(&mut waiting);
        self.len.store(waiting.by_arrival.len(), Ordering::Relaxed);
        result
    }
}

/// A submitter's place in a line, once it has had to wait. It must go to [`Scheduler::leave_line`].
#[derive(Debug)]
pub struct Ticket {
    pub(super) priority: Priority,
    number: Option<u64>,
    is_future: bool,
}

impl Ticket {
    /// For a future that has not yet tried.
    pub fn new(priority: Priority) -> Self {
        Self { priority, number: None, is_future: true }
    }

    pub(super) fn is_in_line(&self) -> bool {
        self.number.is_some()
    }
}

impl Scheduler {
    /// Takes a place in the queue, or has `waker` woken when there may be one.
    pub(super) fn poll_room(
        &self,
        ticket: &mut Ticket,
        waker: &Waker,
    ) -> Poll<Result<u64, RejectReason>> {
        let (line, intake) = (&self.lines[ticket.priority as usize], self.intake(ticket.priority));
        let capacity = self.config.submission_capacity.unwrap_or(usize::MAX);
        // A waker's clone and drop are users' code, so both are outside the lock.
        let waker = Some(waker.clone());
        if ticket.is_future && !ticket.is_in_line() {
            line.futures.fetch_add(1, Ordering::Relaxed);
        }
        let (number, replaced) = line.edit(|waiting| {
            waiting.arrivals += 1;
            let number = *ticket.number.get_or_insert(waiting.arrivals);
            (number, waiting.by_arrival.insert(number, waker))
        });
        // Pairs with the fences in `offer_room` and `begin_shutdown`: they see us, or we see the change.
        fence(Ordering::SeqCst);
        self.free_spent_places(ticket.priority);
        let (outcome, own) = line.edit(|waiting| {
            let free = capacity.saturating_sub(intake.len());
            let ahead = waiting.by_arrival.range(..number).take(free).count();
            // Room that has come since may be for one further ahead, and otherwise we are woken.
            match intake.admit(Some(if ahead < free { capacity - ahead } else { 0 })) {
                Err(RejectReason::Full) => (Poll::Pending, None),
                outcome => (Poll::Ready(outcome), waiting.by_arrival.remove(&number)),
            }
        });
        // A panic must not strand the admission.
        self.contain(|| drop((replaced, own)));
        if outcome.is_ready() {
            line.take_back(ticket);
        }
        outcome
    }

    #[cold]
    pub(super) fn wait_for_room(
        &self,
        priority: Priority,
        deadline: Deadline,
    ) -> Result<u64, RejectReason> {
        if self.lines[priority as usize].futures.load(Ordering::Relaxed) == 0
            && let Ok(number) = self.intake(priority).admit(self.config.submission_capacity)
        {
            return Ok(number);
        }
        let mut ticket = Ticket { is_future: false, ..Ticket::new(priority) };
        let parker = Arc::<Parker>::default();
        let waker = Waker::from(Arc::clone(&parker));
        suspended(Activity::Blocked, || {
            loop {
                if let Poll::Ready(outcome) = self.poll_room(&mut ticket, &waker) {
                    return outcome;
                } else if deadline.has_passed() {
                    self.leave_line(&mut ticket);
                    return Err(RejectReason::TimedOut);
                }
                parker.park(deadline);
            }
        })
    }

    /// For a submitter that gives up. Those behind it move up.
    pub fn leave_line(&self, ticket: &mut Ticket) {
        let line = &self.lines[ticket.priority as usize];
        if let Some(number) = line.take_back(ticket) {
            let _waker = line.edit(|waiting| waiting.by_arrival.remove(&number));
            self.offer_room(ticket.priority);
        }
    }

    /// Call after a place has come free.
    #[inline]
    pub(crate) fn offer_room(&self, priority: Priority) {
        if let Some(capacity) = self.config.submission_capacity {
            // Pairs with the fence in `poll_room`.
            fence(Ordering::SeqCst);
            if self.lines[priority as usize].len() > 0 {
                self.wake_line(priority, &|| capacity.saturating_sub(self.intake(priority).len()));
            }
        }
    }

    /// Call after a shutdown, and then a `SeqCst` fence.
    pub(super) fn wake_all_lines(&self) {
        if self.config.submission_capacity.is_some() {
            Priority::ALL.into_iter().for_each(|priority| self.wake_line(priority, &|| usize::MAX));
        }
    }

    #[cold]
    fn wake_line(&self, priority: Priority, how_many: &dyn Fn() -> usize) {
        let wakers = self.lines[priority as usize].edit(|waiting| {
            Vec::from_iter(
                waiting.by_arrival.values_mut().take(how_many()).filter_map(Option::take),
            )
        });
        wakers.into_iter().for_each(|waker| _ = self.contain(|| waker.wake()));
    }
}
