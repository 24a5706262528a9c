//! One pool: its parts, and what needs several of them.

mod services;
mod snapshot;
mod submit;

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use services::Services;
pub use services::{Event, Service};
pub use snapshot::Snapshot;
pub use submit::{Admission, Refusal};
use ws_sync::OnceBox;

use crate::config::{Config, ConfigError, MAX_THREADS};
use crate::counters::Count;
use crate::indices::Indices;
use crate::lifecycle::Lifecycle;
use crate::queues::Queues;
use crate::sleep::Sleep;
use crate::state::State;
use crate::threads::Threads;
use crate::turns::Turns;
use crate::util::{PanicHandler, opaque_debug};
use crate::worker_thread::Host;

/// One pool. Each part owns its state, its locks and its fences, and uses only the parts before it.
pub struct Scheduler {
    /// Who may compute.
    pub turns: Arc<Turns>,
    /// Starting and joining threads.
    pub threads: Arc<Threads>,
    /// Where jobs wait.
    pub queues: Arc<Queues>,
    /// Idle threads, and waking them.
    pub sleep: Arc<Sleep>,
    /// Quiescence and shutdown.
    pub lifecycle: Lifecycle,
    /// Unique in the process, from 1.
    pub number: usize,
    /// Padded, since every task reads it and its neighbours on the heap may be written as often.
    pub(crate) config: Arc<CachePadded<Config>>,
    services: Services,
    indices: OnceBox<Indices>,
    pub(crate) barriers: CachePadded<Count>,
    /// The pool that takes its place in the child of a `fork(2)`.
    pub(crate) replacement: OnceBox<Arc<Self>>,
    /// Whether it lasts as long as the process.
    pub(crate) is_permanent: std::sync::atomic::AtomicBool,
    this: Weak<Self>,
}

opaque_debug!(Scheduler);

impl Scheduler {
    /// `host` is the same pool as `this`.
    pub(crate) fn assemble(
        config: Arc<CachePadded<Config>>,
        parallelism: usize,
        (this, host): (Weak<Self>, Weak<dyn Host>),
    ) -> Self {
        static POOLS: AtomicUsize = AtomicUsize::new(1);
        // Relaxed: it carries no data.
        let number = POOLS.fetch_add(1, Ordering::Relaxed);
        // Room for spares, guests and a higher parallelism.
        let seats = if cfg!(loom) { 6 } else { (4 * parallelism).clamp(256, 4096) };
        let regular_seats = if cfg!(loom) { 2 } else { 4 * parallelism };

        let state = Arc::<State>::default();
        let turns = Arc::new(Turns::new(parallelism, seats, regular_seats));
        let threads =
            Arc::new(Threads::new(config.clone(), turns.clone(), state.clone(), host, number));
        let queues = Arc::new(Queues::new(seats, parallelism));
        let parts = (state, turns.clone(), queues.clone(), threads.clone());
        let sleep = Arc::new(Sleep::new(config.clone(), parts.clone(), seats));
        Self {
            lifecycle: Lifecycle::new(parts, sleep.clone()),
            turns,
            threads,
            queues,
            sleep,
            number,
            config,
            services: Services::default(),
            indices: OnceBox::default(),
            barriers: CachePadded::default(),
            replacement: OnceBox::default(),
            is_permanent: false.into(),
            this,
        }
    }

    /// Another owner of the pool's memory. It does not keep the pool from terminating.
    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("whoever borrows a scheduler borrows it from an `Arc`")
    }

    /// The settings it was built with.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The entry of this type in [`Config::extensions`].
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.config.extensions.iter().find_map(|extension| extension.downcast_ref())
    }

    /// Where its unjoined panics go.
    #[inline]
    pub fn panics(&self) -> &PanicHandler {
        &self.config.panic_handler
    }

    /// Whether it lasts as long as the process, and so is never shut down.
    #[inline]
    pub fn is_permanent(&self) -> bool {
        // Relaxed: it is set before the pool is shared.
        self.is_permanent.load(Ordering::Relaxed)
    }

    /// Changes the parallelism, and returns the old value.
    pub fn set_parallelism(&self, parallelism: usize) -> Result<usize, ConfigError> {
        ConfigError::check_range("parallelism", parallelism, 1..=MAX_THREADS)?;
        let old = self.turns.set_parallelism(parallelism);
        self.sleep.on_turn_freed();
        Ok(old)
    }

    /// The bound on [`Local::thread_index`](crate::Local::thread_index). It is the parallelism at the first
    /// call, and stays that, since callers size arrays by it.
    #[inline]
    pub fn thread_indices(&self) -> usize {
        self.indices().len()
    }

    #[inline]
    pub(crate) fn indices(&self) -> &Indices {
        self.indices.get_or_init(|| Indices::new(self.turns.parallelism()))
    }
}
