//! A bounded queue's places, and waiting for one in the order of arrival.
//!
//! Nothing is reserved for those who wait. Each may take a place only if that leaves one for each ahead
//! of it. So one that gives up has nothing to give back, and cannot hold a shutdown up.
//!
//! While only threads wait, another thread may pass them. In strict order, each would park for every task.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};

use ws_forkjoin::{Queued, RejectReason};
use ws_sched::{Event, PanicHandler, Priority, Scheduler, Service, waiting_for_room};
use ws_sync::atomic::{AtomicUsize, Ordering, fence};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker};

use crate::rank::PRIORITIES;

/// The extension that says how many submissions of each priority may wait to start.
#[derive(Debug)]
pub struct SubmissionCapacity(pub usize);

/// By priority.
struct Capacities([Arc<Capacity>; PRIORITIES]);

impl Service for Capacities {
    fn new(pool: &Scheduler) -> Arc<Self> {
        let places = pool.extension::<SubmissionCapacity>().map_or(usize::MAX, |it| it.0);
        let new = |_| {
            let (used, waiters, futures) = Default::default();
            let waiting =
                Waiting { is_closed: pool.lifecycle.is_shut_down(), ..Waiting::default() };
            let (waiting, panics) = (Mutex::new(waiting), pool.panics().clone());
            Arc::new(Capacity { places, used, waiting, waiters, futures, panics })
        };
        Arc::new(Self(std::array::from_fn(new)))
    }

    fn on_event(&self, _: &Scheduler, event: Event) {
        for capacity in self.0.iter().filter(|_| event == Event::ShutDown) {
            capacity.edit(&mut |waiting| waiting.is_closed = true);
        }
    }
}

/// The places in one priority's queue.
pub(crate) struct Capacity {
    places: usize,
    /// Relaxed, as is `waiters`: the fences in `poll` and `Place::drop` order the two.
    used: AtomicUsize,
    waiting: Mutex<Waiting>,
    /// Written under the lock.
    waiters: AtomicUsize,
    /// How many of them are futures. Relaxed, and left out of models: no wake depends on it.
    futures: std::sync::atomic::AtomicUsize,
    panics: PanicHandler,
}

/// Each map is by arrival, and all of `woken` came before all of `behind`.
#[derive(Default)]
struct Waiting {
    /// Those for whom there was a place at the last look.
    woken: BTreeMap<u64, Waiter>,
    behind: BTreeMap<u64, Waiter>,
    arrivals: u64,
    futures: usize,
    is_closed: bool,
}

struct Waiter {
    /// One that has been woken has none until it looks again.
    waker: Option<Waker>,
    is_future: bool,
}

impl Waiting {
    /// Moves the boundary so that as many are woken as there are `free` places. That takes a step for each
    /// place that has been freed or filled since, however long the line is.
    fn wake_up_to(&mut self, free: usize, wakers: &mut Vec<Waker>) {
        while self.woken.len() > free {
            self.behind.extend(self.woken.pop_last());
        }
        while self.woken.len() < free
            && let Some((number, mut waiter)) = self.behind.pop_first()
        {
            wakers.extend(waiter.waker.take());
            self.woken.insert(number, waiter);
        }
    }

    fn remove(&mut self, number: u64) -> Option<Waiter> {
        let waiter = self.woken.remove(&number).or_else(|| self.behind.remove(&number))?;
        self.futures -= usize::from(waiter.is_future);
        Some(waiter)
    }
}

/// One submission's place. Dropping it frees that.
pub(crate) struct Place(Arc<Capacity>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.used.fetch_sub(1, Ordering::Relaxed);
        // Pairs with the fence in `poll`.
        fence(Ordering::SeqCst);
        if self.0.waiters.load(Ordering::Relaxed) > 0 {
            self.0.edit(&mut |_| ());
        }
    }
}

impl Queued for Place {
    fn leave(self: Box<Self>, _: bool) -> bool {
        true
    }
}

impl Capacity {
    /// `None` if the pool's queues have no bound.
    #[inline]
    pub(crate) fn of(pool: &Scheduler, priority: Priority) -> Option<&Arc<Self>> {
        pool.extension::<SubmissionCapacity>()
            .map(|_| &pool.service::<Capacities>().0[priority as usize])
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    /// Changes the queue of waiters, and wakes as many from its front as there are places.
    fn edit(&self, change: &mut dyn FnMut(&mut Waiting)) {
        let (mut waiting, mut wakers) = (self.waiting.lock(), Vec::new());
        change(&mut waiting);
        self.waiters.store(waiting.woken.len() + waiting.behind.len(), Ordering::Relaxed);
        self.futures.store(waiting.futures, Ordering::Relaxed);
        let free =
            if waiting.is_closed { usize::MAX } else { self.places.saturating_sub(self.used()) };
        waiting.wake_up_to(free, &mut wakers);
        drop(waiting);
        wakers.into_iter().for_each(|waker| _ = self.panics.contain(|| waker.wake()));
    }

    /// Takes a place if that leaves this many.
    fn take_leaving(self: &Arc<Self>, others: usize) -> Option<Place> {
        let take = |used: usize| (used < self.places.saturating_sub(others)).then(|| used + 1);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Place(Arc::clone(self)))
    }

    /// Takes a place if that leaves one for each that waits.
    pub(crate) fn try_take(self: &Arc<Self>) -> Option<Place> {
        self.take_leaving(self.waiters.load(Ordering::Relaxed))
    }

    /// Takes a place, and blocks until there is one or the deadline passes.
    pub(crate) fn take(self: &Arc<Self>, deadline: Deadline) -> Result<Place, RejectReason> {
        let may_pass = self.futures.load(Ordering::Relaxed) == 0;
        if let Some(place) = if may_pass { self.take_leaving(0) } else { self.try_take() } {
            return Ok(place);
        }
        let (ticket, parker) = (self.join_queue(false), Arc::<Parker>::default());
        let waker = Waker::from(Arc::clone(&parker));
        waiting_for_room(|| {
            loop {
                if let Poll::Ready(outcome) = ticket.poll(&waker) {
                    return outcome;
                } else if deadline.has_passed() {
                    return Err(RejectReason::TimedOut);
                }
                parker.park(deadline);
            }
        })
    }

    pub(crate) fn join_queue(self: &Arc<Self>, is_future: bool) -> Ticket {
        let mut number = 0;
        self.edit(&mut |waiting| {
            waiting.arrivals += 1;
            waiting.futures += usize::from(is_future);
            number = waiting.arrivals;
            waiting.behind.insert(number, Waiter { waker: None, is_future });
        });
        Ticket { capacity: Arc::clone(self), number }
    }
}

/// A submitter's position among those who wait. Dropping it gives that up.
pub(crate) struct Ticket {
    capacity: Arc<Capacity>,
    number: u64,
}

impl Ticket {
    /// Takes a place, or has `waker` woken when there may be one.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<Place, RejectReason>> {
        let Self { capacity, number } = self;
        // A waker's clone and drop are users' code, so both are outside the lock.
        let (mut waker, mut outcome) = (Some(waker.clone()), Poll::Pending);
        // Pairs with the fence in `Place::drop`: it sees us, or we see its place.
        fence(Ordering::SeqCst);
        capacity.edit(&mut |waiting| {
            if waiting.is_closed {
                outcome = Poll::Ready(Err(RejectReason::ShutDown));
            } else if let Some(own) = waiting.behind.get_mut(number) {
                // If there is a place by now, `edit` wakes it at once.
                std::mem::swap(&mut own.waker, &mut waker);
            } else if !waiting.woken.contains_key(number) {
                // Only its deadline gives the ticket up before the submitter does.
                outcome = Poll::Ready(Err(RejectReason::TimedOut));
            } else if let Some(place) = capacity.take_leaving(0) {
                waiting.remove(*number);
                outcome = Poll::Ready(Ok(place));
            } else {
                // A thread has passed the queue, and taken the last place.
                waiting.wake_up_to(0, &mut Vec::new());
                waiting.behind.entry(*number).and_modify(|own| own.waker = waker.take());
            }
        });
        capacity.panics.contain(|| drop(waker));
        outcome
    }

    /// Leaves the queue, so that those behind move up, and wakes the submitter to find that out.
    pub(crate) fn expire(&self) {
        if let Some(waker) = self.give_up().and_then(|own| own.waker) {
            self.capacity.panics.contain(|| waker.wake());
        }
    }

    fn give_up(&self) -> Option<Waiter> {
        let mut own = None;
        self.capacity.edit(&mut |waiting| own = waiting.remove(self.number));
        own
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.give_up();
    }
}
