//! The pool's methods for tasks that wait without a thread.

use std::time::Duration;

use ws_timer::Repeat;

use crate::{JoinHandle, Pool, Rejected};

impl Pool {
    /// As [`submit`](Self::submit), for a future. See [`fork_async`](crate::fork_async).
    ///
    /// To submit a closure from async code, use [`submit_async`](Self::submit_async).
    ///
    /// ```
    /// let pool = ws_pool::Pool::new();
    /// let answer = pool.submit_future(async { ws_pool::fork(|| 42).await.ok() }).unwrap();
    /// assert_eq!(answer.join(), Some(42));
    /// ```
    ///
    /// # Errors
    /// Hands the future back if the pool has been shut down, or has no thread and cannot start one.
    #[doc(alias = "fork_async", alias = "spawn_future")]
    pub fn submit_future<F>(&self, future: F) -> Result<JoinHandle<F::Output>, Rejected<F>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.admit(true, future, ws_flow::submit_future)
    }

    /// Queues a task after `delay`, however busy the workers are then. A delay of 30 years or more
    /// never ends.
    ///
    /// A shutdown, and so a drop, waits for any other, unless the handle is cancelled or the pool is
    /// [told not to](crate::PoolBuilder::cancel_timers_on_shutdown).
    ///
    /// One thread for each pool sleeps until the first timer is due, and only queues that task,
    /// whatever the capacity. If no worker has begun the task 2 ms later, a spare runs it. Up to
    /// `parallelism` spares do so at once. The timer thread starts when it is first needed, and
    /// retires a keep-alive after the last need. It does not come from the spawn handler, and runs
    /// no hooks.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = ws_pool::Pool::new();
    /// let later = pool.schedule(Duration::from_millis(1), || "now").unwrap();
    /// assert_eq!(later.join(), "now");
    /// ```
    ///
    /// # Errors
    /// Hands the task back if the pool has been shut down, or cannot start its timer thread.
    pub fn schedule<T, F>(&self, delay: Duration, task: F) -> Result<JoinHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        ws_timer::schedule(self.scheduler(), delay, task)
    }

    /// Queues a task after `first`, and then once for each `period`. Runs never overlap, and those that
    /// an overrun has made late follow at once.
    ///
    /// It ends only when it panics, is cancelled or the pool shuts down, and the handle says which.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let (pool, (sender, ticks)) = (ws_pool::Pool::new(), std::sync::mpsc::channel());
    /// let tick = move || _ = sender.send(());
    /// let ticker = pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(1), tick).unwrap();
    /// assert_eq!(ticks.iter().take(3).count(), 3);
    /// ticker.cancel();
    /// ```
    ///
    /// # Errors
    /// As for [`schedule`](Self::schedule), and if `period` is zero.
    pub fn schedule_at_fixed_rate<F: FnMut() + Send + 'static>(
        &self,
        first: Duration,
        period: Duration,
        task: F,
    ) -> Result<JoinHandle<()>, Rejected<F>> {
        ws_timer::schedule_repeatedly(self.scheduler(), first, Repeat::AtRate(period), task)
    }

    /// As [`schedule_at_fixed_rate`](Self::schedule_at_fixed_rate), but each run is due `delay` after
    /// the last one ended.
    ///
    /// # Errors
    /// As for [`schedule`](Self::schedule), and if `delay` is zero.
    pub fn schedule_with_fixed_delay<F: FnMut() + Send + 'static>(
        &self,
        first: Duration,
        delay: Duration,
        task: F,
    ) -> Result<JoinHandle<()>, Rejected<F>> {
        ws_timer::schedule_repeatedly(self.scheduler(), first, Repeat::WithDelay(delay), task)
    }
}
