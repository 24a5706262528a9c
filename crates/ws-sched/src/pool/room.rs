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

/// Each map is by arrival, and all of `called` came before all of `behind`.
#[derive(Default)]
struct Waiting {
    /// Those for whom there was a place at the last look.
    called: BTreeMap<u64, Waiter>,
    behind: BTreeMap<u64, Waiter>,
    arrivals: u64,
    futures: usize,
}

struct Waiter {
    /// One that has been woken has none until it looks again.
    waker: Option<Waker>,
    is_future: bool,
}

impl Waiting {
    /// Moves the boundary so that as many are called as there are `free` places. That takes a step for each
    /// place that has been freed or filled since, however long the line is.
    fn call(&mut self, free: usize, wakers: &mut Vec<Waker>) {
        while self.called.len() > free {
            self.behind.extend(self.called.pop_last());
        }
        while self.called.len() < free
            && let Some((number, mut waiter)) = self.behind.pop_first()
        {
            wakers.extend(waiter.waker.take());
            self.called.insert(number, waiter);
        }
    }

    fn remove(&mut self, number: u64) -> Option<Waiter> {
        let waiter = self.called.remove(&number).or_else(|| self.behind.remove(&number))?;
        self.futures -= usize::from(waiter.is_future);
        Some(waiter)
    }
}

impl Line {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Waiting) -> R) -> R {
        let mut waiting = self.waiting.lock();
        let result = change(&mut waiting);
        self.len.store(waiting.called.len() + waiting.behind.len(), Ordering::Relaxed);
        self.futures.store(waiting.futures, Ordering::Relaxed);
        result
    }
}

/// A submitter's place in a line, once it has had to wait. It, or a copy, must go to [`Scheduler::leave_line`].
#[derive(Clone, Copy, Debug)]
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

    /// Whether it has had to wait, and has had no outcome yet.
    pub fn is_in_line(&self) -> bool {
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
        let mut waker = Some(waker.clone());
        let number = *ticket.number.get_or_insert_with(|| {
            line.edit(|waiting| {
                waiting.arrivals += 1;
                waiting.futures += usize::from(ticket.is_future);
                let waiter = Waiter { waker: None, is_future: ticket.is_future };
                waiting.behind.insert(waiting.arrivals, waiter);
                waiting.arrivals
            })
        });
        // Pairs with the fences in `offer_room` and `begin_shutdown`: they see us, or we see the change.
        fence(Ordering::SeqCst);
        let mut others = Vec::new();
        let (outcome, old_waker) = line.edit(|waiting| {
            let old_waker = waiting.behind.get_mut(&number).and_then(|own| own.waker.take());
            waiting.call(capacity.saturating_sub(intake.len()), &mut others);
            let is_called = waiting.called.contains_key(&number);
            let outcome = match intake.admit(Some(if is_called { capacity } else { 0 })) {
                Err(RejectReason::Full) => {
                    if is_called {
                        // A thread has passed the line, and taken the last place.
                        waiting.call(0, &mut others);
                    }
                    match waiting.behind.get_mut(&number) {
                        Some(own) => {
                            own.waker = waker.take();
                            Poll::Pending
                        }
                        // Its deadline has taken it out of the line.
                        None => Poll::Ready(Err(RejectReason::TimedOut)),
                    }
                }
                outcome => {
                    waiting.remove(number);
                    Poll::Ready(outcome)
                }
            };
            (outcome, old_waker)
        });
        // A panic must not strand the admission.
        self.contain(|| drop((waker, old_waker)));
        self.wake_each(others);
        ticket.number.take_if(|_| outcome.is_ready());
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
        if let Some(number) = ticket.number.take() {
            let _waiter = line.edit(|waiting| waiting.remove(number));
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
        let mut wakers = Vec::new();
        self.lines[priority as usize].edit(|waiting| waiting.call(how_many(), &mut wakers));
        self.wake_each(wakers);
    }

    fn wake_each(&self, wakers: Vec<Waker>) {
        wakers.into_iter().for_each(|waker| _ = self.contain(|| waker.wake()));
    }
}
