//! The interface of rayon 1.12, on ws-pool. This is not the rayon project's crate of this name.
//!
//! Its traits and streams are ws-pool's own, so a parallel iterator that another crate defines for rayon works with
//! `ws_pool::prelude` too. Patch it in together with `rayon-core`:
//!
//! ```toml
//! [patch.crates-io]
//! rayon = { path = "../ws-pool/crates/rayon" }
//! rayon-core = { path = "../ws-pool/crates/rayon-core" }
//! ```

#![forbid(unsafe_code)]

pub use rayon_core::{
    BroadcastContext, FnContext, Scope, ScopeFifo, ThreadBuilder, ThreadPool, ThreadPoolBuildError,
    ThreadPoolBuilder, Yield, broadcast, current_num_threads, current_thread_index, in_place_scope,
    in_place_scope_fifo, join, join_context, max_num_threads, scope, scope_fifo, spawn,
    spawn_broadcast, spawn_fifo, yield_local, yield_now,
};
#[doc(inline)]
pub use ws_iter::names::{
    array, collections, iter, option, range, range_inclusive, result, slice, str, string, vec,
};

/// The traits that provide `par_iter`, `par_sort` and the rest: `use rayon::prelude::*`.
pub mod prelude {
    // Only those that rayon has: the methods of another could clash with a program's own.
    pub use crate::iter::{
        FromParallelIterator, IndexedParallelIterator, IntoParallelIterator,
        IntoParallelRefIterator, IntoParallelRefMutIterator, ParallelBridge, ParallelDrainFull,
        ParallelDrainRange, ParallelExtend, ParallelIterator,
    };
    pub use crate::slice::{ParallelSlice, ParallelSliceMut};
    pub use crate::str::ParallelString;
}
