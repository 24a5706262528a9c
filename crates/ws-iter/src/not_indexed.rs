//! A plain compiler message for `zip` after `filter`, and the like.
//!
//! The compiler would report a missing method, and list the bounds between this crate's own types that
//! it failed to prove. It tries a method that takes `&self` only when none takes `self`, so the ones here
//! are found in just that case, and fail on a bound that has a message of its own.

use crate::source::Owned;
use crate::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

macro_rules! refused {
    ($($name:ident [$($generics:tt)*] ($($argument:ty),*) -> $result:ty;)*) => {$(
        #[doc(hidden)]
        fn $name<$($generics)*>(&self $(, _: $argument)*) -> $result
        where
            Self: IndexedParallelIterator,
        {
            // The condition never holds, and is checked only for a call.
            const {
                let message = concat!("`", stringify!($name), "` takes a stream, not a reference to one");
                assert!(size_of::<Self>() == usize::MAX, "{}", message);
            }
            unreachable!()
        }
    )*};
}

/// Lets the compiler explain why a method of [`IndexedParallelIterator`] is missing. It has nothing to call.
///
/// ```compile_fail,E0277
/// # use ws_iter as ws_pool;
/// use ws_pool::prelude::*;
///
/// // error: this stream does not know the position of each item
/// (0..9).into_par_iter().filter(|n| n % 2 == 0).zip(0..9);
/// ```
#[expect(clippy::len_without_is_empty, reason = "it mirrors another trait")]
pub trait NotIndexed: ParallelIterator {
    /// The real one takes `&self`, and `&mut self` is tried after that.
    #[doc(hidden)]
    fn len(&mut self) -> usize
    where
        Self: IndexedParallelIterator,
    {
        IndexedParallelIterator::len(self)
    }

    // The results are such that the rest of the chain has no errors of its own.
    refused! {
        enumerate[]() -> Owned<(usize, Self::Item)>;
        zip[Z: IntoParallelIterator](Z) -> Owned<(Self::Item, Z::Item)>;
        zip_eq[Z: IntoParallelIterator](Z) -> Owned<(Self::Item, Z::Item)>;
        interleave[I](I) -> Owned<Self::Item>;
        interleave_shortest[I](I) -> Owned<Self::Item>;
        take[](usize) -> Owned<Self::Item>;
        skip[](usize) -> Owned<Self::Item>;
        step_by[](usize) -> Owned<Self::Item>;
        rev[]() -> Owned<Self::Item>;
        chunks[](usize) -> Owned<Vec<Self::Item>>;
        fold_chunks[T](usize, impl Fn() -> T, impl Fn(T, Self::Item) -> T) -> Owned<T>;
        fold_chunks_with[T](usize, T, impl Fn(T, Self::Item) -> T) -> Owned<T>;
        with_min_len[](usize) -> Owned<Self::Item>;
        with_max_len[](usize) -> Owned<Self::Item>;
        by_uniform_blocks[](usize) -> Owned<Self::Item>;
        by_exponential_blocks[]() -> Owned<Self::Item>;
        positions[](impl Fn(Self::Item) -> bool) -> Owned<usize>;
        position_any[](impl Fn(Self::Item) -> bool) -> Option<usize>;
        position_first[](impl Fn(Self::Item) -> bool) -> Option<usize>;
        position_last[](impl Fn(Self::Item) -> bool) -> Option<usize>;
        collect_into_vec[](&mut Vec<Self::Item>) -> ();
        unzip_into_vecs[A, B](&mut Vec<A>, &mut Vec<B>) -> ();
    }
}

impl<I: ParallelIterator> NotIndexed for I {}
