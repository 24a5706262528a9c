//! Each stream has the path and the parameters that rayon gives it, and a type of its own.

use std::collections::{BTreeMap, BinaryHeap, HashSet, VecDeque};

use rayon::collections::{
    binary_heap, btree_map, btree_set, hash_map, hash_set, linked_list, vec_deque,
};
use rayon::iter::*;
use rayon::prelude::{ParallelSlice, ParallelString};
use rayon::{array, option, range, range_inclusive, result, slice, str, string, vec};

/// Two impls for one type would not compile.
trait Name {
    fn name(&self) -> &'static str;
}

macro_rules! names {
    ($([$($generics:tt)*] $($type:ty),*;)*) => {$( names!(@each [$($generics)*] $($type),*); )*};
    (@each $generics:tt $($type:ty),*) => {$( names!(@one $generics $type); )*};
    (@one [$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> Name for $type {
            fn name(&self) -> &'static str {
                stringify!($type)
            }
        }
    };
}

names! {
    [] str::Bytes<'_>, str::CharIndices<'_>, str::Chars<'_>, str::EncodeUtf16<'_>, str::Lines<'_>,
        str::SplitAsciiWhitespace<'_>, str::SplitWhitespace<'_>, string::Drain<'_>;
    [A] Chunks<A>, Cloned<A>, Copied<A>, Empty<A>, Enumerate<A>, ExponentialBlocks<A>, Flatten<A>, FlattenIter<A>,
        IterBridge<A>, MaxLen<A>, MinLen<A>, MultiZip<A>, Once<A>, PanicFuse<A>, Repeat<A>, RepeatN<A>, Rev<A>, Skip<A>,
        SkipAny<A>, StepBy<A>, Take<A>, TakeAny<A>, UniformBlocks<A>, WhileSome<A>;
    [A: ParallelIterator] Intersperse<A>;
    [A, B] Chain<A, B>, Filter<A, B>, FilterMap<A, B>, FlatMap<A, B>, FlatMapIter<A, B>, Inspect<A, B>, Interleave<A, B>,
        InterleaveShortest<A, B>, Map<A, B>, Positions<A, B>, SkipAnyWhile<A, B>, Split<A, B>, TakeAnyWhile<A, B>,
        Update<A, B>, WalkTree<A, B>, WalkTreePostfix<A, B>, WalkTreePrefix<A, B>, Zip<A, B>, ZipEq<A, B>;
    [A, B, C] Fold<A, B, C>, FoldChunks<A, B, C>, FoldChunksWith<A, B, C>, FoldWith<A, B, C>, MapInit<A, B, C>,
        MapWith<A, B, C>, TryFoldWith<A, Option<B>, C>;
    [A, B, C, D] TryFold<A, B, C, D>;
    [A] slice::Chunks<'_, A>, slice::ChunksExact<'_, A>, slice::ChunksExactMut<'_, A>, slice::ChunksMut<'_, A>,
        slice::Iter<'_, A>, slice::IterMut<'_, A>, slice::RChunks<'_, A>, slice::RChunksExact<'_, A>,
        slice::RChunksExactMut<'_, A>, slice::RChunksMut<'_, A>, slice::Windows<'_, A>;
    [A, B] slice::ChunkBy<'_, A, B>, slice::ChunkByMut<'_, A, B>, slice::Split<'_, A, B>,
        slice::SplitInclusive<'_, A, B>, slice::SplitInclusiveMut<'_, A, B>, slice::SplitMut<'_, A, B>;
    [A, const N: usize] array::IntoIter<A, N>, slice::ArrayWindows<'_, A, N>;
    [A] str::MatchIndices<'_, A>, str::Matches<'_, A>, str::Split<'_, A>, str::SplitInclusive<'_, A>,
        str::SplitTerminator<'_, A>, range::Iter<A>, range_inclusive::Iter<A>, vec::Drain<'_, A>, vec::IntoIter<A>;
    [A] option::IntoIter<A>, option::Iter<'_, A>, option::IterMut<'_, A>,
        result::IntoIter<A>, result::Iter<'_, A>, result::IterMut<'_, A>,
        binary_heap::Drain<'_, A>, binary_heap::IntoIter<A>, binary_heap::Iter<'_, A>,
        btree_set::IntoIter<A>, btree_set::Iter<'_, A>,
        hash_set::Drain<'_, A>, hash_set::IntoIter<A>, hash_set::Iter<'_, A>,
        linked_list::IntoIter<A>, linked_list::Iter<'_, A>, linked_list::IterMut<'_, A>,
        vec_deque::Drain<'_, A>, vec_deque::IntoIter<A>, vec_deque::Iter<'_, A>, vec_deque::IterMut<'_, A>;
    [A, B] btree_map::IntoIter<A, B>, btree_map::Iter<'_, A, B>, btree_map::IterMut<'_, A, B>,
        hash_map::Drain<'_, A, B>, hash_map::IntoIter<A, B>, hash_map::Iter<'_, A, B>, hash_map::IterMut<'_, A, B>;
}

#[test]
fn each_method_returns_the_type_of_its_name() {
    let (items, unit) = (|| [1, 2].par_iter(), || ());
    let names = [
        (items().copied().name(), "Copied"),
        (items().enumerate().name(), "Enumerate"),
        (items().zip_eq(items()).name(), "ZipEq"),
        (items().with_max_len(1).name(), "MaxLen"),
        (items().fold_with((), |(), _| ()).name(), "FoldWith"),
        (items().try_fold(unit, |(), _| Some(())).name(), "TryFold"),
        (items().try_fold_with((), |(), _| Some(())).name(), "TryFoldWith"),
        (items().map_init(unit, |(), _| ()).name(), "MapInit"),
        ((items(), items()).into_par_iter().name(), "MultiZip"),
        ([1].par_windows(1).name(), "slice::Windows"),
        ([1].into_par_iter().name(), "array::IntoIter"),
        (Box::<[u8]>::default().into_par_iter().name(), "vec::IntoIter"),
        ((0..=1).into_par_iter().name(), "range_inclusive::Iter"),
        ("".par_bytes().name(), "str::Bytes"),
        (Some(1).par_iter().name(), "option::Iter"),
        (BTreeMap::from([(1, 1)]).par_iter_mut().name(), "btree_map::IterMut"),
        (BinaryHeap::from([1]).par_drain().name(), "binary_heap::Drain"),
        (HashSet::from([1]).into_par_iter().name(), "hash_set::IntoIter"),
        (VecDeque::from([1]).par_drain(..).name(), "vec_deque::Drain"),
    ];
    for (found, expected) in names {
        assert_eq!(found.split('<').next(), Some(expected));
    }
}
