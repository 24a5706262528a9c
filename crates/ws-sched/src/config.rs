//! A pool's settings, and their limits.

use std::any::Any;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tracing::level_filters::LevelFilter;
use ws_deque::{Deque, Split};

use crate::observer::Observer;
use crate::policy::{Adaptive, Backoff, Exponential, Parking, RandomStride, VictimPolicy};
use crate::queue::DequeMaker;
use crate::template::Template;
use crate::util::{PanicHandler, log_panic, silently};
use crate::worker_thread::WorkerThread;

/// The most threads that a pool runs, spares included, and so the highest parallelism.
pub const MAX_THREADS: usize = 32_767;

/// A model has only a few threads, and must be able to reach the limit.
const DEFAULT_SPARES: usize = if cfg!(loom) { 0 } else { 256 };

pub(crate) const STACK_SIZES: RangeInclusive<usize> =
    32 << 10..=if usize::BITS > 32 { 1 << 20 } else { 1 << 10 } << 20;

/// The order in which a worker runs the forks it made and has not joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Newest first, which suits recursive work.
    #[default]
    Lifo,
    /// Oldest first, which suits event-style tasks. Java calls it `asyncMode`.
    Fifo,
}

/// Why a setting was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A number is too small or too large.
    #[error("`{setting}` is {value}, but must be from {min} to {max}")]
    #[non_exhaustive]
    OutOfRange {
        /// The builder method's name.
        setting: &'static str,
        /// What it was given.
        value: usize,
        /// The least it accepts.
        min: usize,
        /// The most it accepts.
        max: usize,
    },
    /// A duration is zero.
    #[error("`{setting}` must be longer than zero")]
    #[non_exhaustive]
    ZeroDuration {
        /// The builder method's name.
        setting: &'static str,
    },
    /// The global pool was built or used earlier.
    #[error("the global pool exists already")]
    GlobalPoolExists,
}

impl ConfigError {
    #[doc(hidden)]
    pub fn check_range(
        setting: &'static str,
        value: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<(), Self> {
        let (min, max) = (*allowed.start(), *allowed.end());
        if allowed.contains(&value) {
            Ok(())
        } else {
            Err(Self::OutOfRange { setting, value, min, max })
        }
    }
}

/// Refuses a zero duration for this setting.
pub fn check_duration(setting: &'static str, value: Duration) -> Result<(), ConfigError> {
    if value.is_zero() { Err(ConfigError::ZeroDuration { setting }) } else { Ok(()) }
}

/// When joins stay off the inlined path, so that the layer above can instrument them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instrumented {
    /// Never.
    No,
    /// While the process [is tracing](is_tracing).
    WhileTracing,
    /// Always.
    Always,
}

/// Whether any `tracing` subscriber, on any thread, may want a span. It costs one load.
#[inline(always)]
pub fn is_tracing() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

type Hook<A, R = ()> = Box<dyn Fn(A) -> R + Send + Sync>;
type GuestHook = Box<dyn Fn() + Send + Sync>;

/// Everything that is fixed when a pool is built. The facade's builder documents the fields.
#[allow(missing_docs)]
pub struct Config {
    pub parallelism: Option<usize>,
    /// `None` is the default, which also gives way to tasks that block on each other.
    pub max_spares: Option<usize>,
    pub min_runnable: Option<usize>,
    pub keep_alive: Duration,
    pub order: Order,
    pub stack_size: usize,
    pub guests: bool,
    pub barrier: bool,
    /// Whether the parallelism limits the tasks that are under way, even those that sleep. A thread in a
    /// `join` or `scope` then keeps its turn. Pools from rayon's builder are like this.
    pub exact: bool,
    /// Whether a thread keeps its turn in a declared block too.
    pub blocking_keeps_turn: bool,
    pub instrumented: Instrumented,
    pub thread_name: Option<Hook<usize, String>>,
    pub on_thread_start: Option<Hook<usize>>,
    pub on_thread_stop: Option<Hook<usize>>,
    pub on_guest_enter: Option<GuestHook>,
    pub on_guest_exit: Option<GuestHook>,
    pub spawn_handler: Option<Hook<WorkerThread, io::Result<()>>>,
    pub panic_handler: PanicHandler,
    pub backoff: Box<dyn Backoff>,
    pub parking: Box<dyn Parking>,
    pub observers: Vec<Arc<dyn Observer>>,
    /// The settings of the layers above, found by type.
    pub extensions: Vec<Box<dyn Any + Send + Sync>>,
    /// What workers are like. It is taken at the build, unless a spawn handler decides that.
    pub(crate) template: Option<Template>,
    pub(crate) deque: Box<dyn DequeMaker>,
    pub(crate) victim_policy: Box<dyn Fn() -> Box<dyn VictimPolicy> + Send + Sync>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            parallelism: None,
            max_spares: None,
            min_runnable: None,
            keep_alive: Duration::from_secs(60),
            order: Order::Lifo,
            // A main thread's usual size, so that recursion which fits the caller fits a thief.
            stack_size: if usize::BITS > 32 { 8 << 20 } else { 2 << 20 },
            guests: true,
            barrier: true,
            exact: false,
            blocking_keeps_turn: false,
            instrumented: Instrumented::No,
            thread_name: None,
            on_thread_start: None,
            on_thread_stop: None,
            on_guest_enter: None,
            on_guest_exit: None,
            spawn_handler: None,
            panic_handler: PanicHandler::new(log_panic),
            backoff: Box::new(Exponential),
            parking: Box::new(Adaptive),
            observers: Vec::new(),
            extensions: Vec::new(),
            template: None,
            deque: Box::new(Split::new()),
            victim_policy: Box::new(|| Box::new(RandomStride::default())),
        }
    }
}

/// Whether `WS_POOL_GUESTS` lets callers run tasks. It lets an application that has patched rayon keep
/// its tasks on the pool's threads, with no change to its source.
fn environment_allows_guests() -> bool {
    let Some(value) = std::env::var_os("WS_POOL_GUESTS") else { return true };
    let is_any_of = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_off = is_any_of(&["off", "0", "false", "no"]);
    if !is_off && !is_any_of(&["on", "1", "true", "yes", ""]) {
        warn_of_variable("WS_POOL_GUESTS", &value, "`on` or `off`");
    }
    !is_off
}

/// Not a tracing event: whoever set the variable may have no subscriber.
pub(crate) fn warn_of_variable(name: &str, value: &std::ffi::OsStr, expected: &str) {
    silently(|| eprintln!("warning: ignoring {name}={value:?}: expected {expected}"));
}

impl Config {
    pub(crate) fn spares(&self) -> usize {
        self.max_spares.unwrap_or(DEFAULT_SPARES)
    }

    /// Chooses the deque that carries every stealable job.
    pub fn set_deque(&mut self, deque: impl Deque) {
        self.deque = Box::new(deque);
    }

    /// Gives each thread a clone of `policy`.
    pub fn set_victim_policy(&mut self, policy: impl VictimPolicy + Clone + Sync) {
        self.victim_policy = Box::new(move || Box::new(policy.clone()));
    }

    /// Checks every setting, fills in what depends on the builder, and returns the parallelism.
    pub(crate) fn resolve(&mut self) -> Result<usize, ConfigError> {
        let parallelism = self.parallelism.unwrap_or_else(|| {
            std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
        });
        ConfigError::check_range("parallelism", parallelism, 1..=MAX_THREADS)?;
        ConfigError::check_range("max_spares", self.spares(), 0..=MAX_THREADS)?;
        ConfigError::check_range("min_runnable", self.min_runnable.unwrap_or(0), 0..=MAX_THREADS)?;
        ConfigError::check_range("stack_size", self.stack_size, STACK_SIZES)?;
        check_duration("keep_alive", self.keep_alive)?;
        self.guests &= environment_allows_guests();
        if self.spawn_handler.is_none() {
            self.template.get_or_insert_with(Template::of_caller);
        }
        Ok(parallelism)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("parallelism", &self.parallelism)
            .field("max_spares", &self.spares())
            .field("keep_alive", &self.keep_alive)
            .field("order", &self.order)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}
