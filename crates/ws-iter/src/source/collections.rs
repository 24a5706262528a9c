//! The standard types that offer no way to cut them. Their items, or references to those, are first
//! gathered into a `Vec` on the calling thread.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use super::Owned;
use crate::IntoParallelIterator;
use crate::sealed::Key;

macro_rules! through_vec {
    ($to_vec:path: $([$($generics:tt)*] $collection:ty $(, $optional:ident)?;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $collection {
            type Iter = Owned<Self::Item>;
            type Item = <Self as IntoIterator>::Item;

            fn into_par_iter(self) -> Self::Iter {
                $to_vec(self).into_par_iter()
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
    [T: Send, const N: usize] [T; N];
    [T: Send] VecDeque<T>;
    [T: Send] BinaryHeap<T>;
}

through_vec! {
    Vec::from_iter:
    [T: Send] Option<T>, streams_at_most_one;
    [T: Sync] &Option<T>, streams_at_most_one;
    [T: Send] &mut Option<T>, streams_at_most_one;
    [T: Send, E] Result<T, E>, streams_at_most_one;
    [T: Sync, E] &Result<T, E>, streams_at_most_one;
    [T: Send, E] &mut Result<T, E>, streams_at_most_one;
    [T: Sync] &VecDeque<T>;
    [T: Send] &mut VecDeque<T>;
    [T: Sync] &BinaryHeap<T>;
    [T: Send] LinkedList<T>;
    [T: Sync] &LinkedList<T>;
    [T: Send] &mut LinkedList<T>;
    [T: Send] BTreeSet<T>;
    [T: Sync] &BTreeSet<T>;
    [T: Send, S] HashSet<T, S>;
    [T: Sync, S] &HashSet<T, S>;
    [K: Send, V: Send] BTreeMap<K, V>;
    [K: Sync, V: Sync] &BTreeMap<K, V>;
    [K: Sync, V: Send] &mut BTreeMap<K, V>;
    [K: Send, V: Send, S] HashMap<K, V, S>;
    [K: Sync, V: Sync, S] &HashMap<K, V, S>;
    [K: Sync, V: Send, S] &mut HashMap<K, V, S>;
}
