//! Cancellation as a running task sees it. Nothing here happens unless the task's own code asks.

use std::panic::{panic_any, resume_unwind};
use std::thread;
use std::time::Instant;

use ws_sched::Local;

use crate::context::{Context, Token, cancellation_epoch, publish_cancellation};

pub(crate) const NEEDED_CANCELLED: &str = "needed the result of a task that was cancelled";

/// The error of code that has asked, and stopped because its task is cancelled.
///
/// It is also the payload with which [`cancellation_point`] unwinds. That runs no panic hook and reaches
/// no handler, and code that catches panics inside a task should resume it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the task was cancelled")]
pub struct Cancelled;

/// Whether the enclosing task, or one that it descends from, has been cancelled.
///
/// If you stop early for this, say so in the result. [`check_cancelled`] does that for you.
#[inline]
#[must_use = "to stop here, call `check_cancelled`"]
pub fn is_cancelled() -> bool {
    Context::with_current(|context| {
        let token = context.map(Context::token);
        token.inspect(|it| it.catch_up_with_clock()).is_some_and(Token::is_cancelled)
    })
}

/// Gives an error if the enclosing task [is cancelled](is_cancelled), so that `?` stops the work.
///
/// In a task from `Pool::task`, the thread may also pause here for more urgent work, as at a join.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// fn collatz_steps(mut n: u64) -> Result<u32, ws_pool::Cancelled> {
///     let mut steps = 0;
///     while n > 1 {
///         ws_pool::check_cancelled()?;
///         n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
///         steps += 1;
///     }
///     Ok(steps)
/// }
/// assert_eq!(ws_pool::fork(|| collatz_steps(27)).join(), Ok(111));
/// ```
#[inline]
pub fn check_cancelled() -> Result<(), Cancelled> {
    if Context::with_current(|context| context.is_some_and(|it| it.request().is_some())) {
        Local::with_current(|local| local.map(Local::give_way));
    }
    if is_cancelled() { Err(Cancelled) } else { Ok(()) }
}

/// As [`check_cancelled`], but it unwinds out of the enclosing task, without a message.
///
/// The unwinding does what a panic's would: it poisons a lock that is held, and it aborts if it leaves
/// a C callback or a destructor that another unwinding runs. So use it only where you know every caller.
/// It does nothing on a thread that is unwinding already, or where panics abort.
#[inline]
pub fn cancellation_point() {
    if check_cancelled().is_err() && cfg!(panic = "unwind") && !thread::panicking() {
        resume_unwind(Box::new(Cancelled));
    }
}

/// When the enclosing task's time is up: the earliest deadline of the requests that it is part of.
///
/// Pass it on to a call that has a timeout of its own. Once it has passed, [`check_cancelled`] fails in
/// this task. It is `None` inside [`uncancellable`].
pub fn deadline() -> Option<Instant> {
    Context::with_current(|context| context?.token().show_deadline().instant())
}

/// Hides the caller's cancellation from `code`, including the `shutdown_now` of each pool that the caller
/// is inside.
///
/// The same goes for all the work that `code` starts, on any thread, but not for tasks forked earlier.
/// What it cancels itself, through a handle or a [`try_scope`](crate::try_scope), is cancelled as usual.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let outcome: Result<(), _> = ws_pool::try_scope(|scope| {
///     _ = scope.fork(|| Err::<(), _>("failed")).try_join();
///     assert!(ws_pool::is_cancelled());
///     assert!(!ws_pool::uncancellable(|| ws_pool::fork(ws_pool::is_cancelled).join()));
///     Ok(())
/// });
/// assert_eq!(outcome, Err("failed"));
/// ```
#[doc(alias = "shield")]
pub fn uncancellable<R>(code: impl FnOnce() -> R) -> R {
    Context::with_current(|outer| Context::within(outer, true, None).enter(code))
}

/// Runs `code` in a context of its own, through whose token it can be cancelled apart from its caller.
pub fn with_own_context<R>(code: impl FnOnce(&Context<'_>) -> R) -> R {
    Context::with_current(|outer| {
        let context = Context::within(outer, false, None);
        context.enter(|| code(&context))
    })
}

/// [`is_cancelled`] for a loop that asks after each item, at the cost of one load.
#[derive(Debug, Default)]
pub struct CancellationWatch {
    /// The epoch of the last no.
    clean_at: u64,
}

impl CancellationWatch {
    /// Call it from one task only.
    #[inline(always)]
    pub fn is_cancelled(&mut self) -> bool {
        let epoch = cancellation_epoch();
        if epoch == self.clean_at {
            return false;
        }
        let is_cancelled = ask_out_of_line();
        self.clean_at = if is_cancelled { 0 } else { epoch };
        is_cancelled
    }
}

#[cold]
#[inline(never)]
fn ask_out_of_line() -> bool {
    is_cancelled()
}

/// For a caller that needs a cancelled task's result: quiet if it is cancelled too.
#[cold]
#[track_caller]
pub(crate) fn unwind_cancelled(message: &'static str) -> ! {
    // A `shutdown_now` may have dropped the task before it has published.
    publish_cancellation();
    if cfg!(panic = "unwind") && is_cancelled() {
        resume_unwind(Box::new(Cancelled));
    }
    panic_any(message)
}

/// Continues an unwinding that was caught at the edge of a scope or a pool. If only the work inside
/// was cancelled, nobody further out expects a silent one.
#[cold]
pub(crate) fn resume(payload: ws_sched::Payload) -> ! {
    if payload.is::<Cancelled>() {
        unwind_cancelled(NEEDED_CANCELLED)
    } else {
        resume_unwind(payload)
    }
}
