//! Parallel streams and sorts that need no thresholds, under rayon's names.
//!
//! ```
//! # use ws_iter as ws_pool;
//! use ws_pool::prelude::*;
//!
//! let mut squares: Vec<u64> = (1..=100_u64).into_par_iter().map(|n| n * n).collect();
//! squares.par_sort_by_key(|square| square % 10);
//! assert_eq!(squares.par_iter().sum::<u64>(), 338_350);
//! ```
//!
//! A stream is a [`Source`] of items followed by adapters, and does nothing until an operation of
//! [`ParallelIterator`] consumes it. One driver then cuts the source into blocks that take a few
//! microseconds each, runs every block as an ordinary sequential iterator, and meanwhile keeps the
//! rest on offer to idle threads.

// Allowed again in a few small modules, each of which is marked.
#![deny(unsafe_code)]

/// Implements `Debug` for types that hold closures, by their names alone.
macro_rules! opaque_debug {
    ($($name:ident $(<$($generic:ident),*>)?),*) => {$(
        impl $(<$($generic),*>)? std::fmt::Debug for $name $(<$($generic),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(stringify!($name))
            }
        }
    )*};
}

mod accumulate;
pub mod adapt;
mod collect;
mod convert;
mod driver;
mod fallible;
mod indexed;
mod init;
mod keyed;
mod lock;
#[doc(hidden)]
pub mod names;
mod not_indexed;
mod ordered;
mod pipeline;
pub mod plumbing;
mod reading;
mod scan;
mod search;
mod slices;
mod sort;
pub mod source;
mod stream;
mod totals;

#[cfg(feature = "indicatif")]
pub use adapt::progress::ParallelProgressIterator;
pub use names::iter::*;
pub use not_indexed::NotIndexed;
pub use ordered::ParallelMapOrdered;
pub use slices::{ParallelSlice, ParallelSliceMut};
pub use source::Source;
pub use source::text::ParallelString;

mod sealed {
    /// Keeps users from calling the methods that are only for the driver.
    #[derive(Debug)]
    pub struct Key;
}

/// The traits that provide `par_iter`, `par_sort` and the rest: `use prelude::*`.
pub mod prelude {
    #[cfg(feature = "indicatif")]
    pub use crate::ParallelProgressIterator;
    pub use crate::{
        FromParallelIterator, IndexedParallelIterator, IntoParallelIterator,
        IntoParallelRefIterator, IntoParallelRefMutIterator, NotIndexed as _, ParallelBridge,
        ParallelDrainFull, ParallelDrainRange, ParallelExtend, ParallelIterator,
        ParallelMapOrdered, ParallelSlice, ParallelSliceMut, ParallelString,
    };
}
