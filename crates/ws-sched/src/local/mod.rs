//! What a thread knows of the pools it is inside.

mod join_lane;
mod search;
mod wait;
mod worker;

use std::cell::Cell;
use std::{fmt, ptr};

use ws_deque::UnfencedOwner;

pub use join_lane::FastLane;
pub use wait::{Awaited, park_until, run_then_wait};
pub use ws_deque::Mark;

use crate::seat::Seat;
use crate::{Activity, Frame, Job, PoolState, Scheduler, SeatId};

/// It has no destructor, so reaching it is one instruction and works while the thread exits.
pub(crate) struct Here {
    /// The current pool's join lane, if joins may use it inline.
    fast_lane: Cell<Option<UnfencedOwner<Job>>>,
    pub(crate) frame: Cell<*const Frame>,
    /// The pool that free functions use.
    current: Cell<*const Local<'static>>,
    /// The head of the list of all the thread's attachments.
    newest: Cell<*const Local<'static>>,
}

ws_sync::const_thread_local! {
    static HERE: Here = Here {
        fast_lane: Cell::new(None),
        frame: Cell::new(ptr::null()),
        current: Cell::new(ptr::null()),
        newest: Cell::new(ptr::null()),
    };
}

#[inline(always)]
pub(crate) fn with_here<R>(read: impl FnOnce(&Here) -> R) -> R {
    // Unlike `with`, this is marked for inlining. Otherwise the access may remain a call, depending
    // on how the user's crate is cut into codegen units.
    HERE.try_with(read).expect("it has no destructor")
}

struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// One thread's attachment to one pool, as a worker or a guest.
pub struct Local<'a> {
    scheduler: &'a Scheduler,
    seat: &'a Seat,
    older: *const Local<'static>,
    /// How many calls of [`suspended`] the thread is inside.
    suspensions: Cell<u32>,
    activity: Cell<Activity>,
}

impl<'a> Local<'a> {
    fn new(scheduler: &'a Scheduler, seat: &'a Seat) -> Self {
        let older = with_here(|here| here.newest.get());
        Self {
            scheduler,
            seat,
            older,
            suspensions: Cell::new(0),
            activity: Cell::new(Activity::Away),
        }
    }

    /// Runs `code` with the current pool's attachment, if the thread is inside a pool.
    #[inline]
    pub fn with_current<R>(code: impl FnOnce(Option<&Local<'_>>) -> R) -> R {
        // SAFETY: an attachment is current only during a call that borrows it.
        code(unsafe { with_here(|here| here.current.get()).as_ref() })
    }

    #[inline]
    fn with_all<R>(code: impl FnOnce(Attachments<'_>) -> R) -> R {
        // SAFETY: an attachment is listed only during a call that borrows it.
        code(Attachments(unsafe { with_here(|here| here.newest.get()).as_ref() }))
    }

    /// Runs `code` with the thread's attachment to this pool, which need not be the current one.
    #[inline]
    pub fn with_attached_to<R>(
        scheduler: &Scheduler,
        code: impl FnOnce(Option<&Local<'_>>) -> R,
    ) -> R {
        Self::with_all(|mut all| code(all.find(|local| ptr::eq(local.scheduler, scheduler))))
    }

    /// Whether the thread is inside this pool, at any depth.
    pub fn is_attached_to(scheduler: &Scheduler) -> bool {
        Self::with_attached_to(scheduler, |local| local.is_some())
    }

    /// Runs `code` with this attachment listed and current.
    fn attach<R>(&self, code: impl FnOnce() -> R) -> R {
        with_here(|here| here.newest.set(ptr::from_ref(self).cast()));
        let _unlist = Defer(|| with_here(|here| here.newest.set(self.older)));
        Frame::with_root(Some(&self.seat.parker), |_| self.as_current(code))
    }

    #[inline]
    fn as_current<R>(&self, code: impl FnOnce() -> R) -> R {
        let (outer, outer_lane) = with_here(|here| (here.current.get(), here.fast_lane.get()));
        let _restore = Defer(|| {
            with_here(|here| {
                here.current.set(outer);
                here.fast_lane.set(outer_lane);
            });
        });
        with_here(|here| here.current.set(ptr::from_ref(self).cast()));
        self.offer_fast_lane();
        code()
    }

    /// The pool.
    #[inline]
    pub fn scheduler(&self) -> &'a Scheduler {
        self.scheduler
    }

    /// The thread's place in it.
    #[inline]
    pub fn seat_id(&self) -> SeatId {
        self.seat.view.id
    }

    /// `None` for a guest.
    #[inline]
    pub fn worker_index(&self) -> Option<usize> {
        self.seat_id().worker
    }

    /// Whether the thread has given its turn back already.
    pub fn is_suspended(&self) -> bool {
        self.suspensions.get() > 0
    }

    /// The jobs in the thread's own lanes.
    #[inline]
    pub fn queued(&self) -> usize {
        self.seat.view.queued(self.scheduler)
    }

    #[inline]
    pub(crate) fn push_fork(&self, job: Job) {
        self.seat.forks.push(job, self.scheduler);
    }

    pub(crate) fn shelve_forks(&self) {
        self.seat.forks.hand_over(self.scheduler);
    }

    /// Call when a handle has claimed its task, so that tokens with nothing to run do not pile up.
    pub fn drop_spent_forks(&self) {
        self.seat.forks.drop_spent(self.scheduler);
    }

    /// Returns the previous activity.
    #[inline]
    fn set_activity(&self, activity: Activity) -> Activity {
        let previous = self.activity.replace(activity);
        if previous != activity {
            self.record_change(previous, activity);
        }
        previous
    }

    fn record_change(&self, from: Activity, to: Activity) {
        match (from.is_busy(), to.is_busy()) {
            (false, true) => self.seat.view.counters.busy.start(),
            (true, false) => self.seat.view.counters.busy.stop(),
            _ => {}
        }
        for observer in &self.scheduler.config.observers {
            observer.activity(self.seat_id(), to);
        }
    }

    #[inline]
    fn run(&self, job: Job, activity: Activity) {
        self.seat.view.counters.tasks.add(1);
        self.set_activity(activity);
        job.run(self.scheduler);
        self.scheduler.reclaim_lent_turn(&self.seat.view);
    }
}

impl fmt::Debug for Local<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("seat", &self.seat_id()).finish_non_exhaustive()
    }
}

struct Attachments<'a>(Option<&'a Local<'a>>);

impl<'a> Iterator for Attachments<'a> {
    type Item = &'a Local<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let local = self.0?;
        // SAFETY: an older attachment outlives a newer one.
        self.0 = unsafe { local.older.as_ref() };
        Some(local)
    }
}

impl Scheduler {
    /// Runs `code` with this as the current pool. A thread that is not inside it becomes a guest.
    #[inline]
    pub fn enter<R>(&self, code: impl FnOnce(&Local<'_>) -> R) -> R {
        let mut guest = None;
        Local::with_attached_to(self, |local| match local {
            Some(local) => local.as_current(|| code(local)),
            None => {
                let Guest { seat, .. } = guest.insert(Guest::arrive(self));
                let local =
                    Local::new(self, seat.as_ref().expect("a guest has a seat until it leaves"));
                local.set_activity(Activity::Running);
                let _away = Defer(|| _ = local.set_activity(Activity::Away));
                local.attach(|| {
                    let result = code(&local);
                    // No worker will come for what the guest has forked.
                    while self.last_known_state() == PoolState::Terminated && local.run_any_job() {}
                    result
                })
            }
        })
    }
}

/// A guest's seat and turn.
struct Guest<'a> {
    scheduler: &'a Scheduler,
    seat: Option<Box<Seat>>,
}

impl<'a> Guest<'a> {
    fn arrive(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, seat: Some(scheduler.seats.seat_guest(scheduler)) }
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        let Some(seat) = self.seat.take() else { return };
        seat.forks.hand_over(self.scheduler);
        seat.step_away();
        self.scheduler.give_up_turn(&seat.view);
        self.scheduler.seats.vacate(seat);
        self.scheduler.cover_free_turn();
    }
}

/// Runs `code`, which may block, with the thread's turn given back to every pool that it is inside.
pub fn suspended<R>(activity: Activity, code: impl FnOnce() -> R) -> R {
    Local::with_all(|all| suspend_each(all, activity, code))
}

fn suspend_each<R>(mut all: Attachments<'_>, activity: Activity, code: impl FnOnce() -> R) -> R {
    let Some(local) = all.next() else { return code() };
    let (scheduler, seat) = (local.scheduler, local.seat);
    let previous = local.set_activity(activity);
    seat.step_away();
    if local.suspensions.replace(local.suspensions.get() + 1) == 0 {
        scheduler.suspend_turn(&seat.view);
    }
    let _resume = Defer(|| {
        if local.suspensions.replace(local.suspensions.get() - 1) == 1 {
            scheduler.resume_turn(&seat.view);
        }
        local.set_activity(previous);
    });
    suspend_each(all, activity, code)
}
