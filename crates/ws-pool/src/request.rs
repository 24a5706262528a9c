//! Tasks with a priority, a limit or a deadline, and submitting from async code.

use std::time::{Duration, Instant};

use ws_request::{Terms, invoke_request, submit_request};

use crate::{JoinError, JoinHandle, Pool, Priority, Rejected, Submission};

/// The settings for a task and its descendants, from [`Pool::task`].
///
/// It can be used any number of times. Each use makes one *request*, which has a limit and a deadline
/// of its own, and shares the pool fairly with those of its priority.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use std::time::Duration;
/// use ws_pool::{Pool, Priority, prelude::*};
///
/// let pool = Pool::new();
/// let urgent = pool.task().priority(Priority::High).max_threads(2).timeout(Duration::from_secs(60));
/// assert_eq!(urgent.submit(|| 6 * 7)?.try_join()?, 42);
/// let values = [1, 2, 3];
/// assert_eq!(urgent.invoke(|| values.par_iter().sum::<i32>())?, 6);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "it starts nothing by itself"]
pub struct TaskBuilder<'pool> {
    pool: &'pool Pool,
    terms: Terms,
}

impl Pool {
    /// Begins a task that has a priority, a limit on its threads or a timeout.
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder { pool: self, terms: Terms::default() }
    }

    /// As [`submit`](Self::submit), but the future waits for room, and no thread does.
    ///
    /// The task is a closure. To run a future on the pool, use [`submit_future`](Self::submit_future):
    /// one that the closure returns is not polled.
    ///
    /// ```
    /// # async fn serve(pool: &ws_pool::Pool) -> Result<(), Box<dyn std::error::Error>> {
    /// let answer = pool.submit_async(|| 6 * 7).await?.cancel_on_drop();
    /// assert_eq!(answer.await?, 42);
    /// # Ok(()) }
    /// ```
    pub fn submit_async<T, F>(&self, task: F) -> Submission<F>
    where
        F: FnOnce() -> T + Send + 'static, // To run a future, use `Pool::submit_future`.
        T: Send + 'static,
    {
        Submission::new(self.scheduler(), None, task)
    }
}

impl TaskBuilder<'_> {
    /// How urgent the task is. It takes the turns of threads that have lower work, which pause at
    /// their next join, fork, block of a stream or [`check_cancelled`](crate::check_cancelled).
    /// Lower work still gets a small share.
    ///
    /// A task that joins a lower one lends it its priority. The default is [`Priority::Normal`], or
    /// for [`invoke`](Self::invoke) the caller's.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.terms.priority = Some(priority);
        self
    }

    /// How many threads may work on the task and its descendants at once. With 1 they run one after
    /// another, and 0 is refused.
    ///
    /// A thread inside [`blocking`](crate::blocking) counts too. So this also limits downloads or subprocesses,
    /// and may be above the pool's parallelism. Tasks that block on each other need a thread each.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.terms.max_threads = Some(threads);
        self
    }

    /// Cancels the task this long after the call that starts it.
    ///
    /// If it has not started by then, it is dropped, and its error is [`JoinError::TimedOut`]. If it runs, it
    /// goes on until it or a descendant [asks](crate::check_cancelled), and then gets that error in place of
    /// its value. If none of them is told, the value stands.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout = Some(timeout);
        self
    }

    /// As [`timeout`](Self::timeout), at a given instant. With both, the earlier one counts.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let (pool, end) = (ws_pool::Pool::new(), Instant::now() + Duration::from_secs(60));
    /// assert_eq!(pool.task().deadline(end).invoke(ws_pool::deadline).unwrap(), Some(end));
    /// ```
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.terms.deadline = Some(deadline);
        self
    }

    /// As [`Pool::submit`]. Each priority has a queue of its own.
    ///
    /// # Errors
    /// Also hands the task back if its timeout passes while it waits for room, if the timer thread
    /// cannot start, or if `max_threads` is 0.
    pub fn submit<T, F>(self, task: F) -> Result<JoinHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        submit_request(self.pool.scheduler(), self.terms, true, task)
    }

    /// As [`submit`](Self::submit), but hands the task back if there is no room.
    pub fn try_submit<T, F>(self, task: F) -> Result<JoinHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        submit_request(self.pool.scheduler(), self.terms, false, task)
    }

    /// As [`submit`](Self::submit), but the future waits for room, and no thread does.
    ///
    /// The task is a closure. To run a future on the pool, use [`Pool::submit_future`].
    pub fn submit_async<T, F>(self, task: F) -> Submission<F>
    where
        F: FnOnce() -> T + Send + 'static, // To run a future, use `Pool::submit_future`.
        T: Send + 'static,
    {
        Submission::new(self.pool.scheduler(), Some(self.terms), task)
    }

    /// As [`Pool::invoke`]: the caller runs the task, which may borrow. Called from a task, it stays
    /// within that one's limit and deadline.
    ///
    /// # Errors
    /// If the task panics, or is told of its deadline or its caller's cancellation. It is dropped uncalled if the
    /// timer thread cannot start, or if `max_threads` is 0.
    pub fn invoke<T: Send>(self, task: impl FnOnce() -> T + Send) -> Result<T, JoinError> {
        invoke_request(self.pool.scheduler(), self.terms, task)
    }
}
