//! Why a pool was not built.

use std::io;

/// Why a pool was not built.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ThreadPoolBuildError(Cause);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    // Callers can tell this case only by its text, so the text is part of the interface.
    #[error("The global thread pool has already been initialized.")]
    GlobalPoolExists,
    #[error("`use_current_thread` was called for a thread that is inside a pool")]
    ThreadIsTaken,
    #[error("{0}")]
    NoThread(#[source] io::Error),
}

impl From<Cause> for ThreadPoolBuildError {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

impl ThreadPoolBuildError {
    pub(crate) fn is_for_lack_of_thread_support(&self) -> bool {
        matches!(&self.0, Cause::NoThread(error) if error.kind() == io::ErrorKind::Unsupported)
    }
}
