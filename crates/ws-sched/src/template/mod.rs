//! Makes a pool's threads alike, whichever thread starts them.
//!
//! A new thread inherits much from its starter, which is whoever had work at that moment. So the
//! builder's state is recorded, and each new thread sets what differs. `PoolBuilder::build` lists it.

#[cfg_attr(
    any(loom, miri, not(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))),
    path = "nothing.rs"
)]
mod system;

use std::thread::{Builder, JoinHandle};
use std::{fmt, io};

type Body = Box<dyn FnOnce(bool) + Send>;

/// What the threads that it starts should be like.
#[doc(hidden)]
pub struct Template(system::Record);

impl Template {
    /// Like the calling thread, as it is now.
    pub fn of_caller() -> Self {
        Self(system::Record::of_caller())
    }

    /// Like the main thread, as far as another can tell.
    pub(crate) fn of_process() -> Self {
        Self(system::Record::of_process())
    }

    /// Starts a thread. `body` is told whether it is stuck with its starter's low priority.
    pub fn spawn(&self, thread: Builder, body: Body) -> io::Result<JoinHandle<()>> {
        self.0.spawn(thread, body)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}
