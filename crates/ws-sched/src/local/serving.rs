//! The request that a thread works for.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::Local;
use crate::erase::erased;
use crate::job::Wanted;
use crate::request::Question;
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
    pub(super) berths: RefCell<Vec<Arc<Request>>>,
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

    /// The `max_threads` that covers the running task.
    #[inline]
    pub fn limit(&self) -> Option<usize> {
        self.seat.serving.limit.get()
    }

    /// Lets reviews see whether this thread is asleep.
    pub(super) fn show_thread(&self) {
        if !self.has_shown_thread.replace(true) {
            self.seat.view.label.note_thread();
        }
    }

    /// Returns the request that it had.
    fn relabel(&self, request: Option<Arc<Request>>) -> Option<Arc<Request>> {
        let (scheduler, serving, view) = (self.scheduler, &self.seat.serving, &*self.seat.view);
        let teams = || Request::teams(request.as_ref());
        serving.address.set(Request::address(request.as_ref()));
        serving.limit.set(teams().map(|(_, team)| team.limit).min());
        let old = serving.request.replace(request.clone());
        let enrol = |request: Option<&Arc<Request>>, is_enrolled| {
            Request::teams(request)
                .for_each(|(it, _)| scheduler.set_enrolled(it, view.id.index, is_enrolled));
        };
        enrol(old.as_ref(), false);
        enrol(request.as_ref(), true);
        view.label.set(request.clone());
        if Request::teams(old.as_ref()).next().is_some() {
            scheduler.call_to_opened(&[view.id.index]);
        }

        let priority = |it: &Option<Arc<Request>>| it.as_ref().map(|it| it.priority());
        let [from, to] = [&old, &request].map(|it| priority(it).unwrap_or(Priority::Normal));
        if from != to {
            scheduler.config.observers.iter().for_each(|it| it.priority(self.seat_id(), to));
        }
        old
    }

    /// Takes any berths that the job needs, and says how many. If it cannot, it leaves the job to the
    /// request's threads.
    fn admit(&self, job: Job) -> Option<(Job, Option<Arc<Request>>, usize)> {
        let request = self.scheduler.request_of(&job).cloned();
        // In a pool that has terminated, nobody would come for it.
        let must = self.scheduler.life.state() == PoolState::Terminated;
        match self.take_berths(request.as_ref(), must) {
            Some(berths) => Some((job, request, berths)),
            None => {
                self.scheduler.post(job);
                None
            }
        }
    }

    /// For a worker between tasks. It keeps the label and the berth for as long as it has such jobs.
    #[inline(never)]
    pub(super) fn take_on(&self, job: Job) -> Option<Job> {
        // It was displaced as it began to search, for the sake of a label that no longer holds.
        if self.take_turn_back() {
            self.scheduler.ask(&self.seat.view, Question::HasRival);
        }
        let job = match self.serves_job(&job) {
            true if self.activity.get() == Activity::Running => return Some(job),
            true => job,
            false => self.change_request_for(job)?,
        };
        self.set_activity(Activity::Running);
        self.show_thread();
        self.scheduler.note_label(&self.seat.view);
        Some(job)
    }

    fn change_request_for(&self, job: Job) -> Option<Job> {
        self.leave_team();
        let (job, request, berths) = self.admit(job)?;
        self.relabel(request);
        if berths > 0 {
            self.post_foreign_forks();
        }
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
            self.free_newest_berths(usize::MAX);
        }
    }

    /// Whether the limit of the request at this address covers the thread's work.
    pub(super) fn works_within(&self, limited: usize) -> bool {
        let request = self.seat.serving.request.borrow();
        Request::teams(request.as_ref()).any(|(it, _)| Request::address(Some(it)) == limited)
    }

    /// Whether another thread should have this one's berth.
    pub(super) fn is_in_crowded_team(&self) -> bool {
        let request = self.seat.serving.request.borrow();
        Request::teams(request.as_ref()).any(|(_, team)| team.is_crowded())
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
        let (job, request, berths) = self.admit(job)?;
        erased(|| self.run_served(job, activity), |run| self.as_servant(request, berths, run))
    }

    /// Runs `code`, which must not unwind, for a request or for none. It may first wait for a berth.
    #[inline(always)]
    pub fn serve<R>(&self, request: Option<&Arc<Request>>, code: impl FnOnce() -> R) -> R {
        if self.serves(request) { code() } else { erased(code, |code| self.switch(request, code)) }
    }

    #[cold]
    fn switch(&self, request: Option<&Arc<Request>>, code: &mut dyn FnMut()) {
        let request = request.filter(|request| request.is_in(self.scheduler));
        let berths = self.take_berths(request, true).unwrap_or(0);
        self.as_servant(request.cloned(), berths, code);
    }

    fn as_servant(&self, request: Option<Arc<Request>>, berths: usize, code: &mut dyn FnMut()) {
        if Request::teams(request.as_ref()).next().is_some() {
            // The lanes may close, and what is in them now is not the team's.
            self.evacuate_lanes();
        }
        let outer = self.relabel(request);
        self.show_thread();
        self.scheduler.note_label(&self.seat.view);
        self.in_new_segment(code);
        self.relabel(outer);
        self.free_newest_berths(berths);
        self.scheduler.note_label(&self.seat.view);
    }
}
