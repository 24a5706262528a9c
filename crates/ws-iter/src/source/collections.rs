//! The standard types that offer no way to cut them. Their items, or references to those, are first
//! gathered into a `Vec` on the calling thread.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::Owned;
use crate::IntoParallelIterator;

macro_rules! through_vec {
    ($([$($generics:tt)*] $collection:ty;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $collection {
            type Iter = Owned<Self::Item>;
            type Item = <Self as IntoIterator>::Item;

            fn into_par_iter(self) -> Self::Iter {
                Vec::from_iter(self).into_par_iter()
            }
        }
    )*};
}

through_vec! {
    [T: Send, const N: usize] [T; N];
    [T: Send] Option<T>;
    [T: Send] VecDeque<T>;
    [T: Sync] &VecDeque<T>;
    [T: Send] &mut VecDeque<T>;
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
