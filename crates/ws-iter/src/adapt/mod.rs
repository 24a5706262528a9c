//! The streams that adapter methods return. They seldom need to be named:
//! `impl ParallelIterator<Item = T>` covers them all. Type arguments that cannot be imported are
//! not part of the interface.

mod flat_map;
mod partials;
mod planned;
pub(crate) mod scratch;
pub(crate) mod stage;
mod staged;
mod zip;

pub use flat_map::FlatMap;
pub use partials::Partials;
pub use planned::Planned;
pub use staged::Staged;
pub use zip::Zip;
