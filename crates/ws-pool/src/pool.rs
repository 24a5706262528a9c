use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ws_forkjoin::Admitted;
use ws_sched::Scheduler;
use ws_sync::clock::Deadline;

use crate::{ConfigError, JoinHandle, Order, PoolBuilder, PoolState, Rejected, Stats};

/// A set of worker threads, which start on demand and retire when idle.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = ws_pool::Pool::builder().parallelism(4).build()?;
/// let words = ["fork", "join"];
/// let lengths = pool.invoke(|| ws_pool::join(|| words[0].len(), || words[1].len()));
/// assert_eq!(lengths, (4, 4));
/// assert_eq!(pool.submit(|| 6 * 7)?.join(), 42);
/// # Ok(()) }
/// ```
///
/// Dropping it shuts it down, waits for its tasks, and joins its threads. Dropped inside one of its
/// own tasks, it only shuts down. It waits for what [`schedule`](Self::schedule) has accepted too, and
/// cancels the tasks that are then still waiting for something outside it. To share a pool, put it in an [`Arc`].
///
/// On Windows, a drop in a thread-local's destructor or in `DllMain` also only shuts down, since no
/// thread can start or end meanwhile.
pub struct Pool {
    /// Use it through [`Self::scheduler`].
    built: Arc<Scheduler>,
}

/// The pool that free functions use outside every other.
///
/// Unless [`PoolBuilder::build_global`] came first, its parallelism is the environment variable
/// `WS_POOL_THREADS`, or else the processors available. It can be resized, but ignores shutdown.
pub fn global() -> &'static Pool {
    static GLOBAL: OnceLock<Pool> = OnceLock::new();
    GLOBAL.get_or_init(|| Pool::on(Scheduler::global().share()))
}

impl Pool {
    pub(crate) fn on(scheduler: Arc<Scheduler>) -> Self {
        Self { built: scheduler }
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Scheduler {
        self.built.in_this_process()
    }

    /// Has `queue` queue the task, waiting for room if `wait`, or hands it back.
    #[inline]
    pub(crate) fn admit<F, R>(
        &self,
        wait: bool,
        task: F,
        queue: impl FnOnce(Admitted<'_>, F) -> R,
    ) -> Result<R, Rejected<F>> {
        match ws_request::admit(self.scheduler(), wait) {
            Ok(admitted) => Ok(queue(admitted, task)),
            Err(reason) => Err(Rejected::new(task, reason)),
        }
    }

    /// A pool with the default settings.
    pub fn new() -> Self {
        Self::builder().build().expect("the default settings are valid")
    }

    /// A pool in [FIFO order](Order::Fifo), like Java's `Executors.newWorkStealingPool()`.
    pub fn new_fifo() -> Self {
        Self::builder().order(Order::Fifo).build().expect("the default settings are valid")
    }

    /// Starts from the default settings.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// Calls `task` with this as the current pool, which the free functions inside it then use.
    ///
    /// The calling thread does the work, as a guest that takes one worker's turn. So it ends even
    /// if no thread can start, or the pool has been shut down. Callers beyond the parallelism wait until one has
    /// left. A [`shutdown_now`](Self::shutdown_now) does not
    /// take its value away.
    ///
    /// This is the counterpart of rayon's `install`.
    ///
    /// A guest of a terminated pool runs its own unjoined forks as it leaves, under whatever locks
    /// it holds.
    ///
    /// # Panics
    /// If `task` panics, or unwinds at a [`cancellation_point`](crate::cancellation_point).
    #[doc(alias = "install")]
    pub fn invoke<T: Send>(&self, task: impl FnOnce() -> T + Send) -> T {
        ws_forkjoin::invoke(self.scheduler(), task)
    }

    /// Queues a task, first waiting for room if the pool has a
    /// [capacity](PoolBuilder::submission_capacity).
    ///
    /// Unlike a [`fork`](crate::fork), it does not see the calling task's cancellation.
    ///
    /// # Errors
    /// Hands the task back if the pool has been shut down, or has no thread and cannot start one.
    pub fn submit<T, F>(&self, task: F) -> Result<JoinHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.admit(true, task, ws_forkjoin::submit)
    }

    /// As [`submit`](Self::submit), but hands the task back if there is no room.
    pub fn try_submit<T, F>(&self, task: F) -> Result<JoinHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.admit(false, task, ws_forkjoin::submit)
    }

    /// As [`submit`](Self::submit), without a handle. A panic goes to the
    /// [handler](PoolBuilder::panic_handler).
    ///
    /// This is the counterpart of rayon's `ThreadPool::spawn`.
    #[doc(alias = "spawn")]
    pub fn execute<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), Rejected<F>> {
        self.admit(true, task, ws_forkjoin::execute)
    }

    /// As [`execute`](Self::execute), but hands the task back if there is no room.
    pub fn try_execute<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), Rejected<F>> {
        self.admit(false, task, ws_forkjoin::execute)
    }

    /// How many threads may run tasks at once.
    pub fn parallelism(&self) -> usize {
        self.scheduler().turns.parallelism()
    }

    /// Changes the parallelism, and returns the old value. More workers start at once if there is
    /// work, and surplus ones stop when their tasks end.
    ///
    /// # Errors
    /// Unless it is from 1 to [`MAX_THREADS`](crate::MAX_THREADS).
    pub fn set_parallelism(&self, parallelism: usize) -> Result<usize, ConfigError> {
        self.scheduler().set_parallelism(parallelism)
    }

    /// The order in which workers run their own forks.
    pub fn order(&self) -> Order {
        self.scheduler().config().order
    }

    /// Whether free functions called here would use this pool, and the thread is inside it.
    pub fn is_current(&self) -> bool {
        self.scheduler().is_current()
    }

    /// The gauges and counters, which print as a table.
    #[inline]
    pub fn stats(&self) -> Stats {
        Stats::of(self.scheduler())
    }

    /// Whether no task is queued, running or blocked. It may lag, but is never early. A task that waits
    /// for a timer, a promise or a wake-up does not count.
    pub fn is_quiescent(&self) -> bool {
        self.scheduler().lifecycle.is_quiescent()
    }

    /// Waits until the pool is quiescent, and returns false if `timeout` passes first. To keep
    /// that deadline, the caller runs nothing.
    ///
    /// A task that calls this does not wait for itself, nor for the tasks that are joining it.
    #[must_use = "the wait may have timed out"]
    pub fn await_quiescence(&self, timeout: Duration) -> bool {
        self.scheduler().await_quiescence(Deadline::after(timeout))
    }

    /// As [`await_quiescence`](Self::await_quiescence) with no limit, while the caller runs
    /// tasks. Unlike a join it runs *any* task, so hold no lock across it.
    ///
    /// A task that calls this leaves the others to a spare, since they may join it. If no thread can be
    /// had it runs them after all, and such a join then panics, or hangs if it goes through a third task.
    pub fn help_quiesce(&self) {
        self.scheduler().help_quiesce();
    }

    /// Refuses new submissions, and returns at once. Accepted tasks still run, and may fork.
    ///
    /// | What waits | `shutdown`, or dropping the pool | `shutdown_now` |
    /// |---|---|---|
    /// | A dependent of the pool's own tasks | runs | is cancelled. One that a task made still runs |
    /// | A task from `schedule` | runs when it is due, and the drop waits for it, unless the builder says `cancel_timers_on_shutdown(true)` | is cancelled |
    /// | A periodic task, or one that is never due | is cancelled | is cancelled |
    /// | A sleeping future, or a dependent of a promise or of another pool's task | runs if it becomes ready in time, and is cancelled when the pool has nothing else left | is cancelled at once. One that a task made is treated as on the left |
    /// | A promise's own handle | can still be completed | is cancelled. If the task that made it is running, that waits until the pool has nothing else left |
    pub fn shutdown(&self) {
        self.scheduler().shutdown();
    }

    /// Shuts down and cancels every task. Queued submissions and timers are dropped on this thread. Running tasks, and
    /// what they fork, go on until they [ask](crate::check_cancelled).
    pub fn shutdown_now(&self) {
        ws_forkjoin::shutdown_now(self.scheduler());
    }

    /// Waits until the pool has been shut down and has [terminated](PoolState::Terminated), and
    /// returns false if `timeout` passes first.
    #[must_use = "the wait may have timed out"]
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.scheduler().await_termination(Deadline::after(timeout))
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> PoolState {
        self.scheduler().state()
    }
}

impl Default for Pool {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        ws_forkjoin::close(self.scheduler());
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("parallelism", &self.parallelism())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}

// A task's panic leaves the pool as it was.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}
