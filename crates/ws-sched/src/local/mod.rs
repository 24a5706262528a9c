//! What one thread does in the pools that it is inside.

mod forks;
mod give_way;
mod guest;
mod index;
mod joins;
mod owner;
mod request;
mod search;
mod standby;
mod steal;
mod submit;
mod suspend;
mod wait;
mod waiter;
mod worker;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::{fmt, ptr};

use crossbeam_utils::CachePadded;
pub use guest::Arrival;
pub use joins::JoinDeque;
pub use owner::SchedulerRef;
pub use suspend::{suspended, waiting_aside, waiting_for_room};
pub use wait::{Awaited, park_until, run_then_wait};
use ws_sync::barrier;

use crate::job::{Frame, Job, Receipt, RequestRef, with_here};
use crate::line::Watch;
use crate::observer::{Activity, SeatId};
use crate::queue::{LocalDeque, Pushed};
use crate::queues::{QueueId, Queues};
use crate::scheduler::Scheduler;
use crate::seat::{Seat, SeatOwner};
use crate::sleep::Sleep;
use crate::turns::{TurnState, Turns};
use crate::util::Defer;

/// One thread's attachment to one pool, as a worker or a guest.
pub struct Local<'a> {
    scheduler: &'a Scheduler,
    // These are the scheduler's, and spare a load each.
    sleep: &'a Sleep,
    queues: &'a Queues,
    turns: &'a Turns,
    seat: &'a Seat,
    own: &'a SeatOwner,
    /// The attachment that the thread had before this one.
    older: *const (),
    segment: Cell<forks::Segment>,
    /// The request that it works for, with its address and its limit.
    request: RefCell<Option<RequestRef>>,
    served: Cell<(usize, Option<usize>)>,
    index: Cell<index::Index>,
    /// See [`SchedulerRef`].
    proxy: OnceCell<Arc<CachePadded<Arc<Scheduler>>>>,
    /// How many calls of [`suspended`] the thread is inside.
    suspensions: Cell<u32>,
    activity: Cell<Activity>,
    forks_out_of_threads: Cell<u32>,
    /// Whether it is preempted, and has gone on without a turn because the running threads were asleep.
    is_released: Cell<bool>,
    /// What showed the deadlock that its last wait has broken.
    last_deadlock: Cell<Option<Watch>>,
    /// In a terminated pool, the guest's detached forks that have left its deque.
    orphans: Cell<Vec<Job>>,
    /// The share whose slot it has opened. It must come to that before it runs another job.
    standby: Cell<Option<usize>>,
}

impl<'a> Local<'a> {
    fn new(scheduler: &'a Scheduler, own: &'a SeatOwner) -> Self {
        own.shared.flags.probe.set_current();
        Self {
            scheduler,
            sleep: &scheduler.sleep,
            queues: &scheduler.queues,
            turns: &scheduler.turns,
            seat: &own.shared,
            own,
            older: with_here(|here| here.newest.get()),
            segment: Cell::default(),
            request: RefCell::default(),
            served: Cell::default(),
            index: Cell::default(),
            proxy: OnceCell::new(),
            suspensions: Cell::new(0),
            activity: Cell::new(Activity::Away),
            forks_out_of_threads: Cell::new(0),
            is_released: Cell::new(false),
            last_deadlock: Cell::default(),
            orphans: Cell::default(),
            standby: Cell::default(),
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
        Frame::with_root(Some(&self.seat.parker), |_| self.as_current(code))
    }

    #[inline]
    fn as_current<R>(&self, code: impl FnOnce() -> R) -> R {
        let (outer, deque, fast_deque) =
            with_here(|here| (here.current.get(), here.deque.get(), here.fast_deque.get()));
        // SAFETY: an attachment is current only during a call that borrows it.
        let other = unsafe { outer.cast::<Local<'_>>().as_ref() }.filter(|it| !ptr::eq(*it, self));
        // A thread holds only its current pool's index, or two could each wait for the other's.
        let lender = other.filter(|other| other.lend_index());
        let _restore = Defer(|| {
            with_here(|here| {
                here.current.set(outer);
                here.deque.set(deque);
                here.fast_deque.set(fast_deque);
            });
            other.inspect(|_| _ = self.lend_index());
            lender.inspect(|lender| lender.reclaim_index());
        });
        with_here(|here| here.current.set(ptr::from_ref(self).cast()));
        self.offer_join_deque();
        code()
    }

    /// The pool.
    #[inline]
    pub fn scheduler(&self) -> &'a Scheduler {
        self.scheduler
    }

    /// The thread's seat.
    #[inline]
    pub fn seat_id(&self) -> SeatId {
        self.seat.id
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

    /// The jobs in the thread's own deques.
    #[inline]
    pub fn queued(&self) -> usize {
        self.seat.queued()
    }

    #[inline]
    fn is_current(&self) -> bool {
        with_here(|here| here.current.get()) == ptr::from_ref(self).cast()
    }

    #[inline]
    fn deques(&self) -> [(&LocalDeque, QueueId); 2] {
        let index = self.seat.id.index;
        [(&self.own.forks, QueueId::Forks(index)), (&self.own.joins, QueueId::Joins(index))]
    }

    #[inline]
    fn push(&self, (deque, queue): (&LocalDeque, QueueId), job: Job) {
        match deque.push(job) {
            Pushed::Quietly => {}
            Pushed::Openly => self.notify_push(deque, queue),
            Pushed::Refused(job) => self.scheduler.post(job),
        }
    }

    #[inline]
    fn notify_push(&self, deque: &LocalDeque, queue: QueueId) {
        if self.sleep.notify_push(queue) {
            deque.expect_thieves();
        } else if self.sleep.is_out_of_threads() {
            self.ask_again_for_thread(queue);
        }
    }

    /// The system may have refused one only for a moment. Asking at every fork would cost too much
    /// if it has not.
    #[cold]
    fn ask_again_for_thread(&self, queue: QueueId) {
        let forks = self.forks_out_of_threads.get().wrapping_add(1);
        self.forks_out_of_threads.set(forks);
        if forks.is_power_of_two() || forks.is_multiple_of(1024) {
            self.sleep.notify(queue, 1);
        }
    }

    /// For a thread that will not touch its deques for a while. It spares others a barrier, and a
    /// visit to a deque that is empty.
    fn share_deques(&self) {
        for (deque, queue) in self.deques() {
            deque.share();
            // With the barrier lost, a deque whose jobs were private may have been unmarked.
            if barrier::is_lost() && !deque.view.is_drained() {
                self.sleep.notify_push(queue);
            }
            // A searcher will unmark it, and until then a guest that returns need not mark it again.
            if !(self.worker_index().is_none() && self.sleep.idle.has_searcher()) {
                self.sleep.try_unmark(queue);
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
        self.seat.counters.is_seeking.store(is_seeking, std::sync::atomic::Ordering::Relaxed);
    }

    fn record_change(&self, from: Activity, to: Activity) {
        match (from.is_busy(), to.is_busy()) {
            (false, true) => {
                self.set_seeking(false);
                self.seat.counters.busy.start();
            }
            (true, false) => self.seat.counters.busy.stop(),
            _ => {}
        }
        for observer in &self.scheduler.config.observers {
            observer.activity(self.seat.id, to);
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
        self.seat.counters.tasks.add(1);
        self.set_activity(activity);
        let receipt = self.as_task(|| job.run());
        // A helper is in mid-task, so it cannot park if it turns out to be one too many.
        if activity != Activity::Helping {
            self.sleep.reclaim_turn(self.seat);
        } else if self.seat.turn.is(TurnState::Lent) {
            self.resume_after_loan();
        }
        receipt
    }

    /// Runs a task, which must not unwind. Thieves learn the origin of its first joins, and of the first
    /// after it.
    #[inline]
    pub fn as_task<R>(&self, task: impl FnOnce() -> R) -> R {
        self.own.joins.share();
        let result = task();
        self.own.joins.share();
        result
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
