//! A work-stealing fork/join runtime, whose forks are nearly free and can always be stolen.
//!
//! ```
//! fn sum(values: &[u64]) -> u64 {
//!     if values.len() <= 2 {
//!         return values.iter().sum();
//!     }
//!     let (left, right) = values.split_at(values.len() / 2);
//!     let (left, right) = ws_pool::join(|| sum(left), || sum(right));
//!     left + right
//! }
//! assert_eq!(sum(&Vec::from_iter(1..=1000)), 500_500);
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Split work in two | [`join`], [`try_join`], [`RecursiveTask`], [`RecursiveAction`] |
//! | Fork many tasks that borrow | [`scope`], [`try_scope`], [`invoke_all`], [`invoke_any`] |
//! | Start a task and go on | [`fork`], [`Pool::submit`], [`Pool::execute`] |
//! | Run tasks that depend on one another | [`Graph`], [`Completer`] |
//! | Process a collection | the streams and sorts of the [`prelude`] |
//! | Wait without a thread | [`JoinHandle::then`], [`fork_after`], [`all_of`], [`any_of`], [`promise`] |
//! | Run a future, or run later | [`fork_async`], [`Pool::submit_future`], [`Pool::schedule`] |
//! | Share a pool in a service | [`Pool::task`], [`Pool::submit_async`], [`JoinHandle::cancel_on_drop`] |
//! | Block inside a task | [`blocking`], [`managed_block`] |
//! | Cancel work | [`JoinHandle::cancel`], [`TaskBuilder::timeout`], [`Pool::shutdown_now`] |
//! | Stop when cancelled | [`check_cancelled`], [`cancellable`](iter::ParallelIterator::cancellable), [`JoinHandle::join_cancellable`] |
//! | Configure or inspect a pool | [`Pool::builder`], [`Pool::stats`], [`deque`], [`policy`] |
//!
//! Free functions use the pool that the calling thread is inside, and else the [`global`] one.
//! A pool has as many *turns* to run tasks as its parallelism. A thread from outside takes one and
//! runs its own work, as a *guest*. A thread that blocks gives its turn to another, and if every
//! worker is taken, the pool starts a *spare* for it.
#![forbid(unsafe_code)]

mod builder;
mod pool;
mod request;
mod stats;
mod waiting;

pub use builder::PoolBuilder;
pub use pool::{Pool, global};
pub use request::TaskBuilder;
pub use stats::Stats;
pub use ws_blocking::{
    ManagedBlocker, Saturated, Saturation, blocking, managed_block, try_blocking, try_managed_block,
};
#[doc(inline)]
pub use ws_flow::{Completer, Graph, graph};
pub use ws_flow::{Promise, all_of, any_of, fork_after, fork_async, promise};
pub use ws_forkjoin::{
    CancelOnDrop, Cancelled, Completion, InvokeAnyError, JoinError, JoinHandle, Panic,
    RecursiveAction, RecursiveTask, RejectReason, Rejected, Scope, ScopedJoinHandle, SharedHandle,
    TaskState, TryScope, cancellation_point, check_cancelled, current_parallelism, deadline, fork,
    in_pool, invoke_all, invoke_all_settled, invoke_any, is_cancelled, join, scope, should_split,
    surplus, try_join, try_scope, uncancellable, worker_index,
};
#[doc(inline)]
pub use ws_iter as iter;
#[doc(inline)]
pub use ws_iter::names::{
    array, collections, option, range, range_inclusive, result, slice, str, string, vec,
};
pub use ws_request::{PriorityStats, Submission};
pub use ws_sched::{
    ConfigError, Counters, FenceReason, ForkMode, MAX_THREADS, Order, PoolState, Priority,
    WorkerStats, WorkerThread, policy,
};

/// The deques that a pool can run on, and what you need to write your own.
pub mod deque {
    pub use ws_deque::{
        ChaseLev, Crossbeam, Deque, Locked, Owner, Split, Steal, Stealer, conformance,
    };
}

/// Steals from threads that share a cache or a NUMA node first, and pins workers to processors.
/// It needs the `topology` feature.
///
/// ```
/// use ws_pool::topology::{NearestFirst, Topology};
///
/// let mut builder = ws_pool::Pool::builder();
/// if let Ok(topology) = Topology::detect() {
///     builder = builder.victim_policy(NearestFirst::new(&topology));
///     builder = builder.on_thread_start(move |_| {
///         if let Err(error) = topology.pin_worker() {
///             eprintln!("{error}");
///         }
///     });
/// }
/// assert_eq!(builder.build()?.invoke(|| ws_pool::join(|| 1, || 2)), (1, 2));
/// # Ok::<(), ws_pool::ConfigError>(())
/// ```
#[cfg(feature = "topology")]
pub mod topology {
    pub use ws_topology::{NearestFirst, Processor, Topology, TopologyError};
}

/// Records a run, for a timeline and for advice on its grain. It needs the `trace` feature.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let recorder = ws_pool::trace::Recorder::new();
/// let pool = ws_pool::Pool::builder().record(&recorder).build()?;
/// pool.invoke(|| ws_pool::join(|| 1, || 2));
///
/// let recording = recorder.take();
/// let profile = recording.profile(pool.parallelism());
/// assert_eq!(profile.tasks, 3);
/// println!("{profile}");
/// recording.write_svg(std::io::sink())?;
/// # Ok(()) }
/// ```
#[cfg(feature = "trace")]
pub mod trace {
    pub use ws_trace::{Diagnosis, Profile, Recorder, Recording, SizeClass};
}

/// The traits whose methods you call, for a glob import.
pub mod prelude {
    pub use crate::{RecursiveAction, RecursiveTask};
    pub use ws_iter::prelude::*;
}
