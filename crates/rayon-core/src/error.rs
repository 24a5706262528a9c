//! Why a pool was not built.
//!
//! Callers can tell the cases apart only by their text, so each text is rayon's, `Debug`'s too.

use std::error::Error;
use std::{fmt, io};

/// Why a pool was not built.
#[derive(Debug)]
pub struct ThreadPoolBuildError {
    kind: Cause,
}

#[derive(Debug)]
pub(crate) enum Cause {
    GlobalPoolAlreadyInitialized,
    CurrentThreadAlreadyInPool,
    IOError(io::Error),
}

impl From<Cause> for ThreadPoolBuildError {
    fn from(kind: Cause) -> Self {
        Self { kind }
    }
}

impl ThreadPoolBuildError {
    /// Its own words, or the error that speaks for it.
    fn text(&self) -> Result<&'static str, &io::Error> {
        match &self.kind {
            Cause::GlobalPoolAlreadyInitialized => {
                Ok("The global thread pool has already been initialized.")
            }
            Cause::CurrentThreadAlreadyInPool => {
                Ok("The current thread is already part of another thread pool.")
            }
            Cause::IOError(error) => Err(error),
        }
    }
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Ok(text) => f.pad(text),
            Err(error) => error.fmt(f),
        }
    }
}

impl Error for ThreadPoolBuildError {
    #[allow(deprecated)]
    fn description(&self) -> &str {
        self.text().unwrap_or_else(Error::description)
    }

    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.text().err().map(|error| error as _)
    }
}
