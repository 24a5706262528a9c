//! The streams under the names and paths that rayon gives them, for programs that write those down.
//! The facade exports each module at its root.

macro_rules! aliases {
    ($($method:literal $name:ident [$($generics:tt)*] = $type:ty;)*) => {$(
        #[doc = concat!("The stream of `", $method, "`.")]
        pub type $name<$($generics)*> = $type;
    )*};
}

/// Aliases for streams that would otherwise share a type. Each gets a tag of its own name.
macro_rules! named {
    ($($method:literal $name:ident [$($generics:tt)*] = $type:ty $(, $unused:ty)?;)*) => {
        mod tag {
            $(#[derive(Debug)] pub struct $name;)*
        }
        aliases! {
            $($method $name[$($generics)*] = crate::adapt::planned::Named<$type, (tag::$name, $($unused)?)>;)*
        }
    };
}

/// The streams, their traits, and the functions that make them.
pub mod iter {
    pub use either::Either;

    use crate::accumulate;
    pub use crate::adapt::scratch::MapInit;
    pub use crate::adapt::zip::MultiZip;
    pub use crate::adapt::{Chain, FlatMap, Flatten, Interleave, Intersperse, Zip};
    use crate::adapt::{Partials, Reshaped, Rounds, Staged};
    use crate::adapt::{any, chunks, flat_map_iter, fuse, limit, reshape, scratch, stage};
    pub use crate::collect::{FromParallelIterator, ParallelExtend};
    pub use crate::convert::{
        IntoParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator,
    };
    use crate::fallible::Try;
    pub use crate::indexed::IndexedParallelIterator;
    use crate::init::Seed;
    pub use crate::plumbing;
    pub use crate::source::bridge::ParallelBridge;
    pub use crate::source::drain::{ParallelDrainFull, ParallelDrainRange};
    #[expect(deprecated, reason = "it is only passed on")]
    pub use crate::source::repeat::repeatn;
    pub use crate::source::repeat::{Once, Repeat, empty, once, repeat, repeat_n};
    pub use crate::source::split::{Split, split};
    pub use crate::source::tree::{WalkTree, walk_tree, walk_tree_postfix, walk_tree_prefix};
    use crate::source::{Bridge, Copies, Integers, Stream};
    pub use crate::stream::ParallelIterator;

    aliases! {
        "repeat_n" RepeatN[T] = Stream<Copies<T>>;
        "par_bridge" IterBridge[I] = Bridge<I>;
        "map" Map[I, F] = Staged<I, stage::Map<F>>;
        "map_with" MapWith[I, T, F] = Staged<I, scratch::Scratch<Seed<T>, T, F>>;
        "cloned" Cloned[I] = Staged<I, stage::Cloned>;
        "inspect" Inspect[I, F] = Staged<I, stage::Inspect<F>>;
        "update" Update[I, F] = Staged<I, stage::Update<F>>;
        "filter" Filter[I, P] = Staged<I, stage::Filter<P>>;
        "filter_map" FilterMap[I, F] = Staged<I, stage::FilterMap<F>>;
        "flat_map_iter" FlatMapIter[I, F] = Staged<I, flat_map_iter::FlatMapIter<F>>;
        "flatten_iter" FlattenIter[I] = Staged<I, flat_map_iter::FlattenIter>;
        "fold" Fold[I, ID, F] = Partials<I, accumulate::Fold<ID, F>>;
        "take_any" TakeAny[I] = Staged<I, any::TakeAny>;
        "skip_any" SkipAny[I] = Staged<I, any::SkipAny>;
        "take_any_while" TakeAnyWhile[I, P] = Staged<I, any::TakeAnyWhile<P>>;
        "skip_any_while" SkipAnyWhile[I, P] = Staged<I, any::SkipAnyWhile<P>>;
        "while_some" WhileSome[I] = Staged<I, any::WhileSome>;
        "panic_fuse" PanicFuse[I] = Staged<I, fuse::Fuse>;
        "take" Take[I] = Reshaped<I, reshape::Take>;
        "skip" Skip[I] = Reshaped<I, reshape::Skip>;
        "step_by" StepBy[I] = Reshaped<I, reshape::StepBy>;
        "rev" Rev[I] = Reshaped<I, reshape::Rev>;
        "chunks" Chunks[I] = Reshaped<I, chunks::Chunks<chunks::IntoVec>>;
        "fold_chunks" FoldChunks[I, ID, F] = Reshaped<I, chunks::Chunks<accumulate::Fold<ID, F>>>;
        "positions" Positions[I, P] = Staged<Enumerate<I>, stage::Positions<P>>;
        "with_min_len" MinLen[I] = Reshaped<I, limit::Limit<false>>;
        "with_max_len" MaxLen[I] = Reshaped<I, limit::Limit<true>>;
        "by_uniform_blocks" UniformBlocks[I] = Rounds<I>;
    }

    named! {
        "empty" Empty[T] = Once<T>;
        "walk_tree_prefix" WalkTreePrefix[S, B] = WalkTree<S, B>;
        "walk_tree_postfix" WalkTreePostfix[S, B] = WalkTree<S, B>;
        "copied" Copied[I] = Cloned<I>;
        "fold_with" FoldWith[I, T, F] = Fold<I, Seed<T>, F>;
        "try_fold" TryFold[I, R, ID, F] = Partials<I, accumulate::TryFold<ID, F>>, R;
        "try_fold_with" TryFoldWith[I, R, F] = Partials<I, accumulate::TryFold<Seed<<R as Try>::Output>, F>>, R;
        "enumerate" Enumerate[I] = Zip<Integers<usize>, I>;
        "zip_eq" ZipEq[A, B] = Zip<A, B>;
        "interleave_shortest" InterleaveShortest[A, B] = Interleave<Take<A>, Take<B>>;
        "fold_chunks_with" FoldChunksWith[I, T, F] = FoldChunks<I, Seed<T>, F>;
        "by_exponential_blocks" ExponentialBlocks[I] = Rounds<I>;
    }
}

/// The streams and sorts of slices.
pub mod slice {
    use crate::source::{Segmented, Slice, SliceMut, Stream, chunks, slice_rules as rule};
    pub use crate::{ParallelSlice, ParallelSliceMut};

    aliases! {
        "par_iter" Iter['a, T] = Stream<Slice<'a, T>>;
        "par_iter_mut" IterMut['a, T] = Stream<SliceMut<'a, T>>;
        "par_chunks" Chunks['a, T] = Stream<chunks::Chunks<'a, T>>;
        "par_chunks_mut" ChunksMut['a, T] = Stream<chunks::ChunksMut<'a, T>>;
        "par_chunks_exact" ChunksExact['a, T] = Stream<chunks::ChunksExact<'a, T>>;
        "par_chunks_exact_mut" ChunksExactMut['a, T] = Stream<chunks::ChunksExactMut<'a, T>>;
        "par_rchunks" RChunks['a, T] = Stream<chunks::RChunks<'a, T>>;
        "par_rchunks_mut" RChunksMut['a, T] = Stream<chunks::RChunksMut<'a, T>>;
        "par_rchunks_exact" RChunksExact['a, T] = Stream<chunks::RChunksExact<'a, T>>;
        "par_rchunks_exact_mut" RChunksExactMut['a, T] = Stream<chunks::RChunksExactMut<'a, T>>;
        "par_windows" Windows['a, T] = Stream<chunks::Windows<'a, T>>;
        "par_array_windows" ArrayWindows['a, T, const N: usize] = Stream<chunks::ArrayWindows<'a, T, N>>;
        "par_split" Split['a, T, P] = Segmented<&'a [T], rule::Split<P>>;
        "par_split_mut" SplitMut['a, T, P] = Segmented<&'a mut [T], rule::Split<P>>;
        "par_split_inclusive" SplitInclusive['a, T, P] = Segmented<&'a [T], rule::SplitInclusive<P>>;
        "par_split_inclusive_mut" SplitInclusiveMut['a, T, P] = Segmented<&'a mut [T], rule::SplitInclusive<P>>;
        "par_chunk_by" ChunkBy['a, T, P] = Segmented<&'a [T], rule::ChunkBy<P>>;
        "par_chunk_by_mut" ChunkByMut['a, T, P] = Segmented<&'a mut [T], rule::ChunkBy<P>>;
    }
}

/// The streams of strings.
pub mod str {
    pub use crate::ParallelString;
    pub use crate::source::Lines;
    use crate::source::{Segmented, text_rules as rule};

    named!("par_bytes" Bytes['a] = crate::Cloned<super::slice::Iter<'a, u8>>;);

    aliases! {
        "par_chars" Chars['a] = Segmented<&'a str, rule::Chars>;
        "par_char_indices" CharIndices['a] = Segmented<&'a str, rule::CharIndices>;
        "par_encode_utf16" EncodeUtf16['a] = Segmented<&'a str, rule::EncodeUtf16>;
        "par_split" Split['a, P] = Segmented<&'a str, rule::Split<P>>;
        "par_split_inclusive" SplitInclusive['a, P] = Segmented<&'a str, rule::SplitInclusive<P>>;
        "par_split_terminator" SplitTerminator['a, P] = Segmented<&'a str, rule::SplitTerminator<P>>;
        "par_split_whitespace" SplitWhitespace['a] = Segmented<&'a str, rule::Words>;
        "par_split_ascii_whitespace" SplitAsciiWhitespace['a] = Segmented<&'a str, rule::AsciiWords>;
        "par_matches" Matches['a, P] = Segmented<&'a str, rule::Matches<P>>;
        "par_match_indices" MatchIndices['a, P] = Segmented<&'a str, rule::MatchIndices<P>>;
    }
}

/// The streams of a `Vec`'s own items.
pub mod vec {
    aliases! {
        "into_par_iter" IntoIter[T] = crate::source::Owned<T>;
        "par_drain" Drain['a, T] = crate::source::Drained<'a, T>;
    }
}

/// The stream of `a..b`.
pub mod range {
    aliases!("into_par_iter" Iter[T] = crate::source::Integers<T>;);
}

/// The stream of `a..=b`.
pub mod range_inclusive {
    named!("into_par_iter" Iter[T] = crate::source::Integers<T>;);
}

/// The stream of an array's own items.
pub mod array {
    named!("into_par_iter" IntoIter[T, const N: usize] = crate::source::Owned<T>, [(); N];);
}

/// The stream of a `String`'s own characters.
pub mod string {
    named!("par_drain" Drain['a] = crate::source::drain::DrainedText, &'a (););
}

/// Defines a module for a type that is streamed through a `Vec`.
macro_rules! through_vec {
    ($($module:ident $type:literal: $($method:literal $name:ident [$($generics:tt)*] = $item:ty $(where $borrow:ty)?),*;)*) => {$(
        #[doc = concat!("The streams of ", $type, ".")]
        pub mod $module {
            named!($($method $name[$($generics)*] = crate::source::Owned<$item> $(, $borrow)?;)*);
        }
    )*};
}

through_vec! {
    option "an `Option`":
        "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_iter_mut" IterMut['a, T] = &'a mut T;
    result "a `Result`":
        "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_iter_mut" IterMut['a, T] = &'a mut T;
}

/// The streams of the types of `std::collections`.
pub mod collections {
    through_vec! {
        binary_heap "a `BinaryHeap`":
            "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_drain" Drain['a, T] = T where &'a ();
        btree_set "a `BTreeSet`": "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T;
        hash_set "a `HashSet`":
            "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_drain" Drain['a, T] = T where &'a ();
        linked_list "a `LinkedList`":
            "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_iter_mut" IterMut['a, T] = &'a mut T;
        vec_deque "a `VecDeque`":
            "into_par_iter" IntoIter[T] = T, "par_iter" Iter['a, T] = &'a T, "par_iter_mut" IterMut['a, T] = &'a mut T,
            "par_drain" Drain['a, T] = T where &'a ();
        btree_map "a `BTreeMap`":
            "into_par_iter" IntoIter[K, V] = (K, V), "par_iter" Iter['a, K, V] = (&'a K, &'a V),
            "par_iter_mut" IterMut['a, K, V] = (&'a K, &'a mut V);
        hash_map "a `HashMap`":
            "into_par_iter" IntoIter[K, V] = (K, V), "par_iter" Iter['a, K, V] = (&'a K, &'a V),
            "par_iter_mut" IterMut['a, K, V] = (&'a K, &'a mut V), "par_drain" Drain['a, K, V] = (K, V) where &'a ();
    }
}
