//! The interface of `rayon-core` 1.13 over ws-pool's own pools. This is not the rayon project's
//! crate: `docs/rayon.md` says how to patch it in, and rayon's own documentation is the reference.
//!
//! The free functions use the current pool, whichever interface has built it, and else the one global pool.
//!
//! ```
//! let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build()?;
//! let (index, product) = pool.join(rayon_core::current_thread_index, || 6 * 7);
//! assert!(matches!(index, Some(0 | 1)));
//! assert_eq!(product, 42);
//! # Ok::<(), rayon_core::ThreadPoolBuildError>(())
//! ```

mod broadcast;
mod builder;
mod current;
mod deprecated;
mod error;
mod fifo;
mod join;
mod order;
mod pool;
mod scope;
mod spawn;
mod thread;

pub use broadcast::{BroadcastContext, broadcast};
pub use builder::{ThreadPoolBuilder, max_num_threads};
pub use current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index,
    yield_local, yield_now,
};
#[allow(deprecated)]
pub use deprecated::{Configuration, initialize};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_broadcast, spawn_fifo};
pub use thread::ThreadBuilder;
