//! The primitives that ws-pool's protocols are written in. Not a stable interface.
//!
//! With `--cfg loom` each one becomes its loom counterpart, so that the models check the
//! production code.

mod back_off;
pub mod barrier;
mod cell;
pub mod clock;
mod loader;
mod mutex;
mod once_box;
mod parker;
mod processor;
mod spin_lock;
mod thread_probe;

pub use back_off::back_off;
pub use cell::UnsafeCell;
pub use loader::Loader;
pub use mutex::{Mutex, MutexGuard};
pub use once_box::OnceBox;
pub use parker::Parker;
pub use processor::{prefetch, prefetch_frames, processor};
pub use spin_lock::SpinLock;
pub use thread_probe::{ProbeCell, ThreadProbe};

#[cfg(loom)]
pub use loom::{self, hint::spin_loop, sync::atomic, thread};
#[cfg(not(loom))]
pub use std::{hint::spin_loop, sync::atomic, thread};

/// Keeps the code that follows out of the straight line.
#[cold]
#[inline(always)]
pub fn unlikely() {}

/// Declares a `static` that each run of a loom model gets afresh.
#[macro_export]
macro_rules! shared_static {
    ($(#[$doc:meta])* static $name:ident: $ty:ty = $init:expr;) => {
        #[cfg(not(loom))]
        $(#[$doc])*
        static $name: $ty = $init;
        #[cfg(loom)]
        $crate::loom::lazy_static! { static ref $name: $ty = $init; }
    };
}

/// Declares a constant-initialised thread-local that follows loom's threads in a model.
#[macro_export]
macro_rules! const_thread_local {
    (static $name:ident: $ty:ty = $init:expr;) => {
        #[cfg(not(loom))]
        ::std::thread_local! { static $name: $ty = const { $init }; }
        #[cfg(loom)]
        $crate::loom::thread_local! { static $name: $ty = $init; }
    };
}
