//! The streams that adapter methods return. They seldom need to be named:
//! `impl ParallelIterator<Item = T>` covers them all. Type arguments that cannot be imported are
//! not part of the interface.

pub(crate) mod any;
mod cancellable;
mod chain;
pub(crate) mod chunks;
mod flat_map;
pub(crate) mod flat_map_iter;
pub(crate) mod fuse;
mod interleave;
mod intersperse;
pub(crate) mod limit;
mod partials;
pub(crate) mod planned;
#[cfg(feature = "indicatif")]
pub(crate) mod progress;
pub(crate) mod reshape;
mod rounds;
pub(crate) mod scratch;
pub(crate) mod shelves;
#[allow(unsafe_code)]
mod sieve;
pub(crate) mod stage;
mod staged;
mod staging;
#[allow(unsafe_code)]
mod thread_bound;
pub(crate) mod zip;

pub use cancellable::Cancellable;
pub use chain::Chain;
pub use flat_map::{FlatMap, Flatten};
pub use interleave::Interleave;
pub use intersperse::Intersperse;
pub use partials::Partials;
pub use planned::Planned;
pub use reshape::Reshaped;
pub use rounds::Rounds;
pub use staged::Staged;
pub use zip::Zip;

pub use crate::keyed::Keyed;
