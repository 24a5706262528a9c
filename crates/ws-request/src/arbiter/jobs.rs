//! Queueing and taking the jobs of requests that are in no deque.

use std::sync::Arc;

use ws_sched::{Admission, Job, QueueId, Scheduler, Sleep, TaskId, Wanted};
use ws_sync::atomic::{Ordering, fence};

use super::Requests;
use crate::request::Request;

/// Queues the job of a request's first task.
pub fn queue_first_job(admission: Admission<'_>, request: &Arc<Request>, job: Job) {
    let pool = admission.pool();
    pool.queues.count_request_jobs(1);
    pool.service::<Requests>().list(&pool.sleep, request, Some(job));
}

/// Call when a request's first task has been claimed. It discards the job if that is still queued.
pub fn withdraw(pool: &Scheduler, request: &Request) {
    let requests = pool.service::<Requests>();
    // The flag was set before the task could be claimed, and is never set again.
    if request.is_queued()
        && let Some(listing) = requests.run_queue.unlist_if(request, Request::is_queued)
    {
        requests.discard(listing.first);
        pool.on_job_removed();
    }
}

/// Discards the posted job that would begin an invoked request, unless a thread has it. Returns whether it did.
pub(crate) fn recall(pool: &Scheduler, request: &Request, first: TaskId) -> bool {
    let Some(job) = request.backlog.take_alone(first) else { return false };
    let requests = pool.service::<Requests>();
    requests.run_queue.unlist_if(request, |_| true);
    requests.discard(Some(job));
    pool.on_job_removed();
    true
}

impl Requests {
    pub(super) fn discard(&self, job: Option<Job>) {
        if let Some(job) = job {
            self.queues.count_request_jobs(-1);
            job.discard(&self.panics);
        }
    }

    pub(super) fn add_to_backlog(
        &self,
        sleep: &Sleep,
        request: &Arc<Request>,
        jobs: &mut dyn Iterator<Item = Job>,
        alone: bool,
    ) {
        for job in jobs {
            self.queues.count_request_jobs(1);
            request.backlog.put(job, alone);
        }
        let spent = request.backlog.purge();
        self.offer_backlog(sleep, request);
        spent.into_iter().for_each(|job| self.discard(Some(job)));
    }

    /// Call after adding to a backlog, and after its request has a free permit again.
    pub(super) fn offer_backlog(&self, sleep: &Sleep, request: &Arc<Request>) {
        if !request.backlog.is_empty()
            && !Request::limits(Some(request)).any(|(_, limit)| limit.holds_back(request))
        {
            self.list(sleep, request, None);
        }
    }

    /// It notifies even if the queue was marked, since this request may outrank those that were there.
    fn list(&self, sleep: &Sleep, request: &Arc<Request>, first: Option<Job>) {
        self.run_queue.list(request, first);
        self.queues.mark(QueueId::Requests);
        // Pairs with the fences in `Sleep::on_turn_freed`, `Search::spin` and `check_new_rival`.
        fence(Ordering::SeqCst);
        sleep.notify(QueueId::Requests, 1);
    }

    pub(super) fn take_from_backlog(&self, request: &Request, wanted: Wanted) -> Option<Job> {
        request.backlog.take(wanted).inspect(|_| self.queues.count_request_jobs(-1))
    }

    pub(super) fn take_best_job(&self, sleep: &Sleep) -> Option<Job> {
        loop {
            let best = self.rank_of(QueueId::Requests)?.priority;
            let Some(listing) = self.run_queue.take(best) else { continue };
            if listing.first.is_some() {
                self.queues.count_request_jobs(-1);
                return listing.first;
            }
            let job = self.take_from_backlog(&listing.request, Wanted::Anything);
            self.offer_backlog(sleep, &listing.request);
            if job.is_some() {
                return job;
            }
        }
    }
}
