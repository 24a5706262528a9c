use std::any::Any;
use std::borrow::Borrow;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ws_blocking::Detector;
use ws_forkjoin::Instruments;
use ws_request::SubmissionCapacity;
use ws_sched::{Config, Instrumented, PanicHandler, Scheduler};
use ws_timer::CancelOnShutdown;

use crate::deque::Deque;
use crate::policy::{Backoff, Parking, VictimPolicy};
use crate::{ConfigError, Order, Pool, Saturation, WorkerThread};

/// A pool's settings. [`build`](Self::build) checks them.
///
/// ```
/// let pool = ws_pool::Pool::builder().parallelism(4).stack_size(16 << 20).build()?;
/// assert_eq!(pool.invoke(|| ws_pool::join(|| 1, || 2)), (1, 2));
///
/// let refused = ws_pool::Pool::builder().parallelism(0).build().unwrap_err();
/// assert!(refused.to_string().starts_with("`parallelism` is 0"));
/// # Ok::<(), ws_pool::ConfigError>(())
/// ```
///
/// A panic in a hook, a policy or a deque goes to the [panic handler](Self::panic_handler).
#[derive(Debug, Default)]
#[must_use]
pub struct PoolBuilder {
    config: Config,
    submission_capacity: Option<usize>,
    cancel_timers_on_shutdown: bool,
    saturation: Saturation,
    instruments: Instruments,
    stall_detection: Option<(Duration, AddDetector)>,
    #[cfg(feature = "trace")]
    recorder: Option<ws_trace::Recorder>,
}

impl PoolBuilder {
    /// How many threads run tasks at once, from 1 to [`MAX_THREADS`](crate::MAX_THREADS). The
    /// default is the processors available. Only the global pool reads `WS_POOL_THREADS`.
    ///
    /// A guest takes one worker's turn. Further guests, and threads that are back from a block, run on top of
    /// that until twice the parallelism are computing. Any more wait.
    #[doc(alias = "num_threads")]
    pub fn parallelism(mut self, parallelism: usize) -> Self {
        self.config.parallelism = Some(parallelism);
        self
    }

    /// How many threads beyond the parallelism may stand in for workers that are blocked or asleep
    /// in a join, up to [`MAX_THREADS`](crate::MAX_THREADS). The default is 256. A request that
    /// takes the turn of lower-priority work starts on one too.
    ///
    /// If every thread has been asleep in a join for a second while tasks are queued, one of those may be what
    /// they wait for. The pool then logs a warning, and adds threads beyond this until it moves again.
    /// The default also gives way to threads that are blocked. A number that is set here does not, and so
    /// bounds the workers that are inside `blocking`.
    ///
    /// Only blocked workers count towards [saturation](Self::on_saturation).
    pub fn max_spares(mut self, spares: usize) -> Self {
        self.config.max_spares = Some(spares);
        self
    }

    /// Starts a spare only while fewer threads than this are running. The default keeps the full
    /// parallelism; Java's is 1.
    ///
    /// The pool is [saturated](Self::on_saturation) only when a block would leave fewer than this.
    pub fn min_runnable(mut self, threads: usize) -> Self {
        self.config.min_runnable = Some(threads);
        self
    }

    /// What a declared block does when no spare is left. The default is to block.
    ///
    /// A thread that is asleep in a join, or waits for `par_bridge`, is never refused and does not
    /// count as blocked, although its spare is one of the `max_spares`.
    pub fn on_saturation(mut self, policy: Saturation) -> Self {
        self.saturation = policy;
        self
    }

    /// How long a worker sleeps before it retires. The default is 60 seconds, and
    /// [`Duration::MAX`] is for ever. It must not be zero.
    ///
    /// Linux sends a child process its parent-death signal (`PR_SET_PDEATHSIG`) when the *thread*
    /// that started it ends, so also when that worker retires. If tasks start such children, pass
    /// [`Duration::MAX`], which keeps every thread until the pool shuts down.
    pub fn keep_alive(mut self, idle_time: Duration) -> Self {
        self.config.keep_alive = idle_time;
        self
    }

    /// The order in which a worker runs its own unjoined forks. The default is newest first.
    pub fn order(mut self, order: Order) -> Self {
        self.config.order = order;
        self
    }

    /// How many submissions of each priority may wait to start, at least 1. By default there is no
    /// limit. Beyond it, [`Pool::submit`] waits for room, and [`Pool::try_submit`] refuses.
    ///
    /// Forks, scheduled tasks and submissions from the pool's own workers need no room. Requests from
    /// [`Pool::task`] that have started and are paused do not count either: among equals there may be twice
    /// the parallelism of those, and up to 16 more.
    ///
    /// [`Pool::stats`] may count a submission that is cancelled, or run by its joiner, until half
    /// of the queue is such.
    pub fn submission_capacity(mut self, tasks: usize) -> Self {
        self.submission_capacity = Some(tasks);
        self
    }

    /// Whether a shutdown, and so a drop, cancels what [`Pool::schedule`] has accepted and is not due
    /// yet. By default it waits for that, as Java's does.
    #[doc(alias = "cancelDelayedTasksOnShutdown")]
    pub fn cancel_timers_on_shutdown(mut self, cancel: bool) -> Self {
        self.cancel_timers_on_shutdown = cancel;
        self
    }

    /// Whether outside callers run the pool's work themselves, as they do by default.
    ///
    /// Turn it off if tasks need a worker's stack or thread-locals. A [`scope`](crate::scope)'s
    /// body still runs on its caller. So does other work if no thread can be had for it, and each
    /// that the pool has is ending, or waits for something other than its running tasks.
    ///
    /// `WS_POOL_GUESTS=off` in the environment turns it off for every pool.
    ///
    /// With it off, a caller must hold no lock across `invoke` that the pool's other tasks want.
    pub fn guests(mut self, allowed: bool) -> Self {
        self.config.guests = allowed;
        self
    }

    /// Each worker's stack, in bytes: from 32 KiB to 1 TiB, by default 8 MiB. On 32-bit targets
    /// it is up to 1 GiB, by default 2 MiB. A guest uses its own stack.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = bytes;
        self
    }

    /// Names a thread from its worker index. The default is `ws-pool-{pool}-{index}`.
    pub fn thread_name(mut self, name: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        self.config.thread_name = Some(Box::new(name));
        self
    }

    /// Runs on each new worker, with its index, before its first task. Workers start on demand,
    /// so the hook must not wait for another.
    ///
    /// Guests run tasks too, and do not call it. For state that every task needs, such as a
    /// thread-local setting, also set [`on_guest_enter`](Self::on_guest_enter) and
    /// [`on_guest_exit`](Self::on_guest_exit), or turn [`guests`](Self::guests) off.
    ///
    /// Do not change the floating-point mode here: running Rust code in any but the default is
    /// undefined behaviour.
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.config.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker, with its index, as it retires or the pool ends.
    pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.config.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Runs on an outside thread each time it becomes a guest, before it runs any task: in a
    /// `join`, `scope` or `invoke`, or to run a task that it waits for. Calls nested in that one do
    /// not run it again. A worker of another pool is a guest here like any other thread.
    ///
    /// The thread is only borrowed, so undo any change in [`on_guest_exit`](Self::on_guest_exit).
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static IS_PRECISE: Cell<bool> = const { Cell::new(false) });
    ///
    /// let pool = ws_pool::Pool::builder()
    ///     .on_thread_start(|_| IS_PRECISE.set(true))
    ///     .on_guest_enter(|| IS_PRECISE.set(true))
    ///     .on_guest_exit(|| IS_PRECISE.set(false))
    ///     .build()?;
    /// let seen = pool.invoke(|| ws_pool::join(|| IS_PRECISE.get(), || IS_PRECISE.get()));
    /// assert_eq!((seen, IS_PRECISE.get()), ((true, true), false));
    /// # Ok::<(), ws_pool::ConfigError>(())
    /// ```
    pub fn on_guest_enter(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.on_guest_enter = Some(Box::new(hook));
        self
    }

    /// Runs on a guest as it leaves the pool, after its last task. It runs once for each
    /// [entry](Self::on_guest_enter), even if the work or the other hook panicked.
    pub fn on_guest_exit(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.on_guest_exit = Some(Box::new(hook));
        self
    }

    /// Starts each worker's thread, in place of [`std::thread`]. After an error the pool makes do,
    /// and asks again when it next has work.
    ///
    /// The handler runs on whichever thread has work for the worker. The pool changes nothing about
    /// the new thread, so that inherits the affinity and priority of the one that starts it.
    ///
    /// The pool's drop waits for [`WorkerThread::run`], but cannot join such a thread.
    pub fn spawn_handler(
        mut self,
        spawn: impl Fn(WorkerThread) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.config.spawn_handler = Some(Box::new(spawn));
        self
    }

    /// Gets the payload of each panic that nobody joins. The default logs a `tracing` error.
    pub fn panic_handler(
        mut self,
        handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    ) -> Self {
        self.config.panic_handler = PanicHandler::new(handler);
        self
    }

    /// The deque that carries every stealable job. The default is [`Split`](crate::deque::Split).
    pub fn deque(mut self, deque: impl Deque) -> Self {
        self.config.set_deque(deque);
        self
    }

    /// Whether the pool may use the process-wide barrier (`membarrier` on Linux), as it does by
    /// default. If not, it never makes that system call, and each join costs a fence.
    ///
    /// Turn it off in a sandbox that kills for an unknown call. `WS_POOL_BARRIER=off` in the
    /// environment does so for every pool, and [`Stats::fork_mode`](crate::Stats::fork_mode) tells
    /// which is in force. A [deque](Self::deque) of your own is not affected.
    #[doc(alias = "membarrier")]
    pub fn barrier(mut self, allowed: bool) -> Self {
        self.config.barrier = allowed;
        self
    }

    /// Whom a thief tries. The default is [`RandomStride`](crate::policy::RandomStride).
    pub fn victim_policy(mut self, policy: impl VictimPolicy + Clone + Sync) -> Self {
        self.config.set_victim_policy(policy);
        self
    }

    /// How a thief pauses. The default is [`Exponential`](crate::policy::Exponential).
    pub fn backoff(mut self, backoff: impl Backoff) -> Self {
        self.config.backoff = Box::new(backoff);
        self
    }

    /// When a thief sleeps. The default is [`Adaptive`](crate::policy::Adaptive).
    pub fn parking(mut self, parking: impl Parking) -> Self {
        self.config.parking = Box::new(parking);
        self
    }

    /// Whether each task runs inside the `tracing` span that forked it, on any thread. It is off
    /// by default, since a join then costs tens of times more while the process has a subscriber.
    ///
    /// A thread leaves its own spans while it runs another's task, so a task that was forked outside
    /// every span is in none.
    ///
    /// The forker's subscriber goes along, and the span closes under it. A task that was forked
    /// with no subscriber uses that of the thread which runs it.
    pub fn propagate_spans(mut self, enabled: bool) -> Self {
        self.instruments.propagate_spans = enabled;
        self
    }

    /// Finds tasks that block without saying so. It is off by default, and must not be zero.
    ///
    /// When work is queued and a worker or guest has been asleep inside one task for `threshold`,
    /// another thread takes its turn, as if it had called [`blocking`](crate::blocking). The first
    /// time, a `tracing` warning names the thread. Computing and waiting for a core are not sleep.
    ///
    /// One more thread does the watching. It starts with the first task, not through the
    /// [spawn handler](Self::spawn_handler), and has no timer while the pool is idle. It needs
    /// Linux or macOS: elsewhere, or if that thread is refused, the pool warns and detects nothing.
    ///
    /// A loop that wakes more often than the threshold is not found. On Linux without `/proc`, a
    /// long wait for a core can pass for sleep. With no spare left, a find only counts as a
    /// saturation.
    #[inline]
    pub fn detect_blocking(mut self, threshold: Duration) -> Self {
        self.stall_detection = Some((threshold, add_detector));
        self
    }

    /// Reports what the pool's threads and tasks do to `recorder`, which should serve no other
    /// pool. It needs the `trace` feature, and makes every join read the clock seven times, unless
    /// the recorder is [`timeline_only`](crate::trace::Recorder::timeline_only).
    #[cfg(feature = "trace")]
    pub fn record(mut self, recorder: &crate::trace::Recorder) -> Self {
        self.recorder = Some(recorder.clone());
        self
    }

    /// Builds the pool. It has no threads until it has work.
    ///
    /// Its threads take after the caller as it is now, whichever thread starts them.
    ///
    /// | Attribute | A pool's thread has | Limits |
    /// |---|---|---|
    /// | Processor affinity | the builder's | Linux, up to 1,024 processors |
    /// | Nice value, scheduling policy, real-time priority | the builder's | Linux. Raising a priority needs privilege. `SCHED_RESET_ON_FORK` is honoured |
    /// | Timer slack | the builder's | Linux |
    /// | I/O priority, NUMA memory policy | the builder's | Linux. Under a seccomp filter, the starter's |
    /// | Blocked signals | the builder's and the starter's, so that `sigwait` works | Linux, macOS, FreeBSD |
    /// | Floating-point rounding, flushing and traps | the builder's | The same systems, on x86-64 and AArch64 |
    /// | Name, stack size | the pool's settings | |
    /// | Alternate signal stack, pending signals, thread-locals | its own | Never inherited |
    /// | seccomp filters, `no_new_privs`, Landlock, dropped capabilities | the starter's | They cannot be undone |
    /// | Namespaces, a thread's own credentials, cgroup or working directory | the starter's | Changing them back needs privilege or open handles |
    /// | Utilisation clamps, protection keys, speculation controls, personality | the starter's | Not recorded |
    /// | macOS quality of service, Windows priority and affinity | what the system gives a new thread | Not recorded. On Windows that includes the starter's processor group |
    ///
    /// Where a limit applies, the thread stays as the system started it. So do the threads of a
    /// pool with a [`spawn_handler`](Self::spawn_handler), and on Linux those in the child of a
    /// `fork(2)`.
    ///
    /// Without `CAP_SYS_NICE` or a sufficient `RLIMIT_NICE`, a worker that a low-priority thread
    /// starts keeps that priority. It logs a warning, and retires after 100 ms without work, so
    /// that another thread may start its successor. It stays as usual if `keep_alive` is
    /// `Duration::MAX`, or the main thread has the same priority.
    ///
    /// `taskset -a`, `chrt -a` and a `renice` of every thread also hold for workers that start
    /// later. Linux applies them thread by thread, so the pool has to infer them. While it has no
    /// threads, it can be wrong in two ways:
    ///
    /// - If the process is confined or reniced and the main thread then starts a worker, that
    ///   worker is like the builder. Confine the process before it starts, or with a cpuset.
    /// - If the main thread changes only itself, and a thread with the same new value starts a
    ///   worker, that counts as a change to the process.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn build(self) -> Result<Pool, ConfigError> {
        self.build_with(Scheduler::new).map(Pool::on)
    }

    /// Builds the [`global`](crate::global) pool. Call it early in `main`. `WS_POOL_THREADS` applies
    /// unless the [parallelism](Self::parallelism) is set.
    ///
    /// A global pool that is built by its first use has no builder to take after. On Linux it gets:
    ///
    /// | Attribute | From |
    /// |---|---|
    /// | Affinity | The processors of the main thread and of the first user together |
    /// | Nice value, scheduling policy, I/O priority | The main thread |
    /// | Floating-point mode | The default, unless the first user is the main thread |
    /// | Signal mask, timer slack, memory policy | The first user |
    /// | Default parallelism | The processors available to the first user. If that may be pinned, call `build_global` early or set `WS_POOL_THREADS` |
    ///
    /// # Errors
    /// If a setting is out of range, or the global pool has been built or used.
    pub fn build_global(self) -> Result<&'static Pool, ConfigError> {
        self.build_with(Scheduler::build_global).map(|_| crate::global())
    }

    fn build_with<S: Borrow<Arc<Scheduler>>>(
        #[allow(unused_mut)] mut self,
        build: impl FnOnce(Config) -> Result<S, ConfigError>,
    ) -> Result<S, ConfigError> {
        #[cfg(feature = "trace")]
        if let Some(recorder) = &self.recorder {
            ws_trace::install(recorder, &mut self.config, &mut self.instruments);
        }
        let Self { mut config, saturation, instruments, stall_detection, .. } = self;
        config.instrumented = instruments.need();
        // Each submission searches the list, so a default is left out.
        if config.instrumented != Instrumented::No || instruments.names.is_some() {
            config.extensions.push(Box::new(instruments));
        }
        if saturation != Saturation::default() {
            config.extensions.push(Box::new(saturation));
        }
        if let Some(tasks) = self.submission_capacity {
            ConfigError::check_range("submission_capacity", tasks, 1..=usize::MAX)?;
            config.extensions.push(Box::new(SubmissionCapacity(tasks)));
        }
        if self.cancel_timers_on_shutdown {
            config.extensions.push(Box::new(CancelOnShutdown));
        }
        let watch =
            stall_detection.map(|(threshold, add)| add(threshold, &mut config)).transpose()?;

        let scheduler = build(config)?;
        if let Some(watch) = watch {
            watch(scheduler.borrow());
        }
        Ok(scheduler)
    }
}

/// Tells a detector which pool it has been built into.
type Watch = Box<dyn FnOnce(&Arc<Scheduler>)>;
/// A pointer, so that only a program which asks for the detector compiles it.
type AddDetector = fn(Duration, &mut Config) -> Result<Watch, ConfigError>;

#[inline]
fn add_detector(threshold: Duration, config: &mut Config) -> Result<Watch, ConfigError> {
    let detector = Arc::new(Detector::new(threshold)?);
    config.observers.push(Arc::clone(&detector) as _);
    Ok(Box::new(move |scheduler| detector.watch(scheduler)))
}
