//! The request that a thread works for.

use super::Local;
use super::suspend::{Suspension, suspend};
use crate::job::{Frame, Job, Priority, Receipt, RequestRef, Wanted, address_of};
use crate::observer::Activity;
use crate::scheduler::Scheduler;
use crate::sleep::{Absence, Arbiter};
use crate::util::erased;

impl Local<'_> {
    pub(super) fn request(&self) -> Option<RequestRef> {
        self.request.borrow().clone()
    }

    pub(super) fn priority(&self) -> Priority {
        self.request.borrow().as_ref().map(|it| it.priority()).unwrap_or_default()
    }

    /// The address of its request, or zero.
    #[inline]
    pub(super) fn served(&self) -> usize {
        self.served.get().0
    }

    /// The `max_threads` that covers the running task.
    #[inline]
    pub fn limit(&self) -> Option<usize> {
        self.served.get().1
    }

    /// How many threads may work on the running task at once.
    #[inline]
    pub fn parallelism(&self) -> usize {
        self.turns.parallelism().min(self.limit().unwrap_or(usize::MAX))
    }

    /// To this pool, another's request is none.
    #[inline]
    fn if_ours<'r>(&self, request: Option<&'r RequestRef>) -> Option<&'r RequestRef> {
        request.filter(|request| request.pool() == self.scheduler.number)
    }

    /// Whether it works for this request, or with `None`, for none.
    #[inline]
    pub(super) fn serves(&self, request: Option<&RequestRef>) -> bool {
        self.served() == address_of(request)
            || self.served() == 0 && self.if_ours(request).is_none()
    }

    #[inline]
    pub(super) fn serves_job(&self, job: &Job) -> bool {
        !self.sleep.has_requests() || self.serves(job.request())
    }

    /// Returns the request that it had.
    fn set_request(
        &self,
        arbiter: &dyn Arbiter,
        request: Option<RequestRef>,
    ) -> Option<RequestRef> {
        let from = self.priority();
        self.served.set((address_of(request.as_ref()), request.as_ref().and_then(|it| it.limit())));
        let old = self.request.replace(request.clone());
        arbiter.set_request(self.sleep, self.seat, request.as_ref());
        if from != self.priority() {
            let observers = self.scheduler.config.observers.iter();
            observers.for_each(|observer| observer.priority(self.seat.id, self.priority()));
        }
        old
    }

    /// Takes the permits that it lacks for a request, and returns how many. It waits for them if it `must`,
    /// and otherwise takes all or none.
    fn take_permits(
        &self,
        arbiter: &dyn Arbiter,
        request: Option<&RequestRef>,
        must: bool,
    ) -> Option<usize> {
        let Some(request) = request.filter(|it| it.limit().is_some()) else { return Some(0) };
        let entry = arbiter.enter(self.sleep, self.seat, request, must)?;
        if entry.must_wait {
            suspend(Suspension::Waiting(Absence::OtherWork), &mut || ());
        }
        Some(entry.permits)
    }

    /// Takes the permits that the job needs. If it cannot, it leaves the job to its request's threads, unless it
    /// `must` run the job itself.
    fn admit(
        &self,
        arbiter: &dyn Arbiter,
        job: Job,
        must: bool,
    ) -> Option<(Job, Option<RequestRef>, usize)> {
        let request = self.if_ours(job.request()).cloned();
        // In a pool that has terminated, nobody would come for it.
        let must = must || self.scheduler.lifecycle.has_terminated();
        match self.take_permits(arbiter, request.as_ref(), must) {
            Some(permits) => Some((job, request, permits)),
            None => {
                self.scheduler.post(job);
                None
            }
        }
    }

    /// For a worker between tasks. It keeps the request and its permits for as long as it has such jobs. It
    /// waits for those permits if it `must` run the job.
    #[inline(never)]
    pub(super) fn take_on(&self, arbiter: &dyn Arbiter, mut job: Job, must: bool) -> Option<Job> {
        // It was preempted as it began to search, for the sake of work that it no longer does.
        if self.take_turn_back() {
            self.seat.interrupt();
        }
        if !self.serves_job(&job) {
            self.leave_limited_request();
            let (request, permits);
            (job, request, permits) = self.admit(arbiter, job, must)?;
            self.set_request(arbiter, request);
            if permits > 0 {
                self.post_foreign_forks();
            }
        } else if self.activity.get() == Activity::Running {
            return Some(job);
        }
        self.set_activity(Activity::Running);
        arbiter.on_running(self.sleep, self.seat);
        Some(job)
    }

    /// For a worker between tasks.
    #[inline]
    pub(super) fn leave_limited_request(&self) {
        if self.limit().is_some() {
            self.leave_request();
        }
    }

    /// For a worker between tasks.
    pub(super) fn leave_request(&self) {
        if let Some(arbiter) = self.sleep.arbiter().filter(|_| self.served() != 0) {
            self.hand_over_forks();
            let _left = self.set_request(arbiter, None);
            arbiter.leave(self.sleep, self.seat, usize::MAX);
        }
    }

    /// Whether it may take from a deque that is reserved for the request at this address.
    pub(super) fn is_limited_by(&self, address: usize) -> bool {
        self.request.borrow().as_ref().is_some_and(|it| it.is_limited_by(address))
    }

    /// A job of its own request that is in no deque.
    pub(super) fn take_from_own_request(&self) -> Option<Job> {
        self.sleep.arbiter()?.pop_from(self.request.borrow().as_ref()?, Wanted::Anything)
    }

    /// A job that is in no deque, of the request that the current frame's jobs belong to.
    #[inline]
    pub(super) fn take_from_frames_request(&self, wanted: Wanted) -> Option<Job> {
        let arbiter = self.sleep.arbiter()?;
        Frame::with_current(|frame| arbiter.pop_from(self.if_ours(frame.request())?, wanted))
    }

    /// For a thread in mid-task that has taken another request's job.
    #[cold]
    pub(super) fn run_foreign(&self, job: Job, activity: Activity) -> Option<Receipt> {
        let Some(arbiter) = self.sleep.arbiter() else { return self.run_served(job, activity) };
        let Some((job, request, permits)) = self.admit(arbiter, job, false) else {
            // A waiter may try again without parking, while a permit's holder waits for its index.
            self.lend_index();
            return None;
        };
        erased(
            || self.run_served(job, activity),
            |run| self.switch_to(arbiter, request, permits, run),
        )
    }

    /// Runs `code`, which must not unwind, for a request or for none. It may first wait for a permit.
    #[inline(always)]
    pub fn serve<R>(&self, request: Option<&RequestRef>, code: impl FnOnce() -> R) -> R {
        if self.serves(request) { code() } else { erased(code, |code| self.switch(request, code)) }
    }

    #[cold]
    fn switch(&self, request: Option<&RequestRef>, code: &mut dyn FnMut()) {
        let Some(arbiter) = self.sleep.arbiter() else { return code() };
        let request = self.if_ours(request);
        let permits = self.take_permits(arbiter, request, true).unwrap_or(0);
        self.switch_to(arbiter, request.cloned(), permits, code);
    }

    fn switch_to(
        &self,
        arbiter: &dyn Arbiter,
        request: Option<RequestRef>,
        permits: usize,
        code: &mut dyn FnMut(),
    ) {
        if request.as_ref().is_some_and(|it| it.limit().is_some()) {
            // The deques may become reserved for it, and what is in them now is not its work.
            self.empty_deques();
        }
        let outer = self.set_request(arbiter, request);
        arbiter.on_running(self.sleep, self.seat);
        let segment = self.open_segment();
        code();
        self.close_segment(segment);
        let _left = self.set_request(arbiter, outer);
        arbiter.leave(self.sleep, self.seat, permits);
        arbiter.on_running(self.sleep, self.seat);
    }
}

impl Scheduler {
    /// Runs `wait` while the `borrower` has at least the priority of the calling task. A thread outside
    /// the pool has none to lend.
    #[inline(always)]
    pub fn lending_priority<'a, R>(
        &self,
        borrower: impl FnOnce() -> Option<&'a RequestRef>,
        wait: impl FnOnce() -> R,
    ) -> R {
        if self.sleep.has_requests() {
            erased(wait, |wait| lend(self, borrower(), wait))
        } else {
            wait()
        }
    }
}

#[cold]
fn lend(pool: &Scheduler, borrower: Option<&RequestRef>, wait: &mut dyn FnMut()) {
    Local::with_attached_to(pool, |local| {
        match local.filter(|it| !it.serves(borrower)).zip(pool.sleep.arbiter()) {
            Some((local, arbiter)) => {
                arbiter.while_lending(
                    local.sleep,
                    local.request().as_ref(),
                    local.if_ours(borrower),
                    wait,
                );
            }
            None => wait(),
        }
    });
}
