//! An outside thread's stay in a pool.

use std::time::Duration;

use ws_sync::clock::Deadline;

use super::suspend::{Suspension, suspend};
use super::{Awaited, Local};
use crate::job::{Frame, Job, with_here};
use crate::line::{Reason, Waiter};
use crate::observer::Activity;
use crate::scheduler::Scheduler;
use crate::seat::{Seat, SeatOwner};
use crate::turns::Need;
use crate::util::Defer;

/// How a caller waits if the pool has no room for another guest.
#[derive(Clone, Copy, Default)]
pub struct Arrival<'a> {
    /// Whether it arrives as a job would: it takes a whole turn, after the submissions that are queued have
    /// started. rayon's calls do.
    pub is_in_order: bool,
    /// It enters regardless once this is done, since it will then find nothing to do.
    pub until_done: Option<&'a dyn Awaited>,
    /// It enters regardless at this time.
    pub deadline: Deadline,
}

impl Arrival<'_> {
    pub(crate) fn at_once() -> Self {
        Self { deadline: Deadline::after(Duration::ZERO), ..Self::default() }
    }
}

impl std::fmt::Debug for Arrival<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Arrival").field("is_in_order", &self.is_in_order).finish_non_exhaustive()
    }
}

impl Scheduler {
    /// Whether this is the calling thread's current pool.
    #[inline]
    pub fn is_current(&self) -> bool {
        Local::with_current(|local| local.is_some_and(|it| std::ptr::eq(it.scheduler, self)))
    }

    /// Runs `code` with this as the current pool. A thread that is not inside it becomes a guest.
    #[inline]
    pub fn enter<R>(&self, arrival: Arrival<'_>, code: impl FnOnce(&Local<'_>) -> R) -> R {
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.as_current(|| code(local)),
            None => {
                let (mut code, mut result) = (Some(code), None);
                self.as_guest(arrival, &mut |local| result = code.take().map(|code| code(local)));
                result.expect("the closure is called once")
            }
        })
    }

    /// [`enter`](Self::enter) behind an indirect call, so that it is compiled once.
    pub fn enter_as(&self, arrival: Arrival<'_>, code: &mut dyn FnMut(&Local<'_>)) {
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.as_current(|| code(local)),
            None => self.as_guest(arrival, code),
        });
    }

    /// [`enter_as`](Self::enter_as) for a caller that waits as long as it takes.
    #[inline]
    pub fn enter_erased(&self, code: &mut dyn FnMut(&Local<'_>)) {
        self.enter_as(Arrival::default(), code);
    }

    fn as_guest(&self, arrival: Arrival<'_>, code: &mut dyn FnMut(&Local<'_>)) {
        let guest = Guest::arrive(self, arrival);
        let local =
            Local::new(self, guest.seat.as_ref().expect("a guest has a seat until it leaves"));
        local.set_activity(Activity::Running);
        self.sleep.on_turn_taken(local.seat);
        local.tell_policy_of_arrival();
        let _leave = Defer(|| local.leave());
        local.attach(|| {
            // Attached, so that a hook which uses the pool does not enter it again.
            if let Some(hook) = &self.config.on_guest_enter {
                local.call_guest_hook(hook);
            }
            let _exit = Defer(|| {
                if let Some(hook) = &self.config.on_guest_exit {
                    local.call_guest_hook(hook);
                }
            });
            code(&local);
            local.run_orphans();
        });
    }

    /// Whether the caller must leave the pool's work to its workers. With none to be had, it cannot.
    #[inline]
    pub fn keeps_caller_outside(&self) -> bool {
        !self.config.guests
            && !Local::is_attached_to(self)
            && !self.threads.are_in_parent_process()
            && self.threads.ensure_one().is_ok()
    }
}

impl Local<'_> {
    #[cold]
    fn call_guest_hook(&self, hook: &(dyn Fn() + Send + Sync)) {
        self.scheduler.panics().contain(hook);
        self.run_orphans();
    }

    /// In a pool that has terminated, no worker will come for what the guest has forked. It runs
    /// nobody else's, since it may hold a lock.
    #[inline]
    fn run_orphans(&self) {
        while self.scheduler.lifecycle.has_terminated() && self.run_own_job() {}
    }

    /// Keeps detached forks out of the shared queue, where their forker could not tell them apart.
    #[cold]
    pub(super) fn adopt_orphan(&self, job: Job) {
        let mut orphans = self.orphans.take();
        // Purging only before the list grows costs each a constant.
        let is_full = orphans.len() == orphans.capacity();
        let spent = Vec::from_iter(
            orphans.extract_if(..if is_full { orphans.len() } else { 0 }, |job| job.is_spent()),
        );
        if is_full {
            orphans.reserve(orphans.len());
        }
        orphans.push(job);
        self.orphans.set(orphans);
        spent.into_iter().for_each(|job| job.discard(self.scheduler.panics()));
    }

    pub(super) fn take_orphan(&self) -> Option<Job> {
        let mut orphans = self.orphans.take();
        let job = orphans.pop();
        self.orphans.set(orphans);
        job
    }

    /// For a thread that is about to give up its seat.
    pub(super) fn leave(&self) {
        self.free_index();
        self.hand_over_forks();
        self.share_deques();
        self.set_activity(Activity::Away);
    }
}

/// A guest's seat and turn.
struct Guest<'a> {
    pool: &'a Scheduler,
    seat: Option<Box<SeatOwner>>,
}

impl<'a> Guest<'a> {
    #[inline]
    fn arrive(pool: &'a Scheduler, arrival: Arrival<'_>) -> Self {
        let (seats, submissions) = (&pool.queues.seats, &pool.queues.submissions);
        let own = seats.seat_guest(with_here(|here| here.usual_seat.get()), &pool.config);
        let (seat, index) = (&*own.shared, own.shared.id.index);
        with_here(|here| here.usual_seat.set(if seats.is_usual(index) { index } else { 0 }));
        let need = if arrival.is_in_order { Need::Turn } else { Need::GuestRoom };
        let is_behind = arrival.is_in_order && submissions.len() > 0;
        if !pool.turns.arrive(&seat.turn, need, is_behind) {
            let after = if is_behind { submissions.admitted() } else { 0 };
            Self::wait_in_line(pool, seat, (need, after), arrival);
        }
        Self { pool, seat: Some(own) }
    }

    #[cold]
    fn wait_in_line(
        pool: &Scheduler,
        seat: &Seat,
        (need, after): (Need, u64),
        arrival: Arrival<'_>,
    ) {
        let wait = |frame: &Frame| {
            let request = frame.request().filter(|request| request.pool() == pool.number);
            arrival.until_done.inspect(|awaited| awaited.prepare_to_park(frame.parker()));
            let waiter = Waiter {
                seat: seat.id.index,
                parker: frame.parker().clone(),
                need: Some(need),
                priority: request.map(|request| request.priority()).unwrap_or_default(),
                reason: Reason::Arriving,
                after,
            };
            let is_done = || arrival.until_done.is_some_and(Awaited::is_done);
            pool.sleep.wait_in_line(waiter, arrival.deadline, &is_done);
        };
        suspend(Suspension::Entering, &mut || Frame::with_current(wait));
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        let Some(own) = self.seat.take() else { return };
        self.pool.turns.give_up(&own.shared.turn);
        self.pool.queues.seats.vacate(own);
        self.pool.sleep.on_turn_freed();
        self.pool.end_if_drained();
    }
}
