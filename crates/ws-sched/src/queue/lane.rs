//! A lane is one deque of the pool's chosen kind, with a place in front of it for one job.
//!
//! A deque cannot be peeked at, so a waiter steals first and looks afterwards. A job that it may
//! not run goes in front, where it is still the lane's oldest and anyone can look at it.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use ws_deque::{
    Deque, Owner, Split, SplitOwner, SplitStealer, Steal, Stealer, UnfencedOwner, Watch,
};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::barrier::Redeemed;

use crate::job::Wanted;
use crate::{Job, Scheduler};

/// A [`Deque`] without its type.
pub(crate) trait LaneMaker: Send + Sync {
    fn make_lane(&self) -> Lane;
}

impl<D: Deque> LaneMaker for D {
    fn make_lane(&self) -> Lane {
        let (owner, stealer) = if let Some(split) = (self as &dyn Any).downcast_ref::<Split>() {
            let (owner, stealer) = split.create();
            (OwnerEnd::Split(owner), StealerEnd::Split(stealer))
        } else {
            let (owner, stealer) = self.create();
            (OwnerEnd::Other(RefCell::new(Box::new(owner))), StealerEnd::Other(Box::new(stealer)))
        };
        let view = LaneView { stealer, front: Mutex::new(None), has_front: AtomicBool::new(false) };
        Lane { owner, view: Arc::new(view) }
    }
}

enum OwnerEnd {
    Split(SplitOwner<Job>),
    /// Users' code, which may panic, or call back into the pool while it is borrowed.
    Other(RefCell<Box<dyn Owner<Job>>>),
}

enum StealerEnd {
    Split(SplitStealer<Job>),
    Other(Box<dyn Stealer<Job>>),
}

/// The owner's side of a lane.
pub(crate) struct Lane {
    owner: OwnerEnd,
    pub(crate) view: Arc<LaneView>,
}

impl Lane {
    #[inline]
    pub(crate) fn push(&self, job: Job, scheduler: &Scheduler) {
        match &self.owner {
            OwnerEnd::Split(owner) => {
                if owner.offer(job) {
                    scheduler.announce_work();
                }
            }
            OwnerEnd::Other(owner) => Self::push_other(owner, job, scheduler),
        }
    }

    fn push_other(owner: &RefCell<Box<dyn Owner<Job>>>, job: Job, scheduler: &Scheduler) {
        let Ok(mut owner) = owner.try_borrow_mut() else { return scheduler.shelve(job) };
        scheduler.contain(move || owner.push(job));
        scheduler.announce_work();
    }

    /// The newest job in the deque. It does not look in front.
    #[inline]
    pub(crate) fn pop(&self, scheduler: &Scheduler) -> Option<Job> {
        match &self.owner {
            OwnerEnd::Split(owner) => owner.take_newest(),
            OwnerEnd::Other(owner) => scheduler.contain(|| owner.try_borrow_mut().ok()?.pop())?,
        }
    }

    /// The oldest job, taken as a thief would.
    pub(crate) fn take_oldest(&self, scheduler: &Scheduler) -> Option<Job> {
        loop {
            self.step_away();
            match self.view.steal(Wanted::Anything, scheduler, &mut |_| {}) {
                Steal::Taken(job) => return Some(job),
                Steal::Empty => return self.view.reclaim_front(Wanted::Anything),
                Steal::Retry => ws_sync::spin_loop(),
            }
        }
    }

    /// Spares thieves and sleepers a barrier while the owner is not running.
    #[inline]
    pub(crate) fn step_away(&self) {
        if let OwnerEnd::Split(owner) = &self.owner {
            owner.step_away();
        }
    }

    #[inline]
    pub(crate) fn unfenced(&self) -> Option<UnfencedOwner<Job>> {
        if let OwnerEnd::Split(owner) = &self.owner { owner.unfenced() } else { None }
    }
}

/// The other threads' side of a lane.
pub(crate) struct LaneView {
    stealer: StealerEnd,
    /// Held from before a waiter's steal until it has placed the job, so an owner whose pop
    /// fails either finds the job here or knows that it is being run.
    front: Mutex<Option<Job>>,
    /// Relaxed: written under the lock, and ordered for sleepers by `announce`.
    has_front: AtomicBool,
}

impl LaneView {
    #[inline]
    fn has_front(&self) -> bool {
        self.has_front.load(Ordering::Relaxed)
    }

    /// Takes the oldest job if it is wanted. `forced` hears of any barrier that this needed.
    #[inline]
    pub(crate) fn steal(
        &self,
        wanted: Wanted,
        scheduler: &Scheduler,
        forced: &mut dyn FnMut(Redeemed),
    ) -> Steal<Job> {
        if wanted == Wanted::Anything && !self.has_front() {
            self.steal_from_deque(scheduler, forced)
        } else if self.len(scheduler) == 0 {
            Steal::Empty
        } else {
            self.steal_through_front(wanted, scheduler, forced)
        }
    }

    #[inline]
    fn steal_from_deque(
        &self,
        scheduler: &Scheduler,
        forced: &mut dyn FnMut(Redeemed),
    ) -> Steal<Job> {
        match &self.stealer {
            StealerEnd::Split(stealer) => stealer.steal_counting(forced),
            StealerEnd::Other(stealer) => {
                scheduler.contain(|| stealer.steal()).unwrap_or(Steal::Empty)
            }
        }
    }

    fn steal_through_front(
        &self,
        wanted: Wanted,
        scheduler: &Scheduler,
        forced: &mut dyn FnMut(Redeemed),
    ) -> Steal<Job> {
        let Some(mut front) = self.front.try_lock() else { return Steal::Retry };
        if front.is_some() {
            return self.take_front(&mut front, wanted).map_or(Steal::Empty, Steal::Taken);
        }
        match self.steal_from_deque(scheduler, forced) {
            Steal::Taken(job) if !wanted.admits(&job) => {
                *front = Some(job);
                self.has_front.store(true, Ordering::Relaxed);
                drop(front);
                // A worker may have gone to sleep while the job was in neither place.
                scheduler.announce_work();
                Steal::Empty
            }
            outcome => outcome,
        }
    }

    fn take_front(&self, front: &mut Option<Job>, wanted: Wanted) -> Option<Job> {
        let job = front.take_if(|job| wanted.admits(job))?;
        self.has_front.store(false, Ordering::Relaxed);
        Some(job)
    }

    /// For the owner, after a failed pop.
    pub(crate) fn reclaim_front(&self, wanted: Wanted) -> Option<Job> {
        self.take_front(&mut self.front.lock(), wanted)
    }

    /// Whether there is work here. If not, the owner's next push is announced.
    pub(crate) fn watch(&self, scheduler: &Scheduler) -> Watch {
        match &self.stealer {
            StealerEnd::Split(stealer) if !self.has_front() => stealer.watch(),
            _ if self.len(scheduler) > 0 => Watch::Work,
            _ => Watch::Quiet,
        }
    }

    /// As [`watch`](Self::watch), for a waiter that cannot get past the job in front.
    pub(crate) fn watch_for(&self, wanted: Wanted, scheduler: &Scheduler) -> Watch {
        let is_barred = || self.front.lock().as_ref().is_some_and(|job| !wanted.admits(job));
        if self.has_front() && is_barred() { Watch::Quiet } else { self.watch(scheduler) }
    }

    #[inline]
    pub(crate) fn len(&self, scheduler: &Scheduler) -> usize {
        let queued = match &self.stealer {
            StealerEnd::Split(stealer) => stealer.len(),
            StealerEnd::Other(stealer) => scheduler.contain(|| stealer.len()).unwrap_or(0),
        };
        queued.saturating_add(usize::from(self.has_front()))
    }
}
