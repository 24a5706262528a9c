//! The request that a thread works for, and the berths that it holds.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::{Defer, Local, suspended};
use crate::erase::erased;
use crate::job::Wanted;
use crate::{Activity, Context, Job, PoolState, Priority, Receipt, Request};

/// The occupant's side of a seat's label. It is empty between occupants.
#[derive(Default)]
pub(crate) struct Serving {
    /// `None` for plain work.
    request: RefCell<Option<Arc<Request>>>,
    /// That request's address, and its limit.
    address: Cell<usize>,
    limit: Cell<Option<usize>>,
    /// The requests on its stack in whose teams it has a berth.
    berths: Cell<Vec<Arc<Request>>>,
    /// Until when it goes on although it is displaced.
    pub(super) reprieve: Cell<u64>,
}

impl Local<'_> {
    /// The request that the thread works for.
    pub fn request(&self) -> Option<Arc<Request>> {
        self.seat.serving.request.borrow().clone()
    }

    /// Whether it works for this request, or with `None`, for none.
    #[inline]
    pub fn serves(&self, request: Option<&Arc<Request>>) -> bool {
        !self.scheduler.has_requests()
            || self.served() == Request::address(request.filter(|it| it.is_in(self.scheduler)))
    }

    #[inline]
    pub(crate) fn serves_job(&self, job: &Job) -> bool {
        !self.scheduler.has_requests() || self.serves(job.request())
    }

    #[inline]
    pub(super) fn served(&self) -> usize {
        self.seat.serving.address.get()
    }

    /// How many threads may work on the running task at once.
    #[inline]
    pub fn parallelism(&self) -> usize {
        self.scheduler.parallelism().min(self.limit().unwrap_or(usize::MAX))
    }

    #[inline]
    pub(super) fn limit(&self) -> Option<usize> {
        self.seat.serving.limit.get()
    }

    /// Returns the request that it had.
    fn relabel(&self, request: Option<Arc<Request>>) -> Option<Arc<Request>> {
        let (scheduler, serving, view) = (self.scheduler, &self.seat.serving, &*self.seat.view);
        serving.address.set(Request::address(request.as_ref()));
        serving.limit.set(request.as_ref().and_then(|it| Some(it.team.as_ref()?.limit)));
        *serving.request.borrow_mut() = request.clone();
        let old = view.label.set(request.clone());
        old.as_ref().inspect(|old| scheduler.strike_off(old, view.id.index));
        request.as_ref().inspect(|request| scheduler.enrol(request, view.id.index));

        let priority = |it: &Option<Arc<Request>>| it.as_ref().map(|it| it.priority());
        let [from, to] = [&old, &request].map(|it| priority(it).unwrap_or(Priority::Normal));
        if from != to {
            scheduler.config.observers.iter().for_each(|it| it.priority(self.seat_id(), to));
        }
        old
    }

    fn with_berths<R>(&self, code: impl FnOnce(&mut Vec<Arc<Request>>) -> R) -> R {
        let mut berths = self.seat.serving.berths.take();
        let result = code(&mut berths);
        self.seat.serving.berths.set(berths);
        result
    }

    /// The request, if the thread needs a berth to work for it.
    fn lacking_berth<'r>(&self, request: Option<&'r Arc<Request>>) -> Option<&'r Arc<Request>> {
        let has_one =
            |request| self.with_berths(|all| all.iter().any(|it| Arc::ptr_eq(it, request)));
        request.filter(|request| request.team.is_some() && !has_one(request))
    }

    fn try_take_berth(&self, request: &Arc<Request>) -> bool {
        let is_taken = self.scheduler.take_vacant_berths(request, 1) == 1;
        if is_taken {
            self.with_berths(|berths| berths.push(Arc::clone(request)));
        }
        is_taken
    }

    fn take_berth(&self, request: &Arc<Request>) {
        if !self.try_take_berth(request) {
            let seat = self.seat_id().index;
            suspended(Activity::Parked, || self.scheduler.wait_for_berth(request, seat));
            self.with_berths(|berths| berths.push(Arc::clone(request)));
        }
    }

    fn free_newest_berth(&self) {
        self.with_berths(Vec::pop).inspect(|request| self.scheduler.free_berths(request, 1));
    }

    /// For a thread that is about to block. It gives the result to [`retake_berths`](Self::retake_berths).
    #[inline]
    pub(super) fn free_all_berths(&self) -> Vec<Arc<Request>> {
        let berths = self.seat.serving.berths.take();
        berths.iter().for_each(|request| self.scheduler.free_berths(request, 1));
        berths
    }

    #[inline]
    pub(super) fn retake_berths(&self, berths: Vec<Arc<Request>>) {
        if !berths.is_empty() {
            berths.iter().for_each(|it| self.scheduler.wait_for_berth(it, self.seat_id().index));
            self.seat.serving.berths.set(berths);
        }
    }

    /// Takes any berth that the job needs. If there is none, it leaves the job to the request's threads.
    fn admit(&self, job: Job) -> Option<(Job, Option<Arc<Request>>, bool)> {
        let request = self.scheduler.request_of(&job).cloned();
        let Some(limited) = self.lacking_berth(request.as_ref()) else {
            return Some((job, request, false));
        };
        if self.scheduler.life.state() == PoolState::Terminated {
            // Nobody would come for it.
            self.take_berth(limited);
        } else if !self.try_take_berth(limited) {
            self.scheduler.post(job);
            return None;
        }
        Some((job, request, true))
    }

    /// For a worker between tasks. It keeps the label and the berth for as long as it has such jobs.
    pub(super) fn take_on(&self, job: Job) -> Option<Job> {
        // It was displaced while it searched, for the sake of a label that no longer holds.
        if self.take_turn_back() {
            self.scheduler.ask(&self.seat.view);
        }
        if self.serves_job(&job) {
            return Some(job);
        }
        self.leave_team();
        let (job, request, has_berth) = self.admit(job)?;
        self.relabel(request);
        self.set_activity(Activity::Running);
        if has_berth {
            self.post_foreign_forks();
        }
        self.scheduler.note_label(&self.seat.view);
        Some(job)
    }

    /// For a worker between tasks.
    #[inline]
    pub(super) fn leave_team(&self) {
        if self.limit().is_some() {
            self.cease_serving();
        }
    }

    /// For a worker between tasks.
    pub(super) fn cease_serving(&self) {
        if self.served() != 0 {
            self.hand_over_forks();
            self.relabel(None);
            self.free_newest_berth();
        }
    }

    /// Whether another thread should have this one's berth.
    pub(super) fn is_in_crowded_team(&self) -> bool {
        let request = self.seat.serving.request.borrow();
        request.as_ref().and_then(|it| it.team.as_ref()).is_some_and(|team| team.is_crowded())
    }

    pub(super) fn take_from_own_backlog(&self) -> Option<Job> {
        let request = self.seat.serving.request.borrow();
        self.scheduler.take_from_backlog(request.as_ref()?, Wanted::Anything)
    }

    /// The backlog that the current frame's jobs go to.
    #[inline]
    pub(super) fn take_from_frames_backlog(&self, wanted: Wanted) -> Option<Job> {
        self.scheduler.has_requests().then_some(())?;
        Context::with_current(|context| {
            let request = context?.request().filter(|request| request.is_in(self.scheduler))?;
            self.scheduler.take_from_backlog(request, wanted)
        })
    }

    /// For a thread in mid-task that has taken another request's job.
    #[cold]
    pub(super) fn run_foreign(&self, job: Job, activity: Activity) -> Option<Receipt> {
        let (job, request, has_berth) = self.admit(job)?;
        erased(|| self.run_served(job, activity), |run| self.as_servant(request, has_berth, run))
    }

    /// Runs `code`, which must not unwind, for a request or for none. It may first wait for a berth.
    #[inline]
    pub fn serve<R>(&self, request: Option<&Arc<Request>>, code: impl FnOnce() -> R) -> R {
        if self.serves(request) { code() } else { erased(code, |code| self.switch(request, code)) }
    }

    #[cold]
    fn switch(&self, request: Option<&Arc<Request>>, code: &mut dyn FnMut()) {
        let request = request.filter(|request| request.is_in(self.scheduler));
        let has_berth = self.lacking_berth(request).inspect(|it| self.take_berth(it)).is_some();
        self.as_servant(request.cloned(), has_berth, code);
    }

    fn as_servant(&self, request: Option<Arc<Request>>, has_berth: bool, code: &mut dyn FnMut()) {
        if request.as_ref().is_some_and(|request| request.team.is_some()) {
            // The lanes may close, and what is in them now is not the team's.
            self.evacuate_lanes();
        }
        let outer = self.relabel(request);
        self.scheduler.note_label(&self.seat.view);
        self.in_new_segment(code);
        self.relabel(outer);
        if has_berth {
            self.free_newest_berth();
        }
        self.scheduler.note_label(&self.seat.view);
    }

    /// Runs `code` with the limit for a new request inside the running task, which asks for
    /// `max_threads`. Where that task has a limit, the new request gets the thread's own berth, and
    /// those that are vacant now.
    pub fn with_share_of_limit<R>(
        &self,
        max_threads: Option<usize>,
        code: impl FnOnce(Option<usize>) -> R,
    ) -> R {
        let Some(outer) = self.request().filter(|request| request.team.is_some()) else {
            return code(max_threads);
        };
        let most = max_threads.unwrap_or(usize::MAX).saturating_sub(1);
        let borrowed = self.scheduler.take_vacant_berths(&outer, most);
        let _give_back = Defer(|| self.scheduler.free_berths(&outer, borrowed));
        code(Some(borrowed + 1))
    }
}
