//! The hooks through which a crate above decides which work runs first.

use std::any::Any;

use super::Sleep;
use crate::job::{Job, Priority, RequestRef, Wanted};
use crate::queues::QueueId;
use crate::seat::Seat;

/// What a thread that parks in mid-task waits for, as its own request sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// For work that the request's other threads are running.
    OwnWork,
    /// For something that may need a thread which does not work on the request yet.
    OtherWork,
    /// For its turn at a stream's source. It has no work in hand.
    NoWork,
}

/// The permits that [`Arbiter::enter`] has found for a thread.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// How many to give back to [`Arbiter::leave`].
    pub permits: usize,
    /// Whether some are only promised. The thread then has them after its next [`Arbiter::while_away`].
    pub must_wait: bool,
}

/// Ranks a pool's requests, limits their threads and moves turns between them.
///
/// The scheduler asks it nothing while the pool [has no request](Sleep::set_has_requests). Each `request`
/// is one of this pool's, and each `seat` is the calling thread's unless a method says otherwise. No method
/// may unwind.
pub trait Arbiter: Any + Send + Sync {
    // Which job runs next.

    /// Keeps jobs of a request that go in no deque. See `SharedQueue::put` for `alone`.
    fn push(
        &self,
        sleep: &Sleep,
        request: &RequestRef,
        jobs: &mut dyn Iterator<Item = Job>,
        alone: bool,
    );

    /// Takes a job of the best request that has any. This is the queue [`QueueId::Requests`].
    fn pop(&self, sleep: &Sleep) -> Option<Job>;

    /// Takes a job of this request.
    fn pop_from(&self, request: &RequestRef, wanted: Wanted) -> Option<Job>;

    /// The marked queue with the best work that an idle thread may take.
    fn best_queue(&self, sleep: &Sleep) -> Option<QueueId>;

    /// Whether a thread should pass `other` over. It should if the work in `better` ranks well above that, or if a
    /// preempted thread has a better claim to the turn.
    fn outranks(&self, sleep: &Sleep, better: QueueId, other: QueueId) -> bool;

    // Whether a thread may work on a request.

    /// Takes the permits that the thread lacks. If one is not free it takes none, unless it `must` enter.
    fn enter(&self, sleep: &Sleep, seat: &Seat, request: &RequestRef, must: bool) -> Option<Entry>;

    /// Gives back the thread's newest permits.
    fn leave(&self, sleep: &Sleep, seat: &Seat, permits: usize);

    /// Notes whose work the thread runs from now on.
    fn set_request(&self, sleep: &Sleep, seat: &Seat, request: Option<&RequestRef>);

    /// Runs `wait`, in which the thread parks, and returns once it has all its permits.
    fn while_away(&self, sleep: &Sleep, seat: &Seat, absence: Absence, wait: &mut dyn FnMut());

    /// Runs `wait` while the `borrower` has at least the priority of the `lender`.
    fn while_lending(
        &self,
        sleep: &Sleep,
        lender: Option<&RequestRef>,
        borrower: Option<&RequestRef>,
        wait: &mut dyn FnMut(),
    );

    // Whether a thread should give way.

    /// No turn is free for this queue, which wants `width` more threads. Returns whether it has freed one.
    fn find_turn(&self, sleep: &Sleep, queue: QueueId, width: usize) -> bool;

    /// A thread with this priority has found no room. Returns whether it may go on in place of a lower one.
    fn make_room(&self, sleep: &Sleep, priority: Priority) -> bool;

    /// Gives each free turn to a preempted thread or to better work. Returns false once none is preempted.
    fn give_out_turns(&self, sleep: &Sleep) -> bool;

    /// Whether a worker that looks for a job should park instead, so that a preempted thread gets its
    /// turn. It `is_late` if it has been trying `best` in vain.
    fn should_stop_searching(&self, sleep: &Sleep, best: Option<QueueId>, is_late: bool) -> bool;

    /// Whether an interrupted thread should leave its work. It `is_needed` if that would leave a task or
    /// forks behind.
    fn should_give_way(&self, sleep: &Sleep, seat: &Seat, is_needed: bool) -> bool;

    /// The thread in this seat, which may be another's, has taken a turn or changed its work.
    fn on_running(&self, sleep: &Sleep, seat: &Seat);

    /// A worker has run out of jobs, or the thread in a `preempted` seat is about to pause.
    fn on_parking(&self, sleep: &Sleep, preempted: Option<&Seat>);
}
