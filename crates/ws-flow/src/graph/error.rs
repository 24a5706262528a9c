//! Why a run did not succeed.

use std::fmt::{self, Debug, Display};

use ws_forkjoin::Panic;

/// A message lists this many names or failures, and counts the rest.
const MOST_SHOWN: usize = 20;

/// Why [`Graph::run`](super::Graph::run) did not run every node successfully.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError<E> {
    /// Nodes failed or panicked. There is at least one, and the earliest comes first.
    Failed(Vec<Failure<E>>),
    /// The names on a cycle. Each must end before the next, and the last before the first.
    Cycle(Vec<String>),
    /// The name of a node that was declared and never defined.
    Undefined(String),
    /// The caller was cancelled, or a node unwound as if cancelled.
    Cancelled,
}

/// What went wrong in one node.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure<E> {
    /// It returned an error.
    #[error("{node:?} failed: {error}")]
    Error {
        /// Its name.
        node: String,
        /// What it returned.
        error: E,
    },
    /// It panicked. The panic goes nowhere else.
    #[error("{node:?} failed: {panic}")]
    Panic {
        /// Its name.
        node: String,
        /// What it panicked with.
        panic: Panic,
    },
}

impl<E> Failure<E> {
    /// The node's name.
    pub fn node(&self) -> &str {
        let (Self::Error { node, .. } | Self::Panic { node, .. }) = self;
        node
    }
}

impl<E: Display> Display for GraphError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failures) => list(f, failures, "; ", Display::fmt),
            Self::Cycle(names) => {
                f.write_str("the graph has a cycle: ")?;
                list(f, names, " -> ", Debug::fmt)?;
                names.first().map_or(Ok(()), |first| write!(f, " -> {first:?}"))
            }
            Self::Undefined(name) => write!(f, "the node {name:?} was declared and never defined"),
            Self::Cancelled => f.write_str("the graph's run was cancelled"),
        }
    }
}

fn list<T>(
    f: &mut fmt::Formatter<'_>,
    items: &[T],
    separator: &str,
    show: fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    for (place, item) in items.iter().take(MOST_SHOWN).enumerate() {
        f.write_str(if place == 0 { "" } else { separator })?;
        show(item, f)?;
    }
    match items.len().saturating_sub(MOST_SHOWN) {
        0 => Ok(()),
        more => write!(f, "{separator}{more} more"),
    }
}
