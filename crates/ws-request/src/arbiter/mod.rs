//! A pool's requests, and the answers that they give to the scheduler's hooks.

mod jobs;
mod label;
mod limits;
mod preempt;
mod tick;

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crossbeam_utils::CachePadded;
pub(crate) use jobs::recall;
pub use jobs::{queue_first_job, withdraw};
use label::Label;
use tick::Ticks;
#[cfg(loom)]
pub use tick::tick;
use ws_sched::{
    Absence, Arbiter, Entry, Event, Job, PanicHandler, Priority, QueueId, Queues, RequestRef,
    Scheduler, Seat, Service, Sleep, Table, Threads, Turns, Wanted,
};
use ws_sync::clock::Deadline;

use crate::capacity::Capacity;
use crate::rank::{Boost, PRIORITIES, Rank, Standing, priorities};
use crate::request::Request;
use crate::run_queue::RunQueue;
use crate::waits::{PriorityStats, Waits};

/// What a pool keeps for its requests.
pub(crate) struct Requests {
    pool: Weak<Scheduler>,
    this: Weak<Self>,
    turns: Arc<Turns>,
    queues: Arc<Queues>,
    threads: Arc<Threads>,
    panics: PanicHandler,
    /// By seat.
    labels: Table<CachePadded<Label>>,
    /// Stands for all plain work. It has no jobs of its own.
    plain: Arc<Request>,
    boost: Boost,
    run_queue: CachePadded<RunQueue>,
    ticks: CachePadded<Ticks>,
    pub(crate) waits: CachePadded<[Waits; PRIORITIES]>,
    /// How many requests exist. Models leave it out, as they do the flag that follows it.
    alive: CachePadded<Mutex<usize>>,
}

impl Service for Requests {
    fn new(pool: &Scheduler) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            pool: Arc::downgrade(&pool.share()),
            this: this.clone(),
            turns: pool.turns.clone(),
            queues: pool.queues.clone(),
            threads: pool.threads.clone(),
            panics: pool.panics().clone(),
            labels: Table::default(),
            plain: Arc::new(Request::new(0, Priority::Normal, None, None)),
            boost: Boost::default(),
            run_queue: RunQueue::new(pool.queues.clone()).into(),
            ticks: CachePadded::default(),
            waits: CachePadded::default(),
            alive: CachePadded::default(),
        })
    }

    fn on_event(&self, _: &Scheduler, event: Event) {
        if event == Event::Discarding {
            self.run_queue
                .take_unstarted()
                .into_iter()
                .for_each(|listing| self.discard(listing.first));
        }
    }
}

/// A request's share in the count. With the last one, the scheduler stops asking the arbiter.
struct Alive(Weak<Scheduler>);

impl Alive {
    fn count(pool: &Scheduler, change: isize) {
        let requests = pool.service::<Requests>();
        let mut alive = requests.alive.lock().unwrap_or_else(PoisonError::into_inner);
        *alive = alive.wrapping_add_signed(change);
        if pool.sleep.has_requests() != (*alive > 0) {
            let arbiter = || requests.this.upgrade().expect("its pool owns it") as Arc<dyn Arbiter>;
            pool.sleep.set_has_requests(&arbiter, *alive > 0);
        }
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.upgrade().inspect(|pool| Self::count(pool, -1));
    }
}

/// A request that at most `max_threads` threads of `pool` work on. They count against the limits of its
/// `caller` too.
pub fn new_request(
    pool: &Scheduler,
    (priority, max_threads, deadline): (Priority, Option<usize>, Deadline),
    caller: Option<&RequestRef>,
) -> Arc<Request> {
    let caller = caller.filter(|it| it.pool() == pool.number).map(Request::share);
    let mut request = Request::new(pool.number, priority, max_threads, caller.as_ref());
    Alive::count(pool, 1);
    request.alive = Some(Box::new(Alive(pool.service::<Requests>().pool.clone())));
    request.deadline = deadline;
    Arc::new(request)
}

/// The figures of each priority, and how many of the scheduler's queued tasks are submitted requests. It
/// has this many plain `submissions`.
pub fn priority_stats(pool: &Scheduler, submissions: usize) -> (Vec<PriorityStats>, usize) {
    let (requests, mut unstarted) = (pool.existing_service::<Requests>(), 0);
    let read = |priority| {
        let firsts = requests.map_or(0, |it| it.run_queue.unstarted(priority));
        unstarted += firsts;
        let plain = if priority == Priority::Normal { submissions } else { 0 };
        // The scheduler still counts a cancelled submission until its job has been purged.
        let queued =
            Capacity::of(pool, priority).map_or(firsts + plain, |it| it.used().max(firsts));
        requests.map_or(&Waits::default(), |it| &it.waits[priority as usize]).read(queued)
    };
    (priorities().map(read).collect(), unstarted)
}

impl Requests {
    #[inline]
    fn label(&self, seat: &Seat) -> &Label {
        self.labels.get_or_init(seat.id.index, CachePadded::default)
    }

    /// `None` stands for plain work.
    fn rank(&self, standing: Option<Standing>) -> Rank {
        self.boost.rank(standing.unwrap_or_else(|| self.plain.standing()))
    }

    fn rank_in(&self, seat: &Seat) -> Rank {
        self.rank(self.label(seat).standing())
    }

    /// The rank of the jobs in a queue, unless no idle thread may have any.
    fn rank_of(&self, queue: QueueId) -> Option<Rank> {
        match queue {
            QueueId::Shared | QueueId::Submissions => Some(self.rank(None)),
            QueueId::Requests => self.run_queue.firsts().map(|first| self.rank(Some(first))).max(),
            QueueId::Forks(seat) | QueueId::Joins(seat) => Some(self.queues.seat(seat))
                .filter(|it| it.reserved_for() == 0)
                .map(|it| self.rank_in(it)),
        }
    }

    fn refresh_labels(&self, sleep: &Sleep) {
        sleep.seats_in_use().for_each(|seat| self.label(seat).refresh(seat));
    }
}

impl Arbiter for Requests {
    fn push(
        &self,
        sleep: &Sleep,
        request: &RequestRef,
        jobs: &mut dyn Iterator<Item = Job>,
        alone: bool,
    ) {
        self.add_to_backlog(sleep, &Request::share(request), jobs, alone);
    }

    fn pop(&self, sleep: &Sleep) -> Option<Job> {
        self.take_best_job(sleep)
    }

    fn pop_from(&self, request: &RequestRef, wanted: Wanted) -> Option<Job> {
        self.take_from_backlog(Request::of(request), wanted)
    }

    fn best_queue(&self, sleep: &Sleep) -> Option<QueueId> {
        self.best(sleep).map(|(queue, _)| queue)
    }

    fn outranks(&self, sleep: &Sleep, better: QueueId, other: QueueId) -> bool {
        let Some(rank) = self.rank_of(other) else { return false };
        // A spare may get a preempted thread's turn and find the urgent job gone. It must then give that turn back. If
        // it took low work instead, the preempted thread would stay paused, and paused threads would pile up.
        let is_owed_turn = |preempted| !self.comes_before(sleep, (other, rank), preempted);
        self.rank_of(better).is_some_and(|better| better.outranks(rank))
            || self.best_preempted(sleep).is_some_and(is_owed_turn)
    }

    fn enter(&self, sleep: &Sleep, seat: &Seat, request: &RequestRef, must: bool) -> Option<Entry> {
        self.take_permits(sleep, seat, &Request::share(request), must)
    }

    fn leave(&self, sleep: &Sleep, seat: &Seat, permits: usize) {
        self.free_permits(sleep, seat, permits);
    }

    fn set_request(&self, sleep: &Sleep, seat: &Seat, request: Option<&RequestRef>) {
        self.relabel(sleep, seat, request.map(Request::share));
    }

    fn while_away(&self, sleep: &Sleep, seat: &Seat, absence: Absence, wait: &mut dyn FnMut()) {
        let _absent = self.leave_for(sleep, seat, absence);
        wait();
    }

    fn while_lending(
        &self,
        sleep: &Sleep,
        lender: Option<&RequestRef>,
        borrower: Option<&RequestRef>,
        wait: &mut dyn FnMut(),
    ) {
        let between =
            [lender, borrower].map(|it| it.map_or_else(|| self.plain.clone(), Request::share));
        let loan = Loan { requests: self, sleep, between };
        loan.set(true);
        wait();
    }

    fn find_turn(&self, sleep: &Sleep, queue: QueueId, width: usize) -> bool {
        self.find_turn_for(sleep, queue, width)
    }

    fn make_room(&self, sleep: &Sleep, priority: Priority) -> bool {
        self.replace_lower_thread(sleep, priority)
    }

    fn give_out_turns(&self, sleep: &Sleep) -> bool {
        self.give_out_free_turns(sleep)
    }

    fn should_stop_searching(&self, sleep: &Sleep, best: Option<QueueId>, is_late: bool) -> bool {
        let Some(preempted) = self.best_preempted(sleep) else { return false };
        let best = best.and_then(|queue| Some((queue, self.rank_of(queue)?)));
        // As a rule the worker parks first, since the kernel may run the thread that it wakes in its place.
        if !best.is_some_and(|best| self.comes_before(sleep, best, preempted)) {
            return true;
        }
        if is_late {
            // Its turn would only be sent back to the queue that it cannot get a job from.
            sleep.restore(preempted.0);
        }
        is_late
    }

    fn should_give_way(&self, sleep: &Sleep, seat: &Seat, is_needed: bool) -> bool {
        self.label(seat).note_processor();
        self.ticks.note_answer();
        !seat.is_preempted() && self.has_better_rival(sleep, seat, is_needed)
    }

    fn on_running(&self, sleep: &Sleep, seat: &Seat) {
        self.label(seat).note_processor();
        self.check_new_rival(sleep);
    }

    fn on_parking(&self, sleep: &Sleep, preempted: Option<&Seat>) {
        if let Some(seat) = preempted {
            // It may have come to better work just as it was preempted, or there may be worse by now.
            self.take_turns(sleep, &mut std::iter::once(self.rank_in(seat)));
            self.tick_soon(sleep);
        } else if let Some(deque) = self.unserved_queue(sleep).filter(|it| it.seat().is_some()) {
            // It may have had no turn because this worker was on its way.
            self.find_turn_for(sleep, deque, 1);
        }
    }
}

/// A task's wait for a task of another request, which inherits its priority meanwhile.
struct Loan<'a> {
    requests: &'a Requests,
    sleep: &'a Sleep,
    between: [Arc<Request>; 2],
}

impl Loan<'_> {
    fn set(&self, is_on: bool) {
        if self.requests.run_queue.set_loan((&self.between[0], &self.between[1]), is_on) {
            self.requests.refresh_labels(self.sleep);
            self.requests.rebalance(self.sleep);
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.set(false);
    }
}
