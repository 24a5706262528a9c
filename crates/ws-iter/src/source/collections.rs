//! The standard types that offer no way to cut them. Their items, or references to those, are first
//! gathered into a `Vec` on the calling thread.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use crate::IntoParallelIterator;
use crate::names::collections::{
    binary_heap, btree_map, btree_set, hash_map, hash_set, linked_list, vec_deque,
};
use crate::names::{array, option, result};
use crate::sealed::Key;

macro_rules! through_vec {
    ($to_vec:path: $([$($generics:tt)*] $collection:ty => $stream:ty $(, $optional:ident)?;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $collection {
            type Iter = $stream;
            type Item = <Self as IntoIterator>::Item;

            fn into_par_iter(self) -> $stream {
                <$stream>::new($to_vec(self).into_par_iter())
            }

            $(
                fn $optional(_: Key) -> bool {
                    true
                }

                fn only_streamed_item(this: Self, _: Key) -> Option<Self::Item> {
                    this.into_iter().next()
                }
            )?
        }
    )*};
}

through_vec! {
    Vec::from:
    [T: Send, const N: usize] [T; N] => array::IntoIter<T, N>;
    [T: Send] VecDeque<T> => vec_deque::IntoIter<T>;
    [T: Send] BinaryHeap<T> => binary_heap::IntoIter<T>;
}

through_vec! {
    Vec::from_iter:
    [T: Send] Option<T> => option::IntoIter<T>, streams_at_most_one;
    ['a, T: Sync] &'a Option<T> => option::Iter<'a, T>, streams_at_most_one;
    ['a, T: Send] &'a mut Option<T> => option::IterMut<'a, T>, streams_at_most_one;
    [T: Send, E] Result<T, E> => result::IntoIter<T>, streams_at_most_one;
    ['a, T: Sync, E] &'a Result<T, E> => result::Iter<'a, T>, streams_at_most_one;
    ['a, T: Send, E] &'a mut Result<T, E> => result::IterMut<'a, T>, streams_at_most_one;
    ['a, T: Sync] &'a VecDeque<T> => vec_deque::Iter<'a, T>;
    ['a, T: Send] &'a mut VecDeque<T> => vec_deque::IterMut<'a, T>;
    ['a, T: Sync] &'a BinaryHeap<T> => binary_heap::Iter<'a, T>;
    [T: Send] LinkedList<T> => linked_list::IntoIter<T>;
    ['a, T: Sync] &'a LinkedList<T> => linked_list::Iter<'a, T>;
    ['a, T: Send] &'a mut LinkedList<T> => linked_list::IterMut<'a, T>;
    [T: Send] BTreeSet<T> => btree_set::IntoIter<T>;
    ['a, T: Sync] &'a BTreeSet<T> => btree_set::Iter<'a, T>;
    [T: Send, S] HashSet<T, S> => hash_set::IntoIter<T>;
    ['a, T: Sync, S] &'a HashSet<T, S> => hash_set::Iter<'a, T>;
    [K: Send, V: Send] BTreeMap<K, V> => btree_map::IntoIter<K, V>;
    ['a, K: Sync, V: Sync] &'a BTreeMap<K, V> => btree_map::Iter<'a, K, V>;
    ['a, K: Sync, V: Send] &'a mut BTreeMap<K, V> => btree_map::IterMut<'a, K, V>;
    [K: Send, V: Send, S] HashMap<K, V, S> => hash_map::IntoIter<K, V>;
    ['a, K: Sync, V: Sync, S] &'a HashMap<K, V, S> => hash_map::Iter<'a, K, V>;
    ['a, K: Sync, V: Send, S] &'a mut HashMap<K, V, S> => hash_map::IterMut<'a, K, V>;
}
