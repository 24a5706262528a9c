//! The pool that free functions use outside every other.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::config::{Config, ConfigError, MAX_THREADS, STACK_SIZES, warn_of_variable};
use crate::scheduler::Scheduler;
use crate::template::Template;

static GLOBAL: OnceLock<Arc<Scheduler>> = OnceLock::new();
static BUILDING: Mutex<()> = Mutex::new(());

impl Scheduler {
    /// The global pool, which is built on first use.
    #[inline]
    pub fn global() -> &'static Self {
        GLOBAL.get().unwrap_or_else(Self::build_default_global).in_this_process()
    }

    #[cold]
    fn build_default_global() -> &'static Arc<Self> {
        // The first user is an accident, and did not ask for workers like itself.
        let mut config = Config { template: Some(Template::of_process()), ..Config::default() };
        if cfg!(feature = "rayon") {
            config.heed_min_stack();
        }
        // If another thread wins the race, its pool is as good.
        let _ = Self::build_global(config);
        GLOBAL.get().expect("the default settings are valid")
    }

    /// Builds the global pool. The environment sets its parallelism unless `config` does.
    #[cold]
    pub fn build_global(mut config: Config) -> Result<&'static Arc<Self>, ConfigError> {
        config.parallelism = config.parallelism.or_else(Config::global_parallelism);
        Self::build_global_with(|| Self::new(config)).unwrap_or(Err(ConfigError::GlobalPoolExists))
    }

    /// Makes the pool from `build` the global one, or returns `None` if there is one. Other threads that
    /// want the global pool wait meanwhile.
    pub fn build_global_with<E>(
        build: impl FnOnce() -> Result<Arc<Self>, E>,
    ) -> Option<Result<&'static Arc<Self>, E>> {
        let _only_builder = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
        let install = |pool: Arc<Self>| {
            pool.make_permanent();
            GLOBAL.get_or_init(|| pool)
        };
        GLOBAL.get().is_none().then(|| build().map(install))
    }
}

impl Config {
    /// What the environment asks of the global pool.
    pub fn global_parallelism() -> Option<usize> {
        const NAME: &str = "WS_POOL_THREADS";
        let own = std::env::var_os(NAME).filter(|text| !text.is_empty()).and_then(|text| {
            let threads = text.to_str().and_then(|text| text.trim().parse().ok());
            let threads = threads.filter(|threads| (1..=MAX_THREADS).contains(threads));
            if threads.is_none() {
                warn_of_variable(NAME, &text, &format!("a whole number from 1 to {MAX_THREADS}"));
            }
            threads
        });
        own.or_else(|| Self::rayon_parallelism().filter(|_| cfg!(feature = "rayon")))
    }

    /// What the environment asks of rayon's pools. As in rayon, a value that is no number means nothing.
    pub fn rayon_parallelism() -> Option<usize> {
        let threads = number_in("RAYON_NUM_THREADS").or_else(|| number_in("RAYON_RS_NUM_CPUS"));
        threads.filter(|&threads| threads > 0).map(|threads| threads.min(MAX_THREADS))
    }

    /// Raises the stack size to `RUST_MIN_STACK`, which rayon's threads heed.
    pub fn heed_min_stack(&mut self) {
        self.stack_size =
            number_in("RUST_MIN_STACK").unwrap_or(0).clamp(self.stack_size, *STACK_SIZES.end());
    }
}

fn number_in(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}
