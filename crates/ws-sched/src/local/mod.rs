//! What a thread knows of the pools it is inside.

mod berths;
mod forks;
mod giving_way;
mod guest;
mod join_lane;
mod search;
mod serving;
mod sweep;
mod wait;
mod worker;

use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, ptr};

use crossbeam_utils::CachePadded;
use ws_sync::barrier;

pub use join_lane::FastLane;
pub(crate) use serving::Serving;
pub use wait::{Awaited, park_until, run_then_wait};
pub use ws_deque::Mark;

use crate::erase::erased;
use crate::here::with_here;
use crate::idle::Bell;
use crate::places::Place;
use crate::queue::{Lane, Pushed};
use crate::request::Absence;
use crate::seat::Seat;
use crate::{Activity, Frame, Job, Receipt, Scheduler, SeatId};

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
    bell: &'a Bell,
    older: *const (),
    segment: Cell<forks::Segment>,
    /// See [`SchedulerRef`].
    proxy: OnceCell<Arc<CachePadded<Arc<Scheduler>>>>,
    /// How many calls of [`suspended`] the thread is inside.
    suspensions: Cell<u32>,
    activity: Cell<Activity>,
    forks_short_handed: Cell<u32>,
    has_shown_thread: Cell<bool>,
    /// In a terminated pool, the guest's detached forks that have left its lane.
    orphans: Cell<Vec<Job>>,
}

impl<'a> Local<'a> {
    fn new(scheduler: &'a Scheduler, seat: &'a Seat) -> Self {
        let older = with_here(|here| here.newest.get());
        Self {
            scheduler,
            seat,
            bell: scheduler.idlers.bell(seat.view.id.index),
            older,
            segment: Cell::default(),
            proxy: OnceCell::new(),
            suspensions: Cell::new(0),
            activity: Cell::new(Activity::Away),
            forks_short_handed: Cell::new(0),
            has_shown_thread: Cell::new(false),
            orphans: Cell::default(),
        }
    }

    /// Runs `code` with the current pool's attachment, if the thread is inside a pool.
    #[inline]
    pub fn with_current<R>(code: impl FnOnce(Option<&Local<'_>>) -> R) -> R {
        // SAFETY: an attachment is current only during a call that borrows it.
        code(unsafe { with_here(|here| here.current.get()).cast::<Local<'_>>().as_ref() })
    }

    #[inline]
    fn with_all<R>(code: impl FnOnce(Attachments<'_>) -> R) -> R {
        // SAFETY: an attachment is listed only during a call that borrows it.
        code(Attachments(unsafe {
            with_here(|here| here.newest.get()).cast::<Local<'_>>().as_ref()
        }))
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
        Frame::with_root(Some(&self.bell.parker), |_| self.as_current(code))
    }

    #[inline]
    fn as_current<R>(&self, code: impl FnOnce() -> R) -> R {
        let (outer, lane, fast_lane) =
            with_here(|here| (here.current.get(), here.lane.get(), here.fast_lane.get()));
        let _restore = Defer(|| {
            with_here(|here| {
                here.current.set(outer);
                here.lane.set(lane);
                here.fast_lane.set(fast_lane);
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
        self.seat.view.queued()
    }

    #[inline]
    fn lanes(&self) -> [(&Lane, Place); 2] {
        let index = self.seat_id().index;
        [(&self.seat.forks, Place::Forks(index)), (&self.seat.joins, Place::Joins(index))]
    }

    #[inline]
    fn push(&self, (lane, place): (&Lane, Place), job: Job) {
        match lane.push(job) {
            Pushed::Quietly => {}
            Pushed::Openly => self.announce(lane, place),
            Pushed::Refused(job) => self.scheduler.post(job),
        }
    }

    #[inline]
    fn announce(&self, lane: &Lane, place: Place) {
        if self.scheduler.announce(place) {
            lane.expect_thieves();
        } else if self.scheduler.is_short_handed() {
            self.ask_again_for_thread(place);
        }
    }

    /// The system may have refused one only for a moment. Asking at every fork would cost too much
    /// if it has not.
    #[cold]
    fn ask_again_for_thread(&self, place: Place) {
        let forks = self.forks_short_handed.get().wrapping_add(1);
        self.forks_short_handed.set(forks);
        if forks.is_power_of_two() || forks.is_multiple_of(1024) {
            self.scheduler.call(place, 1);
        }
    }

    /// For a thread that will not touch its lanes for a while. It spares others a barrier, and a
    /// visit to a lane that is empty.
    fn step_away(&self) {
        for (lane, place) in self.lanes() {
            lane.share();
            // With the barrier lost, a lane whose jobs were private may have been unmarked.
            if barrier::is_lost() && !lane.view.is_drained() {
                self.scheduler.announce(place);
            }
            // A lookout will unmark it, and until then a guest that returns need not mark it again.
            if !(self.worker_index().is_none() && self.scheduler.idlers.has_lookout()) {
                self.scheduler.settle(place);
            }
        }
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

    #[inline]
    fn set_seeking(&self, is_seeking: bool) {
        self.seat.view.counters.is_seeking.store(is_seeking, std::sync::atomic::Ordering::Relaxed);
    }

    fn record_change(&self, from: Activity, to: Activity) {
        match (from.is_busy(), to.is_busy()) {
            (false, true) => {
                self.set_seeking(false);
                self.seat.view.counters.busy.start();
            }
            (true, false) => self.seat.view.counters.busy.stop(),
            _ => {}
        }
        for observer in &self.scheduler.config.observers {
            observer.activity(self.seat_id(), to);
        }
    }

    #[inline]
    fn run(&self, job: Job, activity: Activity) -> Option<Receipt> {
        if self.serves_job(&job) {
            self.run_served(job, activity)
        } else {
            self.run_foreign(job, activity)
        }
    }

    #[inline]
    fn run_served(&self, job: Job, activity: Activity) -> Option<Receipt> {
        self.seat.view.counters.tasks.add(1);
        self.set_activity(activity);
        let receipt = self.as_task(|| job.run(self.scheduler));
        self.scheduler.reclaim_lent_turn(&self.seat.view);
        receipt
    }

    /// Runs a task, which must not unwind. Its first joins, and the first after it, are announced
    /// with their own origin.
    #[inline]
    pub fn as_task<R>(&self, task: impl FnOnce() -> R) -> R {
        self.seat.joins.share();
        let result = task();
        self.seat.joins.share();
        result
    }
}

impl Scheduler {
    /// [`enter`](Self::enter) behind an indirect call, so that a guest's arrival and departure are
    /// compiled once.
    pub fn enter_erased(&self, code: &mut dyn FnMut(&Local<'_>)) {
        self.enter(code);
    }
}

/// Owns a pool's memory, as an `Arc` would. Those made inside the pool go through a count of their
/// thread's, so that forking is not a write to one that all threads share.
#[derive(Debug)]
pub struct SchedulerRef(Route);

#[derive(Debug)]
enum Route {
    Direct(Arc<Scheduler>),
    ByProxy(Arc<CachePadded<Arc<Scheduler>>>),
}

impl SchedulerRef {
    /// Another owner of `scheduler`.
    #[inline]
    pub fn new(scheduler: &Scheduler) -> Self {
        let make_proxy = || Arc::new(CachePadded::new(scheduler.share()));
        Self(Local::with_attached_to(scheduler, |local| match local {
            Some(local) => Route::ByProxy(Arc::clone(local.proxy.get_or_init(make_proxy))),
            None => Route::Direct(scheduler.share()),
        }))
    }
}

impl Deref for SchedulerRef {
    type Target = Scheduler;

    #[inline]
    fn deref(&self) -> &Scheduler {
        match &self.0 {
            Route::Direct(scheduler) => scheduler,
            Route::ByProxy(proxy) => proxy,
        }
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
        self.0 = unsafe { local.older.cast::<Local<'_>>().as_ref() };
        Some(local)
    }
}

/// Runs `code`, which may block, with the thread's turn given back to every pool that it is inside.
pub fn suspended<R>(activity: Activity, code: impl FnOnce() -> R) -> R {
    suspended_as(Absence::Stranded, activity, code)
}

/// As [`suspended`], for a thread that waits for other parts of its task and has no work in hand. It leaves
/// its place in a limited request to others. Like a sleep in a join, it is never refused.
pub fn waiting_aside<R>(code: impl FnOnce() -> R) -> R {
    suspended_as(Absence::Aside, Activity::Parked, code)
}

fn suspended_as<R>(absence: Absence, activity: Activity, code: impl FnOnce() -> R) -> R {
    erased(code, |code| {
        Local::with_all(|all| suspend_each(all, absence, activity, Vec::new(), code))
    })
}

/// It returns with the berths that it has given back, and on top of those, with the ones that are `due`.
fn suspend_each<'a>(
    mut all: Attachments<'a>,
    absence: Absence,
    activity: Activity,
    mut due: Vec<berths::Due<'a>>,
    code: &mut dyn FnMut(),
) {
    let Some(local) = all.next() else {
        // Before any turn, which would be of no use meanwhile.
        let _return = (!due.is_empty())
            .then(|| Defer(move || berths::wait_for_berths(std::mem::take(&mut due))));
        return code();
    };
    let (scheduler, seat) = (local.scheduler, local.seat);
    let previous = local.set_activity(activity);
    local.step_away();
    if local.suspensions.replace(local.suspensions.get() + 1) == 0
        && scheduler.turns.suspend(&seat.view.turn, activity == Activity::Blocked)
    {
        scheduler.fill_free_turns();
    }
    // To any other pool, it waits for strangers.
    let is_current = || with_here(|here| here.current.get()) == ptr::from_ref(local).cast();
    let mut berths = match activity {
        Activity::Blocked => Vec::new(),
        _ => local.vacate_berths(if is_current() { absence } else { absence.among_strangers() }),
    };
    berths.append(&mut due);
    let _resume = Defer(|| {
        if local.suspensions.replace(local.suspensions.get() - 1) == 1 {
            scheduler.turns.resume(&seat.view.turn);
        }
        local.set_activity(previous);
        if !local.is_suspended() {
            scheduler.note_turn_taken(&seat.view);
        }
    });
    suspend_each(all, absence, activity, berths, code);
}
