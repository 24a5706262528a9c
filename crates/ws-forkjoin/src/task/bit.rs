//! The bits of a task's state word.

/// A handle exists. It owns the memory together with `QUEUED`.
pub(crate) const HANDLE: u32 = 1;
/// The job exists, or if the task is `DEFERRED`, it is not `DONE`.
pub(crate) const QUEUED: u32 = 1 << 1;
/// Someone has the right to call or drop the closure.
pub(crate) const CLAIMED: u32 = 1 << 2;
/// The closure is gone, and the bits below are final.
pub(crate) const DONE: u32 = 1 << 3;
/// `cancel` came before `DONE`. It overrides the outcome.
pub(crate) const CANCEL: u32 = 1 << 4;
/// The outcome is a value.
pub(crate) const VALUE: u32 = 1 << 5;
/// The outcome is a panic, in the side table.
pub(crate) const PANIC: u32 = 1 << 6;
/// The task was dropped, gave up, or stopped because it was told of a cancellation. That overrides any value.
pub(crate) const SKIPPED: u32 = 1 << 7;
/// The side table has wakers or a token, which must hear of `DONE` and `CANCEL`.
pub(crate) const WATCHED: u32 = 1 << 8;
/// The handle has taken the outcome, or disposed of it.
pub(crate) const TAKEN: u32 = 1 << 9;
/// The job went to the submission queue.
pub(crate) const SUBMITTED: u32 = 1 << 10;
/// It was forked into a scope from behind a shield, which hides that scope's cancellation.
pub(crate) const SHIELDED: u32 = 1 << 11;
/// It is detached and descends from a task, so `shutdown_now` does not keep it from starting.
pub(crate) const FORKED: u32 = 1 << 12;
/// The bits that say nothing of a task's progress.
pub(crate) const FIXED: u32 = SUBMITTED | SHIELDED | FORKED | FIRST | WATCHES_QUEUE;
/// The node may have edges, which must hear of `DONE`.
pub(crate) const LINKED: u32 = 1 << 13;
/// The edges have joiners' marks.
pub(crate) const MARKED: u32 = 1 << 14;
/// It was made `WAITING`. Its jobs are references to its node, and any number may exist.
pub(crate) const DEFERRED: u32 = 1 << 15;
/// It is not ready. Whoever clears this queues a job.
pub(crate) const WAITING: u32 = 1 << 16;
/// The first prerequisite to end makes it ready.
pub(crate) const NEEDS_ANY: u32 = 1 << 17;
/// A prerequisite that fails makes it `DOOMED`.
pub(crate) const NEEDS_SUCCESS: u32 = 1 << 18;
/// It is to be skipped.
pub(crate) const DOOMED: u32 = 1 << 19;
/// It is never ready, and gets its value from outside.
pub(crate) const PROMISED: u32 = 1 << 20;
/// Its closure may ask to be called again.
pub(crate) const RESUMABLE: u32 = 1 << 21;
/// It has done so.
pub(crate) const STARTED: u32 = 1 << 22;
/// It was woken while it ran.
pub(crate) const WOKEN: u32 = 1 << 23;
/// It was cancelled while nobody had claimed it, so it never runs again.
pub(crate) const WITHDRAWN: u32 = 1 << 24;
/// Its pool lists it.
pub(crate) const IN_POOL: u32 = 1 << 25;
/// It is a timer's.
pub(crate) const TIMED: u32 = 1 << 26;
/// It was the first to end, of the prerequisites of a task that `NEEDS_ANY`.
pub(crate) const WON: u32 = 1 << 27;
/// It is a future that has no waker left.
pub(crate) const UNWAKEABLE: u32 = 1 << 28;
/// Its deadline cancelled it, or the prerequisite whose failure it took over.
pub(crate) const TIMED_OUT: u32 = 1 << 29;
/// It is a request's first task, so the token that it inherits is the request's.
pub(crate) const FIRST: u32 = 1 << 30;
/// The side table had a [`Queued`](super::Queued).
pub(crate) const WATCHES_QUEUE: u32 = 1 << 31;
/// The bits that only say when a task runs and who hears of it. No `unsafe` relies on them.
pub(crate) const STEERING: u32 = SUBMITTED
    | MARKED
    | WAITING
    | NEEDS_ANY
    | NEEDS_SUCCESS
    | DOOMED
    | PROMISED
    | RESUMABLE
    | WOKEN
    | IN_POOL
    | TIMED
    | WON
    | UNWAKEABLE
    | TIMED_OUT;
