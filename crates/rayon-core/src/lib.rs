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
//!
//! Besides what `docs/rayon.md` lists, these details differ:
//!
//! | | rayon | The patch |
//! |---|---|---|
//! | `yield_now` and `yield_local` outside a pool | Do nothing | Yield the processor |
//! | A task spawned in a join's first closure, if nothing is stolen | Runs before the second closure | The same on one thread. Otherwise it is left to another thread |
//! | `yield_now` and `yield_local` | Take the thread's newest job | Take its newest spawn, else its oldest join |
//! | The deprecated `breadth_first` | Reorders all of a thread's jobs | Reorders spawns, when the thread waits for nothing |
//! | A task that blocks on a queued spawn, while the other threads wait in joins | Goes on at once | Goes on after about 2 ms. That is a second if the waiters have indices or the pool has its own threads |
//! | `max_num_threads()` on 64 bits | 65,535 | 32,767 |
//! | The feature `web_spin_lock` | Lets a browser's main thread call in | Is accepted, and does nothing |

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
