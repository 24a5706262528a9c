//! An outside thread's stay in a pool.

use super::{Defer, Local};
use crate::here::with_here;
use crate::seat::Seat;
use crate::{Activity, Job, PoolState, Scheduler};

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
                local.arrive_as_guest();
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
                    let result = code(&local);
                    local.run_orphans();
                    result
                })
            }
        })
    }

    /// Whether the caller must leave the pool's work to its workers. With none to be had, it cannot.
    #[inline]
    pub fn keeps_caller_outside(&self) -> bool {
        !self.config.guests
            && !Local::is_attached_to(self)
            && !self.is_forked_copy()
            && self.ensure_thread().is_ok()
    }
}

impl Local<'_> {
    fn arrive_as_guest(&self) {
        self.set_activity(Activity::Running);
        if self.scheduler.has_requests() {
            self.show_thread();
        }
        self.scheduler.note_turn_taken(&self.seat.view);
        self.tell_policy_of_arrival();
    }

    #[cold]
    fn call_guest_hook(&self, hook: &(dyn Fn() + Send + Sync)) {
        self.scheduler.contain(hook);
        self.run_orphans();
    }

    /// In a pool that has terminated, no worker will come for what the guest has forked. It runs
    /// nobody else's, since it may hold a lock.
    #[inline]
    fn run_orphans(&self) {
        while self.scheduler.life.state() == PoolState::Terminated && self.run_own_job() {}
    }

    /// Keeps detached forks out of the shared queue, where their forker could not tell them apart.
    #[cold]
    pub(super) fn adopt_orphan(&self, job: Job) {
        let mut orphans = self.orphans.take();
        // Sifting only before the list grows costs each a constant.
        let is_full = orphans.len() == orphans.capacity();
        let spent = Vec::from_iter(
            orphans.extract_if(..if is_full { orphans.len() } else { 0 }, |job| job.is_spent()),
        );
        if is_full {
            orphans.reserve(orphans.len());
        }
        orphans.push(job);
        self.orphans.set(orphans);
        spent.into_iter().for_each(|job| job.discard(self.scheduler));
    }

    pub(super) fn take_orphan(&self) -> Option<Job> {
        let mut orphans = self.orphans.take();
        let job = orphans.pop();
        self.orphans.set(orphans);
        job
    }

    /// For a thread that is about to give up its seat.
    pub(super) fn leave(&self) {
        self.hand_over_forks();
        self.step_away();
        self.set_activity(Activity::Away);
    }
}

/// A guest's seat and turn.
struct Guest<'a> {
    scheduler: &'a Scheduler,
    seat: Option<Box<Seat>>,
}

impl<'a> Guest<'a> {
    fn arrive(scheduler: &'a Scheduler) -> Self {
        let usual = with_here(|here| here.usual_seat.get());
        let seat = scheduler.places.seats.seat_guest(usual, &scheduler.config);
        let index = seat.view.id.index;
        with_here(|here| {
            here.usual_seat.set(if scheduler.places.seats.is_usual(index) { index } else { 0 })
        });
        scheduler.turns.take(&seat.view.turn);
        Self { scheduler, seat: Some(seat) }
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        let Some(seat) = self.seat.take() else { return };
        self.scheduler.turns.give_up(&seat.view.turn);
        self.scheduler.places.seats.vacate(seat);
        self.scheduler.fill_free_turns();
        self.scheduler.end_if_drained();
    }
}
