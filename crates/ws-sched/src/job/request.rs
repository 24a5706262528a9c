//! All that the scheduler knows of a request: a tag that a task and its descendants carry.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// Declares the enum and the list of its variants together, so that they cannot differ.
macro_rules! priorities {
    ($($(#[$attribute:meta])* $name:ident,)*) => {
        /// How urgent a task and its descendants are. The more urgent is the greater.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Priority {
            $($(#[$attribute])* $name,)*
        }

        impl Priority {
            /// Lowest first, so that `ALL[priority as usize]` is `priority`.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

priorities! {
    /// For batch work, which gives way to all other.
    Low,
    /// That of every task which was given none.
    #[default]
    Normal,
    /// For work that should start at once.
    High,
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

/// A task and its descendants, which the pool's arbiter schedules together.
pub trait Request: Any + fmt::Debug + Send + Sync {
    /// The number of its pool. To any other pool, its jobs belong to no request.
    fn pool(&self) -> usize;

    /// The priority that it was given.
    fn priority(&self) -> Priority;

    /// The tightest `max_threads` that covers it.
    fn limit(&self) -> Option<usize>;

    /// Whether the limit of the request at this address covers it.
    fn is_limited_by(&self, address: usize) -> bool;

    /// Whether a worker should give up its permit between tasks, for a thread that waits for one.
    fn is_crowded(&self) -> bool;
}

/// A shared [`Request`].
pub type RequestRef = Arc<dyn Request>;

/// Tells requests apart. Zero stands for work that is in none.
#[inline]
pub fn address_of<R: ?Sized>(request: Option<&Arc<R>>) -> usize {
    request.map_or(0, |request| Arc::as_ptr(request).addr())
}
