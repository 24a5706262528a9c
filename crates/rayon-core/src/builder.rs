//! rayon's settings, and the scheduler's settings that they become.

use std::any::Any;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

use ws_sched::{Config, Frame, MAX_THREADS, Order, Scheduler};

use crate::error::Cause;
use crate::spawn::{PanicHandler, run_unawaited};
use crate::thread::{CustomSpawn, DefaultSpawn, Starting, ThreadSpawn};
use crate::{ThreadBuilder, ThreadPool, ThreadPoolBuildError};

/// The most threads that a pool has. A request for more gets this many.
pub fn max_num_threads() -> usize {
    MAX_THREADS
}

/// Configures a [`ThreadPool`], or the global pool.
///
/// With a stack size, names or any handler, the pool's tasks run only on its own threads. Otherwise a thread
/// that calls into the pool works too, in place of one of those.
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawner: S,
}

type ThreadHook = Box<dyn Fn(usize) + Send + Sync>;

#[derive(Default)]
struct Settings {
    num_threads: usize,
    use_current_thread: bool,
    order: Order,
    stack_size: Option<usize>,
    thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    start_handler: Option<ThreadHook>,
    exit_handler: Option<ThreadHook>,
    panic_handler: Option<PanicHandler>,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self { settings: Settings::default(), spawner: DefaultSpawn }
    }
}

impl ThreadPoolBuilder {
    /// A builder with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lends `with_pool` a pool whose threads may borrow from the caller, and joins them afterwards.
    /// Each thread starts in `wrapper`, which must call [`ThreadBuilder::run`].
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|scope| {
            let spawn = |thread: ThreadBuilder| {
                thread.std_builder().spawn_scoped(scope, || wrapper(thread)).map(drop)
            };
            self.spawn_handler(spawn).build().map(|pool| with_pool(&pool))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Builds a pool. If its tasks run only on its own threads, this starts them all, and fails if one is
    /// refused. Otherwise they start when there is work.
    pub fn build(mut self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.settings.build(&mut self.spawner, None)
    }

    /// Builds the global pool, which ws-pool's own interface uses too. It waits for the threads that
    /// [`build`](Self::build) would start, though not for the start handler.
    ///
    /// It fails if that pool has been built or used before, through either interface.
    pub fn build_global(mut self) -> Result<(), ThreadPoolBuildError> {
        let (starting, all_started) = mpsc::channel();
        // Dropping the handle does nothing to a pool once that has become the global one.
        let mut handle = None;
        let build = || {
            let built = self.settings.build(&mut self.spawner, Some(starting));
            built.map(|pool| Arc::clone(&handle.insert(pool).0))
        };
        Scheduler::build_global_with(build).ok_or(Cause::GlobalPoolAlreadyInitialized)??;
        // Only now, since a thread may use the global pool before it runs its worker.
        let Err(mpsc::RecvError) = all_started.recv();
        Ok(())
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Sets the thread count. The default, 0, leaves it to `RAYON_NUM_THREADS`, and failing that to
    /// [`thread::available_parallelism`]. For the global pool, `WS_POOL_THREADS` comes before both.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.num_threads = num_threads;
        self
    }

    /// Makes the building thread worker 0 for the rest of its life, and leaks the pool's memory.
    ///
    /// That thread runs jobs only while it waits or yields, and calls no start or exit handler.
    /// Building fails if it is inside any pool.
    pub fn use_current_thread(mut self) -> Self {
        self.settings.use_current_thread = true;
        self
    }

    /// Names each thread after its index.
    pub fn thread_name<F>(mut self, name: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.settings.thread_name = Some(Box::new(name));
        self
    }

    /// Sets each thread's stack, in bytes. The default is ws-pool's, or `RUST_MIN_STACK` if larger.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// Has `spawn` start the threads. It is called once for each, while the pool is being built.
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder { settings: self.settings, spawner: CustomSpawn(spawn) }
    }

    /// Has each thread call `handler` with its index before its first job.
    pub fn start_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.start_handler = Some(Box::new(handler));
        self
    }

    /// Has each thread call `handler` with its index after its last job.
    pub fn exit_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.exit_handler = Some(Box::new(handler));
        self
    }

    /// Receives the panics of spawned tasks, and of the start and exit handlers. Without one they
    /// abort the process, as does a panic in `handler` itself.
    pub fn panic_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.panic_handler = Some(PanicHandler(Box::new(handler)));
        self
    }

    /// Has a worker that waits for nothing run its own tasks oldest first.
    #[deprecated(note = "`scope_fifo` and `spawn_fifo` choose the order for each task")]
    pub fn breadth_first(mut self) -> Self {
        self.settings.order = Order::Fifo;
        self
    }
}

impl Settings {
    /// It is for the global pool if there is a `starting`.
    fn build(
        mut self,
        spawner: &mut dyn ThreadSpawn,
        starting: Option<Starting>,
    ) -> Result<ThreadPool, ThreadPoolBuildError> {
        if self.use_current_thread && !Frame::current().is_null() {
            return Err(Cause::CurrentThreadAlreadyInPool.into());
        }
        let has_own_threads = spawner.is_custom() || self.concerns_threads();
        let mut config = self.config(starting.is_some());
        if !has_own_threads {
            return Ok(ThreadPool(new_pool(config)));
        }
        (config.guests, config.max_spares) = (false, Some(0));
        // rayon's spawn handler may borrow and need not be `Send`, so the scheduler cannot keep it.
        let (sender, workers) = mpsc::channel();
        config.spawn_handler = Some(Box::new(move |worker| {
            sender.send(worker).map_err(|_| io::Error::other("this pool's threads are fixed"))
        }));
        let pool = ThreadPool(new_pool(config));
        pool.0.threads.prestart().expect("the channel is open");
        let mut workers = Vec::from_iter({ workers }.try_iter());
        let own = self.use_current_thread.then(|| workers.remove(0));
        for worker in workers {
            let name = self.thread_name.as_mut().map(|name| name(worker.index()));
            let (stack_size, starting) = (self.stack_size, starting.clone());
            let thread = ThreadBuilder { worker, name, stack_size, starting };
            spawner.spawn(thread).map_err(Cause::IOError)?;
        }
        // Last, because it cannot be undone.
        own.into_iter().for_each(ws_sched::adopt_current_thread);
        Ok(pool)
    }

    /// Whether the pool's threads differ from a caller's in a way that its tasks may rely on.
    fn concerns_threads(&self) -> bool {
        self.use_current_thread
            || self.stack_size.is_some()
            || self.thread_name.is_some()
            || self.start_handler.is_some()
            || self.exit_handler.is_some()
            || self.panic_handler.is_some()
    }

    fn config(&mut self, is_global: bool) -> Config {
        let from_environment =
            if is_global { Config::global_parallelism } else { Config::rayon_parallelism };
        let asked = Some(self.num_threads.min(MAX_THREADS)).filter(|&threads| threads > 0);
        let mut config = Config::default();
        config.parallelism = asked.or_else(from_environment);
        config.exact = true;
        // Native code shares the global pool, and relies on a thread that stands in while it blocks.
        config.blocking_keeps_turn = !is_global;
        // The builder's thread never leaves, so the others must not wait for that after a shutdown.
        config.keep_alive = Duration::MAX - Duration::from_secs(self.use_current_thread.into());
        config.order = self.order;
        // A nested scope takes more stack than in rayon, so the default is ws-pool's.
        config.heed_min_stack();
        let hook =
            |handler: ThreadHook| Box::new(move |index| run_unawaited(|| handler(index))) as _;
        config.on_thread_start = self.start_handler.take().map(hook);
        config.on_thread_stop = self.exit_handler.take().map(hook);
        config.extensions.extend(self.panic_handler.take().map(|handler| Box::new(handler) as _));
        config
    }
}

fn new_pool(config: Config) -> Arc<Scheduler> {
    Scheduler::new(config).expect("the builder keeps its settings in range")
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.settings.num_threads)
            .field("use_current_thread", &self.settings.use_current_thread)
            .field("stack_size", &self.settings.stack_size)
            .finish_non_exhaustive()
    }
}
