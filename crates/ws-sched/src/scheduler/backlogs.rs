//! Queueing and taking the jobs of requests that are in no lane.

use std::sync::Arc;

use ws_sync::atomic::{Ordering, fence};

use crate::job::Wanted;
use crate::places::Place;
use crate::{Job, Request, Scheduler, TaskId};

impl Scheduler {
    /// The job's request, if it has one in this pool.
    #[inline]
    pub(crate) fn request_of<'job>(&self, job: &'job Job) -> Option<&'job Arc<Request>> {
        self.has_requests().then(|| job.request().filter(|request| request.is_in(self)))?
    }

    /// Puts jobs of one request in its backlog. See `SharedQueue::put` for `alone`.
    pub(crate) fn add_to_backlog(
        &self,
        request: &Arc<Request>,
        jobs: &mut dyn Iterator<Item = Job>,
        alone: bool,
    ) {
        for job in jobs {
            self.requests.count_in();
            request.backlog.put(job, alone);
        }
        let spent = request.backlog.sift();
        self.requests.count_out(spent.len());
        self.offer_backlog(request);
        spent.into_iter().for_each(|job| job.discard(self));
    }

    /// Call after adding to a backlog, and after its team has ceased to be full.
    pub(crate) fn offer_backlog(&self, request: &Arc<Request>) {
        if request.backlog.len() > 0
            && !Request::teams(Some(request)).any(|(_, team)| team.holds_back(request))
        {
            self.list(request, None);
        }
    }

    /// It calls even if the board was marked, since this one may outrank those that were there.
    pub(crate) fn list(&self, request: &Arc<Request>, first: Option<Job>) {
        self.places.board.list(request, first);
        self.places.mark(Place::Requests);
        // Pairs with the fences in `call_to_all_marked`, `Search::listen` and `note_new_rival`.
        fence(Ordering::SeqCst);
        self.call(Place::Requests, 1);
    }

    pub(crate) fn take_from_backlog(&self, request: &Request, wanted: Wanted) -> Option<Job> {
        request.backlog.take(wanted).inspect(|_| self.requests.count_out(1))
    }

    /// A job of the best request on the board.
    #[inline(never)]
    pub(crate) fn take_from_board(&self) -> Option<Job> {
        loop {
            let best = self.rank_at(Place::Requests)?.priority;
            let Some(listing) = self.places.board.take(best) else { continue };
            let request = &listing.request;
            if listing.first.is_some() {
                self.note_dequeued(request);
                return listing.first;
            }
            let job = self.take_from_backlog(request, Wanted::Anything);
            self.offer_backlog(request);
            if job.is_some() {
                return job;
            }
        }
    }

    /// Call when a request's first task has been claimed. If its job is still queued, that frees its
    /// place.
    pub fn withdraw(&self, request: &Request) {
        // The flag was set before the task could be claimed, and is never set again.
        if request.is_queued()
            && let Some(listing) = self.places.board.unlist_if(request, Request::is_queued)
        {
            self.note_dequeued(request);
            listing.first.into_iter().for_each(|job| job.discard(self));
            self.note_queue_emptied();
        }
    }

    /// Discards the [posted](Self::post) job that would begin `request`, unless a thread has it. Returns
    /// whether it did.
    pub fn recall(&self, request: &Request, first: TaskId) -> bool {
        let Some(job) = request.backlog.take_alone(first) else { return false };
        self.requests.count_out(1);
        self.places.board.unlist_if(request, |_| true);
        job.discard(self);
        self.note_queue_emptied();
        true
    }

    /// Counts the wait of a request whose first task starts now, or never will.
    pub fn note_wait(&self, request: &Request, has_started: bool) {
        self.requests.waits[request.priority() as usize].record(request.age(), has_started);
    }

    pub(crate) fn discard_unstarted_requests(&self) {
        for listing in self.places.board.take_unstarted() {
            self.note_dequeued(&listing.request);
            listing.first.into_iter().for_each(|job| job.discard(self));
        }
    }

    fn note_dequeued(&self, request: &Request) {
        self.intake(request.priority()).count_taken(1);
        self.offer_room(request.priority());
    }
}
