//! The pool that free functions use outside every other.

use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};

use crate::contain::silently;
use crate::{Config, ConfigError, MAX_THREADS, Scheduler, Template};

const THREADS_VARIABLE: &str = "WS_POOL_THREADS";

static GLOBAL: OnceLock<Arc<Scheduler>> = OnceLock::new();

impl Scheduler {
    /// The global pool, which is built on first use.
    #[inline]
    pub fn global() -> &'static Self {
        GLOBAL.get().unwrap_or_else(Self::build_default_global).in_this_process()
    }

    #[cold]
    fn build_default_global() -> &'static Arc<Self> {
        // The first user is an accident, and did not ask for workers like itself.
        let config = Config { template: Some(Template::of_process()), ..Config::default() };
        // If another thread wins the race, its pool is as good.
        let _ = Self::build_global(config);
        GLOBAL.get().expect("the default settings are valid")
    }

    /// Builds the global pool. The environment sets its parallelism unless `config` does.
    #[cold]
    pub fn build_global(mut config: Config) -> Result<&'static Arc<Self>, ConfigError> {
        let setting = std::env::var_os(THREADS_VARIABLE)
            .filter(|text| config.parallelism.is_none() && !text.is_empty());
        let parsed = setting.as_deref().and_then(parse_threads);
        config.parallelism = config.parallelism.or(parsed);
        GLOBAL.set(Self::new(config)?).map_err(|_| ConfigError::GlobalPoolExists)?;
        if let (Some(text), None) = (setting, parsed) {
            // Not a tracing event: whoever set the variable may have no subscriber.
            silently(|| {
                eprintln!(
                    "warning: ignoring {THREADS_VARIABLE}={text:?}: \
                     expected a whole number from 1 to {MAX_THREADS}"
                );
            });
        }
        Ok(GLOBAL.get().expect("it has just been set"))
    }

    /// Whether this is the global pool.
    pub fn is_global(&self) -> bool {
        GLOBAL.get().is_some_and(|global| Arc::ptr_eq(&global.config, &self.config))
    }
}

fn parse_threads(text: &OsStr) -> Option<usize> {
    text.to_str()?.trim().parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads))
}
